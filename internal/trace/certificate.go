package trace

import "github.com/lasthop/lasthop/internal/evidence"

func (in *inquiry) traceCertificate(ref evidence.Ref) ([]*walk, error) {
	return in.unseenObject("cert", ref), nil
}
