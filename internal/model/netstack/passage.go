// Package netstack models what one Linux host does with a packet: its firewall, NAT, routes and forwarding.
package netstack

import (
	"net/netip"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// Packet is the first packet of a connection, or the first reply.
type Packet struct {
	// Protocol is evidence.TCP, UDP or ICMP (an echo), or IPIP.
	Protocol string
	// From is the zero value for a sender outside the cluster whose address is not known. In Send, the host then picks its own.
	From, To netip.Addr
	// FromPort is 0 for an ephemeral port.
	FromPort, ToPort int
	// Mark is what a tunnel's outer packet inherits from the inner one. Receive ignores it.
	Mark uint32
}

// IPIP is the protocol of an IP-in-IP tunnel's outer packets.
const IPIP = "IPIP"

// Fate is what becomes of a packet on a host.
type Fate string

// The fates.
const (
	// Delivered is to the host's own sockets; whether one listens is not judged. Left is through the interface Out.
	Delivered Fate = "delivered"
	Left      Fate = "left"
	// Dropped and Rejected are by Rule.
	Dropped  Fate = "dropped"
	Rejected Fate = "rejected"
	// NoRoute is for want of any route, or by Route: one of a type such as blackhole.
	NoRoute       Fate = "no-route"
	NotForwarding Fate = "not-forwarding"
	ReversePath   Fate = "reverse-path"
	// NoServer is an IPVS service with no real server.
	NoServer Fate = "no-server"
	// Unknown has its reason in Doubts.
	Unknown Fate = "unknown"
)

// Passage is one way in which a packet goes through a host.
type Passage struct {
	Fate Fate
	// Arrived is the packet as it came, and Packet as it ended, after NAT.
	Arrived, Packet Packet
	// In is empty for the host's own packet. Out and NextHop are set once it has been routed away from the host.
	In, Out string
	NextHop netip.Addr
	Route   *evidence.Route

	// Hook and Rule are where it was dropped or rejected.
	Hook netfilter.Hook
	Rule *netfilter.Rule
	// Rejection is what the sender is told: evidence.Refused or Unreachable. It is empty if the sender is told nothing.
	Rejection evidence.Outcome
	// Trail is every rule that matched, in order, Rule included.
	Trail []netfilter.Rule
	// Setting is the sysctl behind NotForwarding, ReversePath or Bypassed, and behind NoRoute for a loopback address.
	Setting string
	// Bridged says that it went from one port of a bridge to another, without being routed.
	Bridged bool
	// Bypassed is a reply that was bridged past netfilter, so that its request's NAT was not undone and the client will not know it.
	Bypassed bool
	// Sampled says that rules choose at random among more ways than were walked. Host.Targets lists them all.
	Sampled bool

	// Doubts says what had to be assumed for this passage and not another: a match that is not modelled, an unknown sender.
	// Without any, it really happens, to every packet or, where rules choose at random, to a share of them.
	Doubts []string

	// connections is what the request may have left in the connection tracker, for Reply.
	connections []netfilter.Connection
}
