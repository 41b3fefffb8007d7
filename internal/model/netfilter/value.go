package netfilter

import (
	"net/netip"
	"strconv"
	"strings"
)

// value is what a packet has in a field.
type value struct {
	known   knowledge
	address netip.Addr
	name    string
	// number is the least that it can be, and spread how much more, if it is ephemeral or random.
	number, spread uint64
}

type knowledge int

const (
	exact knowledge = iota
	// absent is a field that the packet lacks, such as a UDP packet's TCP port. No test of it holds, negated or not.
	absent
	// stranger is the address of an unknown machine outside the cluster.
	stranger
	ephemeral
	random
	opaque
)

// pattern is a range of addresses or of numbers, or a name that may end in a wildcard.
type pattern struct {
	first, last netip.Addr
	low, high   uint64
	name        string
	wildcard    bool
	// anything is the catch-all element of a set.
	anything bool
}

// kind is how the patterns for a field are written.
type kind struct {
	form    form
	symbols map[string]uint64
}

type form int

const (
	numberForm form = iota
	// flagsForm is a number whose bits are tested, unless a rule says otherwise.
	flagsForm
	addressForm
	nameForm
	opaqueForm
)

func (k *kind) parse(text string) (pattern, bool) {
	switch k.form {
	case addressForm:
		return parseAddresses(text)
	case nameForm:
		name := unquote(text)
		if literal, escaped := strings.CutSuffix(name, `\*`); escaped {
			return pattern{name: literal + "*"}, true
		}
		name, wildcard := strings.CutSuffix(name, "*")
		return pattern{name: name, wildcard: wildcard}, true
	case opaqueForm:
		return pattern{}, true
	}
	if n, ok := k.number(text); ok {
		return pattern{low: n, high: n}, true
	}
	from, to, _ := strings.Cut(strings.Replace(text, ":", "-", 1), "-")
	low, lowOK := k.number(from)
	high, highOK := k.number(to)
	return pattern{low: low, high: high}, lowOK && highOK
}

func (k *kind) number(text string) (uint64, bool) {
	if text != "" && text[0] >= '0' && text[0] <= '9' {
		n, err := strconv.ParseUint(text, 0, 32)
		return n, err == nil
	}
	n, ok := k.symbols[strings.ToLower(unquote(text))]
	return n, ok
}

// parseList reads patterns that commas part.
func (k *kind) parseList(text string) ([]pattern, bool) {
	var patterns []pattern
	for item := range strings.SplitSeq(text, ",") {
		p, ok := k.parse(item)
		if !ok {
			return nil, false
		}
		patterns = append(patterns, p)
	}
	return patterns, true
}

// bits reads flags that commas part.
func (k *kind) bits(text string) (uint64, bool) {
	patterns, ok := k.parseList(text)
	var bits uint64
	for _, p := range patterns {
		bits |= p.low
	}
	return bits, ok
}

func parseAddresses(text string) (pattern, bool) {
	if strings.Contains(text, "/") {
		prefix, err := netip.ParsePrefix(text)
		if err != nil {
			return pattern{}, false
		}
		return pattern{first: prefix.Masked().Addr(), last: LastAddress(prefix)}, true
	}
	from, to, isRange := strings.Cut(text, "-")
	first, err := netip.ParseAddr(from)
	last := first
	if isRange && err == nil {
		last, err = netip.ParseAddr(to)
	}
	return pattern{first: first, last: last}, err == nil && first.BitLen() == last.BitLen()
}

// LastAddress is the highest address of a valid prefix.
func LastAddress(prefix netip.Prefix) netip.Addr {
	bytes := prefix.Addr().As16()
	for bit := 128 - prefix.Addr().BitLen() + prefix.Bits(); bit < 128; bit++ {
		bytes[bit/8] |= 0x80 >> (bit % 8)
	}
	if prefix.Addr().Is4() {
		return netip.AddrFrom16(bytes).Unmap()
	}
	return netip.AddrFrom16(bytes)
}

// fits compares a value with a pattern.
func (w *Walk) fits(v *value, p *pattern) truth {
	switch {
	case p.anything:
		return yes
	case v.known == opaque:
		return maybe
	case v.known == stranger:
		return w.strangerFits(p)
	case v.address.IsValid():
		return so(p.first.Compare(v.address) <= 0 && v.address.Compare(p.last) <= 0).is
	case p.wildcard:
		return so(strings.HasPrefix(v.name, p.name)).is
	case v.name != p.name, v.number > p.high, v.number+v.spread < p.low:
		return no
	case v.number >= p.low && v.number+v.spread <= p.high:
		return yes
	case v.known == random:
		return sometimes
	case v.number == scrambledPorts.number && p.high-p.low < v.spread/100:
		return no // Or else every rule for a single port would put every masqueraded connection in doubt.
	}
	return maybe
}

func (w *Walk) strangerFits(p *pattern) truth {
	switch {
	case p.first.Is6() != w.packet.IPv6:
		return no
	case p.first.IsUnspecified() && !p.last.Next().IsValid():
		return yes
	case w.current.namesOnlyInsiders() || w.machine.Inside(p.first, p.last):
		return no
	}
	return maybe
}

// namesOnlyInsiders reports whether the addresses in a rule are the cluster's own, since kube-proxy or a CNI plugin wrote it.
// Their rules for a load balancer's allowed sources, and for policies, are not among these.
func (r *rule) namesOnlyInsiders() bool {
	if r.Table == "kube-proxy" {
		return !hasAnyPrefix(r.Chain, "firewall", "filter-")
	}
	return hasAnyPrefix(r.Table, "flannel-") || hasAnyPrefix(r.Comment, "flanneld ") || hasAnyPrefix(r.Chain,
		"KUBE-SERVICES", "KUBE-SVC-", "KUBE-SVL-", "KUBE-SEP-", "KUBE-EXT-", "KUBE-XLB-", "KUBE-FORWARD", "KUBE-POSTROUTING",
		"FLANNEL-", "cali-nat-outgoing")
}

// comparing tests whether a field fits any of the patterns, which a user knows as text.
func comparing(f *field, patterns []pattern, text string, negated bool) test {
	return func(w *Walk) answer {
		v := f.read(w)
		if v.known == absent {
			return answer{}
		}
		best := no
		for i := range patterns {
			if fit := w.fits(&v, &patterns[i]); fit == yes {
				return so(!negated)
			} else if fit != no {
				best = fit
			}
		}
		if best == maybe {
			return answer{is: maybe, negated: negated, question: v.question(f, text)}
		}
		return answer{is: best}.negatedIf(negated)
	}
}

// question asks whether a value that is not exact fits some patterns.
func (v *value) question(f *field, patterns string) *question {
	state := "in " + shortened(patterns)
	switch v.known {
	case stranger:
		return &question{subject: "the client's address", state: state, lasting: true}
	case ephemeral:
		return &question{subject: "the client's port", state: state, lasting: v.number == ephemeralPorts.number}
	}
	return &question{subject: `"` + f.name + `"`, state: state}
}
