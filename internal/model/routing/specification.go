package routing

import (
	"cmp"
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
	if obstacle := s.Claims(ingress); obstacle != nil {
		base.Obstacles = []Obstacle{*obstacle}
	}
	usesPatterns := ingress.Annotations["nginx.ingress.kubernetes.io/use-regex"] == "true" ||
		ingress.Annotations["nginx.ingress.kubernetes.io/rewrite-target"] != ""
	var routes []Route
	for _, rule := range ingress.Rules {
		if !HostMatches(rule.Host, request.Host) && !HasAlias(ingress, request.Host) {
			continue
		}
		route := base
		route.Rule, route.Priority = rule, 0
		literal := rule.Path
		if at := strings.IndexAny(literal, `*(^$[\`); at >= 0 || usesPatterns {
			if at >= 0 {
				literal = strings.TrimRight(literal[:at], "./")
			}
			route.Doubts = []string{"its path may be a pattern, or be rewritten"}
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
			routes = append(routes, route)
		}
	}
	if ingress.Default != nil && (len(ingress.Rules) == 0 || hasHost(ingress, request.Host)) {
		base.Rule.Backend, base.Default, base.Priority = *ingress.Default, true, -1
		routes = append(routes, base)
	}
	return routes
}

// HasAlias reports whether ingress-nginx also serves an Ingress under a host that its rules do not name.
func HasAlias(ingress *evidence.Ingress, host string) bool {
	return slices.ContainsFunc(splitList(ingress.Annotations["nginx.ingress.kubernetes.io/server-alias"]), func(alias string) bool { return HostMatches(alias, host) })
}

func hasHost(ingress *evidence.Ingress, host string) bool {
	for _, rule := range ingress.Rules {
		if HostMatches(rule.Host, host) {
			return true
		}
	}
	return false
}

// BackendTLS implements Router.
func (s Specification) BackendTLS(route Route, _ *evidence.Service, port evidence.ServicePort) bool {
	protocol := route.Ingress.Annotations["nginx.ingress.kubernetes.io/backend-protocol"]
	if s.Program != nil && s.Program.Name == evidence.IngressNginx {
		return strings.EqualFold(protocol, "https")
	}
	return strings.EqualFold(cmp.Or(protocol, port.AppProtocol, port.Name), "https") || port.Port == 443
}
