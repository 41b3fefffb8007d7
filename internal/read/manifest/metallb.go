package manifest

import (
	"net/netip"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

type addressPoolBody struct {
	Spec struct {
		Addresses     []string `json:"addresses"`
		AutoAssign    *bool    `json:"autoAssign"`
		AvoidBuggyIPs bool     `json:"avoidBuggyIPs"`
		Allocation    struct {
			Namespaces         []string            `json:"namespaces"`
			NamespaceSelectors []evidence.Selector `json:"namespaceSelectors"`
			ServiceSelectors   []evidence.Selector `json:"serviceSelectors"`
		} `json:"serviceAllocation"`
	} `json:"spec"`
}

func readAddressPool(into *evidence.Evidence, meta evidence.Meta, body *addressPoolBody) {
	spec := &body.Spec
	pool := &evidence.AddressPool{
		Meta: meta, OnRequest: spec.AutoAssign != nil && !*spec.AutoAssign, AvoidsEnds: spec.AvoidBuggyIPs,
		Namespaces: spec.Allocation.Namespaces, Services: spec.Allocation.ServiceSelectors, ByNamespaceLabels: len(spec.Allocation.NamespaceSelectors) > 0,
	}
	for _, text := range spec.Addresses {
		span, valid := addressRange(text)
		if !valid {
			pool.Ranges = nil
			break
		}
		pool.Ranges = append(pool.Ranges, span)
	}
	into.AddressPools.Put(pool)
}

// addressRange reads a network, or FIRST-LAST.
func addressRange(text string) (span evidence.AddressRange, valid bool) {
	if network, err := netip.ParsePrefix(strings.TrimSpace(text)); err == nil {
		last := network.Addr().AsSlice()
		for bit := network.Bits(); bit < network.Addr().BitLen(); bit++ {
			last[bit/8] |= 0x80 >> (bit % 8)
		}
		span.First = network.Masked().Addr()
		span.Last, valid = netip.AddrFromSlice(last)
		return span, valid
	}
	first, last, _ := strings.Cut(text, "-")
	span.First, _ = netip.ParseAddr(strings.TrimSpace(first))
	span.Last, _ = netip.ParseAddr(strings.TrimSpace(last))
	return span, span.First.IsValid() && span.First.BitLen() == span.Last.BitLen() && !span.Last.Less(span.First)
}

type advertisementBody struct {
	Spec struct {
		Pools            []string            `json:"ipAddressPools"`
		PoolSelectors    []evidence.Selector `json:"ipAddressPoolSelectors"`
		NodeSelectors    []evidence.Selector `json:"nodeSelectors"`
		ServiceSelectors []evidence.Selector `json:"serviceSelectors"`
		Interfaces       []string            `json:"interfaces"`
	} `json:"spec"`
}

func readAdvertisement(into *evidence.Evidence, meta evidence.Meta, body *advertisementBody) {
	spec := &body.Spec
	into.Advertisements.Put(&evidence.Advertisement{
		Meta: meta, Pools: spec.Pools, PoolSelectors: spec.PoolSelectors, Nodes: spec.NodeSelectors, Services: spec.ServiceSelectors, Interfaces: spec.Interfaces,
	})
}
