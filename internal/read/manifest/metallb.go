package manifest

import "github.com/lasthop/lasthop/internal/evidence"

func readAddressPool(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.AddressPools.Put(&evidence.AddressPool{Meta: meta})
}

func readAdvertisement(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Advertisements.Put(&evidence.Advertisement{Meta: meta})
}
