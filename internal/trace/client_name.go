package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// naming is where the URL's host leads.
type naming struct {
	step      *step
	addresses []netip.Addr
	// failure says why there is none, where that is known.
	failure string
	source  evidence.Source
	// by is what gave the addresses, for prose. byHand says that someone typed them on this machine.
	by      string
	byHand  bool
	inHosts bool
}

func (n *naming) first() netip.Addr {
	if len(n.addresses) == 0 {
		return netip.Addr{}
	}
	return n.addresses[0]
}

func (w *walk) resolveName() *naming {
	host := w.url.Host
	name := w.addressesOf(host)
	name.step = w.step("client", host)
	name.addresses = name.addresses[:min(len(name.addresses), maxAddresses)]
	switch addresses := listOf(name.addresses, netip.Addr.String); {
	case addresses == host:
		name.step.ok("%s is an address", host)
	case addresses != "":
		name.step.ok("%s → %s (%s)", host, addresses, name.by)
	case name.failure != "":
		name.step.unknown("%s does not resolve here", host)
	default:
		name.step.unknown("the address of %s was not seen", host)
	}
	return name
}

func (w *walk) addressesOf(host string) *naming {
	typed := evidence.Source{Name: "command line"}
	if address, err := netip.ParseAddr(host); err == nil {
		return &naming{addresses: []netip.Addr{address.Unmap()}, source: typed, by: "the URL", byHand: true}
	}
	if len(w.target.Pinned) > 0 {
		return &naming{addresses: w.target.Pinned, source: typed, by: "--resolve", byHand: true}
	}
	name := &naming{}
	for _, entry := range w.client.HostsFile {
		if entry.Name == host {
			name.addresses, name.source = append(name.addresses, entry.Addresses...), cmp.Or(name.source, entry.Source)
			name.by, name.byHand, name.inHosts = "hosts file, "+place(name.source), true, true
		}
	}
	if lookup, found := w.lookup(host); found {
		if !slices.ContainsFunc(lookup.Addresses, func(a netip.Addr) bool { return slices.Contains(name.addresses, a) }) {
			name = &naming{source: lookup.Source, by: "DNS", failure: lookup.Failure}
		}
		name.addresses = lookup.Addresses
		return name
	}
	if len(name.addresses) > 0 {
		return name
	}
	if host == "localhost" && len(w.facts.Attempts) > 0 {
		return &naming{addresses: []netip.Addr{loopback, netip.IPv6Loopback()}, source: typed, by: "the URL", byHand: true}
	}
	if name = w.addressesTried(host); len(name.addresses) == 0 && name.failure == "" {
		w.ask(evidence.Resolve{Name: host})
	}
	return name
}

func (w *walk) lookup(host string) (evidence.Lookup, bool) {
	for _, lookup := range slices.Backward(w.client.Lookups) {
		if lookup.Name == host {
			return lookup, true
		}
	}
	return evidence.Lookup{}, false
}

// addressesTried reads the name's addresses from where the request went: the first of each family.
func (w *walk) addressesTried(host string) *naming {
	name := &naming{}
	for _, attempt := range w.clientAttempts(evidence.Direct, func(a evidence.Attempt) bool { return a.Name == host && a.Port == w.url.Port }) {
		switch {
		case attempt.Outcome == evidence.Unresolved:
			return &naming{failure: "no such host", source: attempt.Source}
		case !attempt.Address.IsValid(): // any other try was sent somewhere else on purpose
			return &naming{}
		case !slices.ContainsFunc(name.addresses, func(a netip.Addr) bool { return a.Is4() == attempt.Address.Is4() }):
			name.addresses, name.source = append(name.addresses, attempt.Address), cmp.Or(name.source, attempt.Source)
			name.by = place(name.source)
		}
	}
	return name
}

// judgeName finds a name that leads nowhere, or to somewhere other than the cluster.
func (w *walk) judgeName(name *naming, door *entry, local *localPort) {
	w.ceiling = seen
	switch {
	case name.failure != "":
		w.unresolvedName(name, door)
	case len(name.addresses) > 0 && !door.certain && local == nil && w.symptoms != 0 && w.agrees() != evidence.Yes:
		w.strangeAddress(name, door)
	case len(w.tries) > 0 && !door.certain && local == nil && w.symptoms == 0 && w.anotherPage():
		w.strangePage(name, door)
	}
}

func (w *walk) unresolvedName(name *naming, door *entry) {
	host := w.url.Host
	f := finding{
		code: diagnosis.ClientNameUnresolved, strength: seen, predicts: unresolved,
		brief:    fmt.Sprintf("%s does not resolve (%s)", host, name.failure),
		summary:  fmt.Sprintf("The name %s does not resolve on the client (%s).", host, name.failure),
		subjects: []string{"name/" + host},
	}
	labels := strings.Split(host, ".")
	way, known := w.wayIn(door)
	near, hasNear := w.nearHost()
	switch {
	case len(labels) > 2 && labels[2] == "svc":
		f.summary += " A Service's name resolves only inside the cluster."
		f.fix = []diagnosis.Fix{advice(w.lasthop("svc/"+labels[0], "-n", labels[1]), "Trace the Service itself.")}
	case hasNear:
		meant := w.url
		meant.Host = near.host
		f.fix = []diagnosis.Fix{advice(w.lasthop(meant.String()), "If you meant %s, which %s serves, use that name.", near.host, near.ingress.Title())}
	case known:
		f.fix = w.pointAt(name, way)
	}
	if len(f.fix) == 0 {
		f.fix = []diagnosis.Fix{advice("", "Check the spelling, and any VPN that the name needs. Or give it a DNS record or a hosts file line with the cluster's address.")}
	}
	w.add(name.step, f)
}

// wayIn is a socket at which the cluster really takes the request.
type wayIn struct {
	address netip.Addr
	port    int
	owner   string
	source  evidence.Source
	// near says that the client is known to have a route to it, so that a probe cannot reach a stranger.
	near bool
}

func (w *walk) wayIn(door *entry) (wayIn, bool) {
	if door.service == nil {
		return wayIn{}, false
	}
	service, port := door.service, door.port
	if addresses := w.balancerAddresses(service); len(addresses) > 0 && port.NodePort != w.url.Port {
		address := addresses[0]
		return wayIn{address, port.Port, service.Title(), service.Source, !address.IsPrivate() || w.isNear(address)}, true
	}
	var ways []wayIn
	for _, node := range w.facts.Nodes.All() {
		hasEndpoint := service.LocalTraffic != evidence.Yes || door.behind != nil && door.behind.servesOn(node.Name)
		for _, address := range slices.Concat(node.External, node.Internal) {
			if port.NodePort != 0 && node.Ready != evidence.No && hasEndpoint {
				ways = append(ways, wayIn{address, port.NodePort, "node " + node.Name, node.Source, w.isNear(address)})
			}
		}
	}
	if way, found := find(ways, func(way wayIn) bool { return way.near }); found {
		return way, true
	}
	return find(ways, func(wayIn) bool { return true })
}

// isNear reports whether the client shares a network with the address, or reaches the API server there.
func (w *walk) isNear(address netip.Addr) bool {
	return w.facts.Cluster.Server == address.String() && !address.IsLoopback() ||
		slices.ContainsFunc(w.client.Addresses, func(p netip.Prefix) bool { return p.Contains(address) })
}

// pointAt gives the ways to make the name lead into the cluster.
func (w *walk) pointAt(name *naming, way wayIn) []diagnosis.Fix {
	there := w.url
	there.Port = way.port
	onPort := ""
	if way.port != w.url.Port {
		onPort = fmt.Sprintf(", and use port %d", way.port)
	}
	switch {
	case name.inHosts:
		return []diagnosis.Fix{advice(w.request(there, way.address), "In the %s, give %s the address %s (%s)%s. To try it first:", name.by, w.url.Host, way.address, way.owner, onPort)}
	case name.byHand:
		return []diagnosis.Fix{advice(w.request(there, way.address), "Send the request to %s (%s).", socket(way.address, way.port), way.owner)}
	default:
		return []diagnosis.Fix{advice(w.request(there, way.address), "Point %s at %s (%s), in DNS or in the hosts file%s. To try it first:", w.url.Host, way.address, way.owner, onPort)}
	}
}

// triedAt returns the client's tries at another socket of the cluster, and asks for one if there is none.
func (w *walk) triedAt(way wayIn) []evidence.Attempt {
	tries := w.clientAttempts(evidence.Direct, func(a evidence.Attempt) bool { return a.Address == way.address && a.Port == way.port })
	if len(tries) == 0 && way.near {
		w.askOnFailure(anyFailure, w.probe(way.address, way.port, 1))
	}
	return tries
}

// strangePage is only a warning: a CDN in front of the cluster also serves a page of its own from an address of its own.
func (w *walk) strangePage(name *naming, door *entry) {
	way, known := w.wayIn(door)
	if !known {
		return
	}
	w.answerer = "a server at " + name.first().String()
	w.add(name.step, finding{
		code: diagnosis.ClientWrongAddress, strength: suggested,
		summary:  fmt.Sprintf("%s is no address of this cluster, and serves another page than the cluster does at %s.", name.first(), socket(way.address, way.port)),
		subjects: []string{"name/" + w.url.Host},
		evidence: []observation{w.citeAll(w.tries), w.citeAll(w.inside)},
		fix:      w.pointAt(name, way),
	})
}

// strangeAddress judges an address that the cluster does not claim. It may still be a NAT or a proxy in front of it.
func (w *walk) strangeAddress(name *naming, door *entry) {
	way, known := w.wayIn(door)
	if !known || !w.facts.Listed(allNodes) {
		return
	}
	address, there := name.first(), w.triedAt(way)
	worksThere := every(there, ending(served))
	neighbours := slices.ContainsFunc(w.client.Addresses, func(p netip.Prefix) bool { return p.Contains(address) && p.Contains(way.address) })
	mayBeNAT := !neighbours && (way.port == door.port.NodePort || address.IsPrivate() != way.address.IsPrivate())
	wrongServer := w.symptoms&(noRoute|wrongName|placeholderCert) != 0 && w.agrees() == evidence.No
	strength := candidate
	switch {
	case w.symptoms&(badGateway|unavailable|gatewayTimeout) != 0, len(there) > 0 && !worksThere, effectsOf(w.tries)&served != 0:
	case worksThere && (wrongServer || !mayBeNAT) && name.byHand:
		strength = seen
	case wrongServer, worksThere && w.symptoms == unreachable, !mayBeNAT && w.symptoms&noConnection != 0:
		strength = suggested
	}
	f := finding{
		code: diagnosis.ClientWrongAddress, strength: strength, predicts: anyFailure &^ (unresolved | proxyFailed),
		brief: fmt.Sprintf("%s (%s) is no address of this cluster", address, name.by),
		summary: fmt.Sprintf("The request goes to %s, which is no node or load balancer of this cluster. The cluster takes it at %s.",
			address, socket(way.address, way.port)),
		subjects: []string{"name/" + w.url.Host},
		evidence: []observation{cite(name.source, "%s → %s", w.url.Host, address), cite(way.source, "%s has the address %s", way.owner, way.address)},
		fix:      w.pointAt(name, way),
	}
	if len(there) > 0 {
		f.evidence = append(f.evidence, w.citeAll(there))
	} else {
		f.checks = []diagnosis.Check{w.check(w.probe(way.address, way.port, 1), "shows whether the cluster's own address works")}
	}
	w.add(name.step, f)
}
