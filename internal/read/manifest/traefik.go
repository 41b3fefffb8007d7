package manifest

import "github.com/lasthop/lasthop/internal/evidence"

func readTraefikService(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.TraefikServices.Put(&evidence.TraefikService{Meta: meta})
}

func readServersTransport(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Transports.Put(&evidence.ServersTransport{Meta: meta})
}

func readTLSStore(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.TLSStores.Put(&evidence.TLSStore{Meta: meta})
}
