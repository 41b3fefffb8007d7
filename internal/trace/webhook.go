package trace

import "github.com/lasthop/lasthop/internal/evidence"

func (in *inquiry) traceWebhook(ref evidence.Ref) ([]*walk, error) {
	return in.unseenObject("webhook", ref), nil
}
