package trace

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// maxOtherNodes limits the nodes that are tried for comparison.
const maxOtherNodes = 2

// comparisons are what other tries show about a connection that fails at the cluster's edge.
type comparisons struct {
	// otherPort works on the same node and leads to the same pods. otherNode works on the same port.
	otherPort, otherNode []evidence.Attempt
	// fromNode works when sent from a node.
	fromNode []evidence.Attempt
}

func (w *walk) compare(door *entry) comparisons {
	var c comparisons
	address := w.failingAddress()
	reached := func(at netip.Addr, port int) []evidence.Attempt {
		return where(w.facts.Attempts, func(a evidence.Attempt) bool {
			return a.From == w.clientName && a.Way == evidence.Direct && a.Port == port && isReached(a) &&
				(a.Address == at || !a.Address.IsValid() && a.Name == w.url.Host && at == address)
		})
	}
	c.fromNode = where(w.inside, func(a evidence.Attempt) bool { return a.Way == evidence.Direct && w.node(a.From) != nil })
	if door.service == nil || !door.certain || !address.IsValid() {
		return c
	}
	for _, sibling := range door.service.Ports.Value {
		port := sibling.NodePort
		if door.nodePort != door.port.NodePort || door.nodePort == 0 {
			port = sibling.Port
		}
		if sibling.Protocol == evidence.TCP && port != 0 && port != w.url.Port {
			w.askOnFailure(noConnection, evidence.Probe{Aim: evidence.Aim{Way: evidence.Direct, Address: address, Port: port}, Tries: 1})
			c.otherPort = reached(address, port)
			break
		}
	}
	if door.node == nil || !door.node.Has(address) || door.nodePort != door.port.NodePort {
		return c
	}
	// The nodes that run an endpoint tell most: through them, the request crosses no overlay.
	others := where(w.facts.Nodes.All(), func(n *evidence.Node) bool { return n != door.node && door.behind.servesOn(n.Name) })
	for _, node := range others[:min(len(others), maxOtherNodes)] {
		peers := node.Internal
		if slices.Contains(door.node.External, address) {
			peers = node.External
		}
		if peer, found := find(peers, func(a netip.Addr) bool { return a.Is4() == address.Is4() }); found {
			w.askOnFailure(noConnection, w.probe(peer, w.url.Port, 1))
			c.otherNode = append(c.otherNode, reached(peer, w.url.Port)...)
		}
	}
	return c
}

func (w *walk) failingAddress() netip.Addr {
	if try, found := find(w.tries, ending(noConnection)); found && try.Address.IsValid() {
		return try.Address
	}
	return w.addressesOf(w.url.Host).first()
}

// bracketEntry lists what can stop a connection between the client and the first pod. Only a look inside the nodes
// can tell these apart, so they stay candidates, ranked by what else works.
func (w *walk) bracketEntry(door *entry, behind *backend) {
	if behind == nil || door.step == nil || door.forwarded {
		return
	}
	c := w.compare(door)
	if w.symptoms&cutShort != 0 && w.worksFrom != nil {
		w.add(door.step, finding{
			code: diagnosis.OverlayMTU, strength: candidate, predicts: cutShort, subjects: []string{door.step.subject},
			summary: "The start of the reply arrives and the rest does not: large packets may be lost on the way.", evidence: []observation{w.citeAll(w.inside)},
			fix:    []diagnosis.Fix{{Text: "Lower the CNI's MTU to what the network between the nodes carries, less the overlay's headers."}},
			checks: []diagnosis.Check{onNode(subjectName(door), "ip link", "shows each interface's MTU")},
		})
	}
	if w.symptoms&noConnection == 0 {
		return
	}
	node, subject := "NODE", door.step.subject
	if door.node != nil {
		node, subject = door.node.Name, door.node.Subject()
	} else if door.service != nil {
		subject = door.service.Subject()
	}
	var facts []observation
	for _, working := range [][]evidence.Attempt{where(w.inside, func(a evidence.Attempt) bool { return a.Way == evidence.ViaForward }), c.otherPort, c.otherNode, c.fromNode} {
		if len(working) > 0 {
			facts = append(facts, w.citeAll(working[:1]))
		}
	}
	port := w.url.Port
	firewall := onNode(node, "sudo iptables-save -c; sudo nft list ruleset", "shows the node's rules; the counter of a rule that drops the request grows with each try")
	arrivals := onNode(node, fmt.Sprintf("sudo tcpdump -ni any -c 10 tcp port %d", port), "shows whether the request arrives at all, if you repeat it meanwhile")
	suspect := func(code diagnosis.Code, predicts effect, check diagnosis.Check, summary, fix string) {
		w.add(door.step, finding{
			code: code, strength: candidate, predicts: predicts, summary: summary, subjects: []string{subject},
			evidence: facts, fix: []diagnosis.Fix{{Text: fix}}, checks: []diagnosis.Check{check},
		})
	}
	filtered := func() {
		suspect(diagnosis.NodePortFiltered, noConnection, firewall,
			fmt.Sprintf("The firewall of %s may drop or reject port %d.", subjectName(door), port), fmt.Sprintf("Allow TCP port %d in the node's firewall.", port))
		suspect(diagnosis.NodeFilteredUpstream, timedOut|unreachable, arrivals,
			fmt.Sprintf("A security group or a firewall on the way may keep port %d from %s.", port, subjectName(door)), fmt.Sprintf("Allow TCP port %d from the client to the node.", port))
	}
	if len(c.otherPort) > 0 {
		w.ruledOut = append(w.ruledOut, diagnosis.Dismissal{
			Text: "forwarding on the node, and the overlay", Why: fmt.Sprintf("port %d at the same address leads to the same pods, and works", c.otherPort[0].Port),
		})
		filtered()
		suspect(diagnosis.ProxyStaleRules, refused, firewall, "kube-proxy may have no rule for this port.", "Restart kube-proxy on the node, and read its log.")
		return
	}
	crosses := door.node != nil && slices.ContainsFunc(behind.inRotation(), func(m *member) bool { return m.node != "" && m.node != node })
	overlay := func() {
		suspect(diagnosis.OverlayBlocked, timedOut, overlayCheck(node),
			fmt.Sprintf("Pod traffic from %s to %s may be lost between the nodes.", node, listOf(behind.inRotation(), func(m *member) string { return m.node })),
			"Allow the CNI's traffic between all nodes, such as UDP 8472 or 4789 for VXLAN.")
	}
	suspect(diagnosis.ProxyNotRunning, refused, diagnosis.Check{Where: onClient, Command: w.kubectl("kube-system", "get", "pods", "-o", "wide"), Why: "shows whether kube-proxy runs on the node"},
		fmt.Sprintf("kube-proxy may not run on %s, so that nothing serves the port.", subjectName(door)), "Get kube-proxy running on the node.")
	if !door.certain && door.nodePort != 0 {
		suspect(diagnosis.NodePortNotServed, refused, firewall, "If this is a second address of a node, kube-proxy may serve NodePorts only on its first.", "Use the node's InternalIP, or set nodePortAddresses.")
	}
	overlayFirst := crosses && len(c.otherNode) > 0 && len(c.fromNode) == 0
	if overlayFirst {
		overlay()
	}
	filtered()
	if door.service != nil || !behind.members[0].hostNetwork() {
		suspect(diagnosis.NodeForwardDropped, timedOut|unreachable, firewall,
			fmt.Sprintf("The FORWARD chain of %s may drop what it should pass on to pods.", subjectName(door)), "Accept forwarded traffic to and from the pod network.")
	}
	if crosses && !overlayFirst {
		overlay()
	}
}

func subjectName(door *entry) string {
	if door.node == nil {
		return "the node"
	}
	return door.node.Name
}

func overlayCheck(node string) diagnosis.Check {
	return onNode(node, "sudo tcpdump -ni any -c 10 udp port 8472 or udp port 4789 or ip proto 4",
		"shows the overlay's packets; run it on both nodes, repeat the request, and see whether what leaves one reaches the other")
}

// bracketBackend lists what can stop a connection between a controller and pods that answer when asked directly.
func (w *walk) bracketBackend(router, behind *backend) {
	const lost = badGateway | gatewayTimeout | silent | cutShort
	if (w.symptoms|effectsOf(w.inside))&lost == 0 || behind.podStep == nil {
		return
	}
	serving := behind.inRotation()
	// Where the API server fails to reach only some pods, those are the ones that are cut off.
	if cut := where(serving, func(m *member) bool { return every(m.dials, ending(noConnection)) }); len(cut) > 0 {
		serving = cut
	}
	var facts []observation
	var subjects []string
	for _, m := range serving[:min(len(serving), 3)] {
		subjects = append(subjects, m.subject())
		for _, tries := range [][]evidence.Attempt{m.tries, m.dials} {
			if len(tries) > 0 {
				facts = append(facts, w.citeAll(tries))
			}
		}
	}
	if policy := w.policyOver(serving); policy != nil {
		w.add(behind.podStep, finding{
			code: diagnosis.PolicyDenied, strength: candidate, predicts: lost,
			summary:  fmt.Sprintf("%s selects these pods, and may not admit the controller. Its rules were not evaluated.", policy.Title()),
			subjects: []string{policy.Subject()}, evidence: facts,
			fix:    []diagnosis.Fix{change(&policy.Meta, "", "Admit traffic from the controller's namespace.")},
			checks: []diagnosis.Check{{Where: onClient, Command: w.on(policy.Ref, "describe"), Why: "shows whom it admits"}},
		})
	}
	for _, from := range router.inRotation() {
		if remote := where(serving, func(m *member) bool { return m.node != "" && from.node != "" && m.node != from.node }); len(remote) > 0 {
			w.add(behind.podStep, finding{
				code: diagnosis.OverlayBlocked, strength: candidate, predicts: lost,
				summary:  fmt.Sprintf("Pod traffic from the controller on %s to %s may be lost between the nodes.", from.node, listOf(remote, func(m *member) string { return m.name + " on " + m.node })),
				subjects: subjects, evidence: facts,
				fix:    []diagnosis.Fix{{Text: "Allow the CNI's traffic between all nodes, such as UDP 8472 or 4789 for VXLAN."}},
				checks: []diagnosis.Check{overlayCheck(from.node)},
			})
			return
		}
	}
}

// policyOver returns a NetworkPolicy that may select one of the members, or nil.
func (w *walk) policyOver(members []*member) *evidence.NetworkPolicy {
	for _, m := range members {
		if m.pod == nil {
			continue
		}
		w.list(evidence.Listing{Kind: evidence.KindNetworkPolicy, Namespace: m.pod.Namespace})
		for _, policy := range w.facts.Policies.In(m.pod.Namespace) {
			if policy.Pods.Selects(m.pod.Labels, m.pod.AllLabels) != evidence.No {
				return policy
			}
		}
	}
	return nil
}
