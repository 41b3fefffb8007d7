package routing

import (
	"cmp"
	"maps"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Specification routes as the Ingress specification says. It stands in for a controller with no model of its own.
type Specification struct {
	// Program is nil when no controller was seen.
	Program *evidence.Program
	Classes Classes
}

// Name implements Router.
func (s Specification) Name() string {
	if s.Program == nil || s.Program.Name == evidence.OtherRouter {
		return string(evidence.OtherRouter)
	}
	return strings.TrimSpace(string(s.Program.Name) + " " + s.Program.Version)
}

// Exact implements Router.
func (Specification) Exact() bool { return false }

// EntryPoints implements Router.
func (Specification) EntryPoints() []EntryPoint { return nil }

// Claims implements Router. Without the controller's settings, only a class that is plainly another's can be told.
func (s Specification) Claims(ingress *evidence.Ingress) *Obstacle {
	name := ClassOf(ingress)
	if s.Program == nil || s.Program.Name == evidence.Traefik || name == "" {
		return nil
	}
	switch class := s.Classes.Named(name); {
	case class != nil && class.Controller == TraefikController:
		return &Obstacle{Kind: ClassOfAnother, Detail: name, Unsure: true}
	case class == nil && s.Classes.Complete && len(s.Classes.Known) > 0 && ingress.ClassName.Value != "":
		return &Obstacle{Kind: ClassAbsent, Detail: name, Unsure: true}
	default:
		return nil
	}
}

// Routes implements Router.
func (s Specification) Routes(ingress *evidence.Ingress, request Request) []Route {
	base := Route{Ingress: ingress}
	base.stop(s.Claims(ingress))
	usesPatterns := ingress.Annotations[nginxPrefix+"use-regex"] == "true" || ingress.Annotations[nginxPrefix+"rewrite-target"] != ""
	var routes []Route
	for _, rule := range ingress.Rules {
		if !HostMatches(rule.Host, request.Host) && !HasAlias(ingress, request.Host) {
			continue
		}
		route := base
		route.Rule = rule
		literal := rule.Path
		if start := literalStart(literal); start != literal || usesPatterns {
			literal, route.Doubts = start, []string{"its path may be a pattern, or be rewritten"}
		}
		var matches bool
		switch {
		case rule.PathType == "Exact":
			matches, route.Priority = request.Path == rule.Path, 1
		case rule.PathType == "Prefix" && route.Doubts == nil:
			matches = elementPrefix(literal, request.Path)
		default:
			matches = strings.HasPrefix(request.Path, literal)
		}
		if matches {
			route.Priority += 2 * route.Specificity()
			if rule.PathType == "Prefix" && len(rule.Path) > 1 && strings.HasSuffix(rule.Path, "/") { // its final slash does not count
				route.Priority -= 2
			}
			routes = append(routes, route)
		}
	}
	if ingress.Default != nil && (len(ingress.Rules) == 0 || hasHost(ingress, request.Host)) {
		base.Rule.Backend, base.Default, base.Priority = *ingress.Default, true, -1
		routes = append(routes, base)
	}
	for i := range routes {
		routes[i].Opaque = unevaluated(ingress, func(key string) bool {
			return slices.ContainsFunc(controllerPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) && !strings.HasSuffix(key, "protocol")
		})
	}
	return routes
}

var controllerPrefixes = []string{nginxPrefix, genericPrefix, "nginx.org/", "haproxy", "konghq.com/", "k8s.apisix.apache.org/"}

// unevaluated words the annotations of an Ingress that pass a test, or is nil if none does.
func unevaluated(ingress *evidence.Ingress, test func(key string) bool) []string {
	var names []string
	for _, key := range slices.Sorted(maps.Keys(ingress.Annotations)) {
		if test(key) {
			names = append(names, key[strings.LastIndex(key, "/")+1:])
		}
	}
	switch len(names) {
	case 0:
		return nil
	case 1:
		return []string{"its annotation " + names[0] + " is not evaluated"}
	default:
		return []string{"its annotations " + strings.Join(names, ", ") + " are not evaluated"}
	}
}

// literalStart is the part of a path before anything that may be a pattern.
func literalStart(path string) string {
	if at := strings.IndexAny(path, `*(^$[\{`); at >= 0 {
		return strings.TrimRight(path[:at], "./")
	}
	return path
}

// HasAlias reports whether ingress-nginx also serves an Ingress under a host that its rules do not name.
func HasAlias(ingress *evidence.Ingress, host string) bool {
	return slices.ContainsFunc(splitList(ingress.Annotations[nginxPrefix+"server-alias"]), func(alias string) bool { return HostMatches(alias, host) })
}

func hasHost(ingress *evidence.Ingress, host string) bool {
	return slices.ContainsFunc(ingress.Rules, func(rule evidence.IngressRule) bool { return HostMatches(rule.Host, host) })
}

// BackendTLS implements Router.
func (s Specification) BackendTLS(route Route, _ *evidence.Service, port evidence.ServicePort) bool {
	protocol := route.Ingress.Annotations[NginxProtocolAnnotation]
	if s.Program != nil && s.Program.Name == evidence.IngressNginx {
		return strings.EqualFold(protocol, "https")
	}
	return strings.EqualFold(cmp.Or(protocol, port.AppProtocol, port.Name), "https") || port.Port == 443
}

// reply adds an answer that an annotation or a setting gives, unless an earlier one is sure to be given.
func (r *Route) reply(answer Answer) {
	switch {
	case r.Answer != nil:
	case answer.Unsure:
		r.Gates = append(r.Gates, answer)
	default:
		r.Answer = &answer
	}
}

// screen applies a list of source ranges, which either admits or refuses those in it.
func (r *Route) screen(by, ranges string, admits bool, request Request) {
	if ranges == "" {
		return
	}
	inside := slices.ContainsFunc(splitList(ranges), func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && prefix.Contains(request.Client) || text == request.Client.String()
	})
	answer := Answer{By: by, Status: 403, Why: "to sources in " + ranges, BySource: true, Unsure: !request.Client.IsValid()}
	if admits {
		answer.Why = "to sources outside " + ranges
	}
	if answer.Unsure || inside != admits {
		r.reply(answer)
	}
}

// askPassword applies basic or digest authentication.
func (r *Route) askPassword(request Request) {
	r.reply(Answer{By: "the annotation auth-type", Status: 401, Why: "unless the password is right", Unsure: request.Withheld || len(request.Header["Authorization"]) > 0})
}
