package e2e

import (
	"fmt"
	"slices"
)

func (s *routeSet) matcher(old bool) string {
	path := pick(s, labPaths...)
	both := []string{"PathPrefix(`" + path + "`)", "PathPrefix(`" + path + "`)", `Path("` + path + `")`, "pathprefix(`/ap`)", "Method(`post`)", "Method(`GET`)",
		"ClientIP(`" + pick(s, labClient, "10.9.0.0/24", "192.0.2.0/24") + "`)"}
	if old {
		return pick(s, append(both, "Path(`/api`, `/app/{id:[0-9]+}`)", "PathPrefix(`/{any}/v1`)", "Path(`/{name:(api|app)}`)", "Method(`PUT`, `POST`)",
			"Headers(`X-Version`, `2`)", "Headers(`X-Key`, `sesame`)", "HeadersRegexp(`X-Version`, `^[12]$`)", "Query(`token=sesame`)", "Query(`v={n:[0-9]}`, `lang=en`)")...)
	}
	return pick(s, append(both, "PathRegexp(`^/app/[0-9]+$`)", "PathRegexp(`v1`)", "Header(`x-version`, `2`)", "Header(`X-Key`, `sesame`)",
		"HeaderRegexp(`X-Version`, `^[12]$`)", "Query(`token`, `sesame`)", "Query(`lang`)", "QueryRegexp(`v`, `[0-9]`)")...)
}

func (s *routeSet) expression(old bool, depth int) string {
	switch s.IntN(3 + 3*depth) {
	case 0:
		return "(" + s.expression(old, depth+1) + pick(s, " || ", " && ", " ||\n") + s.expression(old, depth+1) + ")"
	case 1:
		return "!" + s.expression(old, depth+1)
	default:
		return s.matcher(old)
	}
}

func (s *routeSet) rule(old bool) string {
	host := "Host(`" + pick(s, labHosts...) + "`)"
	switch {
	case !s.oneIn(3):
	case old:
		host = pick(s, "Host(`a.test`, `Shop.test`)", "HostHeader(`shop.test`)", "HostRegexp(`{sub:[a-z]+}.example.test`, `{any}.shop.test`)")
	default:
		host = pick(s, "Host(`*.example.test`)", "(Host(`a.test`) || Host(`shop.test.`))", "HostRegexp(`shop`)", "HostRegexp(`^[a-z]+\\.test$`)")
	}
	switch s.IntN(16) {
	case 0:
		return pick(s, "Host('a.test')", host+" && PathPrefix(`api`)", host+"\n&& Path(`/`)", host+" & Path(`/`)", host+" && Paths(`/`)", host+" && Path(``)")
	case 1:
		return s.expression(old, 0)
	case 2:
		return host + " || " + s.expression(old, 1)
	case 3, 4, 5:
		return host
	default:
		return host + " && " + s.expression(old, 0)
	}
}

func (s *routeSet) addIngressRoute(name string) {
	var routes []any
	var rules []string
	for range 1 + s.IntN(2) {
		route := object{"kind": "Rule", "services": []any{s.backend(true)}}
		old := s.old() || s.has("defaultrulesyntax")
		if s.oneIn(6) {
			if old = !old; s.oneIn(2) {
				route["syntax"] = map[bool]string{true: "v2", false: "v3"}[old]
			}
		}
		rule := s.rule(old)
		if s.oneIn(6) {
			route["services"] = []any{s.backend(true), s.backend(false)}
		}
		if s.oneIn(2) {
			route["middlewares"] = []any{s.middleware(), s.middleware()}[:1+s.IntN(2)]
		}
		if s.oneIn(5) {
			route["priority"] = pick(s, 1, 40, 100)
		}
		if route["match"] = rule; !slices.Contains(rules, rule) {
			routes, rules = append(routes, route), append(rules, rule)
		}
	}
	spec := object{"routes": routes, "entryPoints": s.entryPoints()}
	if s.oneIn(3) {
		spec["tls"] = object{}
	}
	if metadata := s.addOwn("IngressRoute", pick(s, "a", "a", "a", "a", "a", "a", "a", "c"), name, spec); s.oneIn(8) {
		metadata["annotations"] = object{"kubernetes.io/ingress.class": pick(s, "traefik", "other")}
	}
}

func (s *routeSet) addTCPRoute(name string) {
	spec := object{"entryPoints": []string{pick(s, "secure", "secure", "extra")}, "routes": []any{object{
		"match":    "HostSNI(`" + pick(s, append([]string{"*", "*", "other.invalid"}, labHosts...)...) + "`)",
		"services": []any{object{"name": pick(s, backendNames[:3]...), "port": 80}},
	}}}
	if !s.oneIn(4) {
		spec["tls"] = object{"passthrough": s.oneIn(2)}
	}
	s.addOwn("IngressRouteTCP", "a", name, spec)
}

func (s *routeSet) addGateway() {
	const version = "gateway.networking.k8s.io/v1"
	s.add(version, "Gateway", s.namespace("a"), "edge", "spec", object{"gatewayClassName": "traefik", "listeners": []any{object{"name": "web", "port": s.ports[0], "protocol": "HTTP"}}})
	for i := range 6 {
		name, match := fmt.Sprint("http", i), object{"path": object{"type": pick(s, "PathPrefix", "PathPrefix", "Exact"), "value": pick(s, labPaths...)}}
		if s.oneIn(4) {
			match["method"] = "POST"
		}
		if s.oneIn(4) {
			match["headers"] = []any{object{"name": "X-Version", "value": "2"}}
		}
		hosts := pick(s, nil, []string{"*.example.test"}, []string{pick(s, labHosts...)}, []string{pick(s, labHosts...)}, labHosts[:2])
		if i == 0 {
			hosts = []string{"gateway-ready.invalid"}
		}
		s.add(version, "HTTPRoute", s.namespace("a"), name, "spec", object{"parentRefs": []any{object{"name": "edge"}}, "hostnames": hosts, "rules": []any{object{
			"matches": []any{match}, "backendRefs": []any{object{"name": pick(s, backendNames[:3]...), "port": 80}},
			"filters": []any{object{"type": "RequestHeaderModifier", "requestHeaderModifier": object{"set": []any{object{"name": "X-Route", "value": name}}}}},
		}}})
	}
}
