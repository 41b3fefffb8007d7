package journey

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

// linuxVXLANPort is what a device uses that was given no port, as flannel's are. Calico gives the standard one.
const linuxVXLANPort, standardVXLANPort = 8472, 4789

// throughVXLAN looks the next hop up as the kernel does: its MAC among the neighbours, and that MAC's host among the peers.
// What was not seen of that is taken to be right, so that the firewalls can still be judged.
func (c *Cluster) throughVXLAN(j Journey, crossing Crossing, arrive func(Journey, string)) {
	device := crossing.Link
	host, fault := c.peerOf(crossing, j.Last().NextHop)
	if fault.Ending != "" {
		j.Entry, j.Has, j.Wants = fault.Entry, fault.Has, fault.Wants
		c.end(j.crossing(crossing), fault.Ending, crossing.To)
		return
	}
	if !host.IsValid() || device.Tunnel == nil {
		j, host = j.gap(crossing.From, "the peers of "+device.Name), cmp.Or(host, c.tunnelAddress(crossing))
	}
	if !host.IsValid() {
		c.unwrap(j.crossing(crossing), crossing, arrive)
		return
	}
	crossing.Outer = netstack.Packet{Protocol: evidence.UDP, To: host, ToPort: linuxVXLANPort, Mark: crossing.Inner.Mark}
	if device.Tunnel != nil {
		crossing.Outer.From, crossing.Outer.ToPort = device.Tunnel.Local, cmp.Or(device.Tunnel.Port, linuxVXLANPort)
	} else if !strings.HasPrefix(device.Name, "flannel") {
		crossing.Outer.ToPort = standardVXLANPort
	}
	c.wrapped(j, crossing, arrive)
}

// entryFault is an entry that is missing or wrong, in the terms of a Journey.
type entryFault struct {
	Ending     Ending
	Entry      evidence.Source
	Has, Wants string
}

// peerOf is the host to which a VXLAN device sends a next hop's frames. It is the zero value if a table was not seen.
func (c *Cluster) peerOf(crossing Crossing, nextHop netip.Addr) (netip.Addr, entryFault) {
	stack, device, far := c.Facts.Stack(crossing.From), crossing.Link.Name, c.otherEnd(crossing)
	if stack.Neighbours == nil {
		return netip.Addr{}, entryFault{}
	}
	at := slices.IndexFunc(stack.Neighbours.Items, func(n evidence.Neighbour) bool { return n.Address == nextHop && n.Device == device && n.MAC != "" })
	if at < 0 {
		return netip.Addr{}, entryFault{Ending: NoNeighbour, Entry: stack.Neighbours.Source}
	}
	neighbour, peers := stack.Neighbours.Items[at], stack.Peers[device]
	if far != nil && far.MAC != "" && !strings.EqualFold(neighbour.MAC, far.MAC) {
		return netip.Addr{}, entryFault{WrongNeighbour, neighbour.Source, neighbour.MAC, far.MAC}
	}
	if peers == nil {
		return netip.Addr{}, entryFault{}
	}
	if at = slices.IndexFunc(peers.Items, func(p evidence.Peer) bool { return strings.EqualFold(p.MAC, neighbour.MAC) }); at < 0 {
		return netip.Addr{}, entryFault{Ending: NoPeer, Entry: peers.Source, Has: neighbour.MAC}
	}
	// An address that the node does not have may still be its own, in front of a NAT, if it says so itself.
	peer := peers.Items[at]
	if far != nil && far.Tunnel != nil && far.Tunnel.Local.IsValid() && !c.isAddressOf(crossing.To, peer.Address) && !c.announces(crossing.To, peer.Address) {
		return netip.Addr{}, entryFault{WrongPeer, peer.Source, peer.Address.String(), far.Tunnel.Local.String()}
	}
	return peer.Address, entryFault{}
}

// tunnelAddress is where the far node is meant to be sent wrapped packets, or the zero value.
func (c *Cluster) tunnelAddress(crossing Crossing) netip.Addr {
	if far := c.otherEnd(crossing); far != nil && far.Tunnel != nil && far.Tunnel.Local.IsValid() {
		return far.Tunnel.Local
	}
	return c.internalAddress(crossing.To, crossing.Inner.To)
}

func (c *Cluster) announces(node string, address netip.Addr) bool {
	known := c.Facts.Nodes.Get(evidence.Ref{Kind: evidence.KindNode, Name: node})
	if known == nil || !known.Whole() {
		return true
	}
	for _, value := range known.Annotations {
		if text, _, _ := strings.Cut(value, "/"); text == address.String() {
			return true
		}
	}
	return false
}
