package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/traefikrule"
)

// ruleReader holds what is the same for each of many rules.
type ruleReader struct {
	// dialects are by kind of route and by syntax.
	dialects  map[[2]string]traefikrule.Dialect
	traefik   Traefik
	http, tcp *traefikrule.Request
}

func (t Traefik) ruleReader(request Request) *ruleReader {
	reader := &ruleReader{traefik: t, dialects: map[[2]string]traefikrule.Dialect{}, http: request.forRules(), tcp: request.forRules()}
	reader.tcp.Host = cmp.Or(request.ServerName, request.Host)
	return reader
}

func (r *ruleReader) of(custom *evidence.TraefikRoute, rule *evidence.TraefikRule) (traefikrule.Dialect, *traefikrule.Request) {
	key := [2]string{string(custom.Kind), rule.Syntax}
	dialect, known := r.dialects[key]
	if !known {
		dialect = r.traefik.dialect(rule.Syntax, custom.Kind == evidence.KindIngressRouteTCP)
		r.dialects[key] = dialect
	}
	if dialect.TCP {
		return dialect, r.tcp
	}
	return dialect, r.http
}

// customRoutes returns the rules of IngressRoutes and IngressRouteTCPs that are meant for the request.
func (t Traefik) customRoutes(ingresses []*evidence.Ingress, request Request) []Route {
	var routes []Route
	reader, all := t.ruleReader(request), t.facts().TraefikRoutes.All()
	for _, custom := range all {
		for i := range custom.Rules {
			rule := &custom.Rules[i]
			dialect, asked := reader.of(custom, rule)
			if custom.Nested || !mayMean(&rule.Match, dialect, asked) {
				continue
			}
			route := Route{Custom: custom, Index: i, Priority: cmp.Or(rule.Priority, rule.Length), Chosen: rule.Priority != 0, Precedence: t.Precedence(CRDProvider)}
			if rule.Defect != "" {
				if route.Rule.Host = latest(dialect).ScopeOf(&rule.Match, asked).Host; route.Rule.Host == "" {
					route.Unsure = "a rule that cannot be read"
				}
				route.stop(&Obstacle{Kind: RuleInvalid, Why: rule.Defect})
			} else if !t.evaluate(&route, &rule.Match, dialect, asked) {
				continue
			}
			if t.judgeCustom(&route, request); route.TCP() {
				t.judgeTCP(&route, ingresses, all, request)
			}
			route.sortObstacles()
			routes = append(routes, route)
		}
	}
	return routes
}

func customBinding(custom *evidence.TraefikRoute) binding {
	return binding{points: custom.EntryPoints, tls: custom.TLS != nil, whole: true, tcp: custom.Kind == evidence.KindIngressRouteTCP}
}

// WantedCustomClass is the only class of IngressRoute that this Traefik takes, or "" if it takes those without one.
func (t Traefik) WantedCustomClass() string { return t.Settings[CRDProvider+".ingressclass"] }

// Takes says what keeps Traefik from reading an IngressRoute or IngressRouteTCP, or is nil.
func (t Traefik) Takes(custom *evidence.TraefikRoute) *Obstacle {
	if obstacle := t.Reads(&custom.TraefikMeta); obstacle != nil {
		return obstacle
	}
	class, wanted := custom.Annotations[ClassAnnotation], t.WantedCustomClass()
	if t.since(3, 7) {
		class = cmp.Or(custom.ClassName, class)
	}
	if class == wanted || wanted == "" && class == "traefik" {
		return nil
	}
	return &Obstacle{Kind: ClassFiltered, Detail: class, Unsure: t.Settings == nil}
}

func (t Traefik) judgeCustom(route *Route, request Request) {
	custom := route.Custom
	rule := custom.Rules[route.Index]
	point, obstacle := t.entryPoint(customBinding(custom), request)
	route.stop(t.Takes(custom), obstacle)
	if t.Version == "" && custom.Group == evidence.OldTraefikGroup {
		route.Opaque = append(route.Opaque, "only Traefik 2 reads the API group "+custom.Group)
	}
	if custom.TLS != nil && custom.TLS.Options != "" && custom.TLS.Options != "default" && !custom.TLS.Passthrough {
		route.Opaque = append(route.Opaque, "the TLS options "+custom.TLS.Options+" are not evaluated")
	}
	pointer := fmt.Sprintf("/spec/routes/%d", route.Index)
	switch {
	case route.TCP() && len(rule.Middlewares) > 0:
		route.Opaque = append(route.Opaque, "its TCP middlewares are not evaluated")
	case route.TCP():
	case rule.Kind != "Rule" && (rule.Kind != "" || !t.since(3, 3)):
		route.stop(&Obstacle{Kind: RuleInvalid, Why: "its kind must be Rule", Pointer: pointer + "/kind", Near: "Rule", Early: true})
	default:
		t.pass(route, request, slices.Concat(qualified(point.middlewares, nil), references(rule.Middlewares, &custom.Meta, pointer+"/middlewares")))
	}
	if len(rule.Services) > 0 {
		t.spread(route, rule.Services, &custom.Meta, 1, nil)
	} else if t.since(3, 6) && slices.ContainsFunc(t.facts().TraefikRoutes.All(), func(r *evidence.TraefikRoute) bool { return r.Nested }) {
		route.Opaque = append(route.Opaque, "the routes that hang under it are not evaluated")
	} else {
		route.stop(&Obstacle{Kind: RuleInvalid, Why: "it names no service"})
	}
	if len(route.Targets) > 0 {
		route.Rule.Backend = evidence.Backend{Service: route.Targets[0].Service.Name, Port: route.Targets[0].Port}
	}
}

// judgeTCP decides between a TCP route and the HTTP routes of its entry point, which Traefik does before it reads a request.
func (t Traefik) judgeTCP(route *Route, ingresses []*evidence.Ingress, all []*evidence.TraefikRoute, request Request) {
	rule, secure := route.Custom.Rules[route.Index], route.Custom.TLS != nil
	names := traefikrule.Hosts(rule.Match)
	catchAll := rule.Match.Name == "HostSNI" && slices.Equal(names, []string{"*"})
	if catchAll && !route.Chosen {
		route.Priority = -1
	}
	if !secure && len(names) > 0 && names[0] != "*" {
		route.stop(&Obstacle{Kind: RuleInvalid, Why: "HostSNI can name a host only in a route with a tls section"})
	}
	if !request.TLS {
		if !secure && route.Rule.Host == "*" { // a plain connection has no name for a pattern to match
			route.stop(&Obstacle{Kind: RuleInvalid, Why: "HostSNIRegexp needs a route with a tls section"})
		}
		return
	}
	named, catchesAll, anyTLS := t.claimsToTLS(ingresses, all, request)
	switch {
	case !secure && anyTLS == nil: // with nothing to tell apart, Traefik does not look for a handshake
		route.Obstacles = slices.DeleteFunc(route.Obstacles, func(o Obstacle) bool { return o.Kind == WantsPlain })
	case !secure:
	case named != nil:
		route.stop(&Obstacle{Kind: HTTPSFirst, Holder: named, Unsure: !t.since(2, 7)})
	case catchesAll != nil && catchAll:
		route.stop(&Obstacle{Kind: HTTPSFirst, Holder: catchesAll, Unsure: !t.since(2, 7)})
	}
}

// claimsToTLS finds the owners of TLS routers on the request's entry point: an HTTP one that names its host, one that names none, and any.
func (t Traefik) claimsToTLS(ingresses []*evidence.Ingress, all []*evidence.TraefikRoute, request Request) (named, catchesAll, anyTLS *evidence.Meta) {
	serverName := cmp.Or(request.ServerName, request.Host)
	claim := func(route Route, condition evidence.Condition) {
		// A router that is rejected later still counts, but one that its provider drops does not.
		dropped := slices.ContainsFunc(route.Obstacles, func(o Obstacle) bool { return o.Kind < RuleInvalid || o.Kind >= EntryPointAbsent || o.Early })
		if route.Obstacles = nil; dropped || !route.Serves() {
			return
		}
		if !traefikrule.Parses(condition, !t.since(3, 0)) {
			return
		}
		if anyTLS = route.Owner(); route.TCP() {
			return
		}
		hosts := traefikrule.Hosts(condition)
		if len(hosts) == 0 {
			catchesAll = route.Owner()
		}
		if slices.ContainsFunc(hosts, func(host string) bool {
			return strings.EqualFold(host, serverName) || t.since(3, 7) && HostMatches(host, serverName)
		}) {
			named = route.Owner()
		}
	}
	for _, ingress := range ingresses {
		rules := ingress.Rules
		if len(rules) == 0 && ingress.Default != nil {
			rules = []evidence.IngressRule{{Path: "/", Backend: *ingress.Default}}
		}
		for _, rule := range rules {
			if route := (Route{Ingress: ingress, Rule: rule}); anyTLS == nil || HostMatches(rule.Host, serverName) || strings.HasPrefix(rule.Host, "*") {
				t.judgeIngress(&route, request)
				claim(route, t.ingressCondition(ingress, rule, t.dialect(ingress.Annotations[routerPrefix+"rulesyntax"], false)))
			}
		}
	}
	for _, custom := range all {
		for i, rule := range custom.Rules {
			if route := (Route{Custom: custom, Index: i}); rule.Defect == "" && !custom.Nested {
				t.judgeCustom(&route, request)
				claim(route, rule.Match)
			}
		}
	}
	return named, catchesAll, anyTLS
}

// Miss is a rule that names the request's host, and does not match.
type Miss struct {
	Custom *evidence.TraefikRoute
	Rule   evidence.Condition
	// Part is what does not match. OnPath says that it is the path.
	Part   evidence.Condition
	OnPath bool
	// Rejected says why Traefik would not take the rule for any request, and is nil for a valid one.
	Rejected error
}

// Misses lists the rules of IngressRoutes that name the request's host, and ask for something that it lacks.
func (t Traefik) Misses(request Request) []Miss {
	var misses []Miss
	reader := t.ruleReader(request)
	for _, custom := range t.facts().TraefikRoutes.All() {
		for i := range custom.Rules {
			rule := &custom.Rules[i]
			dialect, asked := reader.of(custom, rule)
			if !custom.Nested && dialect.NamesHost(&rule.Match, asked) && !mayMean(&rule.Match, dialect, asked) {
				part, onPath := dialect.Blame(&rule.Match, asked)
				misses = append(misses, Miss{custom, rule.Match, part, onPath, t.rejection(rule, dialect)})
			}
		}
	}
	return misses
}

// rejection is nil too where the version or the settings, which choose the syntax, are not known.
func (t Traefik) rejection(rule *evidence.TraefikRule, dialect traefikrule.Dialect) error {
	if t.Version == "" || t.Settings == nil || t.since(3, 8) {
		return nil
	}
	return dialect.Check(rule.Match)
}

// MayRefuseMethod reports whether a request that no rule takes may get a 405, as it may from Traefik 2 where a rule wants another method.
func (t Traefik) MayRefuseMethod(request Request) bool {
	asked := request.forRules()
	return !t.since(3, 0) && slices.ContainsFunc(t.facts().TraefikRoutes.All(), func(custom *evidence.TraefikRoute) bool {
		return slices.ContainsFunc(custom.Rules, func(rule evidence.TraefikRule) bool { return traefikrule.WantsOtherMethod(&rule.Match, asked) })
	})
}

// CustomNames reports whether a rule of an IngressRoute or IngressRouteTCP is written for a host, in either syntax.
func CustomNames(custom *evidence.TraefikRoute, host string) bool {
	request := &traefikrule.Request{Host: host, Withheld: true}
	return slices.ContainsFunc(custom.Rules, func(rule evidence.TraefikRule) bool {
		return traefikrule.Dialect{Wildcards: true}.NamesHost(&rule.Match, request) || traefikrule.Dialect{Old: true}.NamesHost(&rule.Match, request)
	})
}
