package manifest

import "github.com/lasthop/lasthop/internal/evidence"

func readPool(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Pools.Put(&evidence.Pool{Meta: meta})
}
