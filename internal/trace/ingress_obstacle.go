package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// obstacle words what keeps a controller from using the rule that is meant for the request.
func (w *walk) obstacle(r *routed, obstacle routing.Obstacle) finding {
	ingress := r.route.Ingress
	f := finding{strength: seenIf(!obstacle.Unsure), subjects: []string{ingress.Subject()}}
	predicts, note := r.dropped()
	switch obstacle.Kind {
	case routing.ProviderOff, routing.NamespaceUnwatched, routing.LabelsUnwatched:
		w.unwatched(r, obstacle, &f)
	case routing.ClassAbsent, routing.ClassOfAnother, routing.ClassFiltered, routing.ClassLookupOff:
		w.wrongClass(r, obstacle, &f)
	case routing.AnnotationInvalid:
		f.code, f.strength = diagnosis.IngressRuleInvalid, suggested
		f.brief = fmt.Sprintf("%s cannot read an annotation of %s", r.Name(), ingress.Title())
		f.summary = fmt.Sprintf("%s skips %s, because it cannot read the annotation %s.", r.Name(), ingress.Title(), obstacle.Detail)
		f.evidence = []observation{cite(ingress.Source, "%s: %s", obstacle.Detail, ingress.Annotations[obstacle.Detail])}
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "annotate", obstacle.Detail+"-"), "Correct the annotation, or remove it.")}
	case routing.EntryPointAbsent, routing.OtherEntryPoint:
		w.wrongEntryPoint(r, obstacle, &f)
	case routing.WantsTLS, routing.WantsPlain:
		w.wrongTLS(r, obstacle, &f)
	}
	f.predicts, f.summary = predicts, f.summary+note
	if obstacle.Unsure {
		f.checks = w.checksFor(w.missingForRouting(r))
		if obstacle.Kind == routing.WantsPlain || obstacle.Kind == routing.OtherEntryPoint || obstacle.Detail == "" {
			f.strength, f.brief = candidate, "" // an annotation that a table does not show would settle it
		}
	}
	return f
}

func (w *walk) missingForRouting(r *routed) []evidence.Question {
	var missing []evidence.Question
	if !r.route.Ingress.Whole() {
		missing = append(missing, evidence.Just(r.route.Ingress.Ref))
	}
	if !w.facts.Listed(allClasses) {
		missing = append(missing, allClasses)
	}
	if r.meta != nil && !r.meta.Whole() {
		missing = append(missing, evidence.Listing{Kind: evidence.KindDeployment, Namespace: r.meta.Namespace})
	}
	return missing
}

func (w *walk) unwatched(r *routed, obstacle routing.Obstacle, f *finding) {
	ingress := r.route.Ingress
	f.code, f.brief = diagnosis.IngressNotWatched, fmt.Sprintf("%s does not watch %s", r.Name(), ingress.Title())
	switch obstacle.Kind {
	case routing.ProviderOff:
		f.summary = fmt.Sprintf("%s reads no Ingress at all, because its kubernetesIngress provider is off.", r.Name())
		f.evidence = []observation{cite(r.meta.Source, "%s takes its settings from %s, and they lack providers.kubernetesIngress", r.Name(), r.traefik.Origin)}
		f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Turn providers.kubernetesIngress on in %s", r.Name())}
	case routing.NamespaceUnwatched:
		f.summary = fmt.Sprintf("%s watches only the namespaces %s, and %s is in %s.", r.Name(), obstacle.Detail, ingress.Title(), ingress.Namespace)
		f.evidence = []observation{cite(r.meta.Source, "providers.kubernetesIngress.namespaces is %s", obstacle.Detail)}
		f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Add %s to providers.kubernetesIngress.namespaces", ingress.Namespace)}
	default:
		f.summary = fmt.Sprintf("%s watches only Ingresses labelled %s, and %s is not.", r.Name(), obstacle.Detail, ingress.Title())
		f.evidence = []observation{
			cite(r.meta.Source, "providers.kubernetesIngress.labelSelector is %s", obstacle.Detail),
			cite(ingress.Source, "%s has the labels %s", ingress.Title(), cmp.Or(ingress.Labels.String(), "<none>")),
		}
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "edit"), "Label the Ingress so that it matches %s.", obstacle.Detail)}
	}
}

func (w *walk) wrongClass(r *routed, obstacle routing.Obstacle, f *finding) {
	ingress, class, classes := r.route.Ingress, obstacle.Detail, w.classes()
	has := "has the class " + class
	if class == "" {
		has = "has no class"
	}
	f.code, f.brief = diagnosis.IngressClassMismatch, fmt.Sprintf("%s ignores %s, which %s", r.Name(), ingress.Title(), has)
	f.evidence = []observation{cite(ingress.Source, "%s %s", ingress.Title(), has)}
	wanted := ""
	if r.traefik != nil {
		wanted = r.traefik.WantedClass()
	}
	own, hasOwn := find(classes.Known, func(c *evidence.IngressClass) bool {
		return (c.Controller == routing.TraefikController) == (r.traefik != nil) && (wanted == "" || c.Name == wanted)
	})
	why := "which is not this controller's"
	switch other := classes.Named(class); {
	case obstacle.Kind == routing.ClassAbsent:
		why = "and no such IngressClass exists"
	case obstacle.Kind == routing.ClassOfAnother && other != nil:
		why = "which belongs to " + other.Controller
		f.evidence = append(f.evidence, cite(other.Source, "%s has the controller %s", other.Title(), other.Controller))
	case obstacle.Kind == routing.ClassLookupOff:
		why, hasOwn = "and the controller is set not to look IngressClasses up", false
	case wanted != "":
		why = "and the controller takes only " + wanted
		f.evidence = append(f.evidence, cite(r.meta.Source, "providers.kubernetesIngress.ingressClass is %s", wanted))
	}
	f.summary = fmt.Sprintf("%s %s, %s, so %s ignores it.", ingress.Title(), has, why, r.Name())

	switch annotate := w.on(ingress.Ref, "annotate", "--overwrite", routing.ClassAnnotation+"="+cmp.Or(wanted, "traefik")); {
	case hasOwn:
		f.evidence = append(f.evidence, cite(own.Source, "%s serves the class %s", r.Name(), own.Name))
		command := w.set(ingress.Ref, "/spec/ingressClassName", own.Name)
		if ingress.Annotations[routing.ClassAnnotation] != "" {
			command = w.on(ingress.Ref, "annotate", routing.ClassAnnotation+"-") + " && " + command
		}
		f.fix = []diagnosis.Fix{change(&ingress.Meta, command, "Give the Ingress the class %s.", own.Name)}
	case r.traefik != nil && ingress.ClassName.Value == "":
		f.fix = []diagnosis.Fix{change(&ingress.Meta, annotate, "Give the Ingress the class %s.", cmp.Or(wanted, "traefik"))}
	case r.traefik != nil && obstacle.Kind == routing.ClassAbsent && (wanted == "" || wanted == class):
		manifest := fmt.Sprintf(`{"apiVersion":"networking.k8s.io/v1","kind":"IngressClass","metadata":{"name":%q},"spec":{"controller":%q}}`, class, routing.TraefikController)
		f.fix = []diagnosis.Fix{advice(w.create(manifest), "Create the IngressClass %s for Traefik.", class)}
	default:
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "edit"), "Give the Ingress a class that %s serves.", r.Name())}
	}
	if obstacle.Kind == routing.ClassOfAnother {
		f.fix = append(f.fix, advice("", "If the class is right, send the request to that controller's address instead."))
	}
}

func (w *walk) wrongEntryPoint(r *routed, obstacle routing.Obstacle, f *finding) {
	ingress, bound := r.route.Ingress, obstacle.Detail
	f.code, f.evidence = diagnosis.IngressEntrypointMismatch, []observation{r.citeEntryPoints()}
	if annotation := ingress.Annotations[routing.EntryPointsAnnotation]; annotation != "" {
		f.evidence = append(f.evidence, cite(ingress.Source, "%s: router.entrypoints is %s", ingress.Title(), annotation))
	}
	meant := cmp.Or(r.point, r.entryPoint(r.portFor(w.url.Scheme)), &routing.EntryPoint{Name: "web"}).Name
	if obstacle.Kind == routing.EntryPointAbsent {
		f.brief = fmt.Sprintf("%s is bound to the entry point %s, which does not exist", ingress.Title(), bound)
		f.summary = fmt.Sprintf("%s is bound to the entry point %s, which %s does not have.", ingress.Title(), bound, r.Name())
	} else {
		f.brief = fmt.Sprintf("%s is bound to %s, and the request arrives on %s", ingress.Title(), bound, meant)
		f.summary = fmt.Sprintf("%s is bound to the entry point %s, but the request arrives on %s.", ingress.Title(), bound, meant)
		meant = bound + "," + meant
	}
	f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "annotate", "--overwrite", routing.EntryPointsAnnotation+"="+meant), "Bind the Ingress to %s.", meant)}
	if point, found := find(r.EntryPoints(), func(p routing.EntryPoint) bool { return p.Name == bound }); found {
		if there, known := w.urlAt(r, point); known {
			// A binding may keep a route off a port on purpose, so the way that opens nothing comes first.
			f.fix = slices.Insert(f.fix, 0, advice(w.request(there, w.pin()), "Ask for %s, which leads to %s.", there, bound))
		}
	}
}

// urlAt is the request as it would be sent to another entry point of the same controller.
func (w *walk) urlAt(r *routed, point routing.EntryPoint) (evidence.URL, bool) {
	there := w.url
	if there.Scheme = evidence.HTTP; meantForTLS(point) {
		there.Scheme = evidence.HTTPS
	}
	declared, _ := find(r.spec.Ports(), func(p evidence.ContainerPort) bool { return p.Port == point.Port })
	if r.pods.service == nil {
		there.Port = cmp.Or(declared.HostPort, point.Port)
		return there, w.target.IsURL() && (declared.HostPort != 0 || r.spec.HostNetwork)
	}
	port, found := find(r.pods.service.Ports.Value, func(p evidence.ServicePort) bool {
		return p.Target.Number == point.Port || p.Target.Name != "" && p.Target.Name == declared.Name
	})
	if there.Port = port.Port; w.url.Port == r.pods.port.NodePort {
		there.Port = port.NodePort
	}
	return there, found
}

// crossedPorts reports whether the client used the scheme that the Service's port is for, and the Service leads to the other's entry point.
func (w *walk) crossedPorts(r *routed, f *finding) bool {
	b, meant := r.pods, r.entryPoint(r.portFor(w.url.Scheme))
	secure := w.url.Scheme == evidence.HTTPS
	if b.service == nil || r.point == nil || meant == nil || r.request.TLS != secure ||
		b.port.Port != evidence.DefaultPort(w.url.Scheme) || meantForTLS(*r.point) == secure || meantForTLS(*meant) != secure {
		return false
	}
	mismatch := w.portMismatch(b, r.point.Port, meant.Port)
	f.code, f.subjects, f.evidence, f.fix = mismatch.code, mismatch.subjects, append(mismatch.evidence, f.evidence...), mismatch.fix
	f.brief = fmt.Sprintf("port %d leads to the entry point %s, in place of %s", b.port.Port, r.point.Name, meant.Name)
	f.summary = fmt.Sprintf("%s sends its %s port, %d, to the entry point %s, which is not for %s.", b.service.Title(), w.url.Scheme, b.port.Port, r.point.Name, w.url.Scheme)
	// A load balancer that ends TLS is meant to do just that, and would have shown a real certificate.
	if secure && b.service.Type == evidence.TypeLoadBalancer && !slices.ContainsFunc(w.tries, func(a evidence.Attempt) bool { return a.Certificate != nil && a.Certificate.Placeholder }) {
		f.strength = candidate
	}
	return true
}

// wrongTLS blames the client when it has used a port that is meant for the other scheme, and the route otherwise.
func (w *walk) wrongTLS(r *routed, obstacle routing.Obstacle, f *finding) {
	ingress, wantsTLS := r.route.Ingress, obstacle.Kind == routing.WantsTLS
	other, asked := w.url, evidence.HTTPS
	if wantsTLS {
		asked = evidence.HTTP
	}
	if other.Scheme = evidence.HTTP; wantsTLS {
		other.Scheme = evidence.HTTPS
	}
	if r.point != nil {
		f.evidence = []observation{r.citeEntryPoints()}
	}
	if w.crossedPorts(r, f) {
		return
	}
	if r.point != nil && meantForTLS(*r.point) == wantsTLS && w.target.IsURL() && asked == w.url.Scheme {
		f.code, f.subjects = diagnosis.ClientWrongScheme, []string{w.url.String(), ingress.Subject()}
		f.brief = fmt.Sprintf("entry point %s takes %s, and the request is %s", r.point.Name, other.Scheme, w.url.Scheme)
		f.summary = fmt.Sprintf("The request uses %s on port %d, but that leads to the entry point %s, where %s takes only %s.",
			w.url.Scheme, w.url.Port, r.point.Name, ingress.Title(), other.Scheme)
		f.verify = w.request(other, w.pin())
		f.fix = []diagnosis.Fix{advice(f.verify, "Use %s on this port.", other.Scheme)}
		if point := r.entryPoint(r.portFor(w.url.Scheme)); point != nil && point.Port != r.point.Port && (point.TLS || wantsTLS) {
			if there, known := w.urlAt(r, *point); known {
				f.fix = append(f.fix, advice(w.request(there, w.pin()), "Use port %d for %s.", there.Port, there.Scheme))
			}
		}
		return
	}
	f.code = diagnosis.IngressTLSMismatch
	f.brief = fmt.Sprintf("%s takes only %s", ingress.Title(), other.Scheme)
	f.summary = fmt.Sprintf("%s takes only %s, and the request is %s.", ingress.Title(), other.Scheme, asked)
	if !wantsTLS {
		f.evidence = append(f.evidence, cite(ingress.Source, "%s has no router.tls annotation; a tls section only loads a certificate", ingress.Title()))
		f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Turn http.tls on for the entry point %s", r.point.Name)}
		f.fix = append(f.fix, change(&ingress.Meta, w.on(ingress.Ref, "annotate", "--overwrite", routing.TLSAnnotation+"=true"), "Make this route TLS. It then takes no plain requests."))
		return
	}
	f.evidence = append(f.evidence, cite(ingress.Source, "%s has a router.tls annotation", ingress.Title()))
	f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "annotate", routing.TLSAnnotation+"-"), "Let the route take plain requests too: an entry point with http.tls keeps serving it over TLS.")}
	if point := r.entryPoint(r.portFor(evidence.HTTPS)); point != nil {
		if there, known := w.urlAt(r, *point); known && there.Scheme == evidence.HTTPS {
			f.fix = slices.Insert(f.fix, 0, advice(w.request(there, w.pin()), "Ask for %s.", there))
		}
	}
}
