package kernel

import (
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the seed of the first random rule set")
	rounds    = flag.Uint64("rounds", 60, "how many random rule sets to try, up to 500")
)

const (
	probesPerRound = 120
	leastVerdicts  = 2000
	firstPort      = 2000
)

// TestWalkAgreesWithKernel sends requests and replies through random rule sets. Where the walk gives one sure passage,
// the kernel must do just that, and count the packet on the same rule. Otherwise it must do one of the passages.
func TestWalkAgreesWithKernel(t *testing.T) {
	l := newLab(t)
	t.Logf("iptables-legacy: %t, ipset: %t, bridge netfilter: %t", l.hasLegacy, l.hasIPSet, l.hasBridgeHooks)
	tally := map[string]int{}
	for i := range *rounds {
		d := dice{rand.New(rand.NewPCG(*firstSeed+i, 0)), l}
		c := d.configuration()
		l.configure(c)
		r := newRound(l, c, tally)
		if r.play(d, firstPort+int(i)*probesPerRound); t.Failed() {
			t.Fatalf("again with -seed %d -rounds 1\nsettings: %v\n%s", *firstSeed+i, c.sysctls, l.listing())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(tally)) {
		t.Logf("%6d %s", tally[name], name)
	}
	if tally["sure"] < leastVerdicts {
		t.Errorf("only %d verdicts were sure, want %d", tally["sure"], leastVerdicts)
	}
	for _, kind := range []string{"delivered", "left", "dropped", "rejected", "no-route", "not-forwarding", "reverse-path", "reply", "own", "DNAT", "SNAT", "bridged", "bypassed"} {
		if tally["sure: "+kind] == 0 {
			t.Errorf("no sure verdict was of the kind %q", kind)
		}
	}
}

type round struct {
	*lab
	tally    map[string]int
	rulesets map[netfilter.Tool]*evidence.Ruleset
	model    *netstack.Host
	// lossy sees the rules of iptables-nft only through nft's listing.
	lossy *netstack.Host
	// stopped is how many packets each counted rule should have stopped.
	stopped map[string]uint64
}

func newRound(l *lab, c configuration, tally map[string]int) *round {
	r := &round{lab: l, tally: tally, rulesets: l.rulesets(), stopped: map[string]uint64{}}
	r.model = netstack.Of(stackOf(r.rulesets, c.sysctls))
	fewer := maps.Clone(r.rulesets)
	delete(fewer, netfilter.IPTablesNft)
	r.lossy = netstack.Of(stackOf(fewer, c.sysctls))
	if gaps := r.model.Gaps(addr("10.0.0.1")); len(gaps) > 0 && l.hasLegacy {
		l.t.Errorf("the listings of %v were not understood", gaps)
	}
	return r
}

// exchange is a request, and what the walk makes of it.
type exchange struct {
	from     string
	packet   netstack.Packet
	passages []netstack.Passage
}

// play sends the exchanges with a sure end first, since only those can be held against the counters.
func (r *round) play(d dice, fromPort int) {
	var open []exchange
	for i := range probesPerRound {
		var e exchange
		e.from, e.packet = d.probe(fromPort + i)
		e.passages = walk(r.model, e)
		if !isSure(e.passages) || isAnswered(e.passages[0]) && !isSure(r.model.Reply(e.passages[0], e.passages[0].Out)) {
			open = append(open, e)
		} else {
			r.send(e, true)
		}
	}
	r.compareCounters()
	for _, e := range open {
		r.send(e, false)
	}
}

func walk(model *netstack.Host, e exchange) []netstack.Passage {
	if e.from == hostName {
		return model.Send(e.packet)
	}
	return model.Receive(e.packet, peerNamed(e.from).side)
}

func peerNamed(name string) peer {
	return peers[slices.IndexFunc(peers, func(p peer) bool { return p.name == name })]
}

func isSure(passages []netstack.Passage) bool { return len(passages) == 1 && passages[0].Doubts == nil }

// expected is where a passage should be seen.
func expected(passage netstack.Passage) sighting {
	packet := passage.Packet
	packet.Mark = 0
	if passage.Fate == netstack.Delivered {
		return sighting{hostName, packet}
	}
	for _, p := range peers {
		if passage.Fate == netstack.Left && p.side == passage.Out && p.owns(passage.NextHop) {
			return sighting{p.name, packet}
		}
	}
	return sighting{}
}

// isAnswered reports whether a request reaches the owner of its address, whose answer then goes through the host.
func isAnswered(passage netstack.Passage) bool {
	s := expected(passage)
	if s.where == "" || s.where == hostName {
		return s.where == hostName
	}
	p := peerNamed(s.where)
	return p.owns(s.packet.To) && !p.owns(s.packet.From) && !s.packet.From.IsLoopback()
}

func (r *round) send(e exchange, sure bool) {
	seen := r.wire.carry(e.from, e.packet, false)
	what := fmt.Sprintf("%+v from %s", e.packet, e.from)
	r.match("with nft's listing alone, "+what, seen, walk(r.lossy, e))
	requests := r.match(what, seen, e.passages)
	if len(requests) == 0 {
		return
	}
	r.count(requests[0], sure, false)
	if !isAnswered(requests[0]) || slices.ContainsFunc(e.passages, isUnknown) {
		return
	}
	var passages []netstack.Passage
	for _, request := range requests {
		passages = append(passages, r.model.Reply(request, request.Out)...)
	}
	if slices.ContainsFunc(passages, clashes) {
		return
	}
	if replies := r.match("the reply to "+what+"\n"+describe(requests), r.wire.carry(seen.where, passages[0].Arrived, true), passages); len(replies) > 0 {
		r.count(replies[0], sure, true)
	}
}

// clashes reports whether the reply to an untracked request, which is a new connection, loses its probe's port to NAT.
// It may then look like another probe's, and get a source port that cannot be foreseen.
func clashes(reply netstack.Passage) bool { return reply.Packet.ToPort != reply.Arrived.ToPort }

func isUnknown(p netstack.Passage) bool { return p.Fate == netstack.Unknown }

// match returns the passages that fit what was seen.
func (r *round) match(what string, seen sighting, passages []netstack.Passage) []netstack.Passage {
	fitting := slices.DeleteFunc(slices.Clone(passages), func(p netstack.Passage) bool { return isUnknown(p) || expected(p) != seen })
	if len(fitting) == 0 && !slices.ContainsFunc(passages, isUnknown) {
		r.t.Errorf("%s\nthe kernel gave %v, but the walk:\n%s", what, seen, describe(passages))
	}
	return fitting
}

func (r *round) count(p netstack.Passage, sure, isReply bool) {
	if !sure {
		r.tally["one of several"]++
		return
	}
	if p.Rule != nil && p.Rule.Counted {
		r.stopped[string(p.Rule.Tool)+" "+p.Rule.Key()]++
	}
	r.tally["sure"]++
	for kind, is := range map[string]bool{
		string(p.Fate): true, "reply": isReply, "own": p.In == "", "bridged": p.Bridged, "bypassed": p.Bypassed, "by a counted rule": p.Rule != nil && p.Rule.Counted,
		"DNAT": !isReply && p.Packet.To != p.Arrived.To, "SNAT": !isReply && p.Packet.From != p.Arrived.From,
	} {
		if is {
			r.tally["sure: "+kind]++
		}
	}
}

var stoppingRule = regexp.MustCompile(`-j (DROP|REJECT)\b|-P \w+ DROP|counter (drop|reject)`)

func (r *round) compareCounters() {
	counted := map[string]uint64{}
	for tool, later := range r.lab.rulesets() {
		for key, packets := range later.Dump.GrownSince(r.rulesets[tool].Dump) {
			// nft's listing repeats the rules of iptables-nft. The random tables of its own are t0 and t1.
			if stoppingRule.MatchString(key) && (tool != netfilter.Nft || strings.Contains(key, " t0 ") || strings.Contains(key, " t1 ")) {
				counted[string(tool)+" "+key] = packets
			}
		}
	}
	if diff := cmp.Diff(r.stopped, counted); diff != "" {
		r.t.Errorf("packets stopped by each rule (-walk +kernel):\n%s", diff)
	}
}

func describe(passages []netstack.Passage) string {
	var text strings.Builder
	for _, p := range passages {
		fmt.Fprintf(&text, "  %s %+v out %q %s %q\n", p.Fate, p.Packet, p.Out, p.Setting, p.Doubts)
		for _, rule := range p.Trail {
			fmt.Fprintf(&text, "      %s: %s\n", rule.Place(), rule.Text)
		}
	}
	return text.String()
}

func (l *lab) listing() string {
	legacy, _ := l.host.try("", "iptables-legacy-save -c")
	return l.host.run("", "nft list ruleset") + l.host.run("", "iptables-nft-save -c") + legacy
}
