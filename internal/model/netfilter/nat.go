package netfilter

import (
	"net/netip"
	"strings"
)

func (w *Walk) translateDestination() Outcome {
	p, c := w.packet, &w.packet.Connection
	before := p.To
	switch {
	case p.state == stateEstablished && c.snat:
		p.To, p.ToPort = c.original.From, c.original.FromPort
	case p.state == stateNew && !c.destinationBound:
		if outcome := w.runStages(w.firewall.natChains[w.hook], func() bool { return c.destinationBound }); outcome.Ending != Accepted {
			return outcome
		}
		c.destinationBound = true
	}
	if w.hook == Output && p.To != before && !w.machine.Reroute(p) {
		return Outcome{Ending: Unroutable}
	}
	return accepted
}

func (w *Walk) translateSource() Outcome {
	p, c := w.packet, &w.packet.Connection
	switch {
	case p.state == stateEstablished && c.dnat:
		p.From, p.FromPort = c.original.To, c.original.ToPort
	case p.state == stateNew && !c.sourceBound:
		if outcome := w.runStages(w.firewall.natChains[w.hook], func() bool { return c.sourceBound }); outcome.Ending != Accepted {
			return outcome
		}
		c.sourceBound = true
	}
	return accepted
}

// translation is what a NAT rule maps one end of a packet to. What is zero stays as it is.
type translation struct {
	addresses, ports pattern
	// randomPort is --random or --random-fully, and keepHost maps a whole network, as NETMAP does.
	randomPort, keepHost bool
}

// parseTranslation reads "ADDRESS[-ADDRESS][:PORT[-PORT]]", where an IPv6 address may be in brackets.
func parseTranslation(text string) (t translation, ok bool) {
	addresses, ports := text, ""
	if colon := strings.LastIndexByte(text, ':'); colon >= 0 && (strings.Count(text, ":") == 1 || strings.HasSuffix(text[:colon], "]")) {
		addresses, ports = text[:colon], text[colon+1:]
	}
	if addresses != "" {
		if t.addresses, ok = parseAddresses(strings.NewReplacer("[", "", "]", "").Replace(addresses)); !ok {
			return t, false
		}
	}
	if ports != "" {
		t.ports, ok = portKind.parse(ports)
	}
	return t, ok && t.ports.high <= 65535
}

// apply fails if the kernel would pick from a range in a way that cannot be foreseen.
func (t translation) apply(p *Packet, address netip.Addr, port int) (netip.Addr, int, bool) {
	switch first, last := t.addresses.first, t.addresses.last; {
	case !first.IsValid():
	case first.Is6() != p.IPv6:
		return address, port, false
	case first == last:
		address = first
	case t.keepHost && address.IsValid():
		address = withHostOf(first, last, address)
	default:
		return address, port, false
	}
	switch low, high := int(t.ports.low), int(t.ports.high); {
	case !p.hasPorts():
	case low != 0 && low == high:
		port = low
	case t.randomPort, low != 0 && (port < low || port > high):
		port = 0
	}
	return address, port, true
}

func withHostOf(first, last, host netip.Addr) netip.Addr {
	bytes, upper, lower := first.AsSlice(), last.AsSlice(), host.AsSlice()
	for i := range min(len(bytes), len(lower)) {
		bytes[i] |= lower[i] & (bytes[i] ^ upper[i])
	}
	address, _ := netip.AddrFromSlice(bytes)
	return address
}

func (w *Walk) bindDestination(t translation) verdict {
	p, c := w.packet, &w.packet.Connection
	t.randomPort = t.randomPort && t.ports.low != 0
	address, port, ok := t.apply(p, p.To, p.ToPort)
	if !ok || port == 0 && p.ToPort != 0 {
		return undecided(w.current.Place() + " picks a destination from a range")
	}
	c.destinationBound, c.dnat = true, address != p.To || port != p.ToPort
	p.To, p.ToPort = address, port
	c.final = p.Tuple
	if w.survey != nil {
		w.survey.add(address, port)
	}
	return w.end(Accepted)
}

func (w *Walk) bindSource(t translation) verdict {
	p, c := w.packet, &w.packet.Connection
	address, port, ok := t.apply(p, p.From, p.FromPort)
	if !ok {
		return undecided(w.current.Place() + " picks a source from a range")
	}
	c.scrambled = port == 0 && p.hasPorts() && (t.randomPort || t.ports.low != 0)
	c.sourceBound, c.snat = true, address != p.From || port != p.FromPort || c.scrambled
	p.From, p.FromPort = address, port
	c.final = p.Tuple
	return w.end(Accepted)
}

// natKind is the four ways to translate. Masquerading and redirecting take the address from the host.
type natKind int

const (
	dnat natKind = iota
	snat
	masquerade
	redirect
)

func (w *Walk) translate(kind natKind, t translation) verdict {
	var own netip.Addr
	switch kind {
	case dnat:
		return w.bindDestination(t)
	case snat:
		return w.bindSource(t)
	case masquerade:
		own = w.machine.MasqueradeAddress(w.packet)
	case redirect:
		own = w.machine.RedirectAddress(w.packet)
	}
	if !own.IsValid() {
		return undecided(w.current.Place() + " needs an address of the host, and none was seen")
	}
	t.addresses = pattern{first: own, last: own}
	if kind == redirect {
		return w.bindDestination(t)
	}
	return w.bindSource(t)
}

func translating(kind natKind, t translation) action {
	return func(w *Walk) verdict { return w.translate(kind, t) }
}
