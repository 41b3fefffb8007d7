package evidence

import (
	"net/netip"
	"slices"
)

// BalancerClaim is what a Service asks of a load balancer controller, and what came of it.
type BalancerClaim struct {
	Class     string       `json:"class,omitempty"`
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Pool is the MetalLB pool that it names.
	Pool string `json:"pool,omitempty"`
	// Refusal is the message of a condition that reports a failure.
	Refusal string `json:"refusal,omitempty"`
}

// AddressPool is MetalLB's IPAddressPool.
type AddressPool struct {
	Meta
	// Ranges is empty if they were not seen, or if any could not be read.
	Ranges []AddressRange `json:"ranges,omitempty"`
	// OnRequest says that autoAssign is off, and AvoidsEnds that it gives no address that ends in .0 or .255.
	OnRequest  bool `json:"onRequest,omitempty"`
	AvoidsEnds bool `json:"avoidsEnds,omitempty"`
	// Namespaces and Services narrow whom it serves. ByNamespaceLabels says that further namespaces are chosen by their labels.
	Namespaces        []string   `json:"namespaces,omitempty"`
	Services          []Selector `json:"services,omitempty"`
	ByNamespaceLabels bool       `json:"byNamespaceLabels,omitempty"`
}

// Has reports whether an address is in the pool.
func (p *AddressPool) Has(address netip.Addr) bool {
	return slices.ContainsFunc(p.Ranges, func(r AddressRange) bool { return r.First.Compare(address) <= 0 && address.Compare(r.Last) <= 0 })
}

// AddressRange includes both its ends.
type AddressRange struct {
	First netip.Addr `json:"first"`
	Last  netip.Addr `json:"last"`
}

func (r AddressRange) String() string {
	if r.First == r.Last {
		return r.First.String()
	}
	return r.First.String() + "-" + r.Last.String()
}

// Advertisement is an L2Advertisement or a BGPAdvertisement. In a whole one, an empty list of selectors takes all.
type Advertisement struct {
	Meta
	Pools         []string   `json:"pools,omitempty"`
	PoolSelectors []Selector `json:"poolSelectors,omitempty"`
	Nodes         []Selector `json:"nodes,omitempty"`
	Services      []Selector `json:"services,omitempty"`
	Interfaces    []string   `json:"interfaces,omitempty"`
}
