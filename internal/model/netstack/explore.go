package netstack

import (
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// The bounds of one exploration. What lies past the first three is Unknown.
const (
	maxWalks = 1024
	maxForks = 256
	// maxSteps counts rules and elements of sets, and is some tenths of a second.
	maxSteps = 20_000_000
	// maxShares is how many of a Service's endpoints get a passage.
	maxShares = 64
	maxDoubts = 8
)

const tooManyWays = "the rules leave too many ways open to follow them all"

// fork is a place where a walk could have gone several ways. It has no assumptions if the choice is random.
type fork struct {
	ways        int
	assumptions []string
}

// way is the netfilter.Chooser of one walk. It follows a script, and then takes the first way at each fork.
type way struct {
	script []int
	forks  []fork
	// steps is what is left of maxSteps, for all walks together.
	steps *int
	// passed counts the random ways that it did not take.
	passed              int
	sampled, overflowed bool
}

func (w *way) choose(f fork) int {
	if f.ways <= 1 {
		return 0
	}
	if len(w.forks) >= maxForks {
		w.overflowed = true
		return 0
	}
	w.forks = append(w.forks, f)
	if len(w.forks) > len(w.script) {
		return 0
	}
	return min(w.script[len(w.forks)-1], f.ways-1)
}

// Suppose implements netfilter.Chooser.
func (w *way) Suppose(assumptions ...string) int {
	return w.choose(fork{ways: len(assumptions), assumptions: assumptions})
}

// Draw implements netfilter.Chooser.
func (w *way) Draw(n int) int {
	ways := min(n, maxShares-w.passed)
	w.sampled = w.sampled || ways < n
	chosen := w.choose(fork{ways: ways})
	w.passed += chosen
	return chosen
}

// Spend implements netfilter.Chooser.
func (w *way) Spend(steps int) bool {
	*w.steps -= steps
	return *w.steps >= 0 && !w.overflowed
}

type explorer struct {
	walk         func(*way) Passage
	walks, steps int
	sampled      bool
	// unknown stands for the ways that are not walked.
	unknown Passage
}

// explore walks every way, and returns a passage for each distinct end.
func explore(walk func(*way) Passage) []Passage {
	e := &explorer{walk: walk, steps: maxSteps}
	passages := e.from(nil)
	for i := range passages {
		passages[i].Sampled = e.sampled
	}
	return passages
}

// from explores the ways that begin with a script.
func (e *explorer) from(script []int) []Passage {
	if e.walks++; e.walks > maxWalks || e.steps < 0 {
		return []Passage{e.unknown}
	}
	w := &way{script: script, steps: &e.steps}
	first := e.walk(w)
	e.sampled = e.sampled || w.sampled
	if script == nil {
		e.unknown = Passage{Fate: Unknown, Arrived: first.Arrived, Packet: first.Arrived, In: first.In, Doubts: []string{tooManyWays}}
	}
	if !w.Spend(0) {
		return []Passage{e.unknown}
	}
	passages := []Passage{first}
	for at := len(w.forks) - 1; at >= len(script); at-- {
		branches := [][]Passage{passages}
		for choice := 1; choice < w.forks[at].ways; choice++ {
			next := make([]int, at+1)
			copy(next, script)
			next[at] = choice
			branches = append(branches, e.from(next))
		}
		passages = join(w.forks[at], branches)
	}
	return passages
}

// end is what two passages must share to be one.
type end struct {
	fate              Fate
	packet            Packet
	out, setting      string
	nextHop           netip.Addr
	hook              netfilter.Hook
	rule              *netfilter.Rule
	rejection         evidence.Outcome
	bridged, bypassed bool
}

func (p *Passage) end() end {
	e := end{p.Fate, p.Packet, p.Out, p.Setting, p.NextHop, p.Hook, p.Rule, p.Rejection, p.Bridged, p.Bypassed}
	if p.Fate != Left {
		e.packet.Mark = 0 // Only a tunnel looks at it afterwards.
	}
	return e
}

// join merges the branches of a fork. An end is sure if any random branch surely has it, or if every supposed one has.
func join(f fork, branches [][]Passage) []Passage {
	var joined []Passage
	var firstBranch, branchCount []int
	places := map[end]int{}
	for branch, passages := range branches {
		for _, p := range passages {
			at, seen := places[p.end()]
			if !seen {
				places[p.end()] = len(joined)
				joined, firstBranch, branchCount = append(joined, p), append(firstBranch, branch), append(branchCount, 1)
				continue
			}
			same := &joined[at]
			branchCount[at]++
			same.connections = union(same.connections, p.connections, maxForks)
			if f.assumptions != nil {
				same.Doubts = union(same.Doubts, p.Doubts, maxDoubts)
			} else if len(p.Doubts) < len(same.Doubts) {
				same.Doubts, same.Trail = p.Doubts, p.Trail
			}
		}
	}
	for at := range joined {
		if f.assumptions != nil && branchCount[at] < len(branches) {
			joined[at].Doubts = union(joined[at].Doubts, f.assumptions[firstBranch[at]:][:1], maxDoubts)
		}
	}
	return joined
}

func union[T comparable](have, more []T, limit int) []T {
	for _, item := range more {
		if len(have) < limit && !slices.Contains(have, item) {
			have = append(slices.Clip(have), item)
		}
	}
	return have
}
