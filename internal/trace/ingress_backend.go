package trace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// brokenBackend starts a finding about a rule whose backend the controller cannot use.
func (r *routed) brokenBackend(target routing.Target, brief, summary string) finding {
	predicts, note := r.dropped()
	return finding{
		code: diagnosis.IngressBackendMissing, strength: seen, predicts: predicts&^placeholderCert | unavailable,
		brief: brief, summary: summary + note, subjects: []string{target.Owner.Subject()},
		evidence: []observation{cite(target.Owner.Source, "%s routes %s to %s:%s", target.Owner.Title(), ruleName(r.route), target.Service.Name, target.Port)},
	}
}

// setBackend is the fix that changes one field of a rule's backend.
func (w *walk) setBackend(target routing.Target, field string, value any, format string, args ...any) diagnosis.Fix {
	if target.Pointer == "" {
		return w.edit(target.Owner, format, args...)
	}
	return change(target.Owner, w.set(w.exactly(target.Owner.Ref), target.Pointer+"/"+field, value), format, args...)
}

func (w *walk) backendMissing(r *routed, at *step, target routing.Target) {
	owner, ref := target.Owner, target.Service
	f := r.brokenBackend(target, ref.Title()+" does not exist", fmt.Sprintf("%s routes to %s, which does not exist.", owner.Title(), ref.Title()))
	f.subjects = append(f.subjects, ref.Subject())
	f.evidence = append(f.evidence, w.missingService(ref, 0).evidence...)
	own := evidence.Ref{Kind: evidence.KindTraefikService, Namespace: ref.Namespace, Name: ref.Name}
	if r.route.Custom != nil {
		w.list(evidence.Just(own))
	}
	switch near := w.nearService(ref); {
	case r.route.Custom != nil && w.facts.TraefikServices.Get(own) != nil:
		f.fix = []diagnosis.Fix{w.setBackend(target, "kind", own.Kind, "Say that it is the TraefikService of that name.")}
	case near == nil:
		f.fix = []diagnosis.Fix{change(owner, w.kubectl(ref.Namespace, "get", "services"), "Create that Service, or name one of these in the %s:", owner.Kind)}
	case near.Namespace == ref.Namespace:
		f.fix = []diagnosis.Fix{w.setBackend(target, "name", near.Name, "Route to %s.", near.Title())}
	case r.route.Custom != nil:
		f.fix = []diagnosis.Fix{w.edit(owner, "Move it to namespace %s, where that Service is. Or name that namespace, which needs allowCrossNamespace.", near.Namespace)}
	default:
		f.fix = []diagnosis.Fix{change(owner, "", "Move the Ingress to namespace %s, where that Service is: an Ingress reaches only its own namespace.", near.Namespace)}
	}
	w.add(at, f)
}

func (w *walk) backendPortMissing(r *routed, service *evidence.Service, target routing.Target) {
	at := w.step("service", service.Path())
	if !service.Ports.Known || !service.Whole() && target.Port.Name != "" {
		at.unknown("the ports of %s were not seen", service.Title())
		w.need(evidence.Just(service.Ref))
		return
	}
	ports := service.Ports.Value
	f := r.brokenBackend(target, fmt.Sprintf("%s has no port %s", service.Title(), target.Port),
		fmt.Sprintf("%s routes to port %s of %s, which has no such port.", target.Owner.Title(), target.Port, service.Title()))
	f.subjects = append(f.subjects, service.Subject())
	f.evidence = append(f.evidence, cite(service.Source, "%s has %s", service.Title(), cmp.Or(listOf(ports, func(p evidence.ServicePort) string {
		return "port " + describePort(evidence.ContainerPort{Name: p.Name, Port: p.Port})
	}), "no ports")))
	f.fix = []diagnosis.Fix{change(&service.Meta, w.on(service.Ref, "edit"), "Add that port to the Service.")}
	fitting := where(ports, func(p evidence.ServicePort) bool { return p.Target == target.Port })
	if len(fitting) == 0 {
		fitting = where(ports, func(p evidence.ServicePort) bool { return p.Protocol == evidence.TCP && !isAuxiliary(p.Name) })
	}
	if len(fitting) == 1 {
		port := fitting[0].Port
		var value any = evidence.PortRef{Number: port}
		if r.route.Custom != nil {
			value = port
		}
		f.fix = []diagnosis.Fix{w.setBackend(target, "port", value, "Route to the Service's own port, %d.", port)}
	} else if len(ports) > 0 {
		f.fix = append([]diagnosis.Fix{w.edit(target.Owner, "Route to one of the Service's own ports.")}, f.fix...)
	}
	w.add(at, f)
}

func (w *walk) externalNameRefused(r *routed, service *evidence.Service, target routing.Target) {
	option := providerName(r.route) + ".allowExternalNameServices"
	f := r.brokenBackend(target, fmt.Sprintf("%s refuses the ExternalName %s", r.Name(), service.Title()),
		fmt.Sprintf("%s routes to %s, an ExternalName, and %s is not set to allow those.", target.Owner.Title(), service.Title(), r.Name()))
	f.evidence = append(f.evidence, cite(r.meta.Source, "%s is off", option))
	f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Turn %s on", option)}
	w.add(r.step, f)
}

// judgeBackendScheme finds a controller and pods that disagree on TLS, by how the pods take the controller's scheme.
func (w *walk) judgeBackendScheme(r *routed, b *backend, target routing.Target) {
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
		if r.route.Custom != nil {
			f.fix = []diagnosis.Fix{w.setBackend(target, "scheme", scheme, "Have it speak %s.", scheme)}
		} else if r.traefik == nil {
			f.fix = []diagnosis.Fix{w.edit(target.Owner, "Set the controller's backend protocol annotation to %s.", strings.ToUpper(scheme))}
		}
	}
	switch ended := effectsOf(m.tries); {
	case ended == notTLS:
		speak(evidence.HTTP)
		f.evidence = append(f.evidence, cite(service.Source, "the port's number (443), its name (https…) or a setting makes %s use TLS", r.Name()))
	case ended == wantsTLS, ended&(cutOff|notHTTP) != 0 && b.scheme == evidence.HTTP && w.answersTLS(b, m, &f):
		speak(evidence.HTTPS)
	case b.scheme == evidence.HTTPS && ended == served && failures&serverError != 0 && r.traefik != nil && r.traefik.Distrusts(target):
		f.strength, f.predicts = suggested, serverError
		f.brief = r.Name() + " does not trust the pods' certificate"
		f.summary = fmt.Sprintf("%s speaks TLS to the pods of %s by their addresses, and cannot verify their certificate.", r.Name(), service.Title())
		f.fix = []diagnosis.Fix{change(&service.Meta, "", "Create a ServersTransport with the pods' CA and serverName, and name it in the Service's annotation %s.", routing.TransportAnnotation)}
		if r.route.Custom != nil {
			f.fix = []diagnosis.Fix{w.edit(target.Owner, "Create a ServersTransport with the pods' CA and serverName, and name it in the service's serversTransport.")}
		}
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
