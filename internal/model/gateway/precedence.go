package gateway

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
)

// grounds says, for each of a candidate's ranks, why the lower one loses.
var grounds = []string{
	"a narrower host name comes first",
	"an exact path comes first, and then a pattern",
	"a longer path comes first",
	"a match on the method comes first",
	"a match on more headers comes first",
	"a match on more query parameters comes first",
}

// Host is the narrowest of the binding's host names that takes a host, or "" if it takes any.
func (b Binding) Host(host string) string {
	best := ""
	for _, pattern := range b.Hosts {
		if Covers(pattern, host) && narrowness(pattern) > narrowness(best) {
			best = pattern
		}
	}
	return best
}

// ranks follows the specification, which leaves the place of patterns open. They are put where Envoy's controllers do.
func (c Candidate) ranks(host string) []int {
	match := c.Match
	pathRank := slices.Index([]string{evidence.PathPrefix, evidence.PathPattern, evidence.PathExact}, match.PathType)
	return []int{narrowness(c.Host(host)), pathRank, len(match.Path), min(len(match.Method), 1), len(match.Headers), len(match.Query)}
}

// traefikPriority is a sum that comes close to the specification's order, but lets the path outweigh the host.
func (c Candidate) traefikPriority() int {
	match := c.Match
	priority := len(c.Route.Rules) - c.RuleIndex + 1000*min(len(match.Method), 1) + 100*len(match.Headers) + 10*len(match.Query)
	switch {
	case match.PathType == evidence.PathExact:
		priority += 100000
	case match.PathType == evidence.PathPrefix && match.Path == "/":
		priority++
	default:
		priority += 10000 + 100*len(match.Path)
	}
	longest := 0
	for _, host := range c.Hosts {
		longest = max(longest, len(host))
	}
	return priority + longest
}

// Compare is positive if a wins over b by what the rules say, leaving their age and order aside.
func (m Model) Compare(a, b Candidate) int {
	if m.Traefik != nil {
		return cmp.Compare(a.Priority, b.Priority)
	}
	return slices.Compare(a.precedence, b.precedence)
}

// older puts a route that has yet to be applied last.
func older(a, b *evidence.HTTPRoute) int {
	if a.Created.IsZero() != b.Created.IsZero() {
		return b.Created.Compare(a.Created)
	}
	return cmp.Or(a.Created.Compare(b.Created), cmp.Compare(a.Path(), b.Path()))
}

// Tie reports whether either of two candidates may win.
func (m Model) Tie(a, b Candidate) bool {
	if a.Route == b.Route && a.RuleIndex == b.RuleIndex {
		return false
	}
	if m.Traefik != nil {
		return a.Priority == b.Priority
	}
	if patterns := a.Match.PathType == evidence.PathPattern || b.Match.PathType == evidence.PathPattern; patterns {
		return a.precedence[0] == b.precedence[0] && a.Match.PathType != evidence.PathExact && b.Match.PathType != evidence.PathExact
	}
	return m.Compare(a, b) == 0 && a.Route != b.Route && a.Route.Created.IsZero() && b.Route.Created.IsZero()
}

// Loses says why a candidate that fits the request yields to the winner.
func (m Model) Loses(loser, winner Candidate) string {
	if m.Traefik != nil {
		return fmt.Sprintf("its priority is %d, against %d", loser.Priority, winner.Priority)
	}
	for i, ground := range grounds {
		if loser.precedence[i] != winner.precedence[i] {
			return ground
		}
	}
	switch {
	case loser.Route == winner.Route:
		return "an earlier rule comes first"
	case loser.Route.Created.Equal(winner.Route.Created):
		return "the route whose name sorts first wins"
	default:
		return "the older route comes first"
	}
}
