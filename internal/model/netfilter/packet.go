package netfilter

import "net/netip"

// The numbers of IP protocols.
const (
	ICMP   = 1
	IPIP   = 4
	TCP    = 6
	UDP    = 17
	ICMPv6 = 58
	SCTP   = 132
)

// Tuple is a packet's two ends. A zero address is that of an unknown machine outside the cluster, and a zero port is ephemeral.
type Tuple struct {
	From, To         netip.Addr
	FromPort, ToPort int
}

// Reversed is the tuple of an answer.
func (t Tuple) Reversed() Tuple {
	return Tuple{From: t.To, To: t.From, FromPort: t.ToPort, ToPort: t.FromPort}
}

// Packet is a packet with what the kernel has attached to it.
type Packet struct {
	Tuple
	Protocol int
	IPv6     bool
	// Answer says that it is the first reply, such as a SYN-ACK, and Own that a socket of this host sent it.
	Answer, Own bool
	Mark        uint32
	// In and Out are the interfaces as the current hook shows them.
	In, Out string
	// FromBridge is the bridge that handed it to the rules, and Bridged says that it leaves through a port of the same.
	FromBridge string
	Bridged    bool
	// Connection is, for an answer, that which its request left behind.
	Connection Connection

	state trackingState
}

func (p *Packet) hasPorts() bool { return p.Protocol == TCP || p.Protocol == UDP || p.Protocol == SCTP }

// Connection is an entry of the connection tracker. The zero value is none.
type Connection struct {
	exists bool
	// original is the request as it came, and final as it was after NAT.
	original, final Tuple
	mark            uint32
	// The NAT chains have decided once a side is bound, whether or not they changed it.
	destinationBound, sourceBound bool
	dnat, snat                    bool
	// scrambled says that NAT picked a source port at random.
	scrambled bool
	confirmed bool
	// virtual is the address of the IPVS service that took the request.
	virtual netip.AddrPort
}

// trackingState has the bits of nft's ct state. It is zero until the tracker takes the packet, which rules see as invalid.
type trackingState uint64

const (
	stateInvalid     trackingState = 1
	stateEstablished trackingState = 2
	stateRelated     trackingState = 4
	stateNew         trackingState = 8
	stateUntracked   trackingState = 64
)

func (p *Packet) tracked() bool { return p.state == stateNew || p.state == stateEstablished }

// track is the connection tracker. A packet that comes back over loopback keeps its state.
func (p *Packet) track() {
	switch {
	case p.state != 0:
	case p.Answer && p.Connection.exists:
		p.state = stateEstablished
	case !p.Answer || p.Protocol == UDP || p.Protocol == IPIP: // Nothing marks these as answers.
		p.state, p.Connection = stateNew, Connection{exists: true, original: p.Tuple, final: p.Tuple}
	}
}

// Machine is what rules ask of the rest of the host.
type Machine interface {
	// TypeOf is an address's type, such as "local" or "unicast". With a device, only that device's addresses are local.
	TypeOf(address netip.Addr, device string) string
	// WayBack is the interface that leads to the packet's sender, and is empty if none does.
	WayBack(p *Packet, mark uint32) (device string, known bool)
	// Reroute routes the host's own packet again, and reports whether there is a route.
	Reroute(p *Packet) bool
	// MasqueradeAddress and RedirectAddress are the zero value if the host has none that fits.
	MasqueradeAddress(p *Packet) netip.Addr
	RedirectAddress(p *Packet) netip.Addr
	// Inside reports whether no machine outside the cluster can have an address in a range.
	Inside(first, last netip.Addr) bool
	// Ports is the interfaces that belong to a bridge or a bond.
	Ports(master string) []string
	IsBridge(device string) bool
}

// Chooser picks one way wherever a walk could go several. The caller walks again for the others.
type Chooser interface {
	// Suppose picks one of several assumptions, of which just one is true.
	Suppose(assumptions ...string) int
	// Draw picks one of n ways, each of which a share of the packets takes.
	Draw(n int) int
	// Spend counts work, and reports whether the walk may go on.
	Spend(steps int) bool
}

// Ending is how a hook ends for a packet.
type Ending int

// The endings.
const (
	// Undecided has its reason in Outcome.Why.
	Undecided Ending = iota
	Accepted
	Dropped
	// Refused and Unreachable are rejections, named after what the sender is told.
	Refused
	Unreachable
	// Unroutable is the host's own packet, for which Machine.Reroute found no route.
	Unroutable
	// Balanced is a packet that IPVS has taken, and sends to a real server through the output hook.
	Balanced
	NoServer
)

// Outcome is an ending, and the rule behind it if there is one.
type Outcome struct {
	Ending Ending
	Rule   *Rule
	Why    string
}
