package trace

import (
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// otherRouter is the model of any controller but Traefik 2 and 3.
func (w *walk) otherRouter(_ *evidence.Meta, program *evidence.Program) routing.Router {
	return routing.Specification{Program: program, Classes: w.classes()}
}
