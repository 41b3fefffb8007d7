package manifest

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
)

type networkPolicyBody struct {
	Spec *struct {
		PodSelector evidence.Selector `json:"podSelector"`
		PolicyTypes []string          `json:"policyTypes"`
		Ingress     []trafficRule     `json:"ingress"`
		Egress      []trafficRule     `json:"egress"`
	} `json:"spec"`
}

type trafficRule struct {
	From  []policyPeer `json:"from"`
	To    []policyPeer `json:"to"`
	Ports []struct {
		Protocol string  `json:"protocol"`
		Port     portRef `json:"port"`
		EndPort  int     `json:"endPort"`
	} `json:"ports"`
}

type policyPeer struct {
	PodSelector       *evidence.Selector `json:"podSelector"`
	NamespaceSelector *evidence.Selector `json:"namespaceSelector"`
	IPBlock           *struct {
		CIDR   string   `json:"cidr"`
		Except []string `json:"except"`
	} `json:"ipBlock"`
}

// readNetworkPolicy leaves the rules unknown if any part of them cannot be read, as after someone masked an address.
func readNetworkPolicy(into *evidence.Evidence, meta evidence.Meta, body *networkPolicyBody) {
	policy := &evidence.NetworkPolicy{Meta: meta}
	into.Policies.Put(policy)
	raw := body.Spec
	if raw == nil {
		return
	}
	policy.Pods = raw.PodSelector.Labels
	spec, ingressRead, egressRead := &evidence.PolicySpec{Pods: raw.PodSelector}, true, true
	if len(raw.PolicyTypes) == 0 || slices.Contains(raw.PolicyTypes, "Ingress") {
		spec.Ingress, ingressRead = isolation(raw.Ingress, func(rule trafficRule) []policyPeer { return rule.From })
	}
	if len(raw.PolicyTypes) == 0 && len(raw.Egress) > 0 || slices.Contains(raw.PolicyTypes, "Egress") {
		spec.Egress, egressRead = isolation(raw.Egress, func(rule trafficRule) []policyPeer { return rule.To })
	}
	if ingressRead && egressRead {
		policy.Spec = spec
	}
}

func isolation(rules []trafficRule, peersOf func(trafficRule) []policyPeer) (*evidence.Isolation, bool) {
	isolated := &evidence.Isolation{}
	for _, raw := range rules {
		var rule evidence.TrafficRule
		for _, port := range raw.Ports {
			rule.Ports = append(rule.Ports, evidence.PortRange{Protocol: cmp.Or(port.Protocol, evidence.TCP), Port: evidence.PortRef(port.Port), End: port.EndPort})
		}
		for _, rawPeer := range peersOf(raw) {
			peer, ok := rawPeer.project()
			if !ok {
				return nil, false
			}
			rule.Peers = append(rule.Peers, peer)
		}
		isolated.Rules = append(isolated.Rules, rule)
	}
	return isolated, true
}

func (p policyPeer) project() (evidence.PolicyPeer, bool) {
	if p.IPBlock == nil {
		return evidence.PolicyPeer{Pods: p.PodSelector, Namespaces: p.NamespaceSelector}, p.PodSelector != nil || p.NamespaceSelector != nil
	}
	var blocks []netip.Prefix
	for _, text := range append([]string{p.IPBlock.CIDR}, p.IPBlock.Except...) {
		block, err := netip.ParsePrefix(text)
		if err != nil {
			return evidence.PolicyPeer{}, false
		}
		blocks = append(blocks, block.Masked())
	}
	return evidence.PolicyPeer{Block: blocks[0], Except: blocks[1:]}, true
}

func readNamespace(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Namespaces.Put(&evidence.Namespace{Meta: meta})
}
