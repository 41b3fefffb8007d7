package trace

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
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
	before, asked := len(w.findings), w.url.Path
	w.url.Path = cmp.Or(r.route.Path, asked) // the pods are asked for what they get
	b := w.serviceHop(service, port, front)
	b.scheme = r.schemeTo(b, target)
	w.podHop(b)
	for _, f := range w.findings[before:] {
		if _, note := r.dropped(); f.predicts&served != 0 || target.Unusable && f.predicts&noRoute != 0 {
			f.summary += note
		} else if target.Share < 1 && !target.Unusable {
			f.oneIn = max(f.oneIn, 1) * int(math.Ceil(1/max(target.Share, 0.01)))
			w.repeat(triesPerEndpoint * f.oneIn)
		}
	}
	if !r.route.TCP() {
		w.judgeBackendScheme(r, b, target)
	}
	w.url.Path = asked
	for _, m := range b.members {
		r.podTries = append(r.podTries, m.tries...)
	}
	w.backendRedirectLoop(r, b)
	w.bracketBackend(r.pods, b)
	w.corroborate(r, b)
	if w.routedOn = r.route.Open(); w.routedOn {
		w.judgePath(r, b)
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

// judgePath finds pods that do not know the path that they get, and serve the one that they would get with or without a rewrite.
func (w *walk) judgePath(r *routed, b *backend) {
	notFound := func(a evidence.Attempt) bool { return a.Reply.Status == 404 }
	prefix := strings.TrimSuffix(r.route.Rule.Path, "/")
	given, other := cmp.Or(r.route.Path, w.url.Path), w.url.Path
	if rest, has := strings.CutPrefix(given, prefix); has && prefix != "" && given == w.url.Path && (rest == "" || rest[0] == '/') {
		other = cmp.Or(rest, "/")
	}
	m, found := find(b.inRotation(), func(m *member) bool { return m.ref.Name != "" && m.port != 0 })
	if other == given || !found || b.scheme == "" || len(r.route.Opaque) > 0 || !slices.ContainsFunc(w.tries, notFound) || len(m.tries) > 0 && !every(m.tries, notFound) {
		return
	}
	aim := b.forward(w, m)
	aim.Path = other
	tries := w.triesInto(b, m, aim)
	if len(tries) == 0 {
		probe := evidence.Probe{Aim: aim, Tries: 1}
		w.ask(probe)
		w.followUps = append(w.followUps, w.check(probe, fmt.Sprintf("shows whether the pods serve %s, where they get %s", other, given)))
	}
	// A redirect may be the same for every path, as one to a login page is.
	if !every(tries, func(a evidence.Attempt) bool { return a.Reply.Status/100 == 2 }) {
		return
	}
	owner := r.route.Owner()
	f := finding{
		// Most servers have a page at /, whatever else they serve.
		code: diagnosis.IngressPathNotRewritten, strength: seenIf(len(m.tries) > 0 && other != "/"), predicts: effectsOf(where(w.tries, notFound)),
		brief:    fmt.Sprintf("%s gives the pods %s, and they serve %s", owner.Title(), given, other),
		summary:  fmt.Sprintf("The pods of %s get %s, which they do not serve. They serve %s.", b.service.Title(), given, other),
		subjects: []string{owner.Subject(), b.service.Subject()},
		evidence: []observation{r.citeRule(), cite(tries[0].Source, "for %s, %s", other, w.citeAll(tries).text)},
		fix:      []diagnosis.Fix{w.edit(owner, "Take the rewrite off this rule.")},
	}
	if len(m.tries) > 0 {
		f.evidence = append(f.evidence, cite(m.tries[0].Source, "for %s, %s", given, w.citeAll(m.tries).text))
	}
	if given == w.url.Path {
		f.fix = []diagnosis.Fix{w.stripPrefix(r, prefix), w.inPod(m, "Have the application serve under %s.", prefix)}
	}
	w.add(r.step, f)
}

func (r *routed) citeRule() observation {
	return cite(r.route.Owner().Source, "%s routes %s to %s", r.route.Owner().Title(), ruleName(r.route), routeEnd(r.route))
}

func (w *walk) stripPrefix(r *routed, prefix string) diagnosis.Fix {
	owner := r.route.Owner()
	if r.traefik == nil || r.traefik.Setting(routing.CRDProvider) != evidence.Yes {
		return w.edit(owner, "Have the controller strip %s from the path.", prefix)
	}
	ref := evidence.Ref{Kind: evidence.KindMiddleware, Namespace: owner.Namespace, Name: owner.Name + "-strip-prefix"}
	command := w.create(fmt.Sprintf(`{"apiVersion":"%s/v1alpha1","kind":"Middleware","metadata":{"name":%q,"namespace":%q},"spec":{"stripPrefix":{"prefixes":[%q]}}}`,
		r.traefik.Group(), ref.Name, ref.Namespace, prefix)) + " && "
	if custom := r.route.Custom; custom != nil {
		all := append(slices.Clone(custom.Rules[r.route.Index].Middlewares), evidence.TraefikRef{Name: ref.Name})
		command += w.set(w.exactly(owner.Ref), fmt.Sprintf("/spec/routes/%d/middlewares", r.route.Index), all)
	} else {
		all := strings.TrimPrefix(owner.Annotations[routing.MiddlewaresAnnotation]+","+routing.TraefikName(ref), ",")
		command += w.on(owner.Ref, "annotate", "--overwrite", routing.MiddlewaresAnnotation+"="+all)
	}
	return change(owner, command, "Strip %s from the path with a Middleware.", prefix)
}
