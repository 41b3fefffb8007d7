package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

// portKeepers listen on a port only to reserve it for the NAT rule, or to do the rule's work where it does not apply.
var portKeepers = []string{"kube-proxy", "kubelet", "k3s", "rke2", "hyperkube", "containerd", "crio", "conmon", "docker", "cilium"}

// judgeNodePortClaims finds a port of a node that two parties claim, where the request meets the wrong one.
func (w *walk) judgeNodePortClaims(name *naming, door *entry) {
	node := w.nodeAt(name.addresses...)
	if node == nil && w.isOwnAddress(name.first()) {
		node = w.clientNode()
	}
	if node == nil || door.step == nil {
		return
	}
	defer func(ceiling strength) { w.ceiling = ceiling }(w.ceiling)
	w.ceiling = seen
	if !w.controllerLockedOut(door) {
		w.portShadowed(name, node)
	}
}

// controllerLockedOut finds that the host's own controller waits for the port on which another has answered.
func (w *walk) controllerLockedOut(door *entry) bool {
	ingresses := w.ingressesFor(w.host)
	if w.symptoms&(unrouted|wrongName) == 0 || w.routedOn || door.behind == nil || !door.certain || len(ingresses) == 0 {
		return false
	}
	controllers, _ := w.controllers()
	for _, c := range controllers {
		if c.Claims(ingresses[0]) != nil {
			continue
		}
		waiting := []*evidence.Pod{w.facts.Pods.Get(c.meta.Ref)}
		if service, _, found := w.frontOf(c); found && service != door.service && awaitsAddress(service) {
			w.list(evidence.Listing{Kind: evidence.KindPod, Selector: evidence.Labels{serviceLBLabel: service.Name}})
			waiting = append(waiting, w.serviceLBPods(service)...)
		}
		for _, pod := range waiting {
			if pod == nil || !slices.Contains(w.hostPorts(pod), evidence.ContainerPort{Port: w.url.Port, Protocol: evidence.TCP}) {
				continue
			}
			// A spare pod of the controller that did answer locks nobody out.
			if f, found := w.hostPortConflict(pod); found && !slices.ContainsFunc(door.behind.members, func(m *member) bool { return m.pod != nil && m.pod.Owner.Name != "" && m.pod.Owner == pod.Owner }) {
				f.predicts = unrouted | wrongName
				f.summary += fmt.Sprintf(" So the request never reaches %s, which serves %s.", c.Name(), ingresses[0].Title())
				w.add(door.step, f)
				w.yieldTo(f)
				return true
			}
		}
	}
	return false
}

// yieldTo withdraws what was found of a controller that the request was never meant for.
func (w *walk) yieldTo(fault finding) {
	for _, f := range w.findings {
		if (f.at.hop == "ingress" || f.at.hop == "tls") && f.predicts&fault.predicts != 0 {
			f.strength = candidate
		}
	}
}

// portShadowed finds a program that listens on a node's port in vain, because NAT comes before any socket.
func (w *walk) portShadowed(name *naming, node *evidence.Node) {
	port, onNode := w.url.Port, w.clientNode() == node
	host := cmp.Or(w.facts.Hosts[node.Name], &evidence.Host{})
	listeners := host.Listeners
	if onNode {
		listeners = slices.Concat(w.client.Listeners, listeners)
		if w.symptoms != 0 {
			w.ask(evidence.PortOwner{Port: port})
		}
		if host.Stack.Links == nil {
			host = w.client
		}
	}
	listener, found := find(listeners, func(l evidence.Listener) bool { return l.Port == port && l.Accepts(name.first()) })
	if !found || listener.Program == "" || slices.ContainsFunc(portKeepers, func(keeper string) bool { return strings.HasPrefix(listener.Program, keeper) }) {
		return
	}
	rule, diverted := w.natBefore(host, name.first(), onNode)
	taker := w.entryAt(slices.Concat(node.Internal, node.External), port)
	if taker != nil && taker.service == nil && taker.pods[0].Spec.Value.HostNetwork {
		taker = nil // the listener is that pod's own
	}
	if diverted == evidence.No || diverted == evidence.Unknown && (taker == nil || name.first() == netip.IPv6Loopback()) {
		return
	}
	f := finding{
		code: diagnosis.ClientPortShadowed, strength: suggested, subjects: []string{fmt.Sprintf("port/%d", port), node.Subject()},
		evidence: []observation{cite(listener.Source, "%s (pid %d) listens on %s of %s", listener.Program, listener.PID, listening(listener), node.Name)},
		fix:      []diagnosis.Fix{advice("", "Remove that rule, which nothing in the cluster accounts for, or stop what made it. A pod that is gone may have left it behind.")},
	}
	who := "a NAT rule"
	if taker != nil {
		who = w.shadowedBy(taker, &f)
	}
	if diverted == evidence.Yes {
		f.evidence = append(f.evidence, rule)
	}
	f.brief = fmt.Sprintf("%s takes port %d before %s sees it", who, port, listener.Program)
	f.summary = fmt.Sprintf("%s listens on port %d of %s, but never gets the request: %s takes it first.", listener.Program, port, node.Name, who)
	// Which of the two was meant shows only if the one that answers has no use for the request.
	_, hasNear := w.nearHost()
	switch {
	case taker == nil && w.facts.Listed(exposedServices) && w.facts.Listed(podsOn(node)):
		f.predicts = anyFailure &^ (unresolved | proxyFailed)
		w.withdraw(diagnosis.NodePortNotServed)
	case taker != nil && w.symptoms&unrouted != 0 && !w.routedOn && !hasNear && len(w.ingressesFor(w.host)) == 0 && w.hasFinding(diagnosis.IngressNoRoute):
		f.predicts = unrouted
		w.yieldTo(f)
	}
	w.add(w.stepAt(name.step.order+1, "client", socket(name.first(), port)), f)
	w.steps[name.step.order+1].unknown("%s", f.brief)
}

func (w *walk) hasFinding(code diagnosis.Code) bool {
	return slices.ContainsFunc(w.findings, func(f *finding) bool { return f.code == code && f.strength > candidate })
}

func (w *walk) withdraw(code diagnosis.Code) {
	w.findings = slices.DeleteFunc(w.findings, func(f *finding) bool { return f.code == code })
}

// shadowedBy names the part of the cluster that has the port, and says how to get it back.
func (w *walk) shadowedBy(taker *entry, f *finding) (who string) {
	var owner *evidence.Meta
	if taker.service != nil {
		owner, who = &taker.service.Meta, taker.service.Title()
	} else {
		owner, who = w.claimant(taker.pods[0]), "the hostPort of "+taker.pods[0].Title()
	}
	f.subjects = append(f.subjects, owner.Subject())
	f.evidence = append(f.evidence, cite(owner.Source, "%s has %s of the node, by NAT, which no list of sockets shows", owner.Title(), taker.portName()))
	f.fix = []diagnosis.Fix{change(owner, w.on(owner.Ref, "edit"), "Move %s to another port, or move the program.", owner.Title())}
	if isBundledTraefik(owner) {
		f.fix = append([]diagnosis.Fix{dropBundledTraefik}, f.fix...)
	}
	return who
}

// natBefore reports whether a host's rules send the request elsewhere than to its own sockets, and cites the rule that does.
func (w *walk) natBefore(host *evidence.Host, address netip.Addr, own bool) (observation, evidence.Truth) {
	model := netstack.Of(&host.Stack)
	if model == nil || !address.IsValid() || model.Owner(address) == nil {
		return observation{}, evidence.Unknown
	}
	packet := netstack.Packet{Protocol: evidence.TCP, To: address, ToPort: w.url.Port}
	passages := model.Receive(packet, model.Owner(address).Name)
	if own {
		passages = model.Send(packet)
	}
	rewritten := func(p netstack.Passage) bool {
		return p.Packet.To.IsValid() && (p.Packet.To != address || p.Packet.ToPort != packet.ToPort)
	}
	switch {
	case every(passages, rewritten):
		first := passages[0]
		shown := cite(model.Owner(address).Source, "the node's rules send it to %s", socket(first.Packet.To, first.Packet.ToPort))
		if rule, found := find(first.Trail, func(r netfilter.Rule) bool {
			return strings.Contains(strings.ToLower(r.Text), "dnat --to") || strings.Contains(r.Text, "dnat to")
		}); found {
			shown.text += ", by " + rule.Place()
		}
		return shown, evidence.Yes
	case len(model.Gaps(address)) == 0 && every(passages, func(p netstack.Passage) bool { return p.Fate == netstack.Delivered && !rewritten(p) }):
		return observation{}, evidence.No
	default:
		return observation{}, evidence.Unknown
	}
}
