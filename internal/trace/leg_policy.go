package trace

import (
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

// judgePolicies evaluates the NetworkPolicies for each member, with the source address that its node sees.
func (c *carriage) judgePolicies() {
	judge := func(to party, port int) {
		if f, denied := c.policyVerdict(c.sourceAt(to), to, c.protocol, port); denied {
			if f.predicts = c.failures(); c.answeredBy(to) {
				f.strength = candidate
			}
			c.blame(f)
		}
	}
	if c.behind == nil && c.to.Addr().IsValid() && c.from.pod != nil {
		judge(party{address: c.to.Addr()}, int(c.to.Port()))
	}
	for _, m := range c.members[:min(len(c.members), maxProbedPods)] {
		if m.port != 0 && (m.pod != nil || m.ref.Name == "") {
			judge(party{pod: m.pod, node: c.node(m.node), address: c.socketOf(m).Addr()}, m.port)
		}
	}
}

// answeredBy reports whether the sender itself has reached a pod, whatever a policy says.
func (c *carriage) answeredBy(to party) bool {
	return c.from.pod != nil && slices.ContainsFunc(c.facts.Attempts, func(a evidence.Attempt) bool {
		return a.From == c.from.pod.Subject() && a.Way == evidence.Direct && a.Address == to.address && a.Outcome.Reached() && c.protocol == evidence.TCP
	})
}

// unenforcedPolicies dismisses the policies that are in view and would deny a connection which works.
func (c *carriage) unenforcedPolicies() {
	for _, m := range c.members {
		if m.pod != nil && m.port != 0 && len(c.facts.Policies.In(m.pod.Namespace)) > 0 {
			to := party{pod: m.pod, node: c.node(m.node), address: c.socketOf(m).Addr()}
			c.policyVerdict(c.sourceAt(to), to, c.protocol, m.port)
		}
	}
}

// sourceAt is the sender as a pod's node sees it, after any masquerade.
func (c *carriage) sourceAt(to party) party {
	for _, j := range c.journeys {
		visits := j.Request()
		if len(visits) == 0 || visits[0].Fate != netstack.Left || visits[0].Packet.To != to.address || to.pod == nil {
			continue
		}
		// Policy is enforced before the masquerade of the node that enforces it.
		if first := visits[0]; first.Packet.From != first.Arrived.From && to.node != c.start {
			return party{c.from.pod, c.from.node, first.Packet.From}
		}
		return c.from
	}
	if c.door != nil && c.door.service != nil && c.door.service.LocalTraffic != evidence.Yes && c.start != nil && to.node != c.start {
		return party{address: ofFamily(c.start.Internal, to.address)}
	}
	return c.from
}
