package gateway

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Candidate is one match of one rule, held against a request.
type Candidate struct {
	Binding
	RuleIndex int
	Match     evidence.HTTPMatch
	// Fits says whether the request meets the match. If it does not, or may not, Miss says why.
	Fits evidence.Truth
	Miss string
	// Nearness counts the parts of the match that the request meets, the path most of all.
	Nearness int
	// Priority is that of Traefik's router.
	Priority int

	precedence []int
}

// Rule is the rule that has the match.
func (c Candidate) Rule() evidence.HTTPRule { return c.Route.Rules[c.RuleIndex] }

// Candidates holds against the request every match of the routes that take its host, and returns them best first.
func (m Model) Candidates(routes []*evidence.HTTPRoute, request Request) []Candidate {
	var all []Candidate
	for _, route := range routes {
		if len(route.Hosts) > 0 && !Names(route, request.Host) {
			continue
		}
		for _, binding := range m.Bindings(route, request) {
			for i, rule := range route.Rules {
				for _, match := range rule.Matches {
					c := Candidate{Binding: binding, RuleIndex: i, Match: match}
					m.fit(&c, request)
					c.precedence, c.Priority = c.ranks(request.Host), c.traefikPriority()
					all = append(all, c)
				}
			}
		}
	}
	slices.SortStableFunc(all, func(a, b Candidate) int { return cmp.Or(m.Compare(b, a), older(a.Route, b.Route)) })
	return all
}

func (m Model) fit(c *Candidate, request Request) {
	const pathWeight = 100
	match := c.Match
	c.Fits = evidence.Yes
	part := func(met evidence.Truth, weight int, miss string) {
		switch {
		case met == evidence.Yes:
			c.Nearness += weight
		case c.Fits == evidence.Yes, c.Fits == evidence.Unknown && met == evidence.No:
			c.Fits, c.Miss = met, miss
		}
	}
	met, miss := m.pathFits(match, request)
	part(met, pathWeight, miss)
	if match.Method != "" {
		method := cmp.Or(request.Method, "GET")
		part(evidence.TruthOf(strings.EqualFold(match.Method, method)), 1, fmt.Sprintf("it takes only %s, and the request is %s", match.Method, method))
	}
	like := cmp.Or(request.Like, &evidence.HTTPMatch{})
	for _, header := range match.Headers {
		var values []string
		for name, have := range request.Header {
			if strings.EqualFold(name, header.Name) {
				values = append(values, have...)
			}
		}
		if strings.EqualFold(header.Name, "Host") && m.Traefik == nil {
			values = []string{request.Host}
		}
		// A client adds some headers by itself, and a proxy on the way others.
		unsure := request.Withheld && len(request.Header)+len(request.Query) == 0 || addedOnTheWay(header.Name)
		met, miss := m.valueFits(header, "header", values, like.Headers, unsure)
		part(met, 1, miss)
	}
	for _, parameter := range match.Query {
		unsure := request.Withheld && len(request.Header)+len(request.Query) == 0
		met, miss := m.valueFits(parameter, "query parameter", request.Query[parameter.Name], like.Query, unsure)
		part(met, 1, miss)
	}
}

func addedOnTheWay(header string) bool {
	name := strings.ToLower(header)
	return strings.HasPrefix(name, "x-forwarded-") || slices.Contains([]string{"user-agent", "accept", "accept-encoding", "x-real-ip"}, name)
}

func (m Model) pathFits(match evidence.HTTPMatch, request Request) (evidence.Truth, string) {
	path := request.Path
	switch prefix := strings.TrimSuffix(match.Path, "/"); {
	case request.Like != nil && request.Like.PathType == match.PathType && request.Like.Path == match.Path:
		return evidence.Yes, ""
	case match.PathType == evidence.PathExact:
		return evidence.TruthOf(path == match.Path), "it takes only the exact path " + match.Path
	case match.PathType == evidence.PathPrefix && strings.HasPrefix(path, prefix):
		return evidence.TruthOf(path == prefix || path[len(prefix)] == '/'), "a prefix takes only whole segments of a path"
	case match.PathType == evidence.PathPrefix:
		return evidence.No, fmt.Sprintf("%s is not under %s", path, match.Path)
	case match.PathType != evidence.PathPattern:
		return evidence.Unknown, "its type of path is not evaluated"
	}
	met := m.patternFits(match.Path, path)
	if met == evidence.Unknown {
		return met, "controllers differ in how they read its regular expression"
	}
	return met, path + " does not match its regular expression"
}

// Traefik finds a pattern anywhere in the text, and drops a rule whose pattern it cannot read.
// Of the other controllers, some do so too and some want it to match the whole.
func (m Model) patternFits(pattern, text string) evidence.Truth {
	anywhere, err := regexp.MatchString(pattern, text)
	if m.Traefik != nil {
		return evidence.TruthOf(anywhere)
	}
	if whole, _ := regexp.MatchString("^(?:"+pattern+")$", text); err != nil || whole != anywhere {
		return evidence.Unknown
	}
	return evidence.TruthOf(anywhere)
}

func (m Model) valueFits(want evidence.ValueMatch, noun string, values []string, given []evidence.ValueMatch, unsure bool) (evidence.Truth, string) {
	name := "the " + noun + " " + want.Name
	switch {
	case slices.Contains(given, want):
		return evidence.Yes, ""
	case len(values) == 0 && unsure:
		return evidence.Unknown, "it asks for " + name + ", which the request may have"
	case len(values) == 0:
		return evidence.No, "it asks for " + name + ", which the request lacks"
	case want.Digest == "" && want.Pattern == "":
		return evidence.Unknown, "the pattern that it has for " + name + " was not kept"
	}
	results := map[evidence.Truth]bool{}
	for _, value := range values {
		if want.Digest != "" {
			results[evidence.TruthOf(evidence.ValueDigest(value) == want.Digest)] = true
		} else {
			results[m.patternFits(want.Pattern, value)] = true
		}
	}
	switch {
	case results[evidence.Yes] && (m.Traefik != nil || len(values) == 1):
		return evidence.Yes, ""
	case results[evidence.Yes], results[evidence.Unknown]: // the specification leaves repeated values open
		return evidence.Unknown, "controllers differ in how they match this value of " + name
	default:
		return evidence.No, "it asks for another value of " + name
	}
}

// Describe words a match without its values, which may be secrets.
func Describe(match evidence.HTTPMatch) string {
	text := match.Path
	switch match.PathType {
	case evidence.PathExact:
		text += " (exact)"
	case evidence.PathPattern:
		text += " (pattern)"
	}
	var conditions []string
	if match.Method != "" {
		conditions = append(conditions, "method "+match.Method)
	}
	for _, header := range match.Headers {
		conditions = append(conditions, "header "+header.Name)
	}
	for _, parameter := range match.Query {
		conditions = append(conditions, "parameter "+parameter.Name)
	}
	if len(conditions) > 0 {
		text += " with " + strings.Join(conditions, " and ")
	}
	return text
}
