package trace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/gateway"
)

// traceHTTPRoute makes up a request for each rule of a route.
func (in *inquiry) traceHTTPRoute(ref evidence.Ref) ([]*walk, error) {
	route, absent := lookUp(in, &in.facts.HTTPRoutes, ref)
	if absent && in.facts.CustomRoutes.Get(ref) == nil {
		return nil, absentError(ref)
	}
	if route == nil {
		return in.unseenObject("gateway", ref), nil
	}
	var walks []*walk
	// One Gateway may take the route where another does not.
	for _, parent := range gatewayParents(route) {
		for _, rule := range route.Rules {
			if len(rule.Matches) > 0 && len(walks) < maxWalks {
				w := in.newWalk(evidence.URL{})
				w.traceHTTPRule(route, parent, rule.Matches[0])
				w.endTLS()
				w.knowArgoServer()
				walks = append(walks, w)
			}
		}
	}
	if len(walks) == 0 {
		w := in.newWalk(evidence.URL{})
		w.step("gateway", ref.Path()).unknown("%s has no Gateway as its parent; parents of other kinds are not evaluated", ref.Title())
		return []*walk{w}, nil
	}
	return walks, nil
}

// gatewayParents has one zero parent for a route that has none at all.
func gatewayParents(route *evidence.HTTPRoute) []evidence.RouteParent {
	if len(route.Parents) == 0 {
		return []evidence.RouteParent{{}}
	}
	return where(route.Parents, func(p evidence.RouteParent) bool { return p.Is(evidence.GatewayGroup, evidence.KindGateway) })
}

// bestListener is the one by which a route is most likely meant to be reached: one that takes it, with TLS if there is a choice.
func bestListener(model gateway.Model, route *evidence.HTTPRoute, parent evidence.RouteParent, gateways []*evidence.Gateway) (best gateway.Listener) {
	highest := 0
	for _, l := range gateway.Listeners(gateways...) {
		only := parent
		only.Section, only.Port = l.Name, 0
		score := 0
		for _, good := range []bool{gateway.Selects(parent, l), model.Refusal(route, only, l.Gateway) == "", l.Speaks(true) || l.Speaks(false), model.Defect(l) == nil, l.Speaks(true), true} {
			if score *= 2; good {
				score++
			}
		}
		if score > highest {
			best, highest = l, score
		}
	}
	return best
}

// hostOn makes up a host that a route takes on a listener.
func hostOn(route *evidence.HTTPRoute, l gateway.Listener) string {
	host, found := find(route.Hosts, func(host string) bool { return gateway.Covers(l.Hostname, host) })
	shares := len(route.Hosts) == 0 || l.Hostname != "" && gateway.Names(route, l.Hostname)
	if !found && shares {
		host = cmp.Or(l.Hostname, anyHost)
	} else if !found {
		host = route.Hosts[0]
	}
	return strings.Replace(host, "*", "lasthop", 1)
}

func (w *walk) traceHTTPRule(route *evidence.HTTPRoute, parent evidence.RouteParent, match evidence.HTTPMatch) {
	w.listGatewayAPI()
	gateways := where(w.facts.Gateways.All(), func(g *evidence.Gateway) bool { return g.Ref == parent.Ref })
	model, c := gateway.Model{Facts: w.facts}, w.traefikOf(gateways)
	if c != nil {
		model.Traefik = c.traefik
	}
	l := bestListener(model, route, parent, gateways)
	w.host, w.url = hostOn(route, l), evidence.URL{Scheme: evidence.HTTP, Path: match.Path}
	if l.Speaks(true) {
		w.url.Scheme = evidence.HTTPS
	}
	if w.url.Host, w.url.Port = w.host, evidence.DefaultPort(w.url.Scheme); match.PathType == evidence.PathPattern {
		w.url.Path = "/"
	}
	// Only a plain GET is sent, so a rule that asks for more is followed on paper as far as its pods.
	plain := match.PathType != evidence.PathPattern && cmp.Or(match.Method, "GET") == "GET" && len(match.Headers)+len(match.Query) == 0
	if c != nil && plain && c.entryPoint(l.Port) != nil && c.entryPoint(l.Port).RedirectsTo == "" {
		w.sendThroughTraefik(c, route, l.Port)
		return
	}
	v := w.viewWithoutPods(gateways, c)
	v.tied, v.arriving.Port, v.arriving.Method, v.arriving.Like = true, l.Port, match.Method, &match
	w.matchHTTPRoutes(v)
	w.gatewayHop(v)
}

func (w *walk) sendThroughTraefik(c *controller, route *evidence.HTTPRoute, port int) {
	b := w.controllerBackend(c, w.url.Scheme)
	b.router, b.port.Target.Number, w.arrives = c, port, true
	for _, m := range b.members {
		m.port = port
	}
	w.podHop(b)
	w.lookInside(b)
	w.observe(where(w.inside, isReached))
	before := len(w.steps)
	w.ingressHop(c, b)
	if at := w.steps[before]; !w.hasHop("gateway") {
		w.add(at, finding{
			code: diagnosis.IngressRouteShadowed, strength: seenIf(c.Exact()), predicts: served | anyReply,
			summary:  fmt.Sprintf("A route of another kind takes the requests for %s%s, which %s is meant for.", w.host, w.url.Path, route.Title()),
			subjects: []string{route.Subject()}, evidence: []observation{cite(route.Source, "%s", at.detail)},
			fix: []diagnosis.Fix{advice("", "Narrow or remove the rule that wins.")},
		})
	}
}
