package traefikrule

import (
	"cmp"
	"net/netip"
	"net/textproto"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Request is what a rule can ask about.
type Request struct {
	// Host is in lower case, with no port. For a TCP rule it is the name in the TLS handshake, if there is one.
	Host, Path, Method string
	Header, Query      map[string][]string
	// Withheld says that the request has headers or parameters that are not here.
	Withheld bool
	// Client is invalid if it is not known.
	Client netip.Addr
}

// Matches evaluates a condition, and need not have checked it. What cannot be evaluated is unknown.
func (d Dialect) Matches(c *evidence.Condition, request *Request) evidence.Truth {
	if c.Name != And && c.Name != Or && c.Name != Not {
		return d.matcherMatches(c, request)
	}
	decisive := evidence.TruthOf(c.Name == Or)
	result := negate(decisive)
	for i := range c.Terms {
		if result = combine(decisive, result, d.Matches(&c.Terms[i], request)); result == decisive {
			break
		}
	}
	if c.Name == Not {
		return negate(result)
	}
	return result
}

func negate(truth evidence.Truth) evidence.Truth {
	if truth == evidence.Unknown {
		return truth
	}
	return evidence.TruthOf(truth == evidence.No)
}

// combine is "or" if Yes is decisive, and "and" if No is.
func combine(decisive, a, b evidence.Truth) evidence.Truth {
	if a == decisive || a == evidence.Unknown && b != decisive {
		return a
	}
	return b
}

func (d Dialect) matcherMatches(c *evidence.Condition, request *Request) evidence.Truth {
	m := matchers[c.Name]
	if m.about == aboutHeader || m.about == aboutQuery {
		return d.pairsMatch(c, m, request)
	}
	if len(c.Values) == 0 {
		return evidence.Unknown
	}
	result := evidence.No
	for _, value := range c.Values {
		result = combine(evidence.Yes, result, d.valueMatches(c.Name, m, value, request))
	}
	return result
}

func (d Dialect) valueMatches(name string, m matcher, value string, request *Request) evidence.Truth {
	switch m.about {
	case aboutHost:
		if m.pattern {
			return d.patternMatches(name, value, request.Host)
		}
		if m.tcp && value == "*" {
			return evidence.Yes
		}
		if suffix, wild := strings.CutPrefix(value, "*."); wild && d.Wildcards {
			_, rest, _ := strings.Cut(request.Host, ".")
			return evidence.TruthOf(strings.EqualFold(rest, suffix))
		}
		return evidence.TruthOf(strings.EqualFold(strings.TrimSuffix(value, "."), request.Host))
	case aboutPath:
		if d.isPattern(m, value) {
			return d.patternMatches(name, value, request.Path)
		}
		if !strings.HasPrefix(value, "/") { // Traefik rejects it, and it is still meant for this path
			value = "/" + value
		}
		return evidence.TruthOf(request.Path == value || name == "PathPrefix" && strings.HasPrefix(request.Path, value))
	case aboutMethod:
		return evidence.TruthOf(strings.EqualFold(value, cmp.Or(request.Method, "GET")))
	case aboutClient:
		if prefix, valid := ParseRange(value); valid && request.Client.IsValid() {
			return evidence.TruthOf(prefix.Contains(request.Client))
		}
	}
	return evidence.Unknown
}

func (d Dialect) patternMatches(name, pattern, text string) evidence.Truth {
	compiled, err := d.compile(name, pattern)
	if err != nil || pattern == hidden {
		return evidence.Unknown
	}
	return evidence.TruthOf(compiled.MatchString(text))
}

// addedOnTheWay reports whether a request may have a header that its user did not give it.
func addedOnTheWay(name string) bool {
	return strings.HasPrefix(name, "X-Forwarded-") || slices.Contains([]string{"Accept", "Accept-Encoding", "Connection", "User-Agent", "X-Real-Ip"}, name)
}

func (d Dialect) pairsMatch(c *evidence.Condition, m matcher, request *Request) evidence.Truth {
	values := d.pairs(*c)
	if len(values) == 1 && m.about == aboutQuery {
		values, m.pattern = []string{values[0], ""}, false
	}
	if len(values) == 0 || len(values)%2 == 1 {
		return evidence.Unknown
	}
	result := evidence.Yes
	for i := 0; i < len(values); i += 2 {
		name, wanted := values[i], values[i+1]
		given := request.Query[name]
		if m.about == aboutHeader {
			name = textproto.CanonicalMIMEHeaderKey(name)
			given = request.Header[name]
		} else if d.Old {
			given = given[:min(len(given), 1)]
		}
		found := evidence.No
		if len(given) == 0 && (request.Withheld || m.about == aboutHeader && addedOnTheWay(name)) {
			found = evidence.Unknown
		}
		for _, value := range given {
			one := evidence.TruthOf(value == wanted || digest(value) == wanted || d.Old && wanted == "")
			if d.isPattern(m, wanted) || wanted == hidden {
				one = d.patternMatches(c.Name, wanted, value)
			}
			found = combine(evidence.Yes, found, one)
		}
		result = combine(evidence.No, result, found)
	}
	return result
}

// Scope is the host and the path for which a condition is written. Each is empty if the condition takes any.
type Scope struct {
	// Host starts with "*" if it is a pattern.
	Host, Path string
}

// ScopeOf finds the values by which a condition names the request's own host and path.
func (d Dialect) ScopeOf(c *evidence.Condition, request *Request) Scope {
	var scope Scope
	for i := range c.Terms {
		if c.Name == And || c.Name == Or && (d.Matches(&c.Terms[i], request) != evidence.No || d.Matches(c, request) == evidence.No) {
			inner := d.ScopeOf(&c.Terms[i], request)
			scope = Scope{cmp.Or(scope.Host, inner.Host), cmp.Or(scope.Path, inner.Path)}
		}
	}
	m := matchers[c.Name]
	for _, value := range c.Values {
		switch {
		case value == "*" || m.about != aboutHost && m.about != aboutPath || d.valueMatches(c.Name, m, value, request) != evidence.Yes:
		case m.about == aboutPath && d.isPattern(m, value):
			scope.Path = literalStart(value)
		case m.about == aboutPath:
			scope.Path = value
		case !m.pattern:
			scope.Host = strings.ToLower(value)
		case d.patternMatches(c.Name, value, "lasthop.invalid") == evidence.No:
			scope.Host = "*"
		}
	}
	return scope
}

// NamesHost reports whether any part of a condition that is not negated names the request's host.
func (d Dialect) NamesHost(c *evidence.Condition, request *Request) bool {
	for i := range c.Terms {
		if c.Name != Not && d.NamesHost(&c.Terms[i], request) {
			return true
		}
	}
	return matchers[c.Name].about == aboutHost && d.ScopeOf(c, request).Host != ""
}

// WantsOtherMethod reports whether a condition names methods, and the request's is not among them.
func WantsOtherMethod(c *evidence.Condition, request *Request) bool {
	for i := range c.Terms {
		if WantsOtherMethod(&c.Terms[i], request) {
			return true
		}
	}
	return c.Name == "Method" && Dialect{Old: true}.Matches(c, request) == evidence.No
}

func literalStart(pattern string) string {
	pattern = strings.TrimPrefix(pattern, "^")
	if at := strings.IndexAny(pattern, `{[(.*+?\$|`); at >= 0 {
		return pattern[:at]
	}
	return pattern
}

// Blame returns the part of a condition that keeps it from being known to match. onPath says that it is about the path.
func (d Dialect) Blame(c *evidence.Condition, request *Request) (part evidence.Condition, onPath bool) {
	whole := d.Matches(c, request)
	for i := range c.Terms {
		term := &c.Terms[i]
		if c.Name == And && d.Matches(term, request) == whole || c.Name == Or && d.Matches(term, request) == whole && d.ScopeOf(term, request).Host != "" {
			return d.Blame(term, request)
		}
	}
	first := c
	for len(first.Terms) > 0 && first.Name != Not {
		first = &first.Terms[0]
	}
	return *c, matchers[first.Name].about == aboutPath
}

// Hosts lists the values of a condition's Host or HostSNI matchers, negated or not, as Traefik does to choose by SNI.
func Hosts(c evidence.Condition) []string {
	if c.Name == "Host" || c.Name == "HostSNI" {
		return c.Values
	}
	var hosts []string
	for _, term := range c.Terms {
		hosts = append(hosts, Hosts(term)...)
	}
	return hosts
}
