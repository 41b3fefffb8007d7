package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// unrouted is how a request ends that a controller has no rule for. It then has no certificate for it either.
const unrouted = noRoute | placeholderCert

// routed is a request on its way through a controller.
type routed struct {
	*controller
	*inquiry
	// pods are the controller's own.
	pods    *backend
	step    *step
	request routing.Request
	// point is nil if the entry point is not known.
	point *routing.EntryPoint
	route routing.Route
	// fallback is the rule that takes the request if route is dropped, or nil.
	fallback *routing.Route
}

// passesOn reports whether an error must be the backend's, because it is none that the controller gives itself.
func (r *routed) passesOn(try evidence.Attempt, podsTried bool) bool {
	foreign := try.Reply.Signature == evidence.OwnPage || r.traefik != nil && try.Reply.Signature == evidence.NginxPage
	if len(r.route.Middlewares) > 0 { // they may change the path, so that the pods' own answers say nothing, or refuse the request
		return foreign && try.Reply.Status == 404
	}
	return foreign && !podsTried && effectOf(try)&(badGateway|unavailable|gatewayTimeout) == 0
}

// ingressesFor returns the Ingresses that name a host, or else those that take any.
func (w *walk) ingressesFor(host string) []*evidence.Ingress {
	all := w.facts.Ingresses.All()
	named := where(all, func(i *evidence.Ingress) bool {
		return routing.HasAlias(i, host) || slices.ContainsFunc(i.Rules, func(r evidence.IngressRule) bool { return r.Host != "" && routing.HostMatches(r.Host, host) })
	})
	if len(named) > 0 {
		return named
	}
	return where(all, func(i *evidence.Ingress) bool {
		return len(i.Rules) == 0 && i.Default != nil || slices.ContainsFunc(i.Rules, func(r evidence.IngressRule) bool { return r.Host == "" })
	})
}

// ingressHop routes the request as the controller does, and follows it to the backend.
func (w *walk) ingressHop(c *controller, pods *backend) {
	r := &routed{controller: c, inquiry: w.inquiry, pods: pods, step: w.step("ingress", c.Name())}
	r.request = routing.Request{Host: w.host, Path: w.url.Path, TLS: cmp.Or(pods.scheme, w.url.Scheme) == evidence.HTTPS, Port: pods.port.Target.Number}
	r.request.Method, r.request.Header, r.request.Query, r.request.Withheld = w.target.Method, w.target.Header, w.target.Query, w.target.Withheld
	if m, found := find(pods.members, func(m *member) bool { return m.port != 0 }); found {
		r.request.Port = m.port
	} else if declared, found := find(c.spec.Ports(), func(p evidence.ContainerPort) bool { return p.Name != "" && p.Name == pods.port.Target.Name }); found {
		r.request.Port = declared.Port
	}
	r.point = c.entryPoint(r.request.Port)
	if !w.list(allIngresses) && len(w.ingressesFor(w.host)) == 0 {
		w.needs = append(w.needs, allIngresses)
	}
	if c.meta != nil && c.meta.Form == evidence.Row {
		w.needs = append(w.needs, evidence.Listing{Kind: evidence.KindDeployment, Namespace: c.meta.Namespace})
	}
	w.readLogs(r)
	if r.point != nil && r.point.RedirectsTo != "" && !r.request.TLS {
		r.step.ok("%s redirects all of entry point %s to %s", c.Name(), r.point.Name, r.point.RedirectsTo)
		w.answerer, w.judged = c.Name(), true
		// The route that counts is the one that the request meets when it comes back.
		next, found := find(c.EntryPoints(), func(p routing.EntryPoint) bool { return p.Name == r.point.RedirectsTo })
		if r.point = c.entryPoint(cmp.Or(next.Port, c.portFor(evidence.HTTPS))); r.point == nil || !r.point.TLS && !found {
			return
		}
		r.step, r.request.TLS, r.request.Port = w.step("ingress", c.Name()), true, r.point.Port
	}
	rivals := w.customRoutes(r)
	claim, complete := w.gatewayClaim(r)
	if rivals.unsure = rivals.unsure || !complete && r.traefik != nil && r.traefik.Setting("providers.kubernetesgateway") != evidence.No; claim.wins(routing.Match(r.Router, w.facts.Ingresses.All(), r.request)) {
		w.judged = false
		claim.follow()
		return
	}
	chosen := w.chooseRoute(r, rivals)
	w.judgeAccess(r)
	if cmp.Or(pods.scheme, w.url.Scheme) == evidence.HTTPS {
		w.tlsHop(r)
	}
	if chosen {
		w.judgeMiddlewares(r)
		w.followRoute(r)
	}
}

// wins reports whether the Gateway API's route is the one to follow, of all that match the request.
func (claim *gatewayClaim) wins(routes []routing.Route) bool {
	if claim == nil {
		return false
	}
	best, contested := find(routes, routing.Route.Open)
	if claim.open {
		return !contested || claim.priority > best.Priority
	}
	return len(routes) == 0 || claim.namesHost && !slices.ContainsFunc(routes, func(r routing.Route) bool { return r.Open() && r.Rule.Host != "" })
}

// chooseRoute settles on the rule that is meant for the request, and reports whether there is one.
func (w *walk) chooseRoute(r *routed, rivals customRoutes) bool {
	routes := routing.Match(r.Router, w.facts.Ingresses.All(), r.request)
	open := where(routes, routing.Route.Open)
	w.judged = false // the hops before the controller say nothing of the route
	if len(rivals.named) > 0 {
		if len(routes) == 0 {
			r.step.unknown("%s names this host; routes of that kind are not evaluated", rivals.named[0].Title())
			w.leads = append(w.leads, diagnosis.Check{Where: onClient, Command: w.on(rivals.named[0].Ref, "describe"), Why: "shows the route and its status"})
			return false
		}
		w.doubt(suggested)
		defer func() {
			r.step.unknown("%s; %s, which is not evaluated, may win over it", r.step.detail, rivals.named[0].Title())
		}()
	}
	if len(routes) == 0 {
		w.noRoute(r, rivals)
		return false
	}

	meant := meantRoute(routes, w.target.Object)
	if len(open) > 0 && (meant.Open() || !w.displaced(meant, open[0])) {
		if w.target.Object == meant.Ingress.Ref && open[0].Ingress != meant.Ingress && meant.Open() {
			w.shadowed(r, meant, open[0])
		} else {
			meant = open[0]
		}
	}
	r.route, r.step.subject = meant, meant.Ingress.Path()
	if fallback, found := find(open, func(other routing.Route) bool {
		return other.Specificity() < meant.Specificity() && (other.Rule.Backend.Service != meant.Rule.Backend.Service || other.Ingress.Namespace != meant.Ingress.Namespace)
	}); found {
		r.fallback = &fallback
	}
	w.describeRoute(r)
	for _, obstacle := range meant.Obstacles {
		w.add(r.step, w.obstacle(r, obstacle))
	}
	if twin, found := find(open, func(other routing.Route) bool {
		return meant.Open() && other.Priority == meant.Priority && (other.Rule.Backend != meant.Rule.Backend || other.Ingress.Namespace != meant.Ingress.Namespace)
	}); found {
		w.tie(r, twin)
	}
	return true
}

// meantRoute is the rule written most narrowly for the request, and among those the one with the least in its way.
func meantRoute(routes []routing.Route, target evidence.Ref) routing.Route {
	if own := where(routes, func(r routing.Route) bool { return r.Ingress.Ref == target }); len(own) > 0 {
		routes = own
	}
	distance := func(r routing.Route) int {
		if r.Open() {
			return 0
		}
		return int(routing.WantsPlain-r.Obstacles[0].Kind) + len(r.Obstacles)
	}
	return slices.MinFunc(routes, func(a, b routing.Route) int {
		return cmp.Or(cmp.Compare(b.Specificity(), a.Specificity()), cmp.Compare(distance(a), distance(b)))
	})
}

// displaced reports whether a blocked rule is a fault although another takes the request.
// Keeping /admin to one entry point or one controller is a choice; a class that does not exist is not.
func (w *walk) displaced(blocked, winner routing.Route) bool {
	obstacle := blocked.Obstacles[0]
	defect := slices.Contains([]routing.ObstacleKind{routing.ClassAbsent, routing.EntryPointAbsent, routing.AnnotationInvalid}, obstacle.Kind)
	return blocked.Ingress.Ref == w.target.Object || !obstacle.Unsure && (defect || winner.Rule.Host == "" && blocked.Rule.Host != "")
}

func ruleName(route routing.Route) string {
	if route.Default {
		return "the default backend"
	}
	return cmp.Or(route.Rule.Host, "*") + route.Rule.Path
}

func (w *walk) describeRoute(r *routed) {
	route := r.route
	backend := route.Rule.Backend
	if !route.Ingress.Whole() {
		r.step.unknown("%s names this host; its paths and backends were not seen", route.Ingress.Title())
		w.need(evidence.Just(route.Ingress.Ref))
		return
	}
	r.step.ok("%s routes %s to %s:%s", route.Ingress.Title(), ruleName(route), backend.Service, backend.Port)
	if r.point != nil {
		r.step.detail += ", on entry point " + r.point.Name
	}
	doubts := slices.Clone(route.Doubts)
	if len(route.Middlewares) > 0 {
		doubts = append(doubts, "what its middlewares do is not evaluated")
	}
	switch {
	case r.meta == nil:
		doubts = append(doubts, "its controller was not seen")
	case !r.Exact() && r.traefik != nil:
		doubts = append(doubts, "the settings of "+r.Name()+" were not seen")
	case !r.Exact():
		doubts = append(doubts, "that is by the Ingress specification, from which "+r.Name()+" may differ")
	}
	if len(doubts) > 0 {
		r.step.detail += "; " + strings.Join(doubts, "; ")
		if !every(w.tries, ending(served)) && w.worksFrom == nil {
			r.step.status = diagnosis.StatusUnknown
		}
	}
	if len(route.Doubts) > 0 {
		w.doubt(suggested)
	}
	if len(route.Middlewares) > 0 && w.symptoms != 0 {
		w.leads = append(w.leads, diagnosis.Check{
			Where: onClient, Command: w.kubectl("", "get", "middlewares", "-A", "-o", "yaml"),
			Why: "shows " + listOf(route.Middlewares, itself) + ", which may refuse or change the request",
		})
	}
}

// dropped is how the request ends if the controller does not use the chosen rule.
func (r *routed) dropped() (predicts effect, note string) {
	if r.fallback == nil || r.traefik == nil {
		return unrouted, ""
	}
	return served | anyReply, fmt.Sprintf(" The request falls through to %s of %s.", ruleName(*r.fallback), r.fallback.Ingress.Title())
}

// followRoute goes on to the Service that the rule names.
func (w *walk) followRoute(r *routed) {
	ingress, named := r.route.Ingress, r.route.Rule.Backend
	// AWS's controller takes a backend with this port to name an action in an annotation.
	if named.Service == "" || named.Port.Name == "use-annotation" {
		return
	}
	ref := evidence.Ref{Kind: evidence.KindService, Namespace: ingress.Namespace, Name: named.Service}
	service, absent := lookUp(w.inquiry, &w.facts.Services, ref)
	if service == nil {
		at := w.step("service", ref.Path())
		at.unknown("%s was not seen", ref.Title())
		if w.needs = append(w.needs, evidence.Just(ref)); absent {
			w.backendMissing(r, at, ref)
		}
		return
	}
	port, found := servicePort(service, named.Port)
	if !found && !service.Whole() && named.Port.Name != "" && len(service.Ports.Value) == 1 {
		port, found = service.Ports.Value[0], true // a table shows no port names
	}
	if !found && (service.Type != evidence.TypeExternalName || r.traefik != nil) {
		w.backendPortMissing(r, service)
		return
	}
	if service.Type == evidence.TypeExternalName && r.traefik != nil && r.traefik.RefusesExternalNames() {
		w.externalNameRefused(r, service)
	}
	front := behindRouter
	if dropped, _ := r.dropped(); r.fallback != nil && r.traefik != nil && r.traefik.Option("allowemptyservices") == evidence.No {
		front.empty |= dropped
	}
	before := len(w.findings)
	b := w.serviceHop(service, port, front)
	if b.scheme = evidence.HTTP; r.BackendTLS(r.route, b.service, b.port) {
		b.scheme = evidence.HTTPS
	}
	if strings.Contains(b.service.Annotations[routing.SchemeAnnotation]+b.port.AppProtocol, "h2c") {
		b.scheme = ""
	}
	w.podHop(b)
	for _, f := range w.findings[before:] {
		if _, note := r.dropped(); f.predicts&served != 0 {
			f.summary += note
		}
	}
	w.judgeBackendScheme(r, b)
	w.backendRedirectLoop(r, b)
	w.bracketBackend(r.pods, b)
	w.corroborate(r, b)
	if w.routedOn = r.route.Open(); w.routedOn {
		w.credit(b, r)
	}
}
