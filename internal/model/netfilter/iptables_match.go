package netfilter

import (
	"slices"
	"strconv"
	"strings"
)

// addMatch adds the tests of one "-m MODULE".
func (r *rule) addMatch(module string, all options) {
	switch module {
	case "comment":
		if r.Comment == "" {
			r.Comment = strings.NewReplacer(`\"`, `"`, `\\`, `\`, `\'`, `'`).Replace(unquote(all.argument("--comment")))
		}
	case "nfacct":
	case "rt", "frag", "hbh", "dst":
		r.when(always(so(false))) // Packets have no extension headers.
	case "conntrack", "state":
		r.addConntrackMatch(all)
	case "statistic":
		r.when(statisticTest(all))
	case "recent":
		r.when(recentTest(all))
	case "rpfilter":
		r.when(wayBackField(all.has("--validmark"), !all.has("--loose")).presence().equals(1, all.has("--invert")))
	case "limit", "hashlimit":
		r.when(always(perhaps("the rate limit", "exceeded").negatedIf(!all.has("--hashlimit-above"))))
	default:
		read := optionTests[module]
		if read == nil {
			r.when(unsure("-m " + module))
			return
		}
		for _, o := range all {
			r.when(orUnsure(read(o, all), o))
		}
	}
}

// optionTests has the modules whose options are each a test. A function returns nil for an option that it cannot read.
var optionTests = map[string]func(option, options) test{
	"tcp": transportTest, "udp": transportTest, "sctp": transportTest, "multiport": transportTest,
	"icmp": icmpTest, "icmp6": icmpTest, "addrtype": addressTypeTest, "physdev": bridgePortTest, "owner": ownerTest, "set": ipsetTest,
	"mark":     func(o option, _ options) test { return markTest(markField, o) },
	"connmark": func(o option, _ options) test { return markTest(connmarkField, o) },
	"pkttype":  func(o option, _ options) test { return o.comparing(castField) },
	"iprange": func(o option, _ options) test {
		if o.name == "--src-range" {
			return o.comparing(sourceField)
		}
		return o.comparing(destinationField)
	},
}

func transportTest(o option, _ options) test {
	switch o.name {
	case "--sport", "--sports":
		return o.comparing(fromPortField)
	case "--dport", "--dports":
		return o.comparing(toPortField)
	case "--ports":
		return eitherPortTest(o)
	case "--syn":
		return holds(o.negated, func(p *Packet) bool { return !p.Answer })
	case "--tcp-flags":
		if len(o.arguments) == 2 {
			mask, maskOK := tcpFlagsKind.bits(o.arguments[0])
			if set, ok := tcpFlagsKind.bits(o.arguments[1]); ok && maskOK {
				return tcpFlagsField.masked(mask).equals(set, o.negated)
			}
		}
	}
	return nil
}

func eitherPortTest(o option) test {
	plain := option{arguments: o.arguments}
	from, to := plain.comparing(fromPortField), plain.comparing(toPortField)
	if from == nil {
		return nil
	}
	return func(w *Walk) answer {
		a := from(w)
		if b := to(w); a.is == no || b.is == yes {
			a = b
		}
		return a.negatedIf(o.negated)
	}
}

func icmpTest(o option, _ options) test {
	f := icmpField
	if o.name == "--icmpv6-type" {
		f = icmpv6Field
	}
	name, code, hasCode := strings.Cut(o.argument(), "/")
	number, known := f.kind.number(name)
	switch {
	case name == "any":
		return always(so(!o.negated))
	case !known:
		return nil
	case hasCode && code != "0":
		return always(so(o.negated))
	}
	return f.equals(number, o.negated)
}

func markTest(f *field, o option) test {
	mark, mask, ok := valueAndMask(o.argument())
	if !ok {
		return nil
	}
	return f.masked(uint64(mask)).equals(uint64(mark), o.negated)
}

func addressTypeTest(o option, all options) test {
	var device *field
	if all.has("--limit-iface-in") {
		device = inField
	} else if all.has("--limit-iface-out") {
		device = outField
	}
	switch o.name {
	case "--src-type":
		return o.comparing(typeField(sourceField, device))
	case "--dst-type":
		return o.comparing(typeField(destinationField, device))
	case "--limit-iface-in", "--limit-iface-out":
		return always(so(true))
	}
	return nil
}

func bridgePortTest(o option, _ options) test {
	switch o.name {
	case "--physdev-is-in":
		return holds(o.negated, func(p *Packet) bool { return p.FromBridge != "" })
	case "--physdev-is-bridged", "--physdev-is-out":
		return holds(o.negated, func(p *Packet) bool { return p.Bridged })
	case "--physdev-in", "--physdev-out":
	default:
		return nil
	}
	wanted := interfacePattern(o.argument())
	return func(w *Walk) answer {
		if w.packet.FromBridge == "" || o.name == "--physdev-out" && !w.packet.Bridged {
			return so(o.negated)
		}
		ports := w.machine.Ports(w.packet.FromBridge)
		others := slices.DeleteFunc(slices.Clone(ports), func(port string) bool { return w.fits(&value{name: port}, &wanted) == yes })
		if len(ports) > 0 && (len(others) == 0 || len(others) == len(ports)) {
			return so(len(others) == 0).negatedIf(o.negated)
		}
		return perhaps("the bridge's port", o.argument()).negatedIf(o.negated)
	}
}

func ownerTest(o option, _ options) test {
	if o.name == "--suppl-groups" {
		return always(so(true))
	}
	asked := &question{subject: "the sending socket", state: "one with " + option{name: o.name, arguments: o.arguments}.String(), lasting: true}
	return func(w *Walk) answer {
		if !w.packet.Own {
			return so(o.negated)
		}
		return answer{is: maybe, negated: o.negated, question: asked}
	}
}

func statisticTest(all options) test {
	if o, found := all.find("--probability"); found {
		switch share, err := strconv.ParseFloat(o.argument(), 64); {
		case err != nil:
			return unsure(o.String())
		case share <= 0 || share >= 1:
			return always(so(share >= 1).negatedIf(o.negated))
		}
	}
	if o, _ := all.find("--every"); o.argument() == "1" {
		return always(so(!o.negated))
	}
	return always(answer{is: sometimes})
}

func recentTest(all options) test {
	if o, found := all.find("--set"); found {
		return always(so(!o.negated))
	}
	o, _ := all.find("--rcheck", "--update", "--remove")
	name := all.argument("--name")
	if strings.HasPrefix(name, "KUBE-SEP-") {
		return always(so(o.negated)) // Session affinity only repeats a choice that the random rules made.
	}
	return always(perhaps("the sender", "over the limit of the recent list "+name).negatedIf(o.negated))
}

var conntrackFields = map[string]*field{
	"--ctorigsrc": tupleField(false, "saddr"), "--ctorigdst": tupleField(false, "daddr"),
	"--ctreplsrc": tupleField(true, "saddr"), "--ctrepldst": tupleField(true, "daddr"),
	"--ctorigsrcport": tupleField(false, "proto-src"), "--ctorigdstport": tupleField(false, "proto-dst"),
	"--ctreplsrcport": tupleField(true, "proto-src"), "--ctrepldstport": tupleField(true, "proto-dst"),
	"--ctproto": protocolField, "--ctdir": senseField,
}

var stateWithNATField = numberField("ctstate", stateKind, func(p *Packet) uint64 {
	return uint64(max(p.state, stateInvalid)) | pick(p.tracked(), p.status()<<statusShift, 0)
})

func (r *rule) addConntrackMatch(all options) {
	hasState := all.has("--ctstate", "--state")
	for _, o := range all {
		if o.name == "--ctstate" || o.name == "--state" {
			r.when(orUnsure(anyBitTest(stateWithNATField, o), o))
			continue
		}
		var t test
		if f := conntrackFields[o.name]; f != nil {
			t = o.comparing(f)
		} else if o.name == "--ctstatus" {
			t = anyBitTest(statusField, o)
		}
		t = orUnsure(t, o)
		r.when(func(w *Walk) answer {
			if !w.packet.tracked() {
				return so(hasState) // Without a connection, the kernel goes by the state alone.
			}
			return t(w)
		})
	}
}

func anyBitTest(f *field, o option) test {
	bits, ok := f.kind.bits(o.argument())
	if !ok {
		return nil
	}
	return f.masked(bits).equals(0, !o.negated)
}
