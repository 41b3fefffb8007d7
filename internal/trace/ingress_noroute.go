package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// customRoutes are the routes of kinds that are not evaluated, and that may take the request.
type customRoutes struct {
	// named name the request's host.
	named []*evidence.CustomRoute
	// unsure says that there may be others: ones that were not seen or, with anyHost, ones whose hosts cannot be told.
	unsure, anyHost bool
}

var customRouteProviders = []struct {
	kind    evidence.Kind
	setting string
}{
	{evidence.KindIngressRoute, "providers.kubernetescrd"},
	{evidence.KindIngressRouteTCP, "providers.kubernetescrd"},
	{evidence.KindHTTPRoute, "providers.kubernetesgateway"},
}

func (w *walk) customRoutesFor(host string) []*evidence.CustomRoute {
	return where(w.facts.CustomRoutes.All(), func(route *evidence.CustomRoute) bool {
		return slices.ContainsFunc(route.Hosts, func(pattern string) bool {
			return routing.HostMatches(pattern, host) || strings.HasPrefix(pattern, "*.") && strings.HasSuffix(host, pattern[1:])
		})
	})
}

func (w *walk) customRoutes(r *routed) customRoutes {
	var found customRoutes
	if r.traefik == nil {
		found.unsure = r.Name() == string(evidence.OtherRouter)
	}
	failing := (w.symptoms|effectsOf(w.inside))&unrouted != 0
	for _, provider := range customRouteProviders {
		scope := evidence.Listing{Kind: provider.kind}
		if r.traefik == nil || r.traefik.Setting(provider.setting) == evidence.No {
			if failing && r.traefik != nil { // the user may be counting on a route whose provider is off
				w.list(scope)
			}
			continue
		}
		if !w.list(scope) && provider.kind != evidence.KindIngressRouteTCP {
			found.unsure = true
			w.needs = append(w.needs, scope)
		}
	}
	found.named = w.customRoutesFor(w.host)
	for _, route := range w.facts.CustomRoutes.All() {
		if len(route.Hosts) == 0 && route.Kind != evidence.KindIngressRouteTCP && !route.Internal {
			found.unsure, found.anyHost = true, true
			w.leads = append(w.leads, diagnosis.Check{Where: onClient, Command: w.on(route.Ref, "describe"), Why: "shows a route that may take any host, and is not evaluated"})
		}
	}
	return found
}

type nearMiss struct {
	ingress *evidence.Ingress
	host    string
}

// nearHost finds a rule whose host may be a slip away from the request's, if no rule has that host itself.
func (w *walk) nearHost() (nearMiss, bool) {
	var near []nearMiss
	for _, ingress := range w.facts.Ingresses.All() {
		for _, rule := range ingress.Rules {
			if rule.Host != "" && routing.HostMatches(rule.Host, w.host) {
				return nearMiss{}, false
			}
			if resembles(rule.Host, w.host) || "www."+rule.Host == w.host || rule.Host == "www."+w.host {
				near = append(near, nearMiss{ingress, rule.Host})
			}
		}
	}
	return find(near, func(nearMiss) bool { return true })
}

func (w *walk) noRoute(r *routed, rivals customRoutes) {
	asked := w.host + w.url.Path
	all := w.facts.Ingresses.All()
	listed := w.facts.Listed(allIngresses) && !slices.ContainsFunc(all, func(i *evidence.Ingress) bool { return i.Cut })
	r.step.unknown("no Ingress that was seen matches %s", asked)
	f := finding{
		code: diagnosis.IngressNoRoute, strength: candidate, predicts: unrouted,
		brief:    fmt.Sprintf("%s has no rule for %s", r.Name(), asked),
		summary:  fmt.Sprintf("No Ingress rule matches the host %s.", w.host),
		subjects: []string{"host/" + w.host},
		fix:      []diagnosis.Fix{advice(w.kubectl("", "get", "ingresses", "-A"), "Add a rule for %s, or ask for a host that has one:", w.host)},
	}
	if len(all) > 0 {
		var hosts []string
		for _, ingress := range all {
			for _, rule := range ingress.Rules {
				hosts = append(hosts, rule.Host)
			}
		}
		f.evidence = []observation{cite(all[0].Source, "the Ingresses name %s", listOf(hosts, itself))}
	}
	sameHost := w.ingressesFor(w.host)
	near, hasNear := w.nearHost()
	switch {
	case len(sameHost) > 0:
		ingress := sameHost[0]
		rules := where(ingress.Rules, func(rule evidence.IngressRule) bool { return routing.HostMatches(rule.Host, w.host) })
		f.summary = fmt.Sprintf("%s serves the host %s, but none of its paths matches %s.", ingress.Title(), w.host, w.url.Path)
		f.subjects = []string{ingress.Subject()}
		f.evidence = []observation{cite(ingress.Source, "%s has %s", ingress.Title(), listOf(rules, func(rule evidence.IngressRule) string {
			return strings.TrimSpace(rule.PathType + " " + rule.Path)
		}))}
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "edit"), "Add a path for %s, or ask for one that it has.", w.url.Path)}
	case hasNear:
		f.summary += fmt.Sprintf(" The nearest is %s, of %s.", near.host, near.ingress.Title())
		f.subjects = append(f.subjects, near.ingress.Subject())
		f.evidence = []observation{cite(near.ingress.Source, "%s has the host %s", near.ingress.Title(), near.host)}
		f.fix = []diagnosis.Fix{change(&near.ingress.Meta, w.on(near.ingress.Ref, "edit"), "Change its host to %s, or ask for %s.", w.host, near.host)}
	}
	otherProviders := r.traefik != nil && len(r.traefik.OtherProviders()) > 0
	switch {
	case listed && !rivals.unsure && !otherProviders && r.meta != nil:
		f.strength = seenIf(r.Exact())
	case listed && (!rivals.unsure || !rivals.anyHost && (len(sameHost) > 0 || hasNear)):
		f.strength = suggested
	default:
		f.brief = ""
	}
	w.add(r.step, f)
}

func (w *walk) shadowed(r *routed, meant, winner routing.Route) {
	w.add(r.step, finding{
		code: diagnosis.IngressRouteShadowed, strength: seenIf(r.Exact() && winner.Priority > meant.Priority), predicts: served | anyReply,
		brief:    fmt.Sprintf("%s loses %s to %s", meant.Ingress.Title(), ruleName(meant), winner.Ingress.Title()),
		summary:  fmt.Sprintf("%s takes the requests for %s, which %s is meant for.", winner.Ingress.Title(), ruleName(meant), meant.Ingress.Title()),
		subjects: []string{meant.Ingress.Subject(), winner.Ingress.Subject()},
		evidence: []observation{
			cite(winner.Ingress.Source, "%s: %s has priority %d", winner.Ingress.Title(), ruleName(winner), winner.Priority),
			cite(meant.Ingress.Source, "%s: %s has priority %d", meant.Ingress.Title(), ruleName(meant), meant.Priority),
		},
		fix: []diagnosis.Fix{change(&winner.Ingress.Meta, w.on(winner.Ingress.Ref, "edit"), "Narrow or remove the rule that wins.")},
	})
}

// tie notes two rules of equal priority. Which one a controller takes can change with each reload.
func (w *walk) tie(r *routed, twin routing.Route) {
	route := r.route
	w.add(r.step, finding{
		code: diagnosis.IngressRouteShadowed, strength: suggested,
		summary:  fmt.Sprintf("%s and %s match with the same priority and different backends, so either may take the request.", route.Ingress.Title(), twin.Ingress.Title()),
		subjects: []string{route.Ingress.Subject(), twin.Ingress.Subject()},
		evidence: []observation{cite(twin.Ingress.Source, "%s routes %s to %s", twin.Ingress.Title(), ruleName(twin), twin.Rule.Backend.Service)},
		fix:      []diagnosis.Fix{change(&twin.Ingress.Meta, w.on(twin.Ingress.Ref, "edit"), "Remove one of the two rules.")},
	})
	w.doubt(suggested)
}
