package trace

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/journey"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

// takenByNode reports whether the first node has a Service's ClusterIP as its own, as NodeLocal DNSCache arranges.
func (c *carriage) takenByNode() bool {
	link := c.cluster.Host(c.start.Name).Owner(c.to.Addr())
	return link != nil && link.Name != "kube-ipvs0" && slices.Contains(c.behind.service.ClusterIPs, c.to.Addr())
}

func hasWord(rule netfilter.Rule, words ...string) bool {
	return slices.ContainsFunc(strings.Fields(rule.Text), func(word string) bool { return slices.Contains(words, word) })
}

func readdresses(rule netfilter.Rule) bool {
	return hasWord(rule, "DNAT", "REDIRECT", "dnat", "redirect")
}

// skipsNAT reports whether a rule keeps a packet from every later rule that could give it another destination.
func skipsNAT(rule netfilter.Rule) bool {
	first := rule.Tool != netfilter.Nft && rule.Table == "nat" && (rule.Chain == "PREROUTING" || rule.Chain == "OUTPUT")
	return hasWord(rule, "NOTRACK", "--notrack", "notrack") || first && rule.Position > 0 && hasWord(rule, "ACCEPT", "RETURN")
}

func (c *carriage) keptFromProxy(visit journey.Visit, rule *netfilter.Rule) {
	c.blame(finding{
		code: diagnosis.NodePortFiltered, strength: suggested, predicts: c.failures(), subjects: []string{nodeSubject(visit.Node)},
		brief:    fmt.Sprintf("a rule on %s keeps %s from kube-proxy's", visit.Node, c.to),
		summary:  fmt.Sprintf("A rule in chain %s on %s exempts %s from NAT, so kube-proxy's rules never send it on to a pod.", rule.Chain, visit.Node, c.to),
		evidence: []observation{c.citeRule(visit.Node, rule)},
		fix:      []diagnosis.Fix{onNodeFix(visit.Node, c.deletion(visit.Node, rule), "delete the rule.")},
	})
}

// sentElsewhere judges a packet that is readdressed to no endpoint of the Service, and reports whether that settles its journey.
func (c *carriage) sentElsewhere(visit journey.Visit) bool {
	node, target, service := visit.Node, destination(visit.Packet), c.behind.service
	rule, found := find(visit.Trail, readdresses)
	foreign := found && rule.Table != "kube-proxy" && !strings.HasPrefix(rule.Chain, "KUBE-")
	source := c.rulesSource(node)
	if found {
		source = c.ruleSource(node, &rule)
	}
	switch {
	case foreign && c.door != nil && c.door.balanced: // k3s's ServiceLB takes a load balancer's port into a pod of its own first
		return false
	case len(visit.Doubts) > 0:
		c.hop("proxy").unknown("%s may send %s to %s: %s", node, c.to, target, visit.Doubts[0])
	case foreign:
		c.blame(finding{
			code: diagnosis.ClientPortShadowed, strength: seen, predicts: c.failures(), subjects: []string{nodeSubject(node)},
			brief:    fmt.Sprintf("a NAT rule on %s sends %s to %s", node, c.to, target),
			summary:  fmt.Sprintf("A NAT rule in chain %s on %s sends %s to %s, before kube-proxy can give it to %s.", rule.Chain, node, c.to, target, service.Title()),
			evidence: []observation{c.citeRule(node, &rule)},
			fix:      []diagnosis.Fix{onNodeFix(node, c.deletion(node, &rule), "delete the rule, or give what made it another port.")},
		})
	case c.newerThanListing(target):
		c.hop("proxy").unknown("%s sends %s to %s, a pod that seems to have started after the pods were listed", node, c.to, target)
		c.leads = append(c.leads, c.check(evidence.Listing{Kind: evidence.KindPod, Namespace: service.Namespace}, "shows the pods as they are now"))
		return false
	default:
		c.staleRules(cite(source, "%s sends %s to %s, which is no endpoint of %s", node, c.to, target, service.Title()))
	}
	return true
}

// newerThanListing reports whether an address that no listed pod has is alive on a node, as after a rollout.
func (c *carriage) newerThanListing(target netip.AddrPort) bool {
	address := target.Addr()
	if c.watched != nil || slices.ContainsFunc(c.facts.Pods.All(), func(pod *evidence.Pod) bool { return slices.Contains(pod.Addresses, address) }) {
		return false
	}
	return slices.ContainsFunc(c.nodes, func(node string) bool {
		host, neighbours := c.cluster.Host(node), c.facts.Stack(node).Neighbours
		if host == nil {
			return false
		}
		if route := host.Route(address); route != nil && route.To.IsSingleIP() && route.Device != "" && !route.Via.IsValid() {
			return true
		}
		// A neighbour entry outlives its pod for a while, so a second kube-proxy has to agree.
		return neighbours != nil && slices.Contains(slices.Concat(c.targetsElsewhere()...), target) &&
			slices.ContainsFunc(neighbours.Items, func(n evidence.Neighbour) bool { return n.Address == address && n.State == "REACHABLE" })
	})
}

// targetsElsewhere is where each other node that was seen sends the Service's ClusterIP.
func (c *carriage) targetsElsewhere() [][]netip.AddrPort {
	var all [][]netip.AddrPort
	packet := netstack.Packet{Protocol: c.protocol, To: ofFamily(c.behind.service.ClusterIPs, c.to.Addr()), ToPort: c.behind.port.Port}
	for _, node := range c.facts.Nodes.All() {
		if host := c.cluster.Host(node.Name); host != nil && node.Name != c.start.Name && packet.To.IsValid() {
			targets, _ := host.Targets(packet, "")
			all = append(all, targets)
		}
	}
	return all
}

// keepsStrangersAddress reports whether a request from outside goes on to another node as it came, which then answers the client directly.
func (c *carriage) keepsStrangersAddress(j journey.Journey) bool {
	first, last := j.Visits[0], j.Last()
	astray := last.Reply && j.Ending == journey.Misrouted || last.Fate == netstack.ReversePath
	astray = astray && last.Node != first.Node && !last.Wrapped || len(j.Crossings) > 0 && passes(j) && !c.from.address.IsValid()
	return c.origin() == journey.FromOutside && astray && first.Packet.From == first.Arrived.From && len(first.Doubts) == 0 && !j.RulesUnseen(first.Node)
}
