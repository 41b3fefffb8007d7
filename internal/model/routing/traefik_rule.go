package routing

import (
	"cmp"
	"errors"
	"slices"

	"github.com/agnivade/levenshtein"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/traefikrule"
)

func (r Request) forRules() *traefikrule.Request {
	return &traefikrule.Request{Host: r.Host, Path: r.Path, Method: r.Method, Header: r.Header, Query: r.Query, Withheld: r.Withheld, Client: r.Client}
}

// dialect is the language in which a rule is read, given the syntax that it asks for.
func (t Traefik) dialect(syntax string, tcp bool) traefikrule.Dialect {
	old := !t.since(3, 0) || cmp.Or(syntax, t.Settings["core.defaultrulesyntax"]) == "v2"
	return traefikrule.Dialect{Old: old, TCP: tcp, Wildcards: !old && t.since(3, 7)}
}

// mayMean reports whether a condition matches, or would if Traefik read it as its author may have meant it.
func mayMean(condition *evidence.Condition, dialect traefikrule.Dialect, request *traefikrule.Request) bool {
	return dialect.Matches(condition, request) != evidence.No ||
		traefikrule.Ambiguous(*condition) && (dialect.Other().Matches(condition, request) != evidence.No || latest(dialect).Matches(condition, request) != evidence.No)
}

func latest(dialect traefikrule.Dialect) traefikrule.Dialect {
	dialect.Wildcards = true
	return dialect
}

// evaluate reports whether a rule is meant for the request, and notes on the route what is wrong with the rule.
func (t Traefik) evaluate(route *Route, condition *evidence.Condition, dialect traefikrule.Dialect, request *traefikrule.Request) bool {
	if !mayMean(condition, dialect, request) {
		return false
	}
	meant, fault := t.reading(condition, dialect, request)
	matches := meant.Matches(condition, request)
	if matches == evidence.No {
		return false
	}
	if route.Custom != nil {
		scope := meant.ScopeOf(condition, request)
		route.Rule.Host, route.Rule.Path = scope.Host, scope.Path
	}
	switch {
	case matches == evidence.Unknown && meant.Check(*condition) == nil:
		part, _ := meant.Blame(condition, request)
		route.Unsure = traefikrule.Text(part)
	case matches == evidence.Unknown && route.Rule.Host == "":
		route.Unsure = traefikrule.Text(*condition)
	}
	switch {
	case fault == nil:
	case meant.Old != dialect.Old && (t.Version == "" || t.Settings == nil && meant.Old):
		route.Doubts = append(route.Doubts, "it is written in the syntax of Traefik 2, which Traefik 3 reads only if it is told to")
	default:
		if mended, possible := dialect.Translate(*condition); possible && meant.Old != dialect.Old && traefikrule.Whole(mended) {
			fault.Near = traefikrule.Text(mended)
		}
		route.stop(fault)
	}
	return true
}

// reading finds the dialect in which a condition was meant, and why Traefik's own is not that.
func (t Traefik) reading(condition *evidence.Condition, dialect traefikrule.Dialect, request *traefikrule.Request) (traefikrule.Dialect, *Obstacle) {
	other := dialect.Other()
	err, validInOther := dialect.Check(*condition), other.Check(*condition) == nil
	switch {
	case err != nil && validInOther:
		return other, &Obstacle{Kind: RuleInvalid, Why: err.Error()}
	case err != nil:
		// A release later than the model may have more matchers.
		return dialect, &Obstacle{Kind: RuleInvalid, Why: err.Error(), Unsure: errors.Is(err, traefikrule.ErrUnknownMatcher) && t.since(3, 8)}
	case dialect.Matches(condition, request) != evidence.No:
		return dialect, nil
	case latest(dialect).Matches(condition, request) != evidence.No:
		return latest(dialect), &Obstacle{Kind: RuleMisread, Why: "Host takes no wildcard before version 3.7, or in the syntax of version 2"}
	case validInOther && other.Old:
		return other, &Obstacle{Kind: RuleMisread, Why: "it is written in the syntax of version 2, and means something else in that of version 3"}
	case validInOther:
		return other, &Obstacle{Kind: RuleMisread, Why: "it is written in the syntax of version 3, and means something else in that of version 2"}
	default:
		return dialect, nil
	}
}

func (r *Route) stop(obstacles ...*Obstacle) {
	for _, obstacle := range obstacles {
		if obstacle != nil {
			r.Obstacles = append(r.Obstacles, *obstacle)
		}
	}
}

func (r *Route) sortObstacles() {
	slices.SortStableFunc(r.Obstacles, func(a, b Obstacle) int { return cmp.Compare(a.Kind, b.Kind) })
}

// Nearest returns the name for which another is most likely a slip, or "".
func Nearest(slip string, names []string) string {
	const longestName = 253
	best, least := "", min(2, (len(slip)+1)/3)+1
	for _, name := range names {
		if len(name) > longestName || len(slip) > longestName {
			continue
		}
		distance := levenshtein.ComputeDistance(slip, name)
		if distance == 2 && slices.Equal(slices.Sorted(slices.Values([]byte(slip))), slices.Sorted(slices.Values([]byte(name)))) {
			distance = 1 // two letters have changed places
		}
		if distance < least {
			best, least = name, distance
		}
	}
	return best
}
