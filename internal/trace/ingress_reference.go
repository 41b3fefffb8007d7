package trace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

func (w *walk) invalidAnnotation(r *routed, obstacle routing.Obstacle, f *finding) {
	owner, key := r.route.Owner(), obstacle.Detail
	f.code, f.strength = diagnosis.IngressRuleInvalid, suggested
	f.brief = fmt.Sprintf("%s cannot read an annotation of %s", r.Name(), owner.Title())
	f.summary = fmt.Sprintf("%s skips %s, because it cannot read the annotation %s.", r.Name(), owner.Title(), key)
	f.evidence = []observation{cite(owner.Source, "%s: %s", key, owner.Annotations[key])}
	f.fix = []diagnosis.Fix{change(owner, w.on(owner.Ref, "annotate", key+"-"), "Correct the annotation, or remove it.")}
	if obstacle.Near != "" {
		f.fix = []diagnosis.Fix{change(owner, w.on(owner.Ref, "annotate", "--overwrite", key+"-", obstacle.Near+"="+owner.Annotations[key]), "Call it %s.", obstacle.Near)}
	}
}

func (w *walk) invalidRule(r *routed, obstacle routing.Obstacle, f *finding) {
	owner := r.route.Owner()
	f.code, f.brief = diagnosis.IngressRuleInvalid, fmt.Sprintf("%s rejects a rule of %s", r.Name(), owner.Title())
	f.summary = fmt.Sprintf("%s rejects a rule of %s: %s.", r.Name(), owner.Title(), obstacle.Why)
	if obstacle.Kind == routing.RuleMisread {
		f.brief = fmt.Sprintf("%s does not read a rule of %s as it is meant", r.Name(), owner.Title())
		f.summary = fmt.Sprintf("A rule of %s never matches in %s: %s.", owner.Title(), r.Name(), obstacle.Why)
	}
	f.evidence = []observation{cite(owner.Source, "%s has %s", owner.Title(), ruleName(r.route))}
	switch {
	case obstacle.Near == "" || r.route.Custom == nil:
		f.fix = []diagnosis.Fix{w.edit(owner, "Correct the rule.")}
	case obstacle.Pointer != "":
		f.fix = []diagnosis.Fix{change(owner, w.set(w.exactly(owner.Ref), obstacle.Pointer, obstacle.Near), "Set it to %s.", obstacle.Near)}
	default:
		command := w.set(w.exactly(owner.Ref), fmt.Sprintf("/spec/routes/%d/match", r.route.Index), obstacle.Near)
		f.fix = []diagnosis.Fix{change(owner, command, "Write the rule as %s.", obstacle.Near)}
	}
}

// settingFix is the change in Traefik's settings that would let a reference resolve, if there is one.
func (w *walk) settingFix(r *routed, obstacle routing.Obstacle) []diagnosis.Fix {
	switch {
	case obstacle.Why == routing.CRDProviderOff:
		return []diagnosis.Fix{w.reconfigure(r.controller, "Turn providers.kubernetesCRD on, without which %s reads none of its own kinds", r.Name())}
	case strings.Contains(obstacle.Why, "allowCrossNamespace"):
		return []diagnosis.Fix{
			w.edit(obstacle.Holder, "Refer to an object in the namespace %s, by its bare name.", obstacle.Holder.Namespace),
			w.reconfigure(r.controller, "Turn providers.kubernetesCRD.allowCrossNamespace on, which lets every route reach every namespace"),
		}
	default:
		return nil
	}
}

// missingMiddleware words a reference that leads nowhere, for which Traefik drops the whole rule.
func (w *walk) missingMiddleware(r *routed, obstacle routing.Obstacle, f *finding) {
	owner, name := r.route.Owner(), obstacle.Detail
	holder := cmp.Or(obstacle.Holder, r.meta)
	f.code, f.brief = diagnosis.IngressMiddlewareMissing, fmt.Sprintf("%s uses the middleware %s, which does not exist", owner.Title(), name)
	f.summary = fmt.Sprintf("%s drops the route of %s, because it has no middleware %s.", r.Name(), owner.Title(), name)
	if obstacle.Why != "" {
		f.brief = fmt.Sprintf("%s cannot use the middleware %s", owner.Title(), name)
		f.summary = fmt.Sprintf("%s drops the route of %s, because it cannot use the middleware %s: %s.", r.Name(), owner.Title(), name, obstacle.Why)
	}
	f.evidence = []observation{cite(owner.Source, "the route's middlewares are %s", strings.Join(r.route.Middlewares, ","))}
	if obstacle.Near != "" {
		f.evidence = append(f.evidence, cite(obstacle.Meant.Source, "%s goes by the name %s", obstacle.Meant.Title(), obstacle.Near))
	}
	switch f.fix = w.settingFix(r, obstacle); {
	case f.fix != nil:
	case obstacle.OnEntryPoint:
		f.fix = []diagnosis.Fix{w.reconfigure(r.controller, "Correct the entry point's http.middlewares%s", strings.TrimSuffix(" to "+obstacle.Near, " to "))}
	case obstacle.Meant == holder:
		f.fix = []diagnosis.Fix{w.edit(holder, "Mend %s.", holder.Title())}
	case obstacle.Meant != nil && obstacle.Near == "":
		f.fix = []diagnosis.Fix{change(obstacle.Meant, "", "Apply %s again, with an apiVersion, a namespace and labels that %s reads.", obstacle.Meant.Title(), r.Name())}
	case obstacle.Why != "":
		f.fix = []diagnosis.Fix{w.edit(holder, "Use a middleware that %s reads.", r.Name())}
	case obstacle.Near != "" && obstacle.Pointer == "":
		names := strings.Split(strings.ReplaceAll(holder.Annotations[routing.MiddlewaresAnnotation], " ", ""), ",")
		for i := range names {
			if names[i] == name {
				names[i] = obstacle.Near
			}
		}
		f.fix = []diagnosis.Fix{change(holder, w.on(holder.Ref, "annotate", "--overwrite", routing.MiddlewaresAnnotation+"="+strings.Join(names, ",")), "Call it %s.", obstacle.Near)}
	case obstacle.Near != "" && obstacle.Meant.Namespace == holder.Namespace:
		f.fix = []diagnosis.Fix{change(holder, w.set(w.exactly(holder.Ref), obstacle.Pointer, evidence.TraefikRef{Name: obstacle.Meant.Name}), "Call it %s.", obstacle.Meant.Name)}
	case obstacle.Near != "":
		f.fix = []diagnosis.Fix{w.edit(holder, "Copy %s to the namespace %s, or name its namespace, which needs allowCrossNamespace.", obstacle.Meant.Title(), holder.Namespace)}
	case obstacle.Pointer == "":
		f.fix = []diagnosis.Fix{w.edit(holder, "Create the Middleware, or name one that exists as NAMESPACE-NAME@kubernetescrd.")}
	default:
		f.fix = []diagnosis.Fix{w.edit(holder, "Create the Middleware, or name one that exists.")}
	}
}

func (w *walk) missingReference(r *routed, obstacle routing.Obstacle, f *finding) {
	owner, holder := r.route.Owner(), obstacle.Holder
	f.code, f.brief = diagnosis.IngressBackendMissing, fmt.Sprintf("%s cannot use %s", owner.Title(), obstacle.Detail)
	f.summary = fmt.Sprintf("%s drops the route of %s, because it cannot use %s: %s.", r.Name(), owner.Title(), obstacle.Detail, obstacle.Why)
	f.evidence = []observation{cite(holder.Source, "%s refers to %s", holder.Title(), obstacle.Detail)}
	switch f.fix = w.settingFix(r, obstacle); {
	case f.fix != nil:
	case obstacle.Near != "":
		field := obstacle.Pointer[strings.LastIndex(obstacle.Pointer, "/")+1:]
		f.fix = []diagnosis.Fix{change(holder, w.set(w.exactly(holder.Ref), obstacle.Pointer, obstacle.Near), "Set its %s to %s.", field, obstacle.Near)}
	default:
		f.fix = []diagnosis.Fix{w.edit(holder, "Refer to one that %s can use.", r.Name())}
	}
}

func (w *walk) wrongCustomClass(r *routed, obstacle routing.Obstacle, f *finding) {
	custom, wanted := r.route.Custom, cmp.Or(r.traefik.WantedCustomClass(), "traefik")
	has := "has the class " + obstacle.Detail
	if obstacle.Detail == "" {
		has = "has no class"
	}
	f.code, f.brief = diagnosis.IngressClassMismatch, fmt.Sprintf("%s ignores %s, which %s", r.Name(), custom.Title(), has)
	f.summary = fmt.Sprintf("%s %s, and %s takes only the class %s, so it ignores it.", custom.Title(), has, r.Name(), wanted)
	f.evidence = []observation{cite(custom.Source, "%s %s", custom.Title(), has)}
	command := w.on(w.exactly(custom.Ref), "annotate", "--overwrite", routing.ClassAnnotation+"="+wanted)
	if custom.ClassName != "" && custom.ClassName == obstacle.Detail {
		command = w.set(w.exactly(custom.Ref), "/spec/ingressClassName", wanted)
	}
	f.fix = []diagnosis.Fix{change(&custom.Meta, command, "Give it the class %s.", wanted)}
	if obstacle.Unsure { // the class is probably that of the Traefik that was not seen
		f.strength, f.brief = candidate, ""
	}
}

func (w *walk) httpsFirst(r *routed, obstacle routing.Obstacle, f *finding) {
	owner, rival := r.route.Owner(), obstacle.Holder
	f.code, f.brief = diagnosis.IngressRouteShadowed, fmt.Sprintf("%s loses the connection to %s", owner.Title(), rival.Title())
	f.summary = fmt.Sprintf("%s never gets the connection: %s has a TLS route for the same host, so %s ends TLS itself.", owner.Title(), rival.Title(), r.Name())
	f.subjects = append(f.subjects, rival.Subject())
	f.evidence = []observation{r.citeRule(), cite(rival.Source, "%s takes %s over TLS on this entry point", rival.Title(), w.host)}
	f.fix = []diagnosis.Fix{w.edit(rival, "Keep %s to another host or entry point.", rival.Title())}
}
