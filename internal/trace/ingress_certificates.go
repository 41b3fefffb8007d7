package trace

import "github.com/lasthop/lasthop/internal/evidence"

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
	for _, ingress := range r.facts.Ingresses.All() {
		if ingress != r.route.Ingress && r.Claims(ingress) != nil {
			continue
		}
		for _, entry := range ingress.TLS {
			loaded := loadedSecret{secret: secretIn(&ingress.Meta, entry.Secret), hosts: entry.Hosts, owner: &ingress.Meta}
			switch {
			case entry.Secret == "":
			case ingress == r.route.Ingress:
				own = append(own, loaded)
			default:
				others = append(others, loaded)
			}
		}
	}
	return append(own, others...)
}

func secretIn(owner *evidence.Meta, name string) evidence.Ref {
	return evidence.Ref{Kind: evidence.KindSecret, Namespace: owner.Namespace, Name: name}
}
