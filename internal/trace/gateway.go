package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/gateway"
	"github.com/lasthop/lasthop/internal/model/routing"
)

var (
	allHTTPRoutes     = evidence.Listing{Kind: evidence.KindHTTPRoute}
	allGateways       = evidence.Listing{Kind: evidence.KindGateway}
	allGatewayClasses = evidence.Listing{Kind: evidence.KindGatewayClass}
)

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

// gatewayView is a request on its way through the Gateways of one controller.
type gatewayView struct {
	*routed
	model    gateway.Model
	arriving gateway.Request
	// tied says that the request is known to reach these very Gateways, and allSeen that there are no further HTTPRoutes.
	tied, allSeen bool

	routes     []*evidence.HTTPRoute
	candidates []gateway.Candidate
	// winner takes the request, and meant should. They differ if meant is stopped or outranked, and either may be nil.
	winner, meant *gateway.Candidate
	// caveats are the things on the way that are not evaluated.
	caveats []string
}

// gatewayClaim is nil if no HTTPRoute bears on the request. complete says that all were seen.
func (w *walk) gatewayClaim(r *routed) (claim *gatewayClaim, complete bool) {
	v := w.gatewaysOf(r)
	if v == nil {
		return nil, true
	}
	w.matchHTTPRoutes(v)
	complete = v.providerOff() || v.allSeen && len(v.otherKinds()) == 0
	claim = &gatewayClaim{follow: func() { w.gatewayHop(v) }}
	if lead := cmp.Or(v.winner, v.meant); lead != nil {
		claim.open, claim.priority, claim.title, claim.source = v.winner != nil, lead.Priority, lead.Route.Title(), lead.Route.Source
		claim.namesHost = lead.Host(w.host) != "" && (claim.open || v.isFault(*lead))
		return claim, complete
	}
	if !v.bears() {
		return nil, complete
	}
	claim.title = "the Gateways of " + r.Name()
	return claim, complete
}

func (v *gatewayView) providerOff() bool {
	return v.model.Traefik != nil && v.model.Traefik.Setting(gateway.TraefikProvider) == evidence.No
}

// speaker is who routes the request, for prose.
func (v *gatewayView) speaker() string {
	if v.meta == nil || v.traefik == nil {
		return "the Gateway's controller"
	}
	return v.Name()
}

// matchHTTPRoutes settles which rule takes the request, and which is meant to.
func (w *walk) matchHTTPRoutes(v *gatewayView) {
	v.arriving.Host, v.arriving.Path, v.arriving.Method = w.host, w.url.Path, cmp.Or(v.arriving.Method, w.target.Method)
	v.arriving.Header, v.arriving.Query, v.arriving.Withheld = w.target.Header, w.target.Query, w.target.Withheld
	v.routes = w.facts.HTTPRoutes.All()
	v.allSeen = w.facts.Listed(allHTTPRoutes) && !slices.ContainsFunc(w.facts.CustomRoutes.All(), func(route *evidence.CustomRoute) bool {
		return route.Kind == evidence.KindHTTPRoute && w.facts.HTTPRoutes.Get(route.Ref) == nil // only a table's row
	})
	v.candidates = v.model.Candidates(v.routes, v.arriving)
	fitting := where(v.candidates, func(c gateway.Candidate) bool { return c.Fits == evidence.Yes })
	first := func(test func(gateway.Candidate) bool) *gateway.Candidate {
		if c, found := find(fitting, test); found {
			return &c
		}
		return nil
	}
	v.winner = first(func(c gateway.Candidate) bool { return c.Obstacle == nil })
	own := first(func(c gateway.Candidate) bool { return c.Route.Ref == w.target.Object })
	if v.winner != nil {
		displaced := first(func(c gateway.Candidate) bool { return v.model.Compare(c, *v.winner) > 0 && v.isFault(c) })
		v.meant = cmp.Or(own, displaced, v.winner)
		return
	}
	v.meant = cmp.Or(own, first(v.isFault),
		first(func(c gateway.Candidate) bool { return gateway.Names(c.Route, w.host) }),
		first(func(c gateway.Candidate) bool { return v.takesAnyHostHere(c) }))
}

// isFault reports whether a stopped rule is a fault even where another takes the request.
// Keeping a route to some listeners is a choice; one that names the host and that no listener takes is not.
func (v *gatewayView) isFault(c gateway.Candidate) bool {
	return c.Obstacle != nil && !c.Obstacle.Unsure && !c.Obstacle.Kind.Elsewhere() && c.Host(v.arriving.Host) != "" && len(v.model.Attached(c.Route)) == 0
}

// takesAnyHostHere reports whether a stopped route that names no host would get the request, once mended.
func (v *gatewayView) takesAnyHostHere(c gateway.Candidate) bool {
	switch kind := c.Obstacle.Kind; {
	case kind == gateway.OtherPort:
		return c.Listener.Hostname != "" && gateway.Covers(c.Listener.Hostname, v.arriving.Host)
	case kind.Elsewhere(), kind == gateway.NoParent:
		return false
	case c.Gateway == nil:
		return len(v.arriving.Gateways) == 0 || v.nearGateway(c.Parent.Ref) != nil
	default:
		return slices.Contains(v.arriving.Gateways, c.Gateway) || c.Host(v.arriving.Host) != ""
	}
}

// gatewayHop puts the rule that is meant for the request on the path, and follows it to its backends.
func (w *walk) gatewayHop(v *gatewayView) {
	v.step.hop, w.judged = "gateway", false
	if !v.allSeen {
		w.needs = append(w.needs, allHTTPRoutes)
	}
	rivals := w.unsettledRivals(v)
	if v.meant == nil {
		w.noHTTPRoute(v, rivals)
		return
	}
	c := *v.meant
	v.step.subject = c.Route.Path()
	w.gatewayCaveats(v, c)
	if len(rivals) > 0 {
		w.doubt(candidate)
		v.caveats = append(v.caveats, rivals...)
	}
	if c.Obstacle != nil {
		w.gatewayObstacle(v, c)
	} else {
		w.judgeRivalRules(v, c)
		w.judgeListenerCertificate(v, *c.Listener)
	}
	w.followHTTPRule(v, c)
	if len(rivals) > 0 {
		w.judged = false
	}
}

func (v *gatewayView) ruleTitle(c gateway.Candidate) string {
	title := c.Route.Title()
	if len(c.Route.Rules) > 1 {
		title = fmt.Sprintf("rule %d of %s", c.RuleIndex+1, title)
	}
	return fmt.Sprintf("%s (%s)", title, v.matchName(c))
}

func (v *gatewayView) matchName(c gateway.Candidate) string {
	return cmp.Or(c.Host(v.arriving.Host), "*") + gateway.Describe(c.Match)
}

func sameHTTPRule(a, b gateway.Candidate) bool {
	return a.Route == b.Route && a.RuleIndex == b.RuleIndex
}

// sameOutcome reports whether it makes no difference which of two rules takes the request.
func sameOutcome(a, b evidence.HTTPRule) bool {
	return slices.Equal(a.Filters, b.Filters) && slices.EqualFunc(a.Backends, b.Backends, func(a, b evidence.HTTPBackend) bool {
		return a.Reference == b.Reference && a.Port == b.Port && a.Weight == b.Weight && slices.Equal(a.Filters, b.Filters)
	})
}

// unsettledRivals words all that may take the request in place of the winner, and cannot be told.
func (w *walk) unsettledRivals(v *gatewayView) []string {
	var rivals []string
	look := func(ref evidence.Ref, format string, args ...any) {
		rivals = append(rivals, fmt.Sprintf(format, args...))
		w.leads = append(w.leads, diagnosis.Check{Where: onClient, Command: w.on(ref, "get", "-o", "yaml"), Why: "shows a route that may take the request"})
	}
	for _, c := range v.candidates {
		behind := v.winner != nil && (v.model.Compare(c, *v.winner) < 0 && !v.model.Tie(c, *v.winner) || sameOutcome(c.Rule(), v.winner.Rule()))
		switch {
		case behind, c.Fits == evidence.No, v.meant != nil && sameHTTPRule(c, *v.meant), len(rivals) > 0:
		case c.Obstacle == nil && c.Fits == evidence.Unknown:
			look(c.Route.Ref, "%s may take the request: %s", v.ruleTitle(c), c.Miss)
		case c.Obstacle != nil && c.Obstacle.Kind == gateway.ParentAbsent && c.Obstacle.Unsure && v.winner != nil && gateway.Names(c.Route, w.host):
			look(c.Parent.Ref, "%s may take the request: its Gateway was not seen", v.ruleTitle(c))
		}
	}
	for _, route := range v.routes {
		if parent, found := find(route.Parents, func(p evidence.RouteParent) bool {
			return p.Kind != evidence.KindGateway && p.Kind != evidence.KindService
		}); found && gateway.Names(route, w.host) && (v.winner == nil || v.winner.Route != route) {
			look(route.Ref, "%s names this host, and its parent, a %s, is not evaluated", route.Title(), parent.Kind)
			break
		}
	}
	if route, found := find(w.customRoutesFor(w.host), func(route *evidence.CustomRoute) bool {
		return w.facts.HTTPRoutes.Get(route.Ref) == nil && (v.model.Traefik != nil || route.Kind == evidence.KindHTTPRoute)
	}); found {
		look(route.Ref, "%s names this host, and is not evaluated", route.Title())
	}
	for _, l := range v.otherKinds() {
		text := fmt.Sprintf("%s has routes of another kind, which are not evaluated", listenerTitle(l))
		w.leads = append(w.leads, diagnosis.Check{Where: onClient, Command: w.kubectl("", "get", otherRouteKinds[l.Protocol], "-A", "-o", "yaml"), Why: "shows the routes of other kinds on " + listenerTitle(l)})
		// A GRPCRoute may share no host name with an HTTPRoute.
		if v.winner != nil && v.winner.Host(w.host) != "" && l.Speaks(v.arriving.TLS) {
			v.caveats = append(v.caveats, text)
		} else {
			rivals = append(rivals, text)
		}
	}
	return rivals
}

var otherRouteKinds = map[string]string{gateway.HTTP: "grpcroutes", gateway.HTTPS: "grpcroutes", gateway.TLS: "tlsroutes", evidence.TCP: "tcproutes"}

// otherKinds returns the listeners that may get the request and that have more routes than the HTTPRoutes account for.
func (v *gatewayView) otherKinds() []gateway.Listener {
	request := v.arriving
	return where(gateway.Listeners(request.Gateways...), func(l gateway.Listener) bool {
		if l.Takes(request) {
			return v.allSeen && l.Attached > v.model.Count(l, v.routes)
		}
		carries := l.Protocol == evidence.TCP || l.Protocol == gateway.TLS && request.TLS && gateway.Covers(l.Hostname, request.Host)
		return carries && l.Port == cmp.Or(request.Port, v.target.URL.Port) && (l.Attached > 0 || l.Status == nil)
	})
}

// fallsTo names what takes the request if the rule that is meant for it does not, or is empty.
func (v *gatewayView) fallsTo() string {
	if v.winner != nil && v.winner.Route != v.meant.Route {
		return v.ruleTitle(*v.winner)
	}
	if v.traefik != nil {
		if other, found := find(routing.Match(v.Router, v.facts.Ingresses.All(), v.request), routing.Route.Open); found && other.Ingress != nil {
			return other.Ingress.Title()
		}
	}
	return ""
}
