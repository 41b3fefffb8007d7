package trace

import "github.com/lasthop/lasthop/internal/evidence"

func (in *inquiry) traceApplication(ref evidence.Ref) ([]*walk, error) {
	return in.unseenObject("argocd", ref), nil
}
