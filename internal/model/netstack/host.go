package netstack

import (
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// ipvsDevice holds the addresses of Services when kube-proxy is in IPVS mode.
const ipvsDevice = "kube-ipvs0"

// Host is the stack of one machine. It is for one goroutine, like the dumps that it walks.
type Host struct {
	// Inside may be set to the cluster's networks of pods and Services, in which an unknown sender then is not.
	// Without it, that is known only of the host's own routes to pods, and in the rules of kube-proxy and the CNI plugin.
	Inside []netip.Prefix

	stack    *evidence.Stack
	families map[bool]*family
}

// Of is nil unless the host's links and at least one ruleset were seen.
func Of(stack *evidence.Stack) *Host {
	if stack.Links == nil || len(stack.Rulesets) == 0 {
		return nil
	}
	return &Host{stack: stack, families: map[bool]*family{}}
}

// Gaps names the rulesets that were not seen and may hold rules for an address's family. With any, no passage proves that a packet passes.
func (h *Host) Gaps(address netip.Addr) []netfilter.Tool {
	legacy := netfilter.IPTablesLegacy
	if address.Unmap().Is6() {
		legacy = netfilter.IP6TablesLegacy
	}
	// A host that is known to lack the program was asked in a way that keeps errors and warnings. A redirected listing loses them.
	_, lacksLegacy := h.stack.Missing[string(legacy)+"-save"]
	gaps := h.family(address).firewall.Unseen(lacksLegacy)
	if h.stack.Link(ipvsDevice) != nil && h.stack.Rulesets[netfilter.IPVS] == nil {
		gaps = append(gaps, netfilter.IPVS)
	}
	return gaps
}

// Receive walks a new connection's packet that arrives on an interface. For a bridge's port, that is the bridge.
func (h *Host) Receive(packet Packet, in string) []Passage {
	return explore(func(way *way) Passage { return h.begin(way, packet, in).receive() })
}

// Send walks a new connection's packet from the host itself.
func (h *Host) Send(packet Packet) []Passage {
	return explore(func(way *way) Passage { return h.begin(way, packet, "").send() })
}

// Reply walks the answer to a packet that was Delivered or Left, undoing its NAT. in is the interface on which
// the answer arrives, and is empty if the host itself gives it. The request's doubts are not repeated.
func (h *Host) Reply(request Passage, in string) []Passage {
	asked := request.Packet
	answer := Packet{Protocol: asked.Protocol, From: asked.To, To: asked.From, FromPort: asked.ToPort, ToPort: asked.FromPort}
	return explore(func(way *way) Passage {
		j := h.begin(way, answer, in)
		j.request, j.packet.Answer = &request, true
		if count := len(request.connections); count > 0 {
			const assumption = "the request was marked or tracked in one of several ways"
			j.packet.Connection = request.connections[way.Suppose(slices.Repeat([]string{assumption}, count)...)]
		}
		if in == "" {
			return j.send()
		}
		return j.receive()
	})
}

// Targets lists, in order, every destination that DNAT or IPVS can give a packet, however many they are and whatever
// the filters do. in is empty for the host's own packet. complete is false if a rule on the way could not be followed.
func (h *Host) Targets(packet Packet, in string) (targets []netip.AddrPort, complete bool) {
	j := h.begin(&way{steps: new(maxSteps)}, packet, in)
	hook := netfilter.Prerouting
	if in == "" {
		hook, j.packet.Own = netfilter.Output, true
		j.routeOwn()
		j.packet.Out = j.hop.device
	}
	targets, complete = j.walk.Targets(hook)
	return targets, complete && (len(targets) > 0 || !j.needsIPVS())
}

// Route is where the main table sends an address, or nil.
func (h *Host) Route(address netip.Addr) *evidence.Route {
	f := h.family(address)
	if f.routes == nil {
		return nil
	}
	return bestRoute(f.routes.Items, mainTable, address.Unmap())
}

// Owner is the link that has an address, or nil.
func (h *Host) Owner(address netip.Addr) *evidence.Link {
	address = address.Unmap().WithZone("")
	for i, link := range h.stack.Links.Items {
		if slices.ContainsFunc(link.Addresses, func(own netip.Prefix) bool { return own.Addr() == address }) {
			return &h.stack.Links.Items[i]
		}
	}
	return nil
}
