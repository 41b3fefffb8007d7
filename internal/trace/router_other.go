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

// otherRouter is the model of any controller but Traefik 2 and 3. The specification stands in where its settings are not known.
func (w *walk) otherRouter(meta *evidence.Meta, program *evidence.Program) routing.Router {
	configMap := func(ref evidence.Ref) (*evidence.ConfigMap, bool) {
		ref.Kind = evidence.KindConfigMap
		return lookUp(w.inquiry, &w.facts.ConfigMaps, ref)
	}
	switch flags := routing.NginxFlags(program, meta.Namespace); {
	case program.Name == evidence.IngressNginx && flags != nil:
		nginx := routing.NewNginx(w.facts, flags)
		nginx.Version, nginx.Classes = program.Version, w.classes()
		if namespace, name, named := strings.Cut(flags["configmap"], "/"); named {
			ref := evidence.Ref{Kind: evidence.KindConfigMap, Namespace: namespace, Name: name}
			if options, absent := configMap(ref); options != nil && options.Whole() {
				nginx.Options = options.Options
			} else if !absent {
				nginx.OptionsUnseen = &ref
			}
		}
		if flags["watch-namespace-selector"] != "" {
			w.list(evidence.Listing{Kind: evidence.KindNamespace})
		}
		return nginx
	case program.Name == evidence.Traefik:
		settings, origin := routing.Traefik1Settings(program, func(name string) *evidence.ConfigMap {
			found, _ := configMap(evidence.Ref{Namespace: meta.Namespace, Name: name})
			return found
		})
		if settings != nil {
			return routing.Traefik1{Version: program.Version, Settings: settings, Origin: origin, Facts: w.facts}
		}
	}
	return routing.Specification{Program: program, Classes: w.classes()}
}

// otherObstacle words an obstacle in the terms of ingress-nginx or Traefik 1, and reports whether it is one of those.
func (w *walk) otherObstacle(r *routed, obstacle routing.Obstacle, f *finding) bool {
	nginx, isNginx := r.Router.(routing.Nginx)
	old, isOld := r.Router.(routing.Traefik1)
	if !isNginx && !isOld {
		return false
	}
	ingress := r.route.Ingress
	switch kind := obstacle.Kind; {
	case kind <= routing.LabelsUnwatched:
		w.otherUnwatched(r, obstacle, isNginx, f)
	case kind <= routing.ClassLookupOff && isNginx:
		w.nginxClass(r, nginx, obstacle, f)
	case kind <= routing.ClassLookupOff:
		wanted := cmp.Or(old.WantedClass(), "traefik")
		f.code, f.brief = diagnosis.IngressClassMismatch, fmt.Sprintf("%s ignores %s, which %s", r.Name(), ingress.Title(), hasClass(obstacle.Detail))
		f.summary = fmt.Sprintf("%s %s, and %s takes only the class %s. It reads the annotation, and not ingressClassName.", ingress.Title(), hasClass(obstacle.Detail), r.Name(), wanted)
		f.evidence = []observation{cite(ingress.Source, "%s is %s", routing.ClassAnnotation, cmp.Or(obstacle.Detail, "not set"))}
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "annotate", "--overwrite", routing.ClassAnnotation+"="+wanted), "Give the Ingress the class %s.", wanted)}
	case kind == routing.AnnotationInvalid:
		f.code, f.brief = diagnosis.IngressRuleInvalid, fmt.Sprintf("%s skips %s", r.Name(), ingress.Title())
		f.summary = fmt.Sprintf("%s: %s.", f.brief, obstacle.Why)
		f.evidence = []observation{cite(ingress.Source, "%s: %s", obstacle.Detail, ingress.Annotations[obstacle.Detail])}
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "annotate", obstacle.Detail+"-"), "Mend that, or remove the annotation.")}
	case kind == routing.RuleInvalid:
		secret := obstacle.Holder.Ref
		f.code, f.brief, f.subjects = diagnosis.TLSSecretMissing, secret.Title()+" "+obstacle.Why, []string{secret.Subject(), ingress.Subject()}
		f.summary = fmt.Sprintf("%s, so %s skips all of %s, for plain HTTP too.", f.brief, r.Name(), ingress.Title())
		f.evidence = []observation{cite(ingress.Source, "%s takes its certificate from Secret %s", ingress.Title(), secret.Name)}
		f.fix = []diagnosis.Fix{advice(w.kubectl(secret.Namespace, "create", "secret", "tls", secret.Name, "--cert=tls.crt", "--key=tls.key"), "Create it from a certificate and its key, or remove the tls entry.")}
	default:
		w.traefik1EntryPoint(r, old, obstacle, f)
	}
	return true
}

func hasClass(class string) string {
	if class == "" {
		return "has no class"
	}
	return "has the class " + class
}

func (w *walk) otherUnwatched(r *routed, obstacle routing.Obstacle, isNginx bool, f *finding) {
	ingress := r.route.Ingress
	namespaces, selector := "kubernetes.namespaces", "kubernetes.labelSelector"
	if isNginx {
		namespaces, selector = "--watch-namespace", "--watch-namespace-selector"
	}
	f.code, f.brief = diagnosis.IngressNotWatched, fmt.Sprintf("%s does not watch %s", r.Name(), ingress.Title())
	switch holder := obstacle.Holder; obstacle.Kind {
	case routing.ProviderOff:
		f.summary = r.Name() + " reads no Ingress at all, because its kubernetes provider is off."
		f.evidence = []observation{cite(r.meta.Source, "%s has neither --kubernetes nor a [kubernetes] section", r.Name())}
		f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Start %s with --kubernetes", r.Name())}
	case routing.NamespaceUnwatched:
		f.summary = fmt.Sprintf("%s watches only %s, and %s is in the namespace %s.", r.Name(), obstacle.Detail, ingress.Title(), ingress.Namespace)
		f.evidence = []observation{cite(r.meta.Source, "%s is %s", namespaces, obstacle.Detail)}
		f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Remove %s, so that it watches all namespaces, or move the Ingress and its Service", namespaces)}
	default:
		f.summary = fmt.Sprintf("%s watches only what is labelled %s, and %s is not.", r.Name(), obstacle.Detail, holder.Title())
		f.evidence = []observation{
			cite(r.meta.Source, "%s is %s", selector, obstacle.Detail),
			cite(holder.Source, "%s has the labels %s", holder.Title(), cmp.Or(holder.Labels.String(), "<none>")),
		}
		f.fix = []diagnosis.Fix{change(holder, w.on(holder.Ref, "edit"), "Label the %s so that it matches %s.", holder.Kind, obstacle.Detail)}
	}
}

func (w *walk) nginxClass(r *routed, nginx routing.Nginx, obstacle routing.Obstacle, f *finding) {
	ingress, has := r.route.Ingress, hasClass(obstacle.Detail)
	f.code, f.brief = diagnosis.IngressClassMismatch, fmt.Sprintf("%s ignores %s, which %s", r.Name(), ingress.Title(), has)
	f.evidence = []observation{cite(ingress.Source, "%s %s", ingress.Title(), has)}
	why := "which is not this controller's"
	switch other := nginx.Classes.Named(obstacle.Detail); {
	case obstacle.Detail == "" && !strings.HasPrefix(nginx.Version, "0."):
		why = "and the controller runs without --watch-ingress-without-class"
	case obstacle.Kind == routing.ClassFiltered:
		why = "and --ingress-class is " + nginx.ClassValue()
	case obstacle.Kind == routing.ClassAbsent:
		why = "and no such IngressClass exists"
	case other != nil:
		why = "which belongs to " + other.Controller
		f.evidence = append(f.evidence, cite(r.meta.Source, "--controller-class is %s", cmp.Or(nginx.Flags["controller-class"], routing.NginxController)))
	}
	f.summary = fmt.Sprintf("%s %s, %s, so %s ignores it.", ingress.Title(), has, why, r.Name())
	class, command := nginx.ClassValue(), w.on(ingress.Ref, "annotate", "--overwrite", routing.ClassAnnotation+"="+nginx.ClassValue())
	if own, found := find(nginx.Classes.Known, nginx.Owns); found {
		f.evidence = append(f.evidence, cite(own.Source, "%s serves the class %s", r.Name(), own.Name))
		if class, command = own.Name, w.set(ingress.Ref, "/spec/ingressClassName", own.Name); ingress.Annotations[routing.ClassAnnotation] != "" {
			command = w.on(ingress.Ref, "annotate", routing.ClassAnnotation+"-") + " && " + command
		}
	} else if ingress.ClassName.Value != "" {
		command = w.on(ingress.Ref, "edit")
	}
	f.fix = []diagnosis.Fix{change(&ingress.Meta, command, "Give the Ingress the class %s.", class)}
	if obstacle.Kind == routing.ClassOfAnother {
		f.fix = append(f.fix, advice("", "If the class is right, send the request to that controller's address instead."))
	}
}

func (w *walk) traefik1EntryPoint(r *routed, old routing.Traefik1, obstacle routing.Obstacle, f *finding) {
	ingress, bound := r.route.Ingress, obstacle.Detail
	_, key := routing.Traefik1Annotation(ingress, "frontend-entry-points")
	f.code, f.evidence = diagnosis.IngressEntrypointMismatch, []observation{
		cite(r.meta.Source, "%s has the entry points %s, from %s", r.Name(), listOf(r.EntryPoints(), func(p routing.EntryPoint) string { return fmt.Sprintf("%s (:%d)", p.Name, p.Port) }), old.Origin),
		cite(ingress.Source, "%s is %s", key, bound),
	}
	meant := cmp.Or(r.point, r.entryPoint(r.portFor(w.url.Scheme)), &routing.EntryPoint{Name: "http"}).Name
	f.brief = fmt.Sprintf("%s is bound to the entry point %s, which does not exist", ingress.Title(), bound)
	if obstacle.Kind == routing.OtherEntryPoint {
		f.brief, meant = fmt.Sprintf("%s is bound to the entry point %s, but the request arrives on %s", ingress.Title(), bound, meant), bound+","+meant
	}
	f.summary = f.brief + "."
	f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "annotate", "--overwrite", key+"="+meant), "Bind the Ingress to %s.", meant)}
	if obstacle.OnEntryPoint {
		f.evidence[1] = cite(r.meta.Source, "the Ingress names no entry point, and defaultEntryPoints is %s", bound)
		f.fix = slices.Insert(f.fix, 0, w.reconfigure(r.controller, "Set defaultEntryPoints to %s", meant))
	}
}
