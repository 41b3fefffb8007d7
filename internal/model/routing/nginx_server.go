package routing

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// nginxServer is all that ingress-nginx serves under one host. Unlike Traefik, it never falls back on the rules of a wider host.
type nginxServer struct {
	// host is empty for the server that takes all other hosts.
	host string
	// ingresses are oldest first, and canaries are not among them.
	ingresses, canaries []*evidence.Ingress
	// locations are in the order in which patterns are tried.
	locations []nginxLocation
	// patterns says that one rule has made regular expressions of all the host's paths.
	patterns bool
	// twin says that the request is for the host with or without "www.", and is sent on.
	twin bool
}

type nginxLocation struct {
	ingress   *evidence.Ingress
	rule      evidence.IngressRule
	isDefault bool
}

func (l nginxLocation) path() string { return cmp.Or(l.rule.Path, "/") }

func (l nginxLocation) rewrites() bool {
	target := nginxAnnotation(l.ingress, "rewrite-target")
	return target != "" && target != l.path()
}

func (l nginxLocation) isPattern() bool {
	return l.rewrites() || isTrue(nginxAnnotation(l.ingress, "use-regex"))
}

// wwwTwin returns the host of an Ingress to which it redirects the request's.
func wwwTwin(ingress *evidence.Ingress, host string) (string, bool) {
	twin, had := strings.CutPrefix(host, "www.")
	if !had {
		twin = "www." + host
	}
	return twin, isTrue(nginxAnnotation(ingress, "from-to-www-redirect")) && namesExactly(ingress, twin)
}

func namesExactly(ingress *evidence.Ingress, host string) bool {
	return slices.ContainsFunc(ingress.Rules, func(rule evidence.IngressRule) bool { return strings.EqualFold(rule.Host, host) })
}

// server puts together the server that takes a host, as it would be if one more Ingress were watched.
func (n Nginx) server(also *evidence.Ingress, host string) nginxServer {
	all := slices.DeleteFunc(n.facts.Ingresses.All(), func(ingress *evidence.Ingress) bool {
		return ingress != also && (n.watches(ingress) != nil || n.Claims(ingress) != nil)
	})
	slices.SortStableFunc(all, func(a, b *evidence.Ingress) int {
		if a.Created.IsZero() != b.Created.IsZero() { // one that has yet to be applied is the youngest
			return b.Created.Compare(a.Created)
		}
		return a.Created.Compare(b.Created)
	})
	var s nginxServer
	s.host, s.twin = serverName(all, host)
	for _, ingress := range all {
		switch {
		case !namesExactly(ingress, s.host) && (s.host != "" || len(ingress.Rules) > 0):
		case isCanary(ingress):
			s.canaries = append(s.canaries, ingress)
		default:
			s.ingresses = append(s.ingresses, ingress)
		}
	}
	for _, ingress := range slices.Concat(s.ingresses, s.canaries) {
		for _, rule := range ingress.Rules {
			location := nginxLocation{ingress: ingress, rule: rule}
			shadows := slices.ContainsFunc(s.locations, func(main nginxLocation) bool { return main.path() == location.path() })
			if strings.EqualFold(rule.Host, s.host) && (!isCanary(ingress) || ingress == also && !shadows) {
				s.locations, s.patterns = append(s.locations, location), s.patterns || location.isPattern()
			}
		}
	}
	slices.SortStableFunc(s.locations, func(a, b nginxLocation) int {
		return cmp.Or(cmp.Compare(len(b.path()), len(a.path())), cmp.Compare(b.path(), a.path()))
	})
	// A named host has the default backend of the Ingress that first named it.
	if at := slices.IndexFunc(s.ingresses, func(i *evidence.Ingress) bool { return s.host != "" || len(i.Rules) == 0 }); at >= 0 && s.ingresses[at].Default != nil {
		s.locations = append(s.locations, nginxLocation{ingress: s.ingresses[at], rule: evidence.IngressRule{Backend: *s.ingresses[at].Default}, isDefault: true})
	}
	return s
}

func serverName(all []*evidence.Ingress, host string) (name string, twin bool) {
	if slices.ContainsFunc(all, func(i *evidence.Ingress) bool { return namesExactly(i, host) }) {
		return host, false
	}
	for _, ingress := range all {
		if HasAlias(ingress, host) && len(ingress.Rules) > 0 {
			return ingress.Rules[0].Host, false
		}
		if name, twin = wwwTwin(ingress, host); twin {
			return name, true
		}
	}
	_, domain, _ := strings.Cut(host, ".")
	if slices.ContainsFunc(all, func(i *evidence.Ingress) bool { return namesExactly(i, "*."+domain) }) {
		return "*." + domain, false
	}
	return "", false
}

// takes says whether the location matches a path, and gives the route its priority and the path for the backend.
func (l nginxLocation) takes(path string, patterns bool, route *Route) evidence.Truth {
	const exactFirst = 10000
	own, bare := l.path(), strings.TrimSuffix(l.path(), "/")
	route.Priority = len(own)
	switch {
	case l.isDefault:
		route.Priority = 0
		return evidence.Yes
	case !l.ingress.Whole():
		return evidence.Yes
	case patterns:
		return l.matchPattern(path, route)
	case l.rule.PathType == "Exact":
		route.Priority += exactFirst
		return evidence.TruthOf(path == own)
	case l.rule.PathType != "Prefix", own == "/":
		return evidence.TruthOf(strings.HasPrefix(path, own))
	case path == own: // a Prefix is an exact location and a prefix that ends in a slash
		route.Priority += exactFirst - 1
		return evidence.Yes
	default:
		// Asked for /a, the rule /a/ answers with a redirect that adds the slash. That counts as taking it.
		route.Priority = len(bare) + 1
		return evidence.TruthOf(strings.HasPrefix(path+"/", bare+"/"))
	}
}

var captureReference = regexp.MustCompile(`\$(\d)`)

// matchPattern ignores case and anchors only the start, whatever the rule's pathType.
func (l nginxLocation) matchPattern(path string, route *Route) evidence.Truth {
	pattern, err := regexp.Compile("(?i)^" + l.path())
	if err != nil { // nginx knows more syntax than Go does, such as looking ahead
		if !strings.HasPrefix(strings.ToLower(path), strings.ToLower(literalStart(l.path()))) {
			return evidence.No
		}
		route.Unsure = "the pattern " + l.path()
		return evidence.Unknown
	}
	groups := pattern.FindStringSubmatch(path)
	if groups == nil {
		return evidence.No
	}
	if !l.rewrites() {
		return evidence.Yes
	}
	target := nginxAnnotation(l.ingress, "rewrite-target")
	if strings.Contains(captureReference.ReplaceAllString(target, ""), "$") {
		route.Opaque = append(route.Opaque, "the variables in its rewrite-target are not evaluated")
		return evidence.Yes
	}
	// The target replaces the whole path, and not only the part that matched.
	target = captureReference.ReplaceAllStringFunc(target, func(reference string) string {
		if group := int(reference[1] - '0'); group < len(groups) {
			return groups[group]
		}
		return ""
	})
	if strings.HasPrefix(target, "http://") || strings.HasPrefix(target, "https://") {
		route.Answer = &Answer{By: "the annotation rewrite-target", Status: 302, Location: target}
	} else if target != path {
		route.Path = rooted(cmp.Or(target, "/"))
	}
	return evidence.Yes
}

func (s nginxServer) anyTakes(path string) bool {
	return slices.ContainsFunc(s.locations, func(l nginxLocation) bool { return l.takes(path, s.patterns, &Route{}) != evidence.No })
}

// redirect is the answer that the server gives before it looks for a location, or nil.
func (s nginxServer) redirect(request Request) *Answer {
	if s.twin {
		request.Host = s.host
		return &Answer{By: "the annotation from-to-www-redirect", Status: 308, Location: withScheme(request, request.scheme(), "")}
	}
	for _, location := range s.locations {
		if root := nginxAnnotation(location.ingress, "app-root"); strings.HasPrefix(root, "/") && request.Path == "/" {
			return &Answer{By: "the annotation app-root", Status: 302, Location: request.scheme() + "://" + cmp.Or(request.Authority, request.Host) + root}
		}
	}
	return nil
}
