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

// brokenBackend starts a finding about a rule whose backend the controller cannot use.
func (r *routed) brokenBackend(brief, summary string) finding {
	ingress, named := r.route.Ingress, r.route.Rule.Backend
	predicts, note := r.dropped()
	return finding{
		code: diagnosis.IngressBackendMissing, strength: seen, predicts: predicts&^placeholderCert | unavailable,
		brief: brief, summary: summary + note, subjects: []string{ingress.Subject()},
		evidence: []observation{cite(ingress.Source, "%s routes %s to %s:%s", ingress.Title(), ruleName(r.route), named.Service, named.Port)},
	}
}

// setBackend is the command that changes one field of the rule's backend.
func (w *walk) setBackend(r *routed, field string, value any) string {
	if r.route.Rule.Pointer == "" {
		return w.on(r.route.Ingress.Ref, "edit")
	}
	return w.set(r.route.Ingress.Ref, r.route.Rule.Pointer+"/"+field, value)
}

func (w *walk) backendMissing(r *routed, at *step, ref evidence.Ref) {
	ingress := r.route.Ingress
	f := r.brokenBackend(ref.Title()+" does not exist", fmt.Sprintf("%s routes to %s, which does not exist.", ingress.Title(), ref.Title()))
	f.subjects = append(f.subjects, ref.Subject())
	f.evidence = append(f.evidence, w.missingService(ref, 0).evidence...)
	switch near := w.nearService(ref); {
	case near == nil:
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.kubectl(ref.Namespace, "get", "services"), "Create that Service, or name one of these in the Ingress:")}
	case near.Namespace == ref.Namespace:
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.setBackend(r, "name", near.Name), "Route to %s.", near.Title())}
	default:
		f.fix = []diagnosis.Fix{change(&ingress.Meta, "", "Move the Ingress to namespace %s, where that Service is: an Ingress reaches only its own namespace.", near.Namespace)}
	}
	w.add(at, f)
}

func (w *walk) backendPortMissing(r *routed, service *evidence.Service) {
	ingress, named := r.route.Ingress, r.route.Rule.Backend
	at := w.step("service", service.Path())
	if !service.Ports.Known || !service.Whole() && named.Port.Name != "" {
		at.unknown("the ports of %s were not seen", service.Title())
		w.need(evidence.Just(service.Ref))
		return
	}
	ports := service.Ports.Value
	f := r.brokenBackend(fmt.Sprintf("%s has no port %s", service.Title(), named.Port),
		fmt.Sprintf("%s routes to port %s of %s, which has no such port.", ingress.Title(), named.Port, service.Title()))
	f.subjects = append(f.subjects, service.Subject())
	f.evidence = append(f.evidence, cite(service.Source, "%s has %s", service.Title(), cmp.Or(listOf(ports, func(p evidence.ServicePort) string {
		return "port " + describePort(evidence.ContainerPort{Name: p.Name, Port: p.Port})
	}), "no ports")))
	f.fix = []diagnosis.Fix{change(&service.Meta, w.on(service.Ref, "edit"), "Add that port to the Service.")}
	fitting := where(ports, func(p evidence.ServicePort) bool { return p.Target == named.Port })
	if len(fitting) == 0 {
		fitting = where(ports, func(p evidence.ServicePort) bool { return p.Protocol == evidence.TCP && !isAuxiliary(p.Name) })
	}
	if len(fitting) == 1 {
		port := fitting[0].Port
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.setBackend(r, "port", evidence.PortRef{Number: port}), "Route to the Service's own port, %d.", port)}
	} else if len(ports) > 0 {
		f.fix = append([]diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "edit"), "Route to one of the Service's own ports.")}, f.fix...)
	}
	w.add(at, f)
}

func (w *walk) externalNameRefused(r *routed, service *evidence.Service) {
	f := r.brokenBackend(fmt.Sprintf("%s refuses the ExternalName %s", r.Name(), service.Title()),
		fmt.Sprintf("%s routes to %s, an ExternalName, and %s is not set to allow those.", r.route.Ingress.Title(), service.Title(), r.Name()))
	f.evidence = append(f.evidence, cite(r.meta.Source, "providers.kubernetesIngress.allowExternalNameServices is off"))
	f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Turn providers.kubernetesIngress.allowExternalNameServices on")}
	w.add(r.step, f)
}

// judgeMiddlewares finds a reference that leads nowhere, for which Traefik drops the whole route.
func (w *walk) judgeMiddlewares(r *routed) {
	ingress := r.route.Ingress
	for _, name := range r.route.Middlewares {
		bare, provider, _ := strings.Cut(name, "@")
		if provider != "" && provider != "kubernetescrd" {
			continue
		}
		listed := w.list(evidence.Listing{Kind: evidence.KindMiddleware})
		all := w.facts.Middlewares.All()
		providerOff := r.traefik.Setting("providers.kubernetescrd") == evidence.No
		exists := slices.ContainsFunc(all, func(m *evidence.Middleware) bool { return routing.MiddlewareName(m.Ref) == name })
		near, hasNear := find(all, func(m *evidence.Middleware) bool {
			return m.Name == bare || resembles(routing.MiddlewareName(m.Ref), name)
		})
		if exists && !providerOff || !listed && !hasNear && !providerOff && provider != "" {
			continue
		}
		predicts, note := r.dropped()
		f := finding{
			code: diagnosis.IngressMiddlewareMissing, strength: seenIf(listed || providerOff || provider == ""), predicts: predicts &^ placeholderCert,
			brief:    fmt.Sprintf("%s uses the middleware %s, which does not exist", ingress.Title(), name),
			summary:  fmt.Sprintf("%s drops the route of %s, because it has no middleware %s.%s", r.Name(), ingress.Title(), name, note),
			subjects: []string{ingress.Subject()},
			evidence: []observation{cite(ingress.Source, "the route's middlewares are %s", strings.Join(r.route.Middlewares, ","))},
			fix:      []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "edit"), "Create the Middleware, or name one that exists as NAMESPACE-NAME@kubernetescrd.")},
		}
		annotation := ingress.Annotations[routing.MiddlewaresAnnotation]
		switch {
		case providerOff && provider != "":
			f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Turn providers.kubernetesCRD on, without which %s reads no Middleware", r.Name())}
		case hasNear && strings.Contains(annotation, name):
			full := routing.MiddlewareName(near.Ref)
			f.evidence = append(f.evidence, cite(near.Source, "%s goes by the name %s", near.Title(), full))
			f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "annotate", "--overwrite", routing.MiddlewaresAnnotation+"="+strings.Replace(annotation, name, full, 1)), "Call it %s.", full)}
		}
		w.add(r.step, f)
		return
	}
}

// judgeBackendScheme finds a controller and pods that disagree on TLS, by how the pods take the controller's scheme.
func (w *walk) judgeBackendScheme(r *routed, b *backend) {
	m, tried := find(b.members, func(m *member) bool { return len(m.tries) > 0 })
	if !tried || b.scheme == "" {
		return
	}
	service, failures := b.service, w.symptoms|effectsOf(w.inside)
	f := finding{
		code: diagnosis.IngressBackendScheme, strength: seenIf(r.Exact()), predicts: wantsTLS | badGateway | serverError,
		subjects: []string{service.Subject()}, evidence: []observation{w.citeAll(m.tries)},
	}
	speak := func(scheme string) {
		f.brief = fmt.Sprintf("%s speaks %s to pods that speak %s", r.Name(), b.scheme, scheme)
		f.summary = fmt.Sprintf("%s speaks %s to the pods of %s, which speak %s.", r.Name(), b.scheme, service.Title(), scheme)
		f.fix = []diagnosis.Fix{change(&service.Meta, w.on(service.Ref, "annotate", "--overwrite", routing.SchemeAnnotation+"="+scheme), "Have it speak %s.", scheme)}
		if ingress := r.route.Ingress; r.traefik == nil {
			f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "edit"), "Set the controller's backend protocol annotation to %s.", strings.ToUpper(scheme))}
		}
	}
	switch ended := effectsOf(m.tries); {
	case ended == notTLS:
		speak(evidence.HTTP)
		f.evidence = append(f.evidence, cite(service.Source, "the port's number (443), its name (https…) or an annotation makes %s use TLS", r.Name()))
	case ended == wantsTLS, ended&(cutOff|notHTTP) != 0 && b.scheme == evidence.HTTP && w.answersTLS(b, m, &f):
		speak(evidence.HTTPS)
	case b.scheme == evidence.HTTPS && ended == served && failures&serverError != 0 && r.traefik != nil &&
		service.Annotations[routing.TransportAnnotation] == "" && r.traefik.Setting("serverstransport.insecureskipverify") == evidence.No:
		f.strength, f.predicts = suggested, serverError
		f.brief = r.Name() + " does not trust the pods' certificate"
		f.summary = fmt.Sprintf("%s speaks TLS to the pods of %s by their addresses, and cannot verify their certificate.", r.Name(), service.Title())
		f.fix = []diagnosis.Fix{change(&service.Meta, "", "Create a ServersTransport with the pods' CA and serverName, and name it in the Service's annotation %s.", routing.TransportAnnotation)}
	default:
		return
	}
	w.add(r.step, f)
}

// answersTLS tries TLS on a pod that hangs up on plain HTTP.
func (w *walk) answersTLS(b *backend, m *member, f *finding) bool {
	aim := b.forward(w, m)
	aim.Scheme = evidence.HTTPS
	tries := w.triesInto(b, m, aim)
	if len(tries) == 0 {
		w.need(evidence.Probe{Aim: aim, Tries: 1})
		return false
	}
	f.evidence = append(f.evidence, cite(tries[0].Source, "with TLS, %s", w.citeAll(tries).text))
	return tries[0].Outcome == evidence.Answered
}

// backendRedirectLoop finds pods that insist on TLS behind a controller that has already ended it.
func (w *walk) backendRedirectLoop(r *routed, b *backend) {
	m, redirects := find(b.members, func(m *member) bool {
		return every(m.tries, func(a evidence.Attempt) bool { return strings.HasPrefix(a.Reply.Location, "https://") })
	})
	if w.symptoms&loops == 0 || !redirects || b.scheme != evidence.HTTP {
		return
	}
	w.add(r.step, finding{
		code: diagnosis.IngressRedirectLoop, strength: seen, predicts: loops,
		brief:    "the pods redirect to TLS, which " + r.Name() + " has already ended",
		summary:  fmt.Sprintf("%s ends TLS and speaks plain HTTP to the pods of %s, which redirect that to TLS, without end.", r.Name(), b.service.Title()),
		subjects: []string{b.service.Subject()}, evidence: []observation{w.citeAll(m.tries)},
		fix: []diagnosis.Fix{w.inPod(m, "Turn the application's own redirect off, or have it trust X-Forwarded-Proto.")},
	})
}
