package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/journey"
)

func (c *carriage) rewrite(node string) []diagnosis.Fix {
	restart := ""
	if known := c.node(node); known != nil {
		restart = c.restartAgent(known)
	}
	return []diagnosis.Fix{advice(restart, "Restart the network plugin's agent on %s, so that it sets up its devices, routes and peers again.", node)}
}

// stalePeer judges an entry of a VXLAN device, or a device, that is missing or out of date.
func (c *carriage) stalePeer(j journey.Journey) finding {
	crossing := j.Crossings[len(j.Crossings)-1]
	node, peer, device := crossing.From, crossing.To, crossing.Link.Name
	var fault, shown string
	switch hop := j.Last().NextHop; j.Ending {
	case journey.NoNeighbour:
		fault, shown = "has no neighbour entry for "+peer, fmt.Sprintf("no neighbour on %s is %s", device, hop)
	case journey.WrongNeighbour:
		fault, shown = "has an old MAC address for "+peer, fmt.Sprintf("the neighbour %s is %s, but %s on %s is %s", hop, j.Has, device, peer, j.Wants)
	case journey.NoPeer:
		fault, shown = "has no forwarding entry for "+peer, fmt.Sprintf("the forwarding table of %s lacks %s", device, j.Has)
	case journey.WrongPeer:
		fault, shown = "has an old address for "+peer, fmt.Sprintf("%s sends the frames for %s to %s, but that node is at %s", device, peer, j.Has, j.Wants)
	default:
		node, peer = peer, node
		fault, shown = "has no working "+device, fmt.Sprintf("%s is missing or down on %s, or differs from that of %s in its ID or port", device, node, peer)
	}
	f := finding{
		code: diagnosis.OverlayStalePeer, strength: seen, predicts: c.lost | c.noWay, subjects: []string{nodeSubject(node), nodeSubject(peer)},
		brief:    node + " " + fault,
		summary:  fmt.Sprintf("%s %s, so pod traffic between %s and %s is lost.", node, fault, crossing.From, crossing.To),
		evidence: []observation{cite(j.Entry, "%s", shown)}, fix: c.rewrite(node),
	}
	// Old flannel fills the neighbours in on demand, and only a permanent entry for another peer shows that this one does not.
	if j.Ending == journey.NoNeighbour && !j.Last().NextHop.IsValid() || j.Ending == journey.NoNeighbour && j.Last().NextHop == crossing.Inner.To && j.Last().Route != nil && !j.Last().Route.Via.IsValid() {
		f.strength = candidate
	}
	return f
}

// deeperThanOverlay blames a fault of the nodes or the plugin that accounts for a finding about the overlay, if there is one.
func (c *carriage) deeperThanOverlay(j journey.Journey, shallow finding) bool {
	peer := j.Toward
	if len(j.Crossings) > 0 {
		peer = j.Crossings[0].To
	}
	if shallow.strength == candidate || c.node(peer) == nil || peer == c.start.Name {
		return false
	}
	for _, f := range c.betweenNodes(c.start, c.node(peer)) {
		// An agent that is down leaves entries stale, and writes no rule that drops.
		agent := f.code.Hop() == "cni"
		if agent && shallow.code == diagnosis.OverlayStalePeer && f.strength > candidate || !agent && f.strength == seen {
			f.strength, f.predicts, f.evidence = shallow.strength, shallow.predicts, append(f.evidence, shallow.evidence...)
			c.blame(f)
			return true
		}
	}
	return false
}

// lostBetweenNodes judges the way between two nodes, when nothing on either is known to stop the packet.
func (c *carriage) lostBetweenNodes() {
	if len(c.overlayWorks) > 0 {
		return
	}
	for _, peer := range c.far() {
		if c.node(peer) == nil {
			continue
		}
		lost, seenLost := c.lostToward(peer)
		deeper := c.betweenNodes(c.start, c.node(peer))
		for _, f := range deeper {
			f.predicts = c.lost | c.noWay
			// Nodes with private addresses seldom mean their pods' traffic to go by public ones.
			exposed := f.code == diagnosis.OverlayWrongInterface && isPublic(announcedBy(c.plugin(), c.start)) && !isPublic(internalIP(c.start))
			switch settles := f.strength > candidate && f.code.Hop() != "cni" || exposed; {
			case seenLost && settles && lost.code == diagnosis.OverlayBlocked:
				f.strength, f.evidence, f.fix = min(f.strength+1, lost.strength), append(f.evidence, lost.evidence...), append(f.fix, lost.fix[0])
			case seenLost, c.cleared() && f.code.Hop() == "cni":
				f.strength = candidate
			case c.door != nil && len(c.entryWorks) == 0 && f.strength > candidate:
				f.strength-- // a stranger's packet may as well be lost before the first node
			}
			if c.blame(f); c.explained {
				return
			}
		}
		if seenLost {
			c.blame(lost)
			return
		}
	}
}

// lostToward finds, by counters or else by pings, that the overlay does not carry packets to one node.
func (c *carriage) lostToward(peer string) (finding, bool) {
	j, found := find(c.journeys, func(j journey.Journey) bool { return passes(j) && len(j.Crossings) > 0 && j.Crossings[0].To == peer })
	if !found {
		return finding{}, false
	}
	crossing := j.Crossings[0]
	across := c.pings(crossing.Inner.To, smallPing)
	beneath := c.pings(cmp.Or(crossing.Outer.To, ofFamily(c.node(peer).Internal, crossing.Inner.To)), smallPing)
	lost, watched := c.lossAt(crossing)
	if f, corrupt := c.checksumOffload(crossing, lost, watched, across); corrupt {
		return f, true
	}
	pingsCross := slices.ContainsFunc(across, isReached)
	pingLost := len(across) > 0 && !pingsCross && every(c.cluster.Follow(c.start.Name, journey.FromNode, echoTo(crossing.Inner.To)), passes) && c.plugin().enforcesPolicy == evidence.No
	if !watched && !pingLost || pingsCross && crossing.Tunnelled() {
		return finding{}, false
	}
	from, to := cmp.Or(lost.from, crossing.From), cmp.Or(lost.to, peer)
	transport := transportOf(crossing)
	f := finding{
		code: diagnosis.OverlayBlocked, strength: seenIf(lost.during && len(j.Gaps) == 0), predicts: c.lost | c.noWay,
		subjects: []string{nodeSubject(from), nodeSubject(to)}, evidence: lost.evidence,
		brief:   fmt.Sprintf("pod traffic is lost on the network from %s to %s", from, to),
		summary: fmt.Sprintf("The network between the nodes loses the overlay's packets, %s, from %s to %s. Neither node's own firewall drops them.", transport, from, to),
		fix:     []diagnosis.Fix{advice("", "Allow %s between all nodes, in the security group or the firewall between them.", transport)},
	}
	if !crossing.Tunnelled() {
		f.summary = fmt.Sprintf("The network between the nodes loses pod traffic from %s to %s, which crosses it unwrapped.", from, to)
		f.fix = []diagnosis.Fix{
			advice("", "Let the network carry packets with pod addresses: allow the pod network, and turn off the source and destination check or port security."),
			advice("", "Have the plugin wrap them, with VXLAN."),
		}
	}
	if len(j.Gaps) > 0 {
		f.summary = fmt.Sprintf("Pod traffic by %s is lost from %s to %s: on the network, or in %s of %s, which were not seen.", transport, from, to, j.Gaps[0].What, j.Gaps[0].Node)
	}
	for _, tries := range [][]evidence.Attempt{across, beneath} {
		if len(tries) > 0 {
			f.evidence = append(f.evidence, citePing(tries))
		}
	}
	return f, true
}
