package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netpol"
)

func isNameLookUp(connection netpol.Connection) bool {
	const domainPort = 53
	return connection.Port == domainPort
}

// nearestMiss says how the closest rule fails to admit a connection, or "" if that is not known.
func nearestMiss(connection netpol.Connection, verdict netpol.Verdict) string {
	miss := verdict.Nearest
	switch {
	case miss.Policy.Spec == nil, verdict.Doubt == netpol.UnseenPod && miss.Rule == nil:
		return ""
	case verdict.Direction == netpol.Egress && isNameLookUp(connection) && (miss.Rule == nil || miss.Port == evidence.No):
		return "it has no rule for DNS over " + connection.Protocol + ", so names do not resolve"
	case miss.Rule == nil:
		return "it selects the pod, and admits nothing"
	case miss.Port == evidence.No && miss.Peer == evidence.No:
		return "none of its rules fits"
	case miss.Port == evidence.No && connection.To.Pod != nil:
		return fmt.Sprintf("it admits %s, but the pod's port is %d", describeRanges(miss.Rule.Ports), connection.Port)
	case miss.Port == evidence.No:
		return "it admits only " + describeRanges(miss.Rule.Ports)
	case missesByNAT(connection, verdict):
		return fmt.Sprintf("after NAT the source is %s, an address of node %s", connection.From.Address, connection.MaskedBy)
	case miss.Peer == evidence.No:
		return "it admits only " + describePeers(miss.Rule.Peers, miss.Policy.Namespace)
	default:
		return ""
	}
}

// missesByNAT reports whether the nearest rule might admit the sender under its own address.
func missesByNAT(connection netpol.Connection, verdict netpol.Verdict) bool {
	miss := verdict.Nearest
	if verdict.Direction != netpol.Ingress || connection.MaskedBy == "" || miss.Rule == nil || miss.Peer == evidence.Yes {
		return false
	}
	return miss.Peer == evidence.Unknown || slices.ContainsFunc(miss.Rule.Peers, func(peer evidence.PolicyPeer) bool { return peer.Block.IsValid() })
}

func citePolicy(connection netpol.Connection, verdict netpol.Verdict) []observation {
	miss, direction := verdict.Nearest, strings.ToLower(string(verdict.Direction))
	policy := miss.Policy
	if policy.Spec == nil {
		return []observation{cite(policy.Source, "%s selects %s; its rules were not seen", policy.Title(), describePods(&evidence.Selector{Labels: policy.Pods}))}
	}
	rule := "has no " + direction + " rule"
	if miss.Rule != nil {
		rule = fmt.Sprintf("its nearest %s rule admits %s on %s", direction, describePeers(miss.Rule.Peers, policy.Namespace), describeRanges(miss.Rule.Ports))
	}
	facts := []observation{cite(policy.Source, "%s selects %s, and %s", policy.Title(), describePods(&policy.Spec.Pods), rule)}
	if _, other := connection.Ends(verdict.Direction); miss.Peer == evidence.No && other.Pod != nil && other.Pod.AllLabels {
		facts = append(facts, cite(other.Pod.Source, "%s is labelled %s", other.Pod.Title(), cmp.Or(lastingLabels(other.Pod).String(), "with nothing")))
	}
	return facts
}

func describeRanges(ranges []evidence.PortRange) string {
	return cmp.Or(listOf(ranges, func(r evidence.PortRange) string {
		switch {
		case r.Port.IsZero():
			return "any " + r.Protocol + " port"
		case r.Port.Name != "":
			return fmt.Sprintf("the %s port named %q", r.Protocol, r.Port.Name)
		case r.End > r.Port.Number:
			return fmt.Sprintf("%s ports %d to %d", r.Protocol, r.Port.Number, r.End)
		default:
			return fmt.Sprintf("%s port %d", r.Protocol, r.Port.Number)
		}
	}), "any port")
}

func describePods(selector *evidence.Selector) string {
	if selector == nil || selector.String() == "" {
		return "all pods"
	}
	return "pods with " + selector.String()
}

func describePeers(peers []evidence.PolicyPeer, home string) string {
	return cmp.Or(listOf(peers, func(peer evidence.PolicyPeer) string {
		switch {
		case len(peer.Except) > 0:
			return peer.Block.String() + " except " + listOf(peer.Except, netip.Prefix.String)
		case peer.Block.IsValid():
			return peer.Block.String()
		case peer.Namespaces == nil:
			return describePods(peer.Pods) + " in its own namespace " + home
		case peer.Namespaces.String() == "":
			return describePods(peer.Pods) + " in any namespace"
		default:
			return describePods(peer.Pods) + " in namespaces with " + peer.Namespaces.String()
		}
	}), "anyone")
}

// lastingLabels are those that the pod's successors will have too.
func lastingLabels(pod *evidence.Pod) evidence.Labels {
	lasting := evidence.Labels{}
	for key, value := range pod.Labels {
		if !slices.Contains(generatedLabels, key) && !strings.HasSuffix(key, "controller-uid") {
			lasting[key] = value
		}
	}
	return lasting
}
