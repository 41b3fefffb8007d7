package trace

import (
	"fmt"
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

const excludeLabel = "node.kubernetes.io/exclude-from-external-load-balancers"

var (
	allL2Advertisements  = evidence.Listing{Kind: evidence.KindL2Advertisement}
	allBGPAdvertisements = evidence.Listing{Kind: evidence.KindBGPAdvertisement}
)

// announcement is the search for a node that tells the network where an address of MetalLB's is.
type announcement struct {
	*walk
	door    *entry
	address netip.Addr
	pool    *evidence.AddressPool
	fault   finding
}

// judgeAnnouncement finds an address that works on the nodes, where kube-proxy takes it, and nowhere else.
func (w *walk) judgeAnnouncement(at *step, door *entry, address netip.Addr) {
	const lost = timedOut | unreachable
	answers := slices.ContainsFunc(w.facts.Attempts, func(a evidence.Attempt) bool {
		return a.From == w.clientName && a.Address == address && a.Way == evidence.Direct && isReached(a) && w.target.IsURL() && len(w.tries) > 0 && !a.Source.Before(w.tries[0].Source)
	})
	failing := w.symptoms&lost != 0
	if !address.IsValid() || answers || len(w.tries) > 0 && !failing || w.nodeAt(address) != nil || w.clientNode() != nil {
		return
	}
	if w.target.IsURL() {
		w.askOnFailure(lost, allPools)
	}
	pool, found := find(w.facts.AddressPools.All(), func(p *evidence.AddressPool) bool { return p.Has(address) })
	if !found {
		return
	}
	for _, scope := range append([]evidence.Listing{allL2Advertisements, allBGPAdvertisements, allNodes}, metalLBPods...) {
		w.list(scope)
	}
	a := &announcement{walk: w, door: door, address: address, pool: pool, fault: finding{
		code: diagnosis.LBNotAnnounced, predicts: lost, subjects: []string{door.service.Subject(), pool.Subject()},
		evidence: []observation{cite(door.service.Source, "%s has the address %s, of %s", door.service.Title(), address, pool.Title())},
	}}
	if a.judge(); a.fault.strength > candidate || failing {
		defer func(ceiling strength) { w.ceiling = ceiling }(w.ceiling)
		w.ceiling = seen
		w.add(at, a.fault)
	}
}

func (a *announcement) silent(how strength, fix diagnosis.Fix, shown observation, format string, args ...any) {
	f := &a.fault
	f.strength, f.brief, f.fix, f.evidence = how, fmt.Sprintf("nothing announces %s", a.address), []diagnosis.Fix{fix}, append(f.evidence, shown)
	f.summary = fmt.Sprintf("MetalLB does not announce %s, so other machines cannot find it: %s.", a.address, fmt.Sprintf(format, args...))
}

func (a *announcement) advertises(ad *evidence.Advertisement) bool {
	byLabels := len(ad.PoolSelectors) > 0 && anySelects(ad.PoolSelectors, &a.pool.Meta) != evidence.No
	ofPool := len(ad.Pools)+len(ad.PoolSelectors) == 0 || slices.Contains(ad.Pools, a.pool.Name) || byLabels
	return ad.Namespace == a.pool.Namespace && ofPool && anySelects(ad.Services, &a.door.service.Meta) != evidence.No
}

func (a *announcement) judge() {
	f, namespace := &a.fault, a.pool.Namespace
	listed := func(scope evidence.Listing) bool {
		scope.Namespace = namespace
		return a.facts.Listed(scope)
	}
	f.summary = fmt.Sprintf("MetalLB may not announce %s, or the client's network may not hear it.", a.address)
	f.fix = []diagnosis.Fix{advice("", "See that an advertisement selects %s, and that the network lets a node answer for an address that is not its own. Clouds and Wi-Fi often do not.", a.pool.Title())}
	f.checks = []diagnosis.Check{{Where: onClient, Command: a.on(a.door.service.Ref, "describe"), Why: `shows an event "announcing from node" if a speaker has taken the address`}}
	complete := listed(allL2Advertisements) && listed(allBGPAdvertisements)
	if !complete {
		f.checks = append([]diagnosis.Check{{Where: onClient, Command: a.kubectl("", "get", "l2advertisements,bgpadvertisements", "-A", "-o", "yaml"), Why: "shows what MetalLB is told to announce"}}, f.checks...)
	}
	all := a.facts.Advertisements.All()
	switch ads := where(all, a.advertises); {
	case len(ads) > 0:
		a.judgeNodes(ads, complete)
	case listed(allL2Advertisements):
		shown := cite(a.pool.Source, "no advertisement selects %s", a.pool.Title())
		if len(all) > 0 {
			shown = cite(all[0].Source, "%s does not select %s for this Service", all[0].Title(), a.pool.Title())
		}
		manifest := fmt.Sprintf(`{"apiVersion":"metallb.io/v1beta1","kind":"L2Advertisement","metadata":{"generateName":"%s-","namespace":%q},"spec":{"ipAddressPools":[%q]}}`, a.pool.Name, namespace, a.pool.Name)
		a.silent(seenIf(complete), advice(a.create(manifest), "Advertise the pool."), shown, "no advertisement selects its pool")
	}
}

// judgeNodes narrows the nodes down as the speakers do, and blames the step that leaves none.
func (a *announcement) judgeNodes(ads []*evidence.Advertisement, complete bool) {
	ad, nodes := ads[0], a.facts.Nodes.All()
	if !a.facts.Listed(allNodes) || len(nodes) == 0 {
		return
	}
	if behind := a.door.behind; a.door.service.LocalTraffic == evidence.Yes && behind != nil && behind.complete && every(behind.inRotation(), func(m *member) bool { return a.node(m.node) != nil }) {
		nodes = where(nodes, func(n *evidence.Node) bool { return behind.servesOn(n.Name) })
		a.fault.evidence = append(a.fault.evidence, cite(a.door.service.Source, "its traffic policy is Local, so only %s may announce it", listOf(nodes, nameOfNode)))
	}
	selected := where(nodes, func(n *evidence.Node) bool {
		return slices.ContainsFunc(ads, func(ad *evidence.Advertisement) bool { return anySelects(ad.Nodes, &n.Meta) != evidence.No })
	})
	included := where(selected, func(n *evidence.Node) bool { _, excluded := n.Labels[excludeLabel]; return !excluded })
	speakers, allSpeakers := a.podsOfMetalLB("speaker")
	onIncluded := where(speakers, func(pod *evidence.Pod) bool {
		return pod.Node == "" || slices.ContainsFunc(included, func(n *evidence.Node) bool { return n.Name == pod.Node })
	})
	controllers, _ := a.podsOfMetalLB("controller")
	switch {
	case len(selected) == 0:
		a.silent(seenIf(complete), change(&ad.Meta, a.on(ad.Ref, "edit"), "Make its nodeSelectors take a node that can announce the address."),
			cite(ad.Source, "%s selects the nodes with %s", ad.Title(), listOf(ad.Nodes, evidence.Selector.String)), "%s selects no node that could", ad.Title())
	case len(included) == 0: // older speakers, and those started with --ignore-exclude-lb, pay the label no heed
		node := selected[0]
		a.silent(suggested, advice(a.on(node.Ref, "label", excludeLabel+"-"), "Take the label off, or start the speakers with --ignore-exclude-lb."),
			cite(node.Source, "%s has the label %s", listOf(selected, nameOfNode), excludeLabel), "every node that could is labelled to be left out of load balancers")
	case every(onIncluded, func(pod *evidence.Pod) bool { return pod.Ready == evidence.No }):
		pod := onIncluded[0]
		a.silent(seenIf(allSpeakers && pod.State != evidence.PodRunning), advice(a.lasthop(argument(pod.Ref), "-n", pod.Namespace), "Get the speaker running. This says why it does not:"),
			cite(pod.Source, "%s", podStatus(pod)), "no speaker is ready on a node that could")
	case len(onIncluded) == 0 && allSpeakers && len(speakers)+len(controllers) > 0:
		a.silent(seen, advice(a.kubectl(a.pool.Namespace, "describe", "daemonsets"), "Get a speaker onto that node. It needs a namespace that allows privileged pods, and to tolerate the node's taints:"),
			cite(included[0].Source, "no speaker runs on %s", listOf(included, nameOfNode)), "no speaker runs on a node that could")
	case every(ads, func(ad *evidence.Advertisement) bool { return ad.Kind == evidence.KindL2Advertisement }):
		a.judgeSegment(ads, included)
	default:
		a.fault.summary = fmt.Sprintf("MetalLB's BGP sessions, which are not evaluated, may not carry %s to the client's router.", a.address)
		a.fault.fix = []diagnosis.Fix{advice("", "See that the router has a session with the speakers, and a route to %s.", a.address)}
	}
}

func nameOfNode(node *evidence.Node) string { return node.Name }

// judgeSegment finds ARP answers that nobody asks for. A router may still be set to send the pool to the nodes' network.
func (a *announcement) judgeSegment(ads []*evidence.Advertisement, nodes []*evidence.Node) {
	var networks []netip.Prefix
	fromNodes, hasInterface := true, false
	for _, node := range nodes {
		host := a.facts.Hosts[node.Name]
		if host == nil || host.Stack.Links == nil {
			fromNodes = false
			networks = append(networks, where(slices.Concat(node.Calico, a.client.Addresses), func(p netip.Prefix) bool { return slices.ContainsFunc(node.Internal, p.Contains) })...)
			continue
		}
		for _, link := range host.Stack.Links.Items {
			networks = append(networks, where(link.Addresses, func(p netip.Prefix) bool { return !p.IsSingleIP() && p.Addr().IsGlobalUnicast() })...)
			hasInterface = hasInterface || slices.ContainsFunc(ads, func(ad *evidence.Advertisement) bool {
				return len(ad.Interfaces) == 0 || slices.Contains(ad.Interfaces, link.Name)
			})
		}
	}
	networks = where(networks, func(p netip.Prefix) bool { return p.Addr().Is4() == a.address.Is4() })
	switch f, ad := &a.fault, ads[0]; {
	case fromNodes && !hasInterface:
		a.silent(suggested, change(&ad.Meta, a.on(ad.Ref, "edit"), "Name the nodes' own interface in it, or none."),
			cite(ad.Source, "%s announces only on %s", ad.Title(), listOf(ad.Interfaces, itself)), "no node has the interface that %s names", ad.Title())
	case len(networks) > 0 && !slices.ContainsFunc(slices.Concat(networks, a.client.Addresses), func(p netip.Prefix) bool { return p.Contains(a.address) }):
		segments := listOf(networks, func(p netip.Prefix) string { return p.Masked().String() })
		if f.strength, f.brief = candidate, fmt.Sprintf("%s is outside the nodes' network", a.address); fromNodes {
			f.strength = suggested
		}
		f.summary = fmt.Sprintf("%s is outside the nodes' network, so no machine asks for it where MetalLB answers.", a.address)
		f.evidence = append(f.evidence, cite(nodes[0].Source, "the nodes are on %s", segments))
		f.fix = []diagnosis.Fix{change(&a.pool.Meta, a.on(a.pool.Ref, "edit"), "Give the pool free addresses of the nodes' network, or route the pool to a node.")}
	}
}
