package routing

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/traefikrule"
)

// Routes implements Router.
func (t Traefik) Routes(ingress *evidence.Ingress, request Request) []Route {
	var routes []Route
	for _, rule := range ingress.Rules {
		if !HostMatches(rule.Host, request.Host) || !mayTakePath(ingress, rule, request.Path) {
			continue
		}
		route, dialect := Route{Ingress: ingress, Rule: rule}, t.dialect(ingress.Annotations[routerPrefix+"rulesyntax"], false)
		condition := t.ingressCondition(ingress, rule, dialect)
		if t.evaluate(&route, &condition, dialect, request.forRules()) {
			route.Priority = len(traefikrule.Text(condition))
			if t.since(3, 7) { // it escapes the path since then
				route.Priority += len(strconv.Quote(rule.Path)) - len(`""`+rule.Path)
			}
			routes = append(routes, route)
		}
	}
	if ingress.Default != nil && len(ingress.Rules) == 0 { // beside rules, Traefik ignores it
		routes = append(routes, Route{Ingress: ingress, Rule: evidence.IngressRule{Backend: *ingress.Default}, Default: true, Priority: math.MinInt32})
	}
	for i := range routes {
		t.judgeIngress(&routes[i], request)
	}
	return routes
}

// ForTraefik reports whether an Ingress has annotations that only Traefik 2 and 3 read.
func ForTraefik(ingress *evidence.Ingress) bool {
	for key := range ingress.Annotations {
		if strings.HasPrefix(key, routerPrefix) {
			return true
		}
	}
	return false
}

// mayTakePath spares most rules the dearer evaluation.
func mayTakePath(ingress *evidence.Ingress, rule evidence.IngressRule, path string) bool {
	return strings.HasPrefix(path, strings.TrimSuffix(rule.Path, "/")) || !strings.HasPrefix(rule.Path, "/") ||
		strings.Contains(rule.Path, "{") || ingress.Annotations[routerPrefix+"pathmatcher"] != ""
}

// ingressCondition is the rule that Traefik writes for an Ingress path. Its length is the default priority.
func (t Traefik) ingressCondition(ingress *evidence.Ingress, rule evidence.IngressRule, dialect traefikrule.Dialect) evidence.Condition {
	var terms []evidence.Condition
	switch domain, wild := strings.CutPrefix(rule.Host, "*."); {
	case rule.Host == "":
	case wild && dialect.Old:
		terms = append(terms, traefikrule.Matcher("HostRegexp", "{subdomain:[a-zA-Z0-9-]+}."+domain))
	case wild && !dialect.Wildcards:
		terms = append(terms, traefikrule.Matcher("HostRegexp", "^[a-zA-Z0-9-]+"+regexp.QuoteMeta("."+domain)+"$"))
	default:
		terms = append(terms, traefikrule.Matcher("Host", rule.Host))
	}
	// Unlike the specification's, Traefik's prefix is one of characters: /api takes /apis.
	matcher := "PathPrefix"
	if rule.PathType == "Exact" {
		matcher = "Path"
	} else if rule.PathType != "Prefix" {
		matcher = cmp.Or(ingress.Annotations[routerPrefix+"pathmatcher"], matcher)
	}
	switch bare := strings.TrimSuffix(rule.Path, "/"); {
	case rule.Path == "":
	case matcher == "PathPrefix" && bare != "" && t.Option("strictprefixmatching") == evidence.Yes:
		terms = append(terms, traefikrule.Join(traefikrule.Or, traefikrule.Matcher("Path", bare), traefikrule.Matcher(matcher, bare+"/")))
	default:
		terms = append(terms, traefikrule.Matcher(matcher, rule.Path))
	}
	return traefikrule.Join(traefikrule.And, terms...)
}

// judgeIngress adds all that the Ingress's class and annotations do to one of its rules.
func (t Traefik) judgeIngress(route *Route, request Request) {
	ingress := route.Ingress
	route.Precedence = t.Precedence(ingressProvider)
	if priority, err := strconv.Atoi(ingress.Annotations[PriorityAnnotation]); err == nil && priority != 0 && !route.Default {
		route.Priority, route.Chosen = priority, true
	}
	if len(ingress.Rules) > 0 && ingress.Whole() && route.Rule.Host+route.Rule.Path == "" {
		route.stop(&Obstacle{Kind: RuleInvalid, Why: "it has neither a host nor a path"})
	}
	point, obstacle := t.entryPoint(ingressBinding(ingress), request)
	route.stop(t.watches(&ingress.Meta), t.Claims(ingress), t.invalidAnnotation(ingress), obstacle)
	if options := ingress.Annotations[TLSAnnotation+".options"]; options != "" && request.TLS {
		route.Opaque = append(route.Opaque, "the TLS options "+options+" are not evaluated")
	}
	t.pass(route, request, slices.Concat(qualified(point.middlewares, nil), qualified(splitList(ingress.Annotations[MiddlewaresAnnotation]), &ingress.Meta)))
	for _, target := range route.Backends() {
		if service := t.facts().Services.Get(target.Service); service != nil {
			target.Scheme, target.Transport = service.Annotations[SchemeAnnotation], service.Annotations[TransportAnnotation]
			route.Opaque = append(route.Opaque, unreadServiceAnnotations(service)...)
			t.checkTransport(route, target.Transport, &service.Meta)
		}
		t.lead(route, target)
	}
	if ingress.Whole() && len(route.Targets) == 0 {
		route.stop(&Obstacle{Kind: RuleInvalid, Why: "its backend is no Service"})
	}
	route.sortObstacles()
}

// spec.tls only loads certificates. It takes an annotation, or the entry point, to make a route TLS.
func ingressBinding(ingress *evidence.Ingress) binding {
	b := binding{points: splitList(ingress.Annotations[EntryPointsAnnotation]), whole: ingress.Whole()}
	for key, value := range ingress.Annotations {
		b.tls = b.tls || key == TLSAnnotation && !strings.EqualFold(value, "false") || strings.HasPrefix(key, TLSAnnotation+".")
	}
	return b
}

func (t Traefik) invalidAnnotation(ingress *evidence.Ingress) *Obstacle {
	known := []string{"entrypoints", "middlewares", "priority", "pathmatcher", "tls"}
	if t.since(3, 0) {
		known = append(known, "rulesyntax", "observability")
	}
	var invalid *Obstacle
	for key, value := range ingress.Annotations {
		option, isRouter := strings.CutPrefix(key, routerPrefix)
		option, _, _ = strings.Cut(strings.ToLower(option), ".")
		_, err := strconv.Atoi(value)
		if isRouter && (!slices.Contains(known, option) || option == "priority" && err != nil) && (invalid == nil || key < invalid.Detail) {
			invalid = &Obstacle{Kind: AnnotationInvalid, Detail: key}
			if near := Nearest(option, known); near != "" && near != option {
				invalid.Near = routerPrefix + near
			}
		}
	}
	return invalid
}

func unreadServiceAnnotations(service *evidence.Service) []string {
	var unread []string
	for key := range service.Annotations {
		option, isService := strings.CutPrefix(strings.ToLower(key), "traefik.ingress.kubernetes.io/service.")
		option, _, _ = strings.Cut(option, ".")
		if isService && !slices.Contains([]string{"serversscheme", "serverstransport", "passhostheader", "sticky", "nativelb", "nodeportlb"}, option) {
			unread = append(unread, "the annotation "+key+" of "+service.Title()+" is not evaluated")
		}
	}
	slices.Sort(unread)
	return unread
}
