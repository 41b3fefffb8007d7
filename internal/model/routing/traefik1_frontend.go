package routing

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Traefik 1 reads each annotation under either prefix, and some under an older name too.
const (
	genericPrefix  = "ingress.kubernetes.io/"
	traefik1Prefix = "traefik." + genericPrefix
)

var traefik1OldNames = map[string]string{
	"frontend-entry-points": "traefik.frontend.entryPoints", "priority": "traefik.frontend.priority",
	"rule-type": "traefik.frontend.rule.type", "redirect-entry-point": "traefik.frontend.redirect.entrypoint",
}

var traefik1Evaluated = []string{
	"frontend-entry-points", "priority", "rule-type", "rewrite-target", "app-root", "redirect-entry-point", "redirect-permanent",
	"ssl-redirect", "ssl-temporary-redirect", "whitelist-source-range", "auth-type", "auth-url", "protocol",
}

// Traefik1Annotation returns an option of an Ingress, and the key under which it is set or should be.
func Traefik1Annotation(ingress *evidence.Ingress, name string) (value, key string) {
	for _, key := range []string{genericPrefix + name, traefik1Prefix + name, traefik1OldNames[name]} {
		if value, has := ingress.Annotations[key]; has && key != "" {
			return value, key
		}
	}
	return "", traefik1Prefix + name
}

// Routes implements Router.
func (t Traefik1) Routes(ingress *evidence.Ingress, request Request) []Route {
	var routes []Route
	for _, rule := range ingress.Rules {
		if route := (Route{Ingress: ingress, Rule: rule}); HostMatches(rule.Host, request.Host) && matchFrontend(&route, request.Path) {
			routes = append(routes, route)
		}
	}
	if ingress.Default != nil { // beside rules too, and for every host
		routes = append(routes, Route{Ingress: ingress, Rule: evidence.IngressRule{Backend: *ingress.Default}, Default: true, Priority: len("PathPrefix:/")})
	}
	for i := range routes {
		route := &routes[i]
		text, _ := Traefik1Annotation(ingress, "priority")
		if priority, _ := strconv.Atoi(text); priority > 0 {
			route.Priority, route.Chosen = priority, true
		}
		point, obstacle := t.entryPoint(ingress, request)
		route.stop(t.watches(ingress), t.Claims(ingress), t.lacksSecret(route), obstacle)
		t.annotate(route, point, request)
	}
	return routes
}

// matchFrontend gives a route its priority, which is the length of the rules that Traefik writes, and the path for its backend.
// The pathType is not read, and a prefix is one of characters.
func matchFrontend(route *Route, path string) bool {
	host, own := route.Rule.Host, route.Rule.Path
	switch {
	case strings.Contains(host, "*"):
		route.Priority = len("HostRegexp:{subdomain:[A-Za-z0-9-_]+}") + len(host) - 1
	case host != "":
		route.Priority = len("Host:") + len(host)
	case own == "":
		route.Priority = len("PathPrefix:/")
	}
	if own == "" {
		return true
	}
	kind, key := Traefik1Annotation(route.Ingress, "rule-type")
	kind = cmp.Or(kind, "PathPrefix")
	route.Priority += len(kind) + len(":") + len(own)
	rest, matches := strings.CutPrefix(path, own)
	switch start, _, template := strings.Cut(own, "{"); {
	case kind == "ReplacePath": // it is no matcher, and takes every path
		route.Path = own
		return true
	case template:
		route.Unsure = "the pattern " + own
		return strings.HasPrefix(path, start)
	case kind == "Path", kind == "PathStrip":
		matches = matches && rest == ""
	case kind != "PathPrefix" && kind != "PathPrefixStrip":
		route.stop(&Obstacle{Kind: AnnotationInvalid, Detail: key, Why: "its rule type, " + kind + ", is none of Path, PathPrefix, PathStrip and PathPrefixStrip"})
	}
	sent := path
	if strings.HasSuffix(kind, "Strip") {
		sent = rooted(cmp.Or(rest, "/"))
	}
	if target, _ := Traefik1Annotation(route.Ingress, "rewrite-target"); target != "" {
		target, replaced := strings.TrimRight(target, "/"), own
		if own == "/" {
			replaced = ""
		}
		route.Priority += len(";ReplacePathRegex: ^(.*) $1") + len(replaced) + len(target)
		if rest, has := strings.CutPrefix(sent, replaced); has {
			sent = rooted(cmp.Or(target+rest, "/"))
		}
	}
	if sent != path {
		route.Path = sent
	}
	return matches
}

func (t Traefik1) annotate(route *Route, point EntryPoint, request Request) {
	ingress := route.Ingress
	option := func(name string) string {
		value, _ := Traefik1Annotation(ingress, name)
		return value
	}
	route.Opaque = unevaluated(ingress, func(key string) bool {
		name, ours := strings.CutPrefix(strings.TrimPrefix(key, "traefik."), genericPrefix)
		old := slices.ContainsFunc(traefik1Evaluated, func(name string) bool { return traefik1OldNames[name] == key })
		// An option with a dot is one of Traefik 2, and means nothing here.
		return ours && !strings.Contains(name, ".") && !slices.Contains(traefik1Evaluated, name) || strings.HasPrefix(key, "traefik.frontend.") && !old
	})
	for _, section := range []string{"auth", "whitelist", "whitelistsourcerange", "redirect.regex"} {
		if isOn(t.Settings, "entrypoints."+strings.ToLower(point.Name)+"."+section) {
			route.Opaque = append(route.Opaque, "the "+section+" of entry point "+point.Name+" is not evaluated")
		}
	}
	if option("protocol") == "h2c" {
		route.speak("h2c")
	}
	route.screen("the annotation whitelist-source-range", option("whitelist-source-range"), true, request)

	status, points := 302, t.EntryPoints()
	if isTrue(option("redirect-permanent")) {
		status = 301
	}
	to := slices.IndexFunc(points, func(p EntryPoint) bool { return p.Name == option("redirect-entry-point") })
	switch root := option("app-root"); {
	case root != "" && len(route.Rule.Path) <= 1:
		if request.Path == "/" {
			route.reply(Answer{By: "the annotation app-root", Status: status, Location: request.scheme() + "://" + cmp.Or(request.Authority, request.Host) + rooted(root)})
		}
	case to >= 0 && points[to].Name != point.Name && (point.Name != "" || points[to].TLS != request.TLS):
		scheme := evidence.HTTP
		if points[to].TLS {
			scheme = evidence.HTTPS
		}
		route.reply(Answer{By: "the annotation redirect-entry-point", Status: status, Location: withScheme(request, scheme, strconv.Itoa(points[to].Port))})
	}
	if temporary := isTrue(option("ssl-temporary-redirect")); !request.TLS && isTrue(option("ssl-redirect")) {
		answer := Answer{By: "the annotation ssl-redirect", Status: 301, Location: withScheme(request, evidence.HTTPS, ""), Unsure: request.Offloaded}
		if temporary {
			answer.Status = 307
		}
		route.reply(answer)
	}
	switch strings.ToLower(option("auth-type")) {
	case "basic", "digest":
		route.askPassword(request)
	case "forward":
		route.reply(Answer{By: "the annotation auth-url", Why: "unless another server lets the request in", Unsure: true})
	}
}
