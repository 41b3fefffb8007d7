// Package journey follows a connection's first packet from node to node, and its reply back.
package journey

import (
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

// Ending is how a journey ends.
type Ending string

// The endings.
const (
	// Completed says that the packet arrives and that its reply gets back.
	Completed Ending = "completed"
	// Stopped is by the fate of the last visit's passage.
	Stopped Ending = "stopped"
	// Outbound says that the packet leaves for an address outside the cluster, and that a reply would get back.
	Outbound Ending = "outbound"
	// Unseen says that the way goes on through the node Toward, or through a device, of which too little is known.
	Unseen Ending = "unseen"

	// Misrouted says that the last visit's route leads neither to the node Toward nor to the pod or the client that it is for.
	Misrouted Ending = "misrouted"
	// NoNeighbour and NoPeer are entries that a VXLAN device lacks for Toward. WrongNeighbour and WrongPeer lead elsewhere.
	NoNeighbour    Ending = "no-neighbour"
	WrongNeighbour Ending = "wrong-neighbour"
	NoPeer         Ending = "no-peer"
	WrongPeer      Ending = "wrong-peer"
	// NoTunnel says that Toward has no device, or none that is up, to unwrap the packet.
	NoTunnel Ending = "no-tunnel"
)

// Visit is a packet's passage through one node.
type Visit struct {
	Node string
	netstack.Passage
	// Reply says that it is on the way back, and Wrapped that it is a tunnel's outer packet.
	Reply, Wrapped bool
}

// Crossing is the way from one node to another.
type Crossing struct {
	From, To string
	Reply    bool
	// Link is the device by which the packet leaves From. Inner is the packet, and Outer what a tunnel wraps it in.
	Link         *evidence.Link
	Inner, Outer netstack.Packet
}

// Journey is one way in which a connection goes. Rules that choose at random make several.
type Journey struct {
	Visits    []Visit
	Crossings []Crossing
	Ending    Ending
	Toward    string
	// Entry is where the entry, the route or the device that is at fault was seen, or the list that lacks it.
	Entry evidence.Source
	// Has and Wants are the wrong and the right value of an entry.
	Has, Wants string
	// Gaps is what could have stopped the packet and was not seen.
	Gaps []Gap
}

// Gap is a part of a node that was not seen.
type Gap struct{ Node, What string }

// Last is the visit at which the journey ends. It is the zero value if not even the first node was seen.
func (j Journey) Last() Visit {
	if len(j.Visits) == 0 {
		return Visit{}
	}
	return j.Visits[len(j.Visits)-1]
}

// Request returns the visits of the packet itself, on its way there.
func (j Journey) Request() []Visit {
	return slices.DeleteFunc(slices.Clone(j.Visits), func(v Visit) bool { return v.Reply || v.Wrapped })
}

// Unsure reports whether something on a node was not seen.
func (j Journey) Unsure(node string) bool {
	return slices.ContainsFunc(j.Gaps, func(gap Gap) bool { return gap.Node == node })
}

// RulesUnseen reports whether a node may have rules that were not seen.
func (j Journey) RulesUnseen(node string) bool {
	return slices.ContainsFunc(j.Gaps, func(gap Gap) bool { return gap.Node == node && strings.HasSuffix(gap.What, " rules") })
}

// Doubts is what had to be assumed for the packet to go this way.
func (j Journey) Doubts() []string {
	var doubts []string
	for _, visit := range j.Visits {
		doubts = append(doubts, visit.Doubts...)
	}
	return doubts
}

func (j Journey) visit(v Visit) Journey {
	j.Visits = append(slices.Clip(j.Visits), v)
	return j
}

func (j Journey) gap(node, what string) Journey {
	if gap := (Gap{node, what}); !slices.Contains(j.Gaps, gap) {
		j.Gaps = append(slices.Clip(j.Gaps), gap)
	}
	return j
}
