package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
	"github.com/lasthop/lasthop/internal/model/traefikrule"
)

func ruleName(route routing.Route) string {
	switch {
	case route.Default:
		return "the default backend"
	case route.Custom == nil:
		return cmp.Or(route.Rule.Host, "*") + route.Rule.Path
	case route.Custom.Rules[route.Index].Defect != "":
		return fmt.Sprintf("rule %d", route.Index+1)
	default:
		return ruleText(route.Custom.Rules[route.Index].Match)
	}
}

// ruleText cuts a long rule short.
func ruleText(condition evidence.Condition) string {
	const longest = 120
	if text := []rune(traefikrule.Text(condition)); len(text) > longest {
		return string(text[:longest]) + "…"
	}
	return traefikrule.Text(condition)
}

func (r *routed) titleOf(route routing.Route) string {
	if route.Owner() == nil {
		return r.claim.title
	}
	return route.Owner().Title()
}

// nameOf names a rule and its owner.
func (r *routed) nameOf(route routing.Route) string {
	if route.Owner() == nil {
		return r.claim.title
	}
	return ruleName(route) + " of " + route.Owner().Title()
}

// routeEnd says where a rule sends the request, and what it does to it on the way.
func routeEnd(route routing.Route) string {
	if answer := route.Answer; answer != nil && !answer.Unsure {
		return answer.By + ", which " + describeAnswer(*answer)
	}
	var places []string
	for _, target := range route.Backends() {
		place := fmt.Sprintf("%s:%s", target.Service.Path(), target.Port)
		if place = strings.TrimPrefix(place, route.Owner().Namespace+"/"); target.Share < 1 {
			place += fmt.Sprintf(" (%.0f%%)", 100*target.Share)
		}
		if target.Share > 0 {
			places = append(places, place)
		}
	}
	text := cmp.Or(listOf(append(places, route.Own), itself), "a backend that is not known")
	if route.Path != "" {
		text += " as " + route.Path
	}
	return text
}

func describeAnswer(answer routing.Answer) string {
	text := fmt.Sprintf("answers %d", answer.Status)
	if answer.Status == 0 {
		text = "answers itself"
	}
	if answer.Location != "" {
		text += " with a redirect to " + answer.Location
	}
	return strings.TrimSpace(text + " " + answer.Why)
}

func (w *walk) describeRoute(r *routed, routes []routing.Route, rivals customRoutes) {
	route, owner := r.route, r.route.Owner()
	if r.step.subject = owner.Path(); !owner.Whole() {
		r.step.unknown("%s names this host; its paths and backends were not seen", owner.Title())
		w.need(evidence.Just(owner.Ref))
		return
	}
	r.step.ok("%s routes %s to %s", owner.Title(), ruleName(route), routeEnd(route))
	if r.point != nil {
		r.step.detail += ", on entry point " + r.point.Name
	}
	for _, answer := range answersOf(route) {
		if answer.Unsure {
			r.step.detail += "; " + answer.By + " " + describeAnswer(answer)
		}
	}
	for _, scope := range route.Unseen {
		w.need(scope)
	}
	contested := r.contested(routes, rivals)
	if len(contested) > 0 {
		w.doubt(suggested)
	}
	unevaluated := slices.Concat(contested, route.Opaque)
	if doubts := slices.Concat(unevaluated, r.assumptions(rivals)); len(doubts) > 0 {
		r.step.detail += "; " + strings.Join(doubts, "; ")
		if works := every(w.tries, ending(served)) || w.worksFrom != nil; !works || len(unevaluated) > 0 && r.traefik != nil {
			r.step.status = diagnosis.StatusUnknown
		}
	}
	if len(route.Opaque) > 0 && len(route.Middlewares) > 0 && w.symptoms != 0 {
		w.leads = append(w.leads, diagnosis.Check{
			Where: onClient, Command: w.kubectl("", "get", "middlewares", "-A", "-o", "yaml"),
			Why: "shows " + listOf(route.Middlewares, itself) + ", which may refuse or change the request",
		})
	}
}

// contested lists the reasons why another rule than the chosen one may take the request.
func (r *routed) contested(routes []routing.Route, rivals customRoutes) []string {
	doubts := slices.Clone(r.route.Doubts)
	if r.route.Unsure != "" {
		doubts = append(doubts, "whether the request meets "+r.route.Unsure+" is not known")
	}
	if rival, found := find(routes, func(other routing.Route) bool {
		return other.Serves() && other.Unsure != "" && other.Compare(r.route) <= 0 && !sameRule(other, r.route)
	}); found {
		doubts = append(doubts, fmt.Sprintf("%s wins over it if the request meets %s", rival.Owner().Title(), rival.Unsure))
	}
	if len(rivals.named) > 0 {
		doubts = append(doubts, rivals.named[0].Title()+", which is not evaluated, may win over it")
	}
	return doubts
}

// assumptions lists what the model had to take for granted about the controller.
func (r *routed) assumptions(rivals customRoutes) []string {
	var doubts []string
	switch {
	case r.meta == nil:
		return []string{"its controller was not seen"}
	case r.traefik == nil && !r.Exact():
		return []string{"that is by the Ingress specification, from which " + r.Name() + " may differ"}
	case r.traefik == nil:
		return nil
	case !r.Exact() && r.traefik.Version == "":
		doubts = append(doubts, "the settings and the version of Traefik were not seen")
	case !r.Exact():
		doubts = append(doubts, "the settings of "+r.Name()+" were not seen")
	case r.traefik.Version == "":
		doubts = append(doubts, "the version of Traefik is not known, and is taken to be the latest")
	}
	if others := r.traefik.OtherProviders(); len(others) > 0 {
		doubts = append(doubts, "rules of the provider "+listOf(others, itself)+" are not read, and may win")
	}
	if len(rivals.anyHost) > 0 {
		doubts = append(doubts, "the rules of "+rivals.anyHost[0].Title()+" were not seen, and may win")
	}
	return doubts
}

// showLosers says why the rules nearest to the request did not take it.
func (w *walk) showLosers(r *routed, routes []routing.Route, winner routing.Route, taken bool) {
	room := 2
	if w.symptoms != 0 || !r.route.Serves() {
		room++
	}
	named := subjectsOf(r.route)
	for _, f := range w.findings {
		if f.code == diagnosis.IngressRouteShadowed {
			named = append(named, f.subjects...)
		}
	}
	losers := where(routes, func(route routing.Route) bool {
		told := sameRule(route, r.route) || taken && sameRule(route, winner) || len(named) > 1 && route.Serves() && slices.Contains(named, cmp.Or(route.Owner(), &evidence.Meta{}).Subject())
		// Nobody is surprised by a catch-all that loses to a rule for the host, or by a rule's twin for the other scheme.
		twin := !route.Open() && route.Obstacles[0].Kind >= routing.OtherEntryPoint && r.route.Serves() && route.Specificity() <= r.route.Specificity()
		return !told && !twin && (route.Rule.Host != "" || r.route.Rule.Host == "") && (route.Unsure == "" || !route.Serves())
	})
	slices.SortStableFunc(losers, func(a, b routing.Route) int { return cmp.Compare(b.Specificity(), a.Specificity()) })
	var lines []diagnosis.Dismissal
	for _, loser := range losers {
		if why := r.lostBecause(loser, winner); why != "" {
			lines = append(lines, diagnosis.Dismissal{Text: r.nameOf(loser), Why: why})
		}
	}
	for _, miss := range r.misses() {
		if !miss.OnPath {
			lines = append(lines, diagnosis.Dismissal{Text: ruleText(miss.Rule) + " of " + miss.Custom.Title(), Why: "the request does not meet " + ruleText(miss.Part)})
		}
	}
	for _, line := range lines[:min(len(lines), room)] {
		w.dismiss(line.Text, line.Why)
	}
}

func (r *routed) misses() []routing.Miss {
	if r.traefik == nil {
		return nil
	}
	return r.traefik.Misses(r.request)
}

func (r *routed) lostBecause(loser, winner routing.Route) string {
	if unusable, found := find(loser.Targets, func(t routing.Target) bool { return t.Unusable }); found && loser.Open() {
		return fmt.Sprintf("%s drops it, since it cannot use %s", r.Name(), unusable.Service.Title())
	}
	switch {
	case !loser.Open():
		return hindrance(loser.Obstacles[0])
	case loser.Compare(winner) <= 0:
		return ""
	case winner.TCP() && !loser.TCP():
		return "the TCP route takes the connection first"
	case r.traefik == nil:
		return "it matches too, but less closely"
	case loser.Default:
		return "it takes only what no rule does"
	case loser.Priority == winner.Priority:
		return "it has the same priority, and its provider comes later"
	default:
		return fmt.Sprintf("it matches too, with priority %d against %d", loser.Priority, winner.Priority)
	}
}

// hindrance puts an obstacle in one clause.
func hindrance(obstacle routing.Obstacle) string {
	switch obstacle.Kind {
	case routing.ProviderOff:
		return "its provider is off"
	case routing.GroupUnread:
		return "this version does not read the API group " + obstacle.Detail
	case routing.NamespaceUnwatched, routing.LabelsUnwatched:
		return "the controller watches only " + obstacle.Detail
	case routing.AnnotationInvalid:
		return "its annotation " + obstacle.Detail + " is not valid"
	case routing.RuleInvalid, routing.RuleMisread:
		return obstacle.Why
	case routing.MiddlewareMissing:
		return "its middleware " + obstacle.Detail + " does not resolve"
	case routing.ServiceMissing:
		return obstacle.Detail + " does not resolve"
	case routing.EntryPointAbsent, routing.OtherEntryPoint:
		return "it is bound to the entry point " + obstacle.Detail
	case routing.WantsTLS:
		return "it takes only https"
	case routing.WantsPlain:
		return "it takes only http"
	case routing.HTTPSFirst:
		return obstacle.Holder.Title() + " ends TLS for this host first"
	default:
		return "its class is not this controller's"
	}
}

// exactly qualifies a kind of Traefik's with its API group: where both are installed, kubectl picks the old one.
func (in *inquiry) exactly(ref evidence.Ref) evidence.Ref {
	group := ""
	if route := in.facts.TraefikRoutes.Get(ref); route != nil {
		group = route.Group
	} else if middleware := in.facts.Middlewares.Get(ref); middleware != nil {
		group = middleware.Group
	} else if service := in.facts.TraefikServices.Get(ref); service != nil {
		group = service.Group
	}
	if group != "" {
		ref.Kind += evidence.Kind("." + group)
	}
	return ref
}

// edit is a fix that is made by hand in a route or in what it refers to.
func (in *inquiry) edit(object *evidence.Meta, format string, args ...any) diagnosis.Fix {
	return change(object, in.on(in.exactly(object.Ref), "edit"), format, args...)
}
