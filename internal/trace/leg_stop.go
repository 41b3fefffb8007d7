package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/journey"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

// judgeJourney turns the place where a packet ends into a finding.
func (c *carriage) judgeJourney(j journey.Journey) {
	if c.proxyToBlame(j) {
		return
	}
	var f finding
	switch last := j.Last(); {
	case last.Bypassed:
		f = c.bridgeBypass(last)
	case j.Ending == journey.Unseen:
		c.noteDoubts(j)
	case c.mayFailReversePath(j):
		f = c.unseenReversePath(j)
	case j.Ending == journey.Completed, j.Ending == journey.Outbound:
		f = c.notMasqueraded(j)
	case j.Ending == journey.Stopped && last.Rule != nil:
		f = c.firewallFault(j)
	case last.Fate == netstack.NotForwarding:
		f = c.forwardingOff(last.Node, last.Setting)
	case last.Fate == netstack.ReversePath:
		f = c.reversePath(j)
	case j.Ending == journey.Misrouted, last.Fate == netstack.NoRoute:
		f = c.misrouted(j)
	case j.Ending != journey.Stopped:
		f = c.stalePeer(j)
	}
	if f.code == "" {
		return
	}
	switch doubts := weighty(j.Doubts()); {
	case f.proven && (len(doubts) == 0 || !takesAll(j.Last().Rule)): // anyone's packets move the counter of a last resort
	case len(doubts) > 0 && every(c.journeys, func(other journey.Journey) bool {
		return other.Last().Rule != nil && other.Last().Hook == j.Last().Hook
	}):
		f.strength = min(f.strength, suggested) // whichever way the guess goes, some rule there stops it
	case len(doubts) > 0 && len(weighty(j.Last().Doubts)) == 0 && !slices.ContainsFunc(c.journeys, mayPass):
		f.strength = min(f.strength, suggested) // the guess only let it get this far
	case len(doubts) > 0:
		f.strength, f.proven, f.brief = candidate, false, ""
		f.summary += " That rests on a guess: " + doubts[0] + "."
	case len(j.Doubts()) > 0 && f.code == diagnosis.NodeRPFilter:
		f.strength = suggested
	}
	// A request that gets through refutes a fault that every one would meet.
	if effectsOf(c.tries)&served != 0 && !f.proven && !c.hasOtherWay() {
		f.strength = candidate
	}
	if c.door != nil && !c.entersHere() {
		f.strength = min(f.strength, suggested)
	}
	if f.code.Hop() == "overlay" && c.deeperThanOverlay(j, f) {
		return
	}
	c.blame(f)
}

// weighty leaves out the doubt about an interface's own rp_filter, which is seldom shown and seldom loosens the node's.
func weighty(doubts []string) []string {
	return where(doubts, func(doubt string) bool { return !strings.Contains(doubt, ".rp_filter") })
}

func mayPass(j journey.Journey) bool { return passes(j) || j.Ending == journey.Unseen }

func passes(j journey.Journey) bool {
	return (j.Ending == journey.Completed || j.Ending == journey.Outbound) && !j.Last().Bypassed
}

// hasOtherWay reports whether some requests may get around a fault that stops others.
func (c *carriage) hasOtherWay() bool {
	return c.oneOfSeveral || len(c.addressesOf(c.url.Host).addresses) > 1 || slices.ContainsFunc(c.journeys, mayPass)
}

// entersHere reports whether a stranger's connection is known to enter at the node that is looked into.
func (c *carriage) entersHere() bool { return c.door.certain && c.door.node == c.start }

// cleared reports whether all that bears on the connection was seen on the nodes, and lets it through.
func (c *carriage) cleared() bool {
	return every(c.journeys, func(j journey.Journey) bool {
		return passes(j) && len(j.Gaps) == 0 && c.endsAtMember(j) && !c.mayFailReversePath(j)
	})
}

// endsAtMember is false for a packet that something else takes, and may or may not pass on.
func (c *carriage) endsAtMember(j journey.Journey) bool {
	visits := j.Request()
	return c.behind == nil || len(visits) > 0 && c.isEndpoint(destination(visits[len(visits)-1].Packet))
}

// clearedOn reports whether a node's own rules and routes are known to pass the connection on.
func (c *carriage) clearedOn(node string) bool {
	return every(c.journeys, func(j journey.Journey) bool {
		return len(j.Visits) > 0 && !j.Unsure(node) && (passes(j) && c.endsAtMember(j) || j.Toward != "" && j.Toward != node && j.Ending == journey.Unseen)
	})
}

func (c *carriage) noteDoubts(j journey.Journey) {
	if doubts := j.Last().Doubts; len(doubts) > 0 {
		c.hop("node").unknown("what %s does with the packet is not known: %s", j.Last().Node, doubts[0])
	}
}

// packetIn names what a visit carries, for prose.
func (c *carriage) packetIn(j journey.Journey) string {
	switch last := j.Last(); {
	case last.Wrapped:
		crossing := j.Crossings[len(j.Crossings)-1]
		return fmt.Sprintf("the overlay's packets from %s to %s, %s", crossing.From, crossing.To, transportOf(crossing))
	case last.Reply:
		return "the reply from " + destination(j.Request()[len(j.Request())-1].Packet).String()
	default:
		return fmt.Sprintf("%s to %s", last.Packet.Protocol, destination(last.Packet))
	}
}

func nodeSubject(name string) string {
	return evidence.Ref{Kind: evidence.KindNode, Name: name}.Subject()
}

// onNodeFix is a fix that is made on a node.
func onNodeFix(node, command, format string, args ...any) diagnosis.Fix {
	return advice(command, "On %s, %s", node, fmt.Sprintf(format, args...))
}
