package trace

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/gateway"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// gatewayLabels are those by which controllers mark the pods and the Service that they make for a Gateway.
var gatewayLabels = []struct{ name, namespace string }{
	{name: "gateway.networking.k8s.io/gateway-name"},
	{name: "gateway.envoyproxy.io/owning-gateway-name", namespace: "gateway.envoyproxy.io/owning-gateway-namespace"},
	{name: "io.cilium.gateway/owning-gateway"},
	{name: "istio.io/gateway-name"},
}

// madeFor returns the Gateway for which a controller has made an object.
func madeFor(object *evidence.Meta) (evidence.Ref, bool) {
	for _, keys := range slices.Backward(gatewayLabels) { // a controller's own labels may say more than the common one
		if name := object.Labels[keys.name]; name != "" {
			return evidence.Ref{Kind: evidence.KindGateway, Namespace: cmp.Or(object.Labels[keys.namespace], object.Namespace), Name: name}, true
		}
	}
	return object.Owner, object.Owner.Kind == evidence.KindGateway
}

func (w *walk) listGatewayAPI() {
	for _, scope := range []evidence.Listing{allHTTPRoutes, allGateways, allGatewayClasses} {
		w.list(scope)
	}
}

// gatewaysOf finds the Gateways that a controller serves. It is nil for one that knows nothing of the Gateway API.
func (w *walk) gatewaysOf(r *routed) *gatewayView {
	v := &gatewayView{routed: r, model: gateway.Model{Facts: w.facts, Traefik: r.traefik}, arriving: gateway.Request{TLS: r.request.TLS}}
	all := w.facts.Gateways.All()
	if r.traefik != nil {
		// The user may be counting on a route whose provider is off.
		if !v.providerOff() || (w.symptoms|effectsOf(w.inside))&unrouted != 0 {
			w.listGatewayAPI()
		}
		v.arriving.Gateways, v.arriving.Port, v.tied = where(all, v.model.OfTraefik), r.request.Port, r.Exact() && r.request.Port != 0
		return v
	}
	if r.meta == nil || r.Name() != string(evidence.OtherRouter) {
		return nil
	}
	w.listGatewayAPI()
	owner, owned := madeFor(&evidence.Meta{Ref: r.meta.Ref, Labels: r.labels, Owner: r.meta.Owner})
	var addresses []string
	if service := r.pods.service; service != nil {
		if v.arriving.Port, addresses = r.pods.port.Port, service.Balancer.Value; !owned {
			owner, owned = madeFor(&service.Meta)
		}
	}
	v.arriving.Gateways = where(all, func(g *evidence.Gateway) bool { return owned && g.Ref == owner || hasAnyAddress(g, addresses) })
	if v.tied = len(v.arriving.Gateways) > 0; !v.tied && !owned {
		v.arriving.Gateways = where(w.gatewaysNaming(w.host), func(g *evidence.Gateway) bool { return !v.model.OfTraefik(g) })
		v.arriving.Port = 0
		v.caveats = append(v.caveats, "nothing shows that these pods serve that Gateway")
	}
	return v
}

func hasAnyAddress(g *evidence.Gateway, addresses []string) bool {
	return slices.ContainsFunc(g.Addresses, func(address string) bool { return slices.Contains(addresses, address) })
}

func (in *inquiry) httpRoutesFor(host string) []*evidence.HTTPRoute {
	return where(in.facts.HTTPRoutes.All(), func(route *evidence.HTTPRoute) bool { return gateway.Names(route, host) })
}

// gatewaysNaming returns the Gateways that name a host, in a listener or in a route that asks for them.
func (in *inquiry) gatewaysNaming(host string) []*evidence.Gateway {
	parents := map[evidence.Ref]bool{}
	for _, route := range in.httpRoutesFor(host) {
		for _, parent := range route.Parents {
			parents[parent.Ref] = true
		}
	}
	return where(in.facts.Gateways.All(), func(g *evidence.Gateway) bool {
		return parents[g.Ref] || slices.ContainsFunc(g.Listeners, func(l evidence.GatewayListener) bool { return l.Hostname != "" && gateway.Covers(l.Hostname, host) })
	})
}

// gatewaysAtAddress returns the Gateways to whose address the request is sent, or whose Service it enters.
func (w *walk) gatewaysAtAddress(door *entry) []*evidence.Gateway {
	addresses := []string{w.url.Host}
	for _, address := range slices.Concat(w.target.Pinned, w.addressesOf(w.url.Host).addresses) {
		addresses = append(addresses, address.String())
	}
	var owner evidence.Ref
	if door.service != nil {
		owner, _ = madeFor(&door.service.Meta)
	}
	return where(w.facts.Gateways.All(), func(g *evidence.Gateway) bool { return g.Ref == owner || hasAnyAddress(g, addresses) })
}

// throughGatewayAlone routes the request by the Gateway API's own rules where no controller was found, and reports whether a Gateway bears on it.
func (w *walk) throughGatewayAlone(door *entry) bool {
	if len(w.ingressesFor(w.host)) == 0 && (w.settled(allIngresses) || w.facts.Cluster.Server == "") {
		w.listGatewayAPI()
	}
	gateways := w.gatewaysAtAddress(door)
	tied := len(gateways) > 0
	if !tied {
		gateways = w.gatewaysNaming(w.host)
	}
	if len(gateways) == 0 && len(w.httpRoutesFor(w.host)) == 0 {
		// Manifests are given because they are about the request. Of a cluster's many Gateways, none need be.
		gateways = where(w.facts.Gateways.All(), func(g *evidence.Gateway) bool { return g.Form == evidence.Manifest })
		if len(gateways) == 0 || len(w.ingressesFor(w.host)) > 0 {
			return false
		}
	}
	w.arrives = w.arrives || tied
	if c := w.traefikOf(gateways); c != nil && door.service == nil {
		if service, port, found := w.frontOf(c); found {
			door.behind = w.serviceHop(service, port, behindKubeProxy)
			door.behind.scheme = w.url.Scheme
		} else {
			door.behind = w.controllerBackend(c, w.url.Scheme)
		}
		w.arrive(door.behind)
		return true
	}
	v := w.viewWithoutPods(gateways, nil)
	v.tied = tied || len(gateways) == 1 && gateways[0].Form == evidence.Manifest
	// Traefik's listeners have the ports of its container, and a NodePort is no listener's.
	port := cmp.Or(door.port.Port, w.url.Port)
	listening := slices.ContainsFunc(gateway.Listeners(gateways...), func(l gateway.Listener) bool { return l.Port == port })
	if listening || v.model.Traefik == nil && (tied || port == evidence.DefaultPort(w.url.Scheme)) {
		v.arriving.Port = port
	}
	if !tied && len(gateways) > 1 {
		v.caveats = append(v.caveats, "which Gateway the request reaches was not seen")
	}
	w.matchHTTPRoutes(v)
	w.gatewayHop(v)
	return true
}

// traefikOf returns the Traefik that serves all the Gateways, or nil.
func (w *walk) traefikOf(gateways []*evidence.Gateway) *controller {
	if !every(gateways, gateway.Model{Facts: w.facts}.OfTraefik) {
		return nil
	}
	all, _ := w.controllers()
	all = where(all, func(c *controller) bool { return c.traefik != nil })
	c, found := find(all, func(c *controller) bool { return c.traefik.Setting(gateway.TraefikProvider) != evidence.No })
	if !found && len(all) > 0 {
		return all[0]
	}
	return c
}

// viewWithoutPods starts the hop for a request that is not followed through the controller's pods. c is nil if it was not seen.
func (w *walk) viewWithoutPods(gateways []*evidence.Gateway, c *controller) *gatewayView {
	v := &gatewayView{model: gateway.Model{Facts: w.facts}, arriving: gateway.Request{Gateways: gateways, TLS: w.url.Scheme == evidence.HTTPS}}
	if c != nil {
		v.model.Traefik = c.traefik
	} else if c = (&controller{Router: routing.Specification{}}); every(gateways, v.model.OfTraefik) {
		v.model.Traefik = &routing.Traefik{}
	}
	v.routed = &routed{controller: c, inquiry: w.inquiry, pods: &backend{}, step: w.step("gateway", w.host)}
	v.request = routing.Request{Host: w.host, Path: w.url.Path, TLS: v.arriving.TLS}
	return v
}

// gatewayCaveats notes what is not known of the way to a rule, and what the controller has yet to say of it.
func (w *walk) gatewayCaveats(v *gatewayView, c gateway.Candidate) {
	note := func(text string) { v.caveats = append(v.caveats, text) }
	switch traefik := v.model.Traefik; {
	case v.meta == nil && c.Parent.Status.Says(gateway.Accepted, evidence.Yes) == nil:
		note("its controller was not seen")
	case traefik == nil:
		note("that is by the Gateway API specification, from which the controller may differ")
	case !traefik.Exact():
		note("the settings of " + traefik.Name() + " were not seen")
	case gateway.Experimental(traefik.Version):
		note(traefik.Name() + " has an early Gateway provider, which ranks rules in another way")
		w.doubt(suggested)
	case v.point != nil && traefik.Settings["entrypoints."+v.point.Name+".http.middlewares"] != "":
		note("the middlewares of entry point " + v.point.Name + " are not evaluated")
		v.route.Opaque = append(v.route.Opaque, v.point.Name)
	}
	if !v.tied && v.meta != nil && v.traefik == nil {
		w.doubt(suggested)
	}
	if c.Gateway == nil {
		return
	}
	if l := c.Listener; l != nil && l.From == "Selector" {
		namespace := evidence.Ref{Kind: evidence.KindNamespace, Name: c.Route.Namespace}
		if lookUp(w.inquiry, &w.facts.Namespaces, namespace); v.model.Admits(*l, namespace.Name) == evidence.Unknown && c.Parent.Status == nil {
			note("whether the listener admits namespace " + namespace.Name + " was not seen")
			w.needs = append(w.needs, evidence.Just(namespace))
		}
	}
	if c.Obstacle == nil {
		w.judgeGatewayStatus(v, c)
	}
}

// judgeGatewayStatus notices a controller that has not caught up, which then serves an earlier version or nothing.
func (w *walk) judgeGatewayStatus(v *gatewayView, c gateway.Candidate) {
	if waiting := c.Gateway.Status.Says(gateway.Programmed, evidence.No); waiting != nil && v.meta == nil && waiting.Reason == "AddressNotAssigned" {
		w.add(v.step, finding{
			code: diagnosis.LBNoAddress, strength: suggested, predicts: unresolved | noConnection,
			brief:    c.Gateway.Title() + " has no address",
			summary:  c.Gateway.Title() + " has been given no address.",
			subjects: []string{c.Gateway.Subject()}, evidence: []observation{citeGatewayCondition(&c.Gateway.Meta, waiting)},
			fix: []diagnosis.Fix{advice(w.kubectl("", "get", "services", "-A"), "Find the LoadBalancer Service that was made for it, and trace that:")},
		})
	}
	var behind *evidence.Meta
	what := "has changed since its controller last reported on it"
	switch {
	case c.Parent.Status.Stale():
		behind = &c.Route.Meta
	case c.Gateway.Status.Stale():
		behind = &c.Gateway.Meta
	case c.Route.Form == evidence.Stored && c.Parent.Status == nil:
		behind, what = &c.Route.Meta, "has no status from any controller"
	default:
		return
	}
	v.caveats = append(v.caveats, behind.Title()+" "+what)
	if w.symptoms != 0 {
		w.add(v.step, finding{
			code: diagnosis.IngressNotWatched, strength: candidate, predicts: anyReply | noConnection,
			summary:  behind.Title() + " " + what + ". The controller may be down, or may not be allowed to read it.",
			subjects: []string{behind.Subject()}, evidence: []observation{cite(behind.Source, "%s %s", behind.Title(), what)},
			fix:    []diagnosis.Fix{advice("", "Get the controller of GatewayClass %s running, and mend what its log complains of.", c.Gateway.Class)},
			checks: []diagnosis.Check{{Where: onClient, Command: w.on(behind.Ref, "get", "-o", "yaml"), Why: "shows whether the status has caught up with metadata.generation"}},
		})
	}
}

// gatewayAddress is where a client finds a Gateway, if that is an IP address.
func gatewayAddress(g *evidence.Gateway) (netip.Addr, bool) {
	for _, text := range g.Addresses {
		if address, err := netip.ParseAddr(text); err == nil {
			return address, true
		}
	}
	return netip.Addr{}, false
}
