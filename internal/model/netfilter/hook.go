package netfilter

import "slices"

var accepted = Outcome{Ending: Accepted}

// Walk is one packet's way through the hooks of a firewall.
type Walk struct {
	firewall *Firewall
	machine  Machine
	chooser  Chooser
	packet   *Packet

	hook Hook
	// current is the rule that is being evaluated, and depth how many chains were entered to reach it.
	current *rule
	depth   int
	trail   []*Rule
	// supposed keeps an assumption about the sender the same from rule to rule.
	supposed map[question]bool
	// changedSets is those that a rule has added to or taken from during this walk.
	changedSets []string
	// survey is set while every way is taken at once, to list the targets of NAT.
	survey *survey
}

// Begin starts a walk, which changes the packet as it goes.
func (f *Firewall) Begin(packet *Packet, machine Machine, chooser Chooser) *Walk {
	return &Walk{firewall: f, machine: machine, chooser: chooser, packet: packet}
}

// Trail is every rule that has matched, in order.
func (w *Walk) Trail() []*Rule { return w.trail }

// Through takes the packet through everything at a hook.
func (w *Walk) Through(hook Hook) Outcome {
	w.hook = hook
	outcome := w.runStages(w.firewall.stages[hook], func() bool { return false })
	if (hook == Input || hook == Postrouting) && outcome.Ending == Accepted && w.packet.tracked() {
		w.packet.Connection.confirmed = true
	}
	return outcome
}

// runStages goes by priority until a stage does not accept the packet, or until done.
func (w *Walk) runStages(stages []stage, done func() bool) Outcome {
	for len(stages) > 0 && !done() {
		tied := 1
		for tied < len(stages) && stages[tied].priority == stages[0].priority {
			tied++
		}
		if outcome := w.runTied(stages[:tied], done); outcome.Ending != Accepted {
			return outcome
		}
		stages = stages[tied:]
	}
	return accepted
}

// runTied runs stages of one priority. Their order is that in which they were loaded, which no dump shows,
// so it is an assumption wherever it matters.
func (w *Walk) runTied(stages []stage, done func() bool) Outcome {
	if len(stages) == 1 {
		return w.runStage(stages[0])
	}
	waiting := slices.Clone(stages)
	// idle is the stages that would have done nothing, had they run before the last one.
	var idle []stage
	var last stage
	for !done() {
		var active, stillIdle []stage
		for _, s := range idle {
			if !w.acts(s) {
				stillIdle = append(stillIdle, s)
			} else if w.chooser.Suppose(last.String()+" runs before "+s.String(), s.String()+" runs before "+last.String()) == 0 {
				active = append(active, s)
			}
		}
		idle = stillIdle
		for _, s := range waiting {
			if w.acts(s) {
				active = append(active, s)
			} else {
				idle = append(idle, s)
			}
		}
		if len(active) == 0 {
			return w.runAll(idle)
		}
		first := w.firstOf(active)
		last = active[first]
		if outcome := w.runStage(last); outcome.Ending != Accepted {
			return outcome
		}
		waiting = slices.Delete(active, first, first+1)
	}
	return accepted
}

func (w *Walk) runAll(stages []stage) Outcome {
	for _, s := range stages {
		if outcome := w.runStage(s); outcome.Ending != Accepted {
			return outcome
		}
	}
	return accepted
}

func (w *Walk) firstOf(stages []stage) int {
	if len(stages) == 1 {
		return 0
	}
	assumptions := make([]string, len(stages))
	for i, s := range stages {
		assumptions[i] = s.String() + " runs first among the chains of its priority"
	}
	return w.chooser.Suppose(assumptions...)
}

// acts tries a stage on a copy of the packet, and reports whether it could do anything but let it pass as it is.
func (w *Walk) acts(s stage) bool {
	packet, chooser := *w.packet, &trialChooser{Chooser: w.chooser}
	trial := &Walk{firewall: w.firewall, machine: trialMachine{w.machine}, chooser: chooser, packet: &packet, hook: w.hook, changedSets: slices.Clip(w.changedSets)}
	return trial.runStage(s).Ending != Accepted || chooser.asked || packet != *w.packet
}

// trialChooser ends a trial at its first choice.
type trialChooser struct {
	Chooser
	asked bool
}

func (c *trialChooser) Suppose(...string) int { c.asked = true; return 0 }
func (c *trialChooser) Draw(int) int          { c.asked = true; return 0 }
func (c *trialChooser) Spend(steps int) bool  { return !c.asked && c.Chooser.Spend(steps) }

// trialMachine keeps a trial from changing the real packet's route.
type trialMachine struct{ Machine }

func (trialMachine) Reroute(*Packet) bool { return true }

func (w *Walk) runStage(s stage) Outcome {
	if !w.chooser.Spend(1) {
		return tooLong.outcome
	}
	if s.chain == nil {
		return s.run(w)
	}
	mark := w.packet.Mark
	outcome := w.runHooked(s.chain)
	if outcome.Ending == Accepted && s.chain.kind == routeChain && w.packet.Mark != mark && !w.machine.Reroute(w.packet) {
		return Outcome{Ending: Unroutable}
	}
	return outcome
}

func (w *Walk) track() Outcome {
	w.packet.track()
	return accepted
}
