package trace

import "github.com/lasthop/lasthop/internal/evidence"

func (in *inquiry) traceHTTPRoute(ref evidence.Ref) ([]*walk, error) {
	return in.unseenObject("gateway", ref), nil
}

// gatewayClaim is what a controller's Gateways make of a request.
type gatewayClaim struct {
	// open says that a rule takes it, with this priority among Traefik's routers. Otherwise a route is meant for it, and is stopped.
	open     bool
	priority int
	// namesHost says that the route or its listener names the request's host, and does not merely take any.
	namesHost bool
	// title names the route, and follow puts it and all behind it on the path, on r.step and after it.
	title  string
	source evidence.Source
	follow func()
}

// gatewayClaim is nil if no HTTPRoute bears on the request. complete says that all were seen.
func (w *walk) gatewayClaim(*routed) (claim *gatewayClaim, complete bool) { return nil, false }

// throughGatewayAlone routes the request by the Gateway API's own rules where no controller was found, and reports whether a Gateway bears on it.
func (w *walk) throughGatewayAlone(*entry) bool { return false }
