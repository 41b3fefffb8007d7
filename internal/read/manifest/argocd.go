package manifest

import "github.com/lasthop/lasthop/internal/evidence"

func readApplication(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Applications.Put(&evidence.Application{Meta: meta})
}
