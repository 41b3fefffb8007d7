package evidence

import (
	"net/netip"
	"slices"
)

// Node is a machine of the cluster.
type Node struct {
	Meta
	Ready Truth `json:"ready,omitempty"`
	// Trouble is the Ready condition's message when the node is not ready.
	Trouble  string       `json:"trouble,omitempty"`
	Internal []netip.Addr `json:"internal,omitempty"`
	External []netip.Addr `json:"external,omitempty"`
	// Provider is the scheme of the provider ID, such as "kind" or "aws".
	Provider string `json:"provider,omitempty"`
	// PodCIDRs is known, and empty, for a node that was given none.
	PodCIDRs Maybe[[]netip.Prefix] `json:"podCIDRs,omitzero"`
	// Kubelet is its version, such as v1.31.2+k3s1.
	Kubelet string `json:"kubelet,omitempty"`
}

// Has reports whether the node registered the address.
func (n *Node) Has(address netip.Addr) bool {
	return slices.Contains(n.Internal, address) || slices.Contains(n.External, address)
}

// Pool is one of Calico's IPPools.
type Pool struct{ Meta }
