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

// throughService reports whether the socket that is dialled is one that kube-proxy serves.
func (c *carriage) throughService() bool {
	if c.behind == nil || c.behind.service == nil || c.behind.service.Headless || !c.to.Addr().IsValid() {
		return false
	}
	return !slices.ContainsFunc(c.members, func(m *member) bool { return c.socketOf(m) == c.to })
}

func isKubeProxys(rule *netfilter.Rule) bool {
	return rule.Table == "kube-proxy" || hasPrefix(rule.Chain, "KUBE-SERVICES", "KUBE-EXTERNAL-SERVICES", "KUBE-PROXY-FIREWALL", "KUBE-FW-", "KUBE-SOURCE-RANGES")
}

// limitsSources reports whether a rule is kube-proxy's rendering of loadBalancerSourceRanges.
func limitsSources(rule *netfilter.Rule) bool {
	return rule != nil && isKubeProxys(rule) && hasPrefix(rule.Chain, "KUBE-PROXY-FIREWALL", "KUBE-FW-", "KUBE-SOURCE-RANGES", "firewall")
}

// judgeKubeProxy finds what is wrong with kube-proxy on the first node, by the API alone.
func (c *carriage) judgeKubeProxy() {
	if !c.throughService() || c.start == nil || len(c.members) == 0 {
		return
	}
	if service := c.behind.service; service.LocalInternalTraffic && slices.Contains(service.ClusterIPs, c.to.Addr()) && !c.behind.servesOn(c.start.Name) {
		c.blame(c.noLocalEndpoint("internalTrafficPolicy", cite(service.Source, "%s: internalTrafficPolicy is Local", service.Title())))
		return
	}
	// Its rules outlive it, so with the node in view only they can say whether it is missed.
	if f, down, _ := c.proxyFault(c.start); down && c.cluster.Host(c.start.Name) == nil {
		f.strength, f.predicts, f.checks = min(f.strength, suggested), c.failures(), append(f.checks, c.nodeChecks(c.start.Name)...)
		c.blame(f)
	}
}

func (c *carriage) noLocalEndpoint(field string, shown observation) finding {
	service, node := c.behind.service, c.start.Name
	where := listOf(c.members, func(m *member) string { return m.node })
	return finding{
		code: diagnosis.ProxyNoLocalEndpoint, strength: seenIf(c.behind.complete), predicts: c.lost | c.refusal,
		brief:    fmt.Sprintf("%s drops it: the traffic policy is Local, and no endpoint runs there", node),
		summary:  fmt.Sprintf("%s has %s Local, and no endpoint on %s.", service.Title(), field, node),
		subjects: []string{service.Subject(), nodeSubject(node)},
		evidence: []observation{shown, cite(c.members[0].source, "its ready endpoints are on %s", where)},
		fix: []diagnosis.Fix{
			change(&service.Meta, c.set(service.Ref, "/spec/"+field, "Cluster"), "Let every node pass the request on."),
			advice("", "Run a pod on every node that takes traffic."),
		},
	}
}

// proxyToBlame holds the first node's Service rules against the API, and reports whether they settle the journey.
func (c *carriage) proxyToBlame(j journey.Journey) bool {
	if !c.throughService() || len(j.Visits) == 0 {
		return false
	}
	first := j.Visits[0]
	stopped := len(j.Visits) == 1 && j.Ending == journey.Stopped
	switch rule := first.Rule; {
	case first.Fate == netstack.Unknown, stopped && first.Hook == netfilter.Prerouting && rule != nil && !isKubeProxys(rule):
		return false
	case len(c.members) == 0:
		return true // the Service's own hop says why it has no endpoint
	case len(first.Doubts) > 0 && (!translated(first) || rule != nil && isKubeProxys(rule)):
		c.noteDoubts(j)
	case stopped && rule != nil && isKubeProxys(rule):
		c.droppedByProxy(first)
	case first.Fate == netstack.NoServer:
		c.staleRules(cite(c.rulesSource(first.Node), "IPVS on %s has no server for %s", first.Node, c.to))
	case !translated(first) && c.takenByNode():
		if !stopped {
			c.hop("proxy").unknown("a program on %s, such as a DNS cache, takes %s in kube-proxy's place, and is not evaluated", first.Node, c.to)
		}
		return !stopped
	case !translated(first):
		return c.noServiceRule(j)
	case c.behind.complete && !c.isEndpoint(destination(first.Packet)):
		return c.sentElsewhere(first)
	case c.keepsStrangersAddress(j):
		c.blameProxy(cite(c.rulesSource(first.Node), "%s sends %s on to %s, and no rule masquerades it", first.Node, c.to, destination(first.Packet)), false,
			fmt.Sprintf("kube-proxy's masquerade rule is missing on %s, so the pod's reply goes straight to the client, which does not know its address.", first.Node))
	default:
		return false
	}
	return true
}

func (c *carriage) isEndpoint(socket netip.AddrPort) bool {
	return slices.ContainsFunc(c.behind.members, func(m *member) bool {
		return len(m.addresses) == 0 || slices.Contains(m.addresses, socket.Addr()) && (m.port == 0 || m.port == int(socket.Port()))
	})
}

func (c *carriage) droppedByProxy(visit journey.Visit) {
	service, shown := c.behind.service, c.citeRule(visit.Node, visit.Rule)
	external := !slices.Contains(service.ClusterIPs, c.to.Addr())
	switch {
	case limitsSources(visit.Rule):
		client := "the client"
		if visit.Arrived.From.IsValid() {
			client = visit.Arrived.From.String()
		}
		c.blame(finding{
			code: diagnosis.NodePortFiltered, strength: seen, predicts: c.lost, subjects: []string{service.Subject()}, evidence: []observation{shown},
			brief:   fmt.Sprintf("%s is not in loadBalancerSourceRanges", client),
			summary: fmt.Sprintf("The loadBalancerSourceRanges of %s do not hold %s, so %s drops the request.", service.Title(), client, visit.Node),
			fix:     []diagnosis.Fix{change(&service.Meta, c.on(service.Ref, "edit"), "Add the client's network to loadBalancerSourceRanges.")},
		})
	case c.behind.servesOn(visit.Node) || visit.Fate == netstack.Rejected:
		c.staleRules(shown)
	case external && service.LocalTraffic != evidence.No:
		c.blame(c.noLocalEndpoint("externalTrafficPolicy", shown))
	case !external && !service.Whole():
		c.blame(c.noLocalEndpoint("internalTrafficPolicy", shown))
	case !service.LocalInternalTraffic:
		c.staleRules(shown)
	}
}

// noServiceRule judges a socket of the Service that the node's rules do not translate, and reports whether that is known.
func (c *carriage) noServiceRule(j journey.Journey) bool {
	node, service := c.start.Name, c.behind.service
	unseenRules := j.RulesUnseen(node)
	if c.plugin().replacesProxy || unseenRules || c.door != nil && c.door.balanced && c.to.Port() != uint16(c.door.port.NodePort) && !c.entersHere() {
		return unseenRules
	}
	if rule, found := find(j.Visits[0].Trail, skipsNAT); found {
		c.keptFromProxy(j.Visits[0], &rule)
		return true
	}
	primary, servedThere := c.servedElsewhere()
	if !servedThere {
		c.staleRules(cite(c.rulesSource(node), "no rule of %s sends %s on to a pod", node, c.to))
		return true
	}
	c.blame(finding{
		code: diagnosis.NodePortNotServed, strength: seen, predicts: c.failures(), subjects: []string{nodeSubject(node), service.Subject()},
		brief:    fmt.Sprintf("%s serves NodePorts at %s, and not at %s", node, primary.Addr(), c.to.Addr()),
		summary:  fmt.Sprintf("kube-proxy on %s serves NodePort %d at %s, and not at %s.", node, c.to.Port(), primary.Addr(), c.to.Addr()),
		evidence: []observation{cite(c.rulesSource(node), "the rules of %s send %s on to a pod, and leave %s alone", node, primary, c.to)},
		fix: []diagnosis.Fix{
			advice(c.walk.request(c.url, primary.Addr()), "Use that address."),
			advice(c.kubectl("kube-system", "edit", "configmap/kube-proxy"), "Add the network of %s to kube-proxy's nodePortAddresses, and restart kube-proxy. Its nftables and IPVS modes never serve loopback.", c.to.Addr()),
		},
		verify: c.walk.request(c.url, primary.Addr()),
	})
	return true
}

// servedElsewhere finds another address of the first node at which the NodePort is served.
func (c *carriage) servedElsewhere() (netip.AddrPort, bool) {
	if int(c.to.Port()) != c.behind.port.NodePort {
		return netip.AddrPort{}, false
	}
	addresses := slices.Clone(c.start.Internal)
	for _, link := range c.facts.Stack(c.start.Name).Links.Items {
		for _, own := range link.Addresses {
			addresses = append(addresses, own.Addr())
		}
	}
	address, found := find(addresses, func(address netip.Addr) bool {
		return address.Is4() == c.to.Addr().Is4() && address.IsGlobalUnicast() && address != c.to.Addr() &&
			slices.ContainsFunc(c.follow(c.protocol, netip.AddrPortFrom(address, c.to.Port())), func(j journey.Journey) bool {
				return len(j.Visits) > 0 && translated(j.Visits[0])
			})
	})
	return netip.AddrPortFrom(address, c.to.Port()), found
}

// staleRules blames kube-proxy for rules that differ from the API. Another node's, if they agree with it, rule out a change in between.
func (c *carriage) staleRules(shown observation) {
	alone := slices.ContainsFunc(c.targetsElsewhere(), func(targets []netip.AddrPort) bool { return every(targets, c.isEndpoint) })
	c.blameProxy(shown, alone, fmt.Sprintf("kube-proxy's rules on %s differ from what the API says of %s.", c.start.Name, c.behind.service.Title()))
}

// blameProxy blames kube-proxy's rules, or its absence if it is absent.
func (c *carriage) blameProxy(shown observation, sure bool, summary string) {
	node, service := c.start.Name, c.behind.service
	facts := []observation{shown, cite(c.members[0].source, "the ready endpoints are %s", listOf(c.members, func(m *member) string { return c.socketOf(m).String() }))}
	down, isDown, restart := c.proxyFault(c.start)
	if isDown {
		down.strength, down.predicts, down.evidence = max(down.strength, suggested), c.failures(), append(down.evidence, facts...)
		c.blame(down)
		return
	}
	f := finding{
		code: diagnosis.ProxyStaleRules, strength: seenIf(sure || c.watched != nil), predicts: c.failures(), subjects: []string{nodeSubject(node), service.Subject()},
		brief:    fmt.Sprintf("the rules of %s for %s are out of date", node, service.Path()),
		summary:  summary,
		evidence: facts,
		fix:      []diagnosis.Fix{advice(restart, "Restart kube-proxy on %s, so that it writes all its rules again. If they go again, look for a firewall reload that flushes them.", node)},
	}
	// With no trace of kube-proxy at all, something that cannot be seen may serve the Services.
	if restart == "" && !slices.ContainsFunc(c.journeys[0].Visits[0].Trail, func(r netfilter.Rule) bool { return r.Table == "kube-proxy" || strings.Contains(r.Text, "KUBE-") }) {
		f.strength, f.brief = candidate, ""
	}
	c.blame(f)
}
