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
	name := w.addressesLookedUp(host)
	// Where a later request went is newer knowledge than a look-up before the last change.
	if tried := w.addressesTried(host); name.source.Before(tried.source) && (name.failure != "" || len(tried.addresses) > 0 || tried.failure != "") {
		return tried
	}
	return name
}

func (w *walk) addressesLookedUp(host string) *naming {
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
	if name = w.addressesTried(host); len(name.addresses) == 0 && name.failure == "" && w.sender == nil {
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
	for _, attempt := range w.clientAttempts(evidence.Direct, func(a evidence.Attempt) bool { return a.Name == host && a.Port == w.url.Port && !a.Pinned }) {
		switch {
		case attempt.Outcome == evidence.Unresolved:
			name = &naming{failure: "no such host", source: attempt.Source}
		case !attempt.Address.IsValid():
			name = &naming{source: attempt.Source}
		case !slices.ContainsFunc(name.addresses, func(a netip.Addr) bool { return a.Is4() == attempt.Address.Is4() }):
			name.addresses, name.source = append(name.addresses, attempt.Address), cmp.Or(name.source, attempt.Source)
			name.by, name.failure = place(name.source), ""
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
	case door.service != nil && overlap(door.service.ClusterIPs, name.addresses) && w.clientNode() == nil && w.symptoms&noConnection != 0:
		w.clusterIPFromOutside(name, door)
	case len(name.addresses) > 0 && !door.certain && local == nil && w.symptoms != 0 && w.agrees() != evidence.Yes:
		w.strangeAddress(name, door)
	case len(w.tries) > 0 && !door.certain && local == nil && w.symptoms == 0 && w.anotherPage():
		w.strangePage(name, door)
	case len(name.addresses) > 0 && !door.certain && local == nil && len(w.tries) == 0:
		if way, known := w.wayIn(door); known && w.facts.Listed(allNodes) {
			w.triedAt(way) // in case the request hangs
		}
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
