package trace

import (
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
	"github.com/lasthop/lasthop/internal/model/traefikrule"
)

// loadedSecret is a TLS Secret that a controller loads.
type loadedSecret struct {
	secret evidence.Ref
	// hosts are those that the owner names for it. Traefik goes by the names in the certificate instead.
	hosts []string
	// owner is the Ingress, IngressRoute or TLSStore that names it.
	owner *evidence.Meta
	// isDefault marks the one that is served when no other fits.
	isDefault bool
}

// certificates lists the TLS Secrets that the controller loads, those of the request's own route first.
func (r *routed) certificates() []loadedSecret {
	var own, others []loadedSecret
	load := func(owner *evidence.Meta, name string, hosts []string, isDefault bool) {
		switch loaded := (loadedSecret{secretIn(owner, name), hosts, owner, isDefault}); {
		case name == "":
		case owner == r.route.Owner():
			own = append(own, loaded)
		default:
			others = append(others, loaded)
		}
	}
	for _, ingress := range r.facts.Ingresses.All() {
		if ingress == r.route.Ingress || r.Claims(ingress) == nil {
			for _, entry := range ingress.TLS {
				load(&ingress.Meta, entry.Secret, entry.Hosts, false)
			}
		}
	}
	if r.traefik == nil {
		return append(own, others...)
	}
	for _, custom := range r.facts.TraefikRoutes.All() {
		if custom.TLS != nil && !custom.TLS.Passthrough && (custom == r.route.Custom || r.traefik.Takes(custom) == nil) {
			var hosts []string
			for _, rule := range custom.Rules {
				hosts = append(hosts, traefikrule.Hosts(rule.Match)...)
			}
			load(&custom.Meta, custom.TLS.Secret, hosts, false)
		}
	}
	if store := r.defaultStore(); store != nil {
		for _, name := range store.Secrets {
			load(&store.Meta, name, nil, false)
		}
		load(&store.Meta, store.Default, nil, true)
	}
	return append(own, others...)
}

// defaultStore is the one TLSStore that Traefik uses, or nil. If two namespaces have one, it uses neither.
func (r *routed) defaultStore() *evidence.TLSStore {
	if r.traefik.Setting(routing.CRDProvider) != evidence.No {
		r.list(evidence.Listing{Kind: evidence.KindTLSStore})
	}
	stores := where(r.facts.TLSStores.All(), func(store *evidence.TLSStore) bool {
		return store.Name == "default" && r.traefik.Reads(&store.TraefikMeta) == nil
	})
	if len(stores) != 1 {
		return nil
	}
	return stores[0]
}

func secretIn(owner *evidence.Meta, name string) evidence.Ref {
	return evidence.Ref{Kind: evidence.KindSecret, Namespace: owner.Namespace, Name: name}
}
