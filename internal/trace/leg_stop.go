package trace

import (
	"cmp"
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
	case j.Ending == journey.Completed, j.Ending == journey.Outbound:
		f = c.notMasqueraded(j)
	case j.Ending == journey.Stopped && last.Rule != nil:
		f = c.firewallFault(j)
	case last.Fate == netstack.NotForwarding:
		f = c.forwardingOff(last)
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
	// An interface's own rp_filter, which is seldom shown, seldom loosens the node's.
	switch doubts := where(j.Doubts(), func(doubt string) bool { return !strings.Contains(doubt, ".rp_filter") }); {
	case f.proven:
	case len(doubts) > 0:
		f.strength, f.brief = candidate, ""
		f.summary += " That rests on a guess: " + doubts[0] + "."
	case len(j.Doubts()) > 0 && f.code == diagnosis.NodeRPFilter:
		f.strength = suggested
	}
	// A request that gets through refutes a fault that every one would meet.
	if effectsOf(c.tries)&served != 0 && !f.proven && !slices.ContainsFunc(c.journeys, passes) && len(c.addressesOf(c.url.Host).addresses) < 2 {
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

func passes(j journey.Journey) bool {
	return (j.Ending == journey.Completed || j.Ending == journey.Outbound) && !j.Last().Bypassed
}

// entersHere reports whether a stranger's connection is known to enter at the node that is looked into.
func (c *carriage) entersHere() bool { return c.door.certain && c.door.node == c.start }

// cleared reports whether all that bears on the connection was seen on the nodes, and lets it through.
func (c *carriage) cleared() bool {
	return every(c.journeys, func(j journey.Journey) bool { return passes(j) && len(j.Gaps) == 0 })
}

// clearedOn reports whether a node's own rules and routes are known to pass the connection on.
func (c *carriage) clearedOn(node string) bool {
	return every(c.journeys, func(j journey.Journey) bool {
		unseen := slices.ContainsFunc(j.Gaps, func(gap journey.Gap) bool { return gap.Node == node })
		return len(j.Visits) > 0 && !unseen && (passes(j) || j.Toward != "" && j.Toward != node && j.Ending == journey.Unseen)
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

// suspects lists what may stop a connection that starts inside the cluster, where nothing was found.
func (c *carriage) suspects() {
	var facts []observation
	var subjects []string
	for _, m := range c.members[:min(len(c.members), maxFarNodes)] {
		subjects = append(subjects, m.subject())
		for _, tries := range [][]evidence.Attempt{m.tries, m.dials} {
			if len(tries) > 0 {
				facts = append(facts, c.citeAll(tries))
			}
		}
	}
	suspect := func(code diagnosis.Code, predicts effect, summary, fix string) {
		c.blame(finding{
			code: code, strength: candidate, predicts: predicts, summary: summary, subjects: subjects,
			evidence: facts, fix: []diagnosis.Fix{{Text: fix}}, checks: c.nodeChecks(c.nodes...),
		})
	}
	if c.start == nil || c.behind != nil && len(c.members) == 0 {
		return
	}
	node := c.start.Name
	// A controller gives the same error for a closed port as for no route, and the pod is the first to ask.
	noWay := c.noWay
	if noWay == badGateway && len(facts) == 0 {
		noWay = 0
	}
	if len(c.far()) > 0 && len(c.overlayWorks) == 0 {
		suspect(diagnosis.OverlayBlocked, c.lost|noWay,
			fmt.Sprintf("Pod traffic from %s on %s to %s may be lost between the nodes.", c.from.name(), node, listOf(c.far(), itself)), c.allowTransport())
	}
	if c.clearedOn(node) {
		c.ruleOutNodes()
		return
	}
	if c.throughService() && !c.plugin().replacesProxy {
		suspect(diagnosis.ProxyStaleRules, c.failures(), fmt.Sprintf("kube-proxy on %s may have no rule, or an old one, for %s.", node, c.to), "Restart kube-proxy on the node, and read its log.")
	}
	if c.origin() == journey.FromPod && len(c.overlayWorks) == 0 {
		suspect(diagnosis.NodeForwardDropped, c.lost|c.noWay&unreachable, fmt.Sprintf("The FORWARD chain of %s may drop the pods' traffic.", listOf(c.nodes, itself)), "Accept forwarded traffic to and from the pod network.")
	}
}

func (c *carriage) allowTransport() string {
	return fmt.Sprintf("Allow %s between all nodes.", cmp.Or(c.plugin().transport, "the CNI's traffic, such as UDP 8472 or 4789 for VXLAN,"))
}

func (c *carriage) ruleOutNodes() {
	cleared := where(c.nodes, c.clearedOn)
	if dismissal := (diagnosis.Dismissal{Text: "the firewall, kube-proxy's rules and the routes of " + listOf(cleared, itself), Why: "the packet was walked through them, and passes"}); len(cleared) > 0 && !slices.Contains(c.ruledOut, dismissal) {
		c.ruledOut = append(c.ruledOut, dismissal)
	}
}

// nodeChecks gives the checks that would show more of some nodes: their state, or else their counters during a request.
func (c *carriage) nodeChecks(nodes ...string) []diagnosis.Check {
	var checks []diagnosis.Check
	if c.facts.Cluster.Server != "" && !c.target.NodeAccess {
		checks = append(checks, diagnosis.Check{Where: onClient, Command: c.again("--nodes"), Why: "looks inside the nodes, through a short-lived privileged pod on each"})
	}
	unseen := where(nodes, func(node string) bool {
		return c.cluster.Host(node) == nil || slices.ContainsFunc(c.journeys, func(j journey.Journey) bool {
			return slices.ContainsFunc(j.Gaps, func(gap journey.Gap) bool { return gap.Node == node && strings.HasSuffix(gap.What, "rules") })
		}) && !c.asked(evidence.Inspect{Node: node, Part: evidence.NetworkPart})
	})
	for _, node := range unseen {
		checks = append(checks, c.check(evidence.Inspect{Node: node, Part: evidence.NetworkPart}, "saves the node's rules and routes; add the file to this trace with -f"))
	}
	if len(unseen) == 0 {
		checks = append(checks, c.watchChecks(nodes)...)
	}
	return checks
}
