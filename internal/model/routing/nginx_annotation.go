package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// nginxEvaluated are the annotations that the model applies. Any other that was kept makes the hop unknown.
var nginxEvaluated = []string{
	"backend-protocol", "use-regex", "rewrite-target", "server-alias", "app-root", "from-to-www-redirect", "ssl-redirect", "force-ssl-redirect",
	"preserve-trailing-slash", "permanent-redirect", "permanent-redirect-code", "temporal-redirect", "temporal-redirect-code", "ssl-passthrough",
	"whitelist-source-range", "allowlist-source-range", "denylist-source-range", "auth-type", "auth-url", "enable-global-auth", "canary",
}

// annotate applies the annotations and the ConfigMap to a route, in the order of nginx's phases.
func (n Nginx) annotate(route *Route, server nginxServer, request Request) {
	ingress := route.Ingress
	route.Opaque = slices.Concat(route.Opaque, n.unread(ingress, server))
	if n.OptionsUnseen != nil {
		route.Unseen = append(route.Unseen, evidence.Just(*n.OptionsUnseen))
	}
	switch protocol := strings.ToUpper(nginxAnnotation(ingress, "backend-protocol")); {
	case request.TLS && isTrue(nginxAnnotation(ingress, "ssl-passthrough")) && isOn(n.Flags, "enable-ssl-passthrough"):
		route.speak(evidence.HTTPS) // nginx never sees the request
		route.Path, route.Answer = "", nil
		return
	case protocol == "AUTO_HTTP" && request.TLS:
		route.speak(evidence.HTTPS)
	case protocol == "GRPC", protocol == "GRPCS", protocol == "FCGI", protocol == "AJP":
		route.speak("h2c") // a plain probe would tell nothing
	}
	for _, kind := range []struct {
		name   string
		status int
	}{{"temporal-redirect", 302}, {"permanent-redirect", 301}} {
		if to := nginxAnnotation(ingress, kind.name); to != "" {
			code, _ := strconv.Atoi(nginxAnnotation(ingress, kind.name+"-code"))
			to = strings.NewReplacer("$request_uri", request.Path, "$uri", request.Path, "$host", request.Host, "$scheme", request.scheme()).Replace(to)
			route.reply(Answer{By: "the annotation " + kind.name, Status: cmp.Or(code, kind.status), Location: to})
		}
	}
	n.redirectToTLS(route, server, request)
	n.guard(route, request)
	n.canary(route, server, request)
}

func (r *Route) speak(scheme string) {
	r.Targets = r.Backends()
	for i := range r.Targets {
		r.Targets[i].Scheme = scheme
	}
}

func (n Nginx) unread(ingress *evidence.Ingress, server nginxServer) []string {
	unread := unevaluated(ingress, func(key string) bool {
		name, ours := strings.CutPrefix(key, nginxPrefix)
		return ours && !slices.Contains(nginxEvaluated, name)
	})
	for _, other := range server.ingresses {
		for _, name := range []string{"server-snippet", "auth-tls-secret"} { // they hold for the whole host
			if _, has := other.Annotations[nginxPrefix+name]; has && other != ingress {
				unread = append(unread, fmt.Sprintf("the annotation %s of %s is not evaluated", name, other.Title()))
			}
		}
	}
	for _, name := range []string{"http-snippet", "server-snippet", "location-snippet", "custom-http-errors", "block-cidrs", "block-user-agents", "block-referers"} {
		if n.Options[name] != "" {
			unread = append(unread, "the controller's "+name+" is not evaluated")
		}
	}
	return unread
}

// option is an annotation, or else the ConfigMap's setting of the same name. by says which.
func (n Nginx) option(ingress *evidence.Ingress, name string) (value, by string) {
	if value = nginxAnnotation(ingress, name); value != "" {
		return value, "the annotation " + name
	}
	return n.Options[name], "the controller's " + name
}

func (n Nginx) redirectToTLS(route *Route, server nginxServer, request Request) {
	exempt := slices.ContainsFunc(splitList(cmp.Or(n.Options["no-tls-redirect-locations"], "/.well-known/acme-challenge")), func(path string) bool {
		return strings.HasPrefix(route.Rule.Path, path)
	})
	if request.TLS || exempt {
		return
	}
	hasTLS, named := false, false
	for _, ingress := range server.ingresses {
		for _, entry := range ingress.TLS {
			hasTLS, named = true, named || slices.ContainsFunc(entry.Hosts, func(host string) bool { return HostMatches(host, request.Host) })
		}
	}
	answer := Answer{Status: 308}
	forced, forcedBy := n.option(route.Ingress, "force-ssl-redirect")
	switch usual, by := n.option(route.Ingress, "ssl-redirect"); {
	case isTrue(forced):
		answer.By = forcedBy
	case hasTLS && (usual == "" || isTrue(usual)):
		answer.By, answer.Unsure = by, !named || usual == "" && n.OptionsUnseen != nil
	default:
		return
	}
	if code, err := strconv.Atoi(n.Options["http-redirect-code"]); err == nil {
		answer.Status = code
	}
	if request.Offloaded && (isTrue(n.Options["use-forwarded-headers"]) || isTrue(n.Options["use-proxy-protocol"]) || n.OptionsUnseen != nil) {
		answer.Unsure, answer.Why = true, "unless the load balancer says that the client used TLS"
	}
	if !isTrue(nginxAnnotation(route.Ingress, "preserve-trailing-slash")) {
		request.Path = strings.TrimSuffix(request.Path, "/")
	}
	answer.Location = withScheme(request, evidence.HTTPS, "")
	route.reply(answer)
}

func (n Nginx) guard(route *Route, request Request) {
	ingress := route.Ingress
	if _, either := ingress.Annotations[nginxPrefix+"satisfy"]; either { // one check may then stand in for another
		return
	}
	denied, by := n.option(ingress, "denylist-source-range")
	route.screen(by, denied, false, request)
	allowed, by := n.option(ingress, "allowlist-source-range")
	if allowed == "" {
		allowed, by = n.option(ingress, "whitelist-source-range")
	}
	route.screen(by, allowed, true, request)
	if nginxAnnotation(ingress, "auth-type") != "" {
		route.askPassword(request)
	}
	const unlessAllowed = "unless another server lets the request in"
	if _, asks := ingress.Annotations[nginxPrefix+"auth-url"]; asks {
		route.reply(Answer{By: "the annotation auth-url", Why: unlessAllowed, Unsure: true})
	} else if n.Options["global-auth-url"] != "" && nginxAnnotation(ingress, "enable-global-auth") != "false" {
		route.reply(Answer{By: "the controller's global-auth-url", Why: unlessAllowed, Unsure: true})
	}
}

// canary gives a share of the route's requests to the first canary that has the same host and path.
func (Nginx) canary(route *Route, server nginxServer, request Request) {
	for _, canary := range server.canaries {
		at := slices.IndexFunc(canary.Rules, func(rule evidence.IngressRule) bool {
			return rule.Host == route.Rule.Host && rule.Path == route.Rule.Path
		})
		main := route.Backends()
		if at < 0 || canary == route.Ingress || len(main) != 1 || canary.Rules[at].Backend.Service == "" {
			continue
		}
		share, known := canaryShare(canary, request)
		if !known {
			route.Doubts = append(route.Doubts, "the canary "+canary.Title()+" may take it, by a header or a cookie")
		}
		other := Route{Ingress: canary, Rule: canary.Rules[at]}.Backends()[0]
		if main[0].Share, other.Share, other.Scheme = 1-share, share, main[0].Scheme; share == 1 {
			route.Targets = []Target{other}
		} else if share > 0 {
			route.Targets = append(main, other)
		}
		return
	}
}

func canaryShare(canary *evidence.Ingress, request Request) (share float64, known bool) {
	header, cookie := nginxAnnotation(canary, "canary-by-header"), nginxAnnotation(canary, "canary-by-cookie")
	_, byValue := canary.Annotations[nginxPrefix+"canary-by-header-value"]
	_, byPattern := canary.Annotations[nginxPrefix+"canary-by-header-pattern"]
	known = !request.Withheld || header+cookie == ""
	for name, values := range request.Header {
		switch {
		case cookie != "" && name == "Cookie", strings.EqualFold(name, header) && (byValue || byPattern):
			known = false
		case strings.EqualFold(name, header) && slices.Contains(values, "always"):
			return 1, true
		case strings.EqualFold(name, header) && slices.Contains(values, "never"):
			return 0, true
		}
	}
	weight, _ := strconv.Atoi(nginxAnnotation(canary, "canary-weight"))
	total, _ := strconv.Atoi(nginxAnnotation(canary, "canary-weight-total"))
	return min(max(float64(weight)/float64(max(total, 100)), 0), 1), known
}
