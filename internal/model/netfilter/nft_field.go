package netfilter

import (
	"slices"
	"strings"
)

// headerConditions says which packets have each header.
var headerConditions = map[string]func(*Packet) bool{
	"ip": isIPv4, "ip6": isIPv6, "tcp": carries(TCP), "udp": carries(UDP), "sctp": carries(SCTP), "icmp": carries(ICMP),
	"icmpv6": carries(ICMPv6), "igmp": carries(2), "dccp": carries(33), "esp": carries(50), "ah": carries(51), "udplite": carries(136),
	"th": func(*Packet) bool { return true }, "ether": func(*Packet) bool { return true },
}

var headerFields = map[string]*field{
	"ip saddr": sourceField, "ip daddr": destinationField, "ip protocol": protocolField,
	"ip6 saddr": sourceField, "ip6 daddr": destinationField, "ip6 nexthdr": protocolField,
	"ip frag-off": numberField("frag-off", numberKind, func(*Packet) uint64 { return 0x4000 }),
	"tcp flags":   tcpFlagsField, "icmp type": icmpField, "icmpv6 type": icmpv6Field,
}

var metaFields = map[string]*field{
	"l4proto": protocolField, "mark": markField, "pkttype": castField,
	"iifname": inField, "iif": inField, "oifname": outField, "oif": outField,
	"nfproto":  numberField("nfproto", familyKind, func(p *Packet) uint64 { return pick(p.IPv6, 10, 2) }),
	"protocol": numberField("protocol", etherKind, func(p *Packet) uint64 { return pick(p.IPv6, 0x86dd, 0x800) }),
	"skuid":    opaqueField("skuid").onlyIf(func(p *Packet) bool { return p.Own || p.Out == "" }),
	"skgid":    opaqueField("skgid").onlyIf(func(p *Packet) bool { return p.Own || p.Out == "" }),
	"random":   randomField(0, 1<<32),
}

// bareMetaKeys may be printed without "meta".
var bareMetaKeys = []string{"mark", "iif", "oif", "iifname", "oifname", "iiftype", "oiftype", "iifgroup", "oifgroup", "skuid", "skgid", "pkttype"}

func randomField(least, count uint64) *field {
	return &field{"a random number", numberKind, func(*Walk) value { return value{known: random, number: least, spread: count - 1} }}
}

// key reads fields that dots join. It is nil if one cannot be read.
func (p *nftParser) key() []*field {
	var fields []*field
	for len(fields) < maxKeyParts {
		f := p.operand()
		if f == nil {
			return nil
		}
		if fields = append(fields, f); !p.take(".") {
			return fields
		}
	}
	return nil
}

// maxOperators is more than nft ever prints, since it folds them into one mask and one xor.
const maxOperators = 8

// operand reads a field and the arithmetic on it.
func (p *nftParser) operand() *field {
	bracketed := p.take("(")
	f := p.field()
	for range maxOperators {
		if bracketed && p.take(")") {
			bracketed = false
		}
		operator := p.peek()
		if f == nil || !p.take("&", "|", "^", "and", "or", "xor", "<<", ">>") {
			break
		}
		n, ok := p.constant(f.kind, false)
		switch {
		case f.kind.form >= addressForm:
			f = opaqueField(f.name)
		case !ok:
			return nil
		case f == metaFields["random"] && operator == "&" && n&(n+1) == 0:
			f = randomField(0, n+1)
		default:
			f = f.changed(arithmetic(operator, n))
		}
	}
	return f
}

func arithmetic(operator string, operand uint64) func(uint64) uint64 {
	switch operator {
	case "&", "and":
		return func(n uint64) uint64 { return n & operand }
	case "|", "or":
		return func(n uint64) uint64 { return n | operand }
	case "<<":
		return func(n uint64) uint64 { return uint64(uint32(n << operand)) }
	case ">>":
		return func(n uint64) uint64 { return n >> operand }
	}
	return func(n uint64) uint64 { return n ^ operand }
}

// constant reads a number, or flags that bars or commas join. Unless it ends an expression, they must be in brackets.
func (p *nftParser) constant(k *kind, last bool) (uint64, bool) {
	bracketed := p.take("(")
	n, ok := k.number(p.next())
	for (bracketed || last) && p.take("|", ",") {
		more, moreOK := k.number(p.next())
		n, ok = n|more, ok && moreOK
	}
	return n, ok && (!bracketed || p.take(")"))
}

func (p *nftParser) field() *field {
	switch word := p.next(); {
	case word == "meta":
		return metaField(p.next())
	case slices.Contains(bareMetaKeys, word):
		return metaField(word)
	case word == "ct":
		return p.connectionField()
	case word == "fib":
		return p.fibField()
	case word == "numgen":
		p.next()
		return p.modulus()
	case word == "symhash":
		return p.modulus()
	case word == "jhash":
		if end := slices.Index(p.words[p.at:min(p.at+4*maxKeyParts, len(p.words))], "mod"); end >= 0 {
			p.at += end
		}
		return p.modulus()
	case slices.Contains([]string{"frag", "hbh", "mh"}, word), word == "rt" && p.peek() == "type":
		return opaqueField(word + " " + p.next()).onlyIf(func(*Packet) bool { return false }) // Packets have no extension headers.
	case headerConditions[word] != nil:
		return headerField(word, p.next())
	}
	return nil
}

func metaField(key string) *field {
	if f := metaFields[key]; f != nil {
		return f
	}
	return opaqueField("meta " + key)
}

func headerField(header, name string) *field {
	f := headerFields[header+" "+name]
	switch {
	case f != nil:
	case name == "option" || name == "chunk":
		return nil
	case name == "sport":
		f = fromPortField
	case name == "dport":
		f = toPortField
	default:
		f = opaqueField(header + " " + name)
	}
	return f.onlyIf(headerConditions[header])
}

// modulus reads the end of a number generator or a hash, either of which spreads connections over its range.
func (p *nftParser) modulus() *field {
	if !p.take("mod") {
		return nil
	}
	count, ok := numberKind.number(p.next())
	if p.take("seed") {
		p.next()
	}
	var least uint64
	if p.take("offset") {
		least, _ = numberKind.number(p.next())
	}
	if !ok || count == 0 {
		return nil
	}
	return randomField(least, count)
}

func (p *nftParser) connectionField() *field {
	key := p.next()
	switch key {
	case "state":
		return stateField
	case "mark":
		return connmarkField
	case "count":
		return nil
	case "original", "reply":
		present := (*Packet).tracked
		if family := p.peek(); p.take("ip", "ip6") {
			present = headerConditions[family]
		}
		part := p.next()
		if f := tupleField(key == "reply", part); f != nil && !p.table.translated {
			return f.onlyIf(present)
		}
		key += " " + part
	}
	switch {
	case p.table.translated: // nft drops the negation, and the states, from "! --ctstate RELATED,DNAT".
		return opaqueField("ct " + key)
	case key == "status":
		return statusField
	case key == "direction":
		return senseField
	case strings.HasSuffix(key, "protocol"):
		return protocolField.onlyIf((*Packet).tracked)
	}
	return opaqueField("ct " + key).onlyIf((*Packet).tracked)
}

func (p *nftParser) fibField() *field {
	flags := p.joined(".")
	has := func(flag string) bool { return slices.Contains(flags, flag) }
	switch result := p.next(); {
	case result == "type":
		address, device := destinationField, (*field)(nil)
		if has("saddr") {
			address = sourceField
		}
		if has("iif") {
			device = inField
		} else if has("oif") {
			device = outField
		}
		return typeField(address, device)
	case !has("saddr") || has("oif"):
		return opaqueField("fib")
	}
	f := wayBackField(has("mark"), has("iif"))
	ahead := *p.cursor
	ahead.take("==", "!=")
	if ahead.take("missing", "exists", "0") {
		return f.presence()
	}
	return f
}
