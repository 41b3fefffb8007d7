package trace

import "github.com/lasthop/lasthop/internal/evidence"

func (in *inquiry) traceRelease(ref evidence.Ref) ([]*walk, error) {
	return in.unseenObject("helm", ref), nil
}
