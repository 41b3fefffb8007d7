package manifest

import (
	"cmp"
	"net/netip"

	"github.com/lasthop/lasthop/internal/evidence"
)

type poolBody struct {
	Spec struct {
		CIDR        string   `json:"cidr"`
		IPIPMode    string   `json:"ipipMode"`
		VXLANMode   string   `json:"vxlanMode"`
		Disabled    bool     `json:"disabled"`
		AllowedUses []string `json:"allowedUses"`
	} `json:"spec"`
}

func readPool(into *evidence.Evidence, meta evidence.Meta, body *poolBody) {
	spec := &body.Spec
	if len(spec.AllowedUses) == 1 && spec.AllowedUses[0] == "LoadBalancer" { // no pod has such an address
		return
	}
	pool := &evidence.Pool{Meta: meta, IPIP: cmp.Or(spec.IPIPMode, "Never"), VXLAN: cmp.Or(spec.VXLANMode, "Never"), Disabled: spec.Disabled}
	pool.Network, _ = netip.ParsePrefix(spec.CIDR)
	into.Pools.Put(pool)
}
