package trace

import (
	"cmp"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/gateway"
)

// endTLS judges the certificate of a request whose TLS no Ingress or IngressRoute was found to end.
func (w *walk) endTLS() {
	if w.url.Scheme != evidence.HTTPS || w.hasHop("tls") || w.followListenerFault() {
		return
	}
	if len(w.tries) == 0 && len(w.listenerStore().all()) > 0 || slices.ContainsFunc(w.tries, isReached) {
		w.tlsHop(nil)
	}
}

// listenerStore has the certificates of the listeners that name the host most narrowly, of the Gateways on the path.
func (w *walk) listenerStore() (store certificateStore) {
	if !w.hasHop("gateway") {
		return store
	}
	listeners := where(gateway.Listeners(w.facts.Gateways.All()...), func(l gateway.Listener) bool {
		return l.TLS != nil && l.Takes(gateway.Request{TLS: true, Host: w.url.Host}) && w.leadsThrough(l.Gateway)
	})
	narrowness := func(l gateway.Listener) int {
		if l.Hostname == w.url.Host {
			return len(l.Hostname) + 1
		}
		return len(l.Hostname)
	}
	slices.SortStableFunc(listeners, func(a, b gateway.Listener) int { return cmp.Compare(narrowness(b), narrowness(a)) })
	for i, l := range listeners {
		for _, reference := range where(l.TLS.Certificates, func(r evidence.Reference) bool { return r.Is("", evidence.KindSecret) }) {
			loaded := loadedSecret{secret: reference.Ref, hosts: where([]string{l.Hostname}, func(host string) bool { return host != "" }), owner: &l.Gateway.Meta}
			// Of several certificates on one listener, none is meant for this host in particular.
			if i == 0 && len(l.TLS.Certificates) == 1 {
				store.meant = append(store.meant, loaded)
			} else {
				store.others = append(store.others, loaded)
			}
		}
	}
	return store
}

// leadsThrough reports whether a route for the host names the Gateway as its parent.
func (w *walk) leadsThrough(g *evidence.Gateway) bool {
	return slices.ContainsFunc(w.facts.HTTPRoutes.All(), func(route *evidence.HTTPRoute) bool {
		return (len(route.Hosts) == 0 || gateway.Names(route, w.host)) && slices.ContainsFunc(route.Parents, func(p evidence.RouteParent) bool { return p.Ref == g.Ref })
	})
}

// followListenerFault leads a listener's missing or wrong Secret on to cert-manager, and reports whether it explains the request.
func (w *walk) followListenerFault() bool {
	h := &handshake{walk: w, store: w.listenerStore()}
	for _, f := range slices.Clone(w.findings) {
		from, found := find(h.store.all(), func(l loadedSecret) bool { return slices.Contains(f.subjects, l.secret.Subject()) })
		if !found || f.code != diagnosis.TLSSecretMissing && f.code != diagnosis.TLSNameMismatch || f.strength == candidate {
			continue
		}
		if h.at = f.at; !w.target.Insecure && !h.askCertManager(f, from) {
			f.strength = candidate
		}
		return w.symptoms&badCert&^f.predicts == 0
	}
	return false
}
