package netfilter

import "net/netip"

// field is something of a packet that rules test.
type field struct {
	name string
	kind *kind
	read func(*Walk) value
}

var (
	addressKind  = &kind{form: addressForm}
	nameKind     = &kind{form: nameForm}
	opaqueKind   = &kind{form: opaqueForm}
	numberKind   = &kind{}
	portKind     = &kind{symbols: map[string]uint64{"ssh": 22, "domain": 53, "bootps": 67, "bootpc": 68, "http": 80, "ntp": 123, "bgp": 179, "https": 443}}
	familyKind   = &kind{symbols: map[string]uint64{"ipv4": 2, "ipv6": 10}}
	etherKind    = &kind{symbols: map[string]uint64{"ip": 0x800, "arp": 0x806, "vlan": 0x8100, "ip6": 0x86dd}}
	presenceKind = &kind{symbols: map[string]uint64{"missing": 0, "exists": 1}}
	senseKind    = &kind{symbols: map[string]uint64{"original": 0, "reply": 1}}
	castKind     = &kind{symbols: map[string]uint64{"host": 0, "unicast": 0, "broadcast": 1, "multicast": 2, "other": 3}}
	protocolKind = &kind{symbols: map[string]uint64{
		"ip": 0, "all": 0, "icmp": ICMP, "igmp": 2, "ipencap": IPIP, "ipv4": IPIP, "tcp": TCP, "udp": UDP, "dccp": 33, "ipv6": 41,
		"ipv6-route": 43, "ipv6-frag": 44, "gre": 47, "esp": 50, "ah": 51, "ipv6-icmp": ICMPv6, "icmpv6": ICMPv6, "ospf": 89,
		"ospfigp": 89, "ipip": 94, "pim": 103, "comp": 108, "vrrp": 112, "l2tp": 115, "sctp": SCTP, "mh": 135, "mobility-header": 135, "udplite": 136,
	}}
	typeKind = &kind{symbols: map[string]uint64{
		"unspec": 0, "unicast": 1, "local": 2, "broadcast": 3, "anycast": 4, "multicast": 5, "blackhole": 6, "unreachable": 7,
		"prohibit": 8, "throw": 9, "nat": 10, "xresolve": 11,
	}}
	tcpFlagsKind = &kind{form: flagsForm, symbols: map[string]uint64{
		"none": 0, "fin": 1, "syn": flagSYN, "rst": 4, "psh": 8, "ack": flagACK, "urg": 32, "ecn": 64, "cwr": 128, "all": 63,
	}}
	stateKind = &kind{form: flagsForm, symbols: map[string]uint64{
		"invalid": uint64(stateInvalid), "established": uint64(stateEstablished), "related": uint64(stateRelated),
		"new": uint64(stateNew), "untracked": uint64(stateUntracked), "snat": statusSNAT << statusShift, "dnat": statusDNAT << statusShift,
	}}
	statusKind = &kind{form: flagsForm, symbols: map[string]uint64{
		"none": 0, "expected": 1, "seen-reply": statusSeenReply, "seen_reply": statusSeenReply, "assured": 4,
		"confirmed": statusConfirmed, "snat": statusSNAT, "dnat": statusDNAT, "dying": 512,
	}}
	// Packets are echoes, so the other types need only differ from those.
	icmpKind = &kind{symbols: map[string]uint64{
		"echo-reply": 0, "destination-unreachable": 3, "source-quench": 4, "redirect": 5, "echo-request": 8, "router-advertisement": 9,
		"router-solicitation": 10, "time-exceeded": 11, "parameter-problem": 12, "timestamp-request": 13, "timestamp-reply": 14,
		"info-request": 15, "info-reply": 16, "address-mask-request": 17, "address-mask-reply": 18,
	}}
	icmpv6Kind = &kind{symbols: map[string]uint64{
		"destination-unreachable": 1, "packet-too-big": 2, "time-exceeded": 3, "parameter-problem": 4, "echo-request": 128,
		"echo-reply": 129, "mld-listener-query": 130, "mld-listener-report": 131, "mld-listener-done": 132, "mld-listener-reduction": 132,
		"nd-router-solicit": 133, "nd-router-advert": 134, "nd-neighbor-solicit": 135, "nd-neighbor-advert": 136, "nd-redirect": 137,
		"router-renumbering": 138, "ind-neighbor-solicit": 141, "ind-neighbor-advert": 142, "mld2-listener-report": 143,
	}}
)

const (
	flagSYN = 2
	flagACK = 16

	statusSeenReply = 2
	statusConfirmed = 8
	statusSNAT      = 16
	statusDNAT      = 32
	// statusShift moves the NAT bits clear of the states, among which iptables counts them.
	statusShift = 8
)

var (
	// ephemeralPorts is Linux's default range, and scrambledPorts what NAT picks from at random.
	ephemeralPorts = value{known: ephemeral, number: 32768, spread: 60999 - 32768}
	scrambledPorts = value{known: ephemeral, number: 1024, spread: 65535 - 1024}
)

var (
	sourceField      = &field{"saddr", addressKind, func(w *Walk) value { return addressValue(w.packet.From) }}
	destinationField = &field{"daddr", addressKind, func(w *Walk) value { return addressValue(w.packet.To) }}
	fromPortField    = &field{"sport", portKind, func(w *Walk) value { return w.packet.portValue(w.packet.FromPort) }}
	toPortField      = &field{"dport", portKind, func(w *Walk) value { return w.packet.portValue(w.packet.ToPort) }}
	inField          = &field{"iifname", nameKind, func(w *Walk) value { return value{name: w.packet.In} }}
	outField         = &field{"oifname", nameKind, func(w *Walk) value { return value{name: w.packet.Out} }}
	protocolField    = numberField("l4proto", protocolKind, func(p *Packet) uint64 { return uint64(p.Protocol) })
	markField        = numberField("mark", numberKind, func(p *Packet) uint64 { return uint64(p.Mark) })
	stateField       = numberField("ct state", stateKind, func(p *Packet) uint64 { return uint64(max(p.state, stateInvalid)) })
	statusField      = numberField("ct status", statusKind, (*Packet).status).onlyIf((*Packet).tracked)
	connmarkField    = numberField("ct mark", numberKind, func(p *Packet) uint64 { return uint64(p.Connection.mark) }).onlyIf((*Packet).tracked)
	senseField       = numberField("ct direction", senseKind, func(p *Packet) uint64 { return pick(p.state == stateEstablished, 1, 0) }).onlyIf((*Packet).tracked)
	tcpFlagsField    = numberField("tcp flags", tcpFlagsKind, func(p *Packet) uint64 { return pick(p.Answer, flagSYN|flagACK, flagSYN) }).onlyIf(carries(TCP))
	icmpField        = numberField("icmp type", icmpKind, func(p *Packet) uint64 { return pick(p.Answer, 0, 8) }).onlyIf(carries(ICMP))
	icmpv6Field      = numberField("icmpv6 type", icmpv6Kind, func(p *Packet) uint64 { return pick(p.Answer, 129, 128) }).onlyIf(carries(ICMPv6))
	castField        = numberField("pkttype", castKind, func(p *Packet) uint64 { return pick(p.To.IsMulticast(), 2, 0) })
)

func pick(condition bool, ifSo, ifNot uint64) uint64 {
	if condition {
		return ifSo
	}
	return ifNot
}

func carries(protocol int) func(*Packet) bool {
	return func(p *Packet) bool { return p.Protocol == protocol }
}

func isIPv4(p *Packet) bool { return !p.IPv6 }
func isIPv6(p *Packet) bool { return p.IPv6 }

func addressValue(address netip.Addr) value {
	if !address.IsValid() {
		return value{known: stranger}
	}
	return value{address: address}
}

func (p *Packet) portValue(port int) value {
	switch {
	case !p.hasPorts():
		return value{known: opaque} // nft's "th" reads whatever is where a port would be.
	case port != 0:
		return value{number: uint64(port)}
	case p.Connection.scrambled:
		return scrambledPorts
	}
	return ephemeralPorts
}

func (p *Packet) status() uint64 {
	c := &p.Connection
	return pick(p.state == stateEstablished, statusSeenReply, 0) | pick(c.confirmed, statusConfirmed, 0) | pick(c.snat, statusSNAT, 0) | pick(c.dnat, statusDNAT, 0)
}

func numberField(name string, k *kind, read func(*Packet) uint64) *field {
	return &field{name, k, func(w *Walk) value { return value{number: read(w.packet)} }}
}

func opaqueField(name string) *field {
	return &field{name, opaqueKind, func(*Walk) value { return value{known: opaque} }}
}

// onlyIf is the same field, absent from other packets.
func (f *field) onlyIf(present func(*Packet) bool) *field {
	return &field{f.name, f.kind, func(w *Walk) value {
		if !present(w.packet) {
			return value{known: absent}
		}
		return f.read(w)
	}}
}

// changed is a field after arithmetic on its number.
func (f *field) changed(change func(uint64) uint64) *field {
	return &field{f.name, f.kind, func(w *Walk) value {
		v := f.read(w)
		switch v.known {
		case exact:
			v.number = change(v.number)
		case absent:
		default:
			v.known = opaque
		}
		return v
	}}
}

func (f *field) masked(mask uint64) *field {
	return f.changed(func(n uint64) uint64 { return n & mask })
}

// equals tests a field for one number.
func (f *field) equals(n uint64, negated bool) test {
	return comparing(f, []pattern{{low: n, high: n}}, "the rule's value", negated)
}

// tupleField is a part of a connection's original or reply tuple: "saddr", "daddr", "proto-src" or "proto-dst". It is nil for another.
func tupleField(reply bool, part string) *field {
	tuple := func(w *Walk) Tuple {
		if reply {
			return w.packet.Connection.final.Reversed()
		}
		return w.packet.Connection.original
	}
	f := &field{name: "ct " + part, kind: addressKind}
	switch part {
	case "saddr":
		f.read = func(w *Walk) value { return addressValue(tuple(w).From) }
	case "daddr":
		f.read = func(w *Walk) value { return addressValue(tuple(w).To) }
	case "proto-src":
		f.kind, f.read = portKind, func(w *Walk) value { return w.packet.portValue(tuple(w).FromPort) }
	case "proto-dst":
		f.kind, f.read = portKind, func(w *Walk) value { return w.packet.portValue(tuple(w).ToPort) }
	default:
		return nil
	}
	return f.onlyIf((*Packet).tracked)
}

// typeField is the type of the address in a field. device, if not nil, is the only interface whose addresses count as local.
func typeField(address, device *field) *field {
	return &field{"address type", typeKind, func(w *Walk) value {
		name := ""
		if device != nil {
			name = device.read(w).name
		}
		return value{number: typeKind.symbols[w.machine.TypeOf(address.read(w).address, name)]}
	}}
}

// wayBackField is the interface that leads to the sender. If strict, one that is not where the packet came in counts as none.
func wayBackField(withMark, strict bool) *field {
	return &field{"the route back", nameKind, func(w *Walk) value {
		p := w.packet
		if p.In == "lo" {
			return value{name: p.In}
		}
		device, known := w.machine.WayBack(p, uint32(pick(withMark, uint64(p.Mark), 0)))
		switch {
		case !known:
			return value{known: opaque}
		case strict && device != p.In:
			return value{}
		}
		return value{name: device}
	}}
}

// presence is whether a field of names has one.
func (f *field) presence() *field {
	return &field{f.name, presenceKind, func(w *Walk) value {
		v := f.read(w)
		return value{known: v.known, number: pick(v.name != "", 1, 0)}
	}}
}
