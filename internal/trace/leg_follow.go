package trace

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/journey"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

func (c *carriage) origin() journey.Origin {
	switch {
	case c.from.node == nil:
		return journey.FromOutside
	case c.from.pod == nil || c.from.pod.Spec.Value.HostNetwork:
		return journey.FromNode
	default:
		return journey.FromPod
	}
}

func (c *carriage) follow(protocol string, to netip.AddrPort) []journey.Journey {
	if c.start == nil || !to.Addr().IsValid() {
		return nil
	}
	packet := netstack.Packet{Protocol: protocol, From: c.from.address, To: to.Addr(), ToPort: int(to.Port())}
	if c.origin() == journey.FromNode {
		packet.From = netip.Addr{}
	}
	return c.cluster.Follow(c.start.Name, c.origin(), packet)
}

func (c *carriage) socketOf(m *member) netip.AddrPort {
	family := c.to.Addr()
	if !family.IsValid() {
		family = c.from.address
	}
	return netip.AddrPortFrom(ofFamily(m.addresses, family), uint16(m.port))
}

func (c *carriage) followPackets(failing bool) {
	if !failing && !slices.ContainsFunc(c.nodes, func(node string) bool { return c.cluster.Host(node) != nil }) {
		c.judgePolicies()
		return
	}
	if failing {
		c.watch()
	}
	c.findJourneys()
	c.describe()
	c.judgePolicies()
	c.judgeKubeProxy()
	for _, j := range c.journeys {
		c.judgeJourney(j)
	}
	if failing {
		c.senderCutOff()
		c.forwardingOffElsewhere()
		c.conntrackFull()
		c.lostOnTheWay()
	}
}

// findJourneys walks the first packet, and its reply, through the nodes that were seen.
func (c *carriage) findJourneys() {
	c.list(allNodes)
	plugin := c.plugin()
	c.cluster.Networks, c.cluster.Routed = plugin.networks, c.routedByPlugin(plugin)
	c.cluster.PodCIDRs = plugin.usesPodCIDR || plugin.carrier == ""
	switch {
	case plugin.eBPF:
		c.hop("cni").unknown("%s carries packets in eBPF programs, which cannot be seen from here", plugin.name)
	case plugin.carrier == "" && c.anyNodeHas("cilium_host", func(link *evidence.Link) bool { return link.Up != evidence.No }):
		c.hop("cni").unknown("Cilium carries packets in eBPF programs, which cannot be seen from here")
	case c.to.Addr().IsValid():
		if c.journeys = c.keptOutByRanges(); c.journeys == nil {
			c.journeys = c.follow(c.protocol, c.to)
		}
	default:
		for _, m := range c.members[:min(len(c.members), maxProbedPods)] {
			c.journeys = append(c.journeys, c.follow(c.protocol, c.socketOf(m))...)
		}
	}
	if rest := slices.DeleteFunc(slices.Clone(c.journeys), c.idleGuess); len(rest) > 0 {
		c.journeys = rest
	}
}

// keptOutByRanges returns the journeys to a load balancer's own address, if its source ranges end them all. Its NodePort knows none.
func (c *carriage) keptOutByRanges() []journey.Journey {
	if c.door == nil || !c.door.balanced || c.start == nil {
		return nil
	}
	address := c.failingAddress()
	own, _ := find(c.client.Addresses, func(p netip.Prefix) bool { return p.Contains(address) })
	packet := netstack.Packet{Protocol: c.protocol, From: cmp.Or(c.from.address, own.Addr()), To: address, ToPort: c.url.Port}
	if !packet.From.IsValid() || !address.IsValid() {
		return nil
	}
	journeys := c.cluster.Follow(c.start.Name, journey.FromOutside, packet)
	if !every(journeys, func(j journey.Journey) bool { return limitsSources(j.Last().Rule) }) {
		return nil
	}
	return journeys
}

// idleGuess reports whether a journey ends, by a guess, at a rule that has never taken a packet.
func (c *carriage) idleGuess(j journey.Journey) bool {
	last := j.Last()
	if last.Rule == nil || len(last.Doubts) == 0 || last.Rule.Position == 0 {
		return false
	}
	meanwhile, _ := c.hits(last.Node, last.Rule)
	return last.Rule.Counted && last.Rule.Packets == 0 && meanwhile == 0
}

// routedByPlugin reports whether the plugin keeps a route to every node's pods on each node, in the connection's IP family.
func (c *carriage) routedByPlugin(p *plugin) bool {
	if p.carrier == evidence.Flannel && slices.Contains([]string{"vxlan", "host-gw", "ipip", "wireguard"}, p.backend) {
		return true
	}
	// Under another plugin, such a device is left over.
	if p.carrier != "" && p.carrier != evidence.Flannel && p.carrier != evidence.Calico {
		return false
	}
	devices := []string{"flannel.1", "vxlan.calico", "tunl0"}
	if cmp.Or(c.to.Addr(), c.from.address).Is6() {
		devices = []string{"flannel-v6.1", "vxlan-v6.calico"}
	}
	return slices.ContainsFunc(devices, func(name string) bool {
		return c.anyNodeHas(name, func(link *evidence.Link) bool { return len(link.Addresses) > 0 })
	})
}

func (c *carriage) anyNodeHas(device string, test func(*evidence.Link) bool) bool {
	return slices.ContainsFunc(c.nodes, func(node string) bool {
		link := c.facts.Stack(node).Link(device)
		return link != nil && test(link)
	})
}
