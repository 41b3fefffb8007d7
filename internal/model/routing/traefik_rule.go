package routing

import (
	"regexp"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

func (t Traefik) pathMatcher(ingress *evidence.Ingress, rule evidence.IngressRule) string {
	switch custom := ingress.Annotations[routerPrefix+"pathmatcher"]; {
	case rule.PathType == "Exact":
		return "Path"
	case rule.PathType != "Prefix" && custom != "":
		return custom
	default:
		return "PathPrefix"
	}
}

// Unlike the specification, Traefik's prefix is one of characters: /api takes /apis.
func (t Traefik) pathMatches(ingress *evidence.Ingress, rule evidence.IngressRule, path string) bool {
	switch matcher := t.pathMatcher(ingress, rule); {
	case rule.Path == "":
		return true
	case matcher == "PathRegexp":
		matches, err := regexp.MatchString(rule.Path, path)
		return err == nil && matches
	case t.oldSyntax(ingress) && strings.Contains(rule.Path, "{"):
		return templateMatches(rule.Path, path, matcher == "Path")
	case matcher == "Path":
		return path == rule.Path
	case t.Option("strictprefixmatching") == evidence.Yes:
		return elementPrefix(rule.Path, path)
	default:
		return strings.HasPrefix(path, rule.Path)
	}
}

func (t Traefik) oldSyntax(ingress *evidence.Ingress) bool {
	if syntax := ingress.Annotations[routerPrefix+"rulesyntax"]; syntax != "" {
		return syntax == "v2"
	}
	return !t.since(3, 0) || t.Settings["core.defaultrulesyntax"] == "v2"
}

var templateVariable = regexp.MustCompile(`\{[^:{}]*(?::((?:[^{}]|\{[^{}]*\})*))?\}`)

// templateMatches applies a Traefik 2 path, in which {name:pattern} is a regular expression.
func templateMatches(template, path string, whole bool) bool {
	pattern, from := "^", 0
	for _, span := range templateVariable.FindAllStringSubmatchIndex(template, -1) {
		inner := "[^/]+"
		if span[2] >= 0 {
			inner = template[span[2]:span[3]]
		}
		pattern, from = pattern+regexp.QuoteMeta(template[from:span[0]])+"(?:"+inner+")", span[1]
	}
	if pattern += regexp.QuoteMeta(template[from:]); whole {
		pattern += "$"
	}
	matches, err := regexp.MatchString(pattern, path)
	return err == nil && matches
}

// ruleText is the rule that Traefik writes for an Ingress path. Its length is the default priority.
func (t Traefik) ruleText(ingress *evidence.Ingress, rule evidence.IngressRule) string {
	var terms []string
	switch domain, wild := strings.CutPrefix(rule.Host, "*."); {
	case rule.Host == "":
	case wild && t.oldSyntax(ingress):
		terms = append(terms, "HostRegexp(`{subdomain:[a-zA-Z0-9-]+}."+domain+"`)")
	case wild && !t.since(3, 7):
		terms = append(terms, "HostRegexp(`^[a-zA-Z0-9-]+"+regexp.QuoteMeta("."+domain)+"$`)")
	default:
		terms = append(terms, "Host(`"+rule.Host+"`)")
	}
	switch matcher, bare := t.pathMatcher(ingress, rule), strings.TrimSuffix(rule.Path, "/"); {
	case rule.Path == "":
	case matcher == "PathPrefix" && bare != "" && t.Option("strictprefixmatching") == evidence.Yes:
		terms = append(terms, "(Path(`"+bare+"`) || PathPrefix(`"+bare+"/`))")
	default:
		terms = append(terms, matcher+"(`"+rule.Path+"`)")
	}
	return strings.Join(terms, " && ")
}
