package trace

import (
	"math"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// maxBackends bounds the Services of one rule that are followed.
const maxBackends = 4

// followRoute goes on to the Services that the rule names.
func (w *walk) followRoute(r *routed) {
	for _, secret := range r.route.Secrets {
		if w.symptoms&noRoute != 0 { // reading one fetches its passwords
			w.list(evidence.Just(secret))
		}
	}
	targets := where(r.route.Backends(), func(t routing.Target) bool { return t.Unusable })
	if len(targets) == 0 {
		// AWS's controller takes a backend with this port to name an action in an annotation.
		targets = where(r.route.Backends(), func(t routing.Target) bool { return t.Port.Name != "use-annotation" })
	}
	if r.route.Own != "" && r.route.Open() {
		w.answerer, w.judged = r.Name(), true
	}
	var followed []routing.Target
	for _, target := range targets {
		twice := slices.ContainsFunc(followed, func(t routing.Target) bool { return t.Service == target.Service && t.Port == target.Port })
		if target.Share == 0 && !target.Unusable { // it takes no request, and must still exist
			w.list(evidence.Just(target.Service))
		} else if !twice && len(followed) < maxBackends {
			followed = append(followed, target)
			w.followTarget(r, target)
		}
	}
	if len(followed) > 1 && slices.ContainsFunc(followed, func(t routing.Target) bool { return t.Service.Title() == w.answerer }) {
		w.answerer = "one of " + listOf(followed, func(t routing.Target) string { return t.Service.Title() })
	}
}

func (w *walk) followTarget(r *routed, target routing.Target) {
	service, port, usable := w.findTarget(r, target)
	if !usable {
		return
	}
	front := behindRouter
	if r.route.TCP() {
		front = behindTCPRouter
	}
	if dropped, _ := r.dropped(); r.fallback != nil && r.traefik != nil && r.traefik.DropsEmptyServices(r.route.Owner().Kind) {
		front.empty |= dropped
	}
	before := len(w.findings)
	b := w.serviceHop(service, port, front)
	b.scheme, b.path = r.schemeTo(b, target), r.route.Path
	w.podHop(b)
	for _, f := range w.findings[before:] {
		if _, note := r.dropped(); f.predicts&served != 0 || target.Unusable && f.predicts&noRoute != 0 {
			f.summary += note
		} else if target.Share < 1 && !target.Unusable {
			f.oneIn = max(f.oneIn, 1) * int(math.Ceil(1/max(target.Share, 0.01)))
			w.repeat(triesPerEndpoint * f.oneIn)
		}
	}
	if r.route.TCP() {
		w.judgePassthrough(r, b)
	} else {
		w.judgeBackendScheme(r, b, target)
	}
	for _, m := range b.members {
		r.podTries = append(r.podTries, m.tries...)
	}
	w.backendRedirectLoop(r, b)
	w.bracketBackend(r.pods, b)
	w.corroborate(r, b)
	if w.routedOn = r.route.Open(); w.routedOn {
		w.judgePath(r, b, w.pathRuleOf(r))
		w.credit(b, r)
	}
}

// A TCP route has no reply to give: it can only hang up.
var behindTCPRouter = front{empty: unrouted | cutOff | tlsFailed, refusal: cutOff | tlsFailed, silence: silent}

// findTarget reports whether the controller has a Service and a port to send the request to.
func (w *walk) findTarget(r *routed, target routing.Target) (*evidence.Service, evidence.ServicePort, bool) {
	service, absent := lookUp(w.inquiry, &w.facts.Services, target.Service)
	if service == nil {
		at := w.step("service", target.Service.Path())
		at.unknown("%s was not seen", target.Service.Title())
		if w.needs = append(w.needs, evidence.Just(target.Service)); absent {
			w.backendMissing(r, at, target)
		}
		return nil, evidence.ServicePort{}, false
	}
	port, found := servicePort(service, target.Port)
	if !found && !service.Whole() && target.Port.Name != "" && len(service.Ports.Value) == 1 {
		port, found = service.Ports.Value[0], true // a table shows no port names
	}
	external := service.Type == evidence.TypeExternalName
	if !found && (!external || r.traefik != nil && r.route.Custom == nil) {
		w.backendPortMissing(r, service, target)
		return nil, port, false
	}
	if external && r.traefik != nil && r.traefik.RefusesExternalNames(r.route.Owner().Kind) {
		w.externalNameRefused(r, service, target)
	}
	return service, port, true
}

// schemeTo is what the controller speaks to a backend's pods, or "" if a probe cannot do the same.
func (r *routed) schemeTo(b *backend, target routing.Target) string {
	switch tls := r.route.Custom; {
	case r.route.TCP() && r.request.TLS && (tls.TLS == nil || tls.TLS.Passthrough):
		return evidence.HTTPS
	case r.route.TCP():
		return evidence.HTTP
	case strings.Contains(target.Scheme+b.port.AppProtocol, "h2c"):
		return ""
	case r.BackendTLS(r.route, b.service, b.port):
		return evidence.HTTPS
	default:
		return evidence.HTTP
	}
}

func (r *routed) citeRule() observation {
	return cite(r.route.Owner().Source, "%s routes %s to %s", r.route.Owner().Title(), ruleName(r.route), routeEnd(r.route))
}
