package netpol

import (
	"maps"
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
)

// NameLabel is on every namespace, whether or not its manifest says so.
const NameLabel = "kubernetes.io/metadata.name"

// matchesPort looks a named port up in the pod that takes the connection, whichever end the policy guards.
func (c Connection) matchesPort(ports evidence.PortRange) answer {
	switch pod := c.To.Pod; {
	case ports.Protocol != c.Protocol:
		return no
	case ports.Port.IsZero():
		return yes
	case c.Port == 0:
		return unknown(UnseenPod)
	case ports.Port.Name == "":
		return known(ports.Port.Number <= c.Port && c.Port <= max(ports.Port.Number, ports.End))
	case pod == nil:
		return no
	case !pod.Spec.Known:
		return unknown(UnseenPod)
	default:
		return known(slices.ContainsFunc(pod.Spec.Value.Ports(), func(declared evidence.ContainerPort) bool {
			return declared.Name == ports.Port.Name && declared.Port == c.Port && declared.Protocol == c.Protocol
		}))
	}
}

func (c Cluster) matchesPeer(peer evidence.PolicyPeer, home string, connection Connection, direction Direction) answer {
	_, other := connection.Ends(direction)
	masked := direction == Ingress && connection.MaskedBy != ""
	if peer.Block.IsValid() {
		inside := inBlock(peer, other)
		if other.Pod != nil && !other.onHost() && !masked {
			return answerOf(c.BlocksMatchPods, BlockOverPod).and(inside)
		}
		return inside
	}
	if other.Pod == nil {
		return no
	}
	matches := known(other.Pod.Namespace == home)
	if peer.Namespaces != nil {
		matches = c.selectsNamespace(*peer.Namespaces, other.Pod.Namespace)
	}
	if peer.Pods != nil {
		matches = matches.and(answerOf(peer.Pods.Selects(other.Pod.Labels, other.Pod.AllLabels), UnseenPod))
	}
	// Most plugins know a pod by its address, and some by an identity that travels with the packet.
	switch {
	case other.onHost():
		return unknown(HostTraffic).and(matches)
	case masked:
		return unknown(MaskedSource).and(matches)
	default:
		return matches
	}
}

func inBlock(peer evidence.PolicyPeer, end End) answer {
	addresses := []netip.Addr{end.Address}
	if !end.Address.IsValid() {
		if end.Pod == nil || len(end.Pod.Addresses) == 0 {
			return unknown(UnseenAddress)
		}
		addresses = end.Pod.Addresses
	}
	return known(slices.ContainsFunc(addresses, func(address netip.Addr) bool {
		return peer.Block.Contains(address) && !slices.ContainsFunc(peer.Except, func(except netip.Prefix) bool { return except.Contains(address) })
	}))
}

func (c Cluster) selectsNamespace(selector evidence.Selector, name string) answer {
	labels, all := evidence.Labels{}, false
	if namespace := c.Facts.Namespaces.Get(evidence.Ref{Kind: evidence.KindNamespace, Name: name}); namespace != nil {
		maps.Copy(labels, namespace.Labels)
		all = namespace.AllLabels
	}
	labels[NameLabel] = name
	return answerOf(selector.Selects(labels, all), UnseenNamespace)
}
