package trace

import (
	"cmp"
	"fmt"
	"strconv"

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
	if _, err := strconv.Atoi(target.Port.Name); err == nil {
		f.brief = fmt.Sprintf("%s has no port named %q", service.Title(), target.Port.Name)
		f.summary += " A number in quotes is read as a port's name."
	} else if target.Port == (evidence.PortRef{}) {
		f = r.brokenBackend(target, target.Owner.Title()+" names no port", fmt.Sprintf("%s routes to %s, and names none of its ports.", target.Owner.Title(), service.Title()))
	}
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
