package netfilter

import "slices"

// These are beyond any real ruleset. The kernel refuses loops, but text can have them.
const (
	maxDepth = 64
	maxTrail = 1024
)

// verdict is what a rule decides. The zero value goes on to the rule's next step.
type verdict struct {
	flow    flow
	outcome Outcome
}

type flow int

const (
	nextStep flow = iota
	nextRule
	leaveChain
	// decided ends the hooked chain with an outcome.
	decided
)

var tooLong = undecided("the rules are too many or too tangled to follow")

func undecided(why string) verdict { return verdict{decided, Outcome{Ending: Undecided, Why: why}} }

func (w *Walk) end(ending Ending) verdict {
	return verdict{decided, Outcome{Ending: ending, Rule: &w.current.Rule}}
}

// note adds a rule to the trail. A full one keeps its beginning and its latest rule.
func (w *Walk) note(r *Rule) { w.trail = append(w.trail[:min(len(w.trail), maxTrail-1)], r) }

func (w *Walk) runHooked(c *chain) Outcome {
	if v := w.runChain(c); v.flow == decided {
		return v.outcome
	}
	if !c.drops {
		return accepted
	}
	w.note(&c.policy)
	return Outcome{Ending: Dropped, Rule: &c.policy}
}

// runChain returns a decision, or leaveChain.
func (w *Walk) runChain(c *chain) verdict {
	if w.depth >= maxDepth || !w.chooser.Spend(c.cost()) {
		return tooLong
	}
	w.depth++
	defer func() { w.depth-- }()
	for i := range c.entries {
		w.current = c.rule(i)
		if v := w.runSteps(w.current, w.current.steps); v.flow >= leaveChain {
			return v
		}
	}
	if c.cut {
		return undecided("the listing of " + c.String() + " is cut off")
	}
	return verdict{flow: leaveChain}
}

// runSteps puts off a test that it cannot answer until an action depends on it: a later test may fail, or the rule may only log.
func (w *Walk) runSteps(r *rule, steps []step) verdict {
	var open []answer
	noted := false
	for i, s := range steps {
		if s.test != nil {
			switch a := s.test(w); a.is {
			case no:
				return verdict{flow: nextRule}
			case maybe, sometimes:
				open = append(open, a)
			}
			continue
		}
		if len(open) > 0 && w.survey != nil {
			w.aside(func() verdict { return w.runSteps(r, steps[i:]) })
			return verdict{flow: nextRule}
		}
		for _, a := range open {
			if !w.settle(a) {
				return verdict{flow: nextRule}
			}
		}
		open = nil
		before := len(w.trail)
		if !noted {
			w.note(&r.Rule)
		}
		v := s.act(w)
		if v.flow == nextRule && !noted { // The key is not in the rule's map.
			w.trail = w.trail[:before]
		}
		if v.flow != nextStep {
			return v
		}
		w.current, noted = r, true
	}
	if !noted && len(open) == 0 {
		w.note(&r.Rule)
	}
	return verdict{flow: nextRule}
}

func ending(e Ending) action { return func(w *Walk) verdict { return w.end(e) } }

func returning(*Walk) verdict { return verdict{flow: leaveChain} }

// jumping enters a chain, and comes back from it unless it is a goto.
func jumping(t *table, name string, comeBack bool) action {
	return func(w *Walk) verdict {
		target := t.chains[name]
		if target == nil {
			return undecided(w.current.Place() + " leads to " + name + ", which the listing lacks")
		}
		v := w.runChain(target)
		if v.flow == leaveChain && comeBack {
			return verdict{}
		}
		return v
	}
}

// unmodelled is an action that may do anything, or nothing.
func unmodelled(what string) action {
	return func(w *Walk) verdict {
		subject := what + " in " + w.current.Place()
		if w.survey == nil && w.chooser.Suppose(subject+" leaves the packet alone", subject+" acts on the packet") == 0 {
			return verdict{}
		}
		return undecided(subject + " is not modelled")
	}
}

// settingMark changes the packet's mark or the connection's. Without a connection, nothing that involves one is done.
func settingMark(ofConnection, needsConnection bool, compute func(packet, connection uint32) uint32) action {
	return func(w *Walk) verdict {
		p := w.packet
		switch mark := compute(p.Mark, p.Connection.mark); {
		case needsConnection && !p.tracked():
		case ofConnection:
			p.Connection.mark = mark
		default:
			p.Mark = mark
		}
		return verdict{}
	}
}

func notTracking(w *Walk) verdict {
	if w.packet.state == 0 {
		w.packet.state = stateUntracked
	}
	return verdict{}
}

func changingSet(name string) action {
	return func(w *Walk) verdict {
		if !w.hasChanged(name) {
			w.changedSets = append(w.changedSets, name)
		}
		return verdict{}
	}
}

func (w *Walk) hasChanged(set string) bool {
	return !w.chooser.Spend(len(w.changedSets)) || slices.Contains(w.changedSets, set)
}
