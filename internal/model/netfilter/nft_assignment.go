package netfilter

import (
	"slices"
	"strings"
)

// harmlessAssignments change nothing that a modelled match looks at.
var harmlessAssignments = []string{
	"meta nftrace", "meta priority", "meta secmark", "ct helper", "ct timeout", "ct expectation", "ct label", "ct event", "ct secmark",
	"ip dscp", "ip6 dscp", "ip ecn", "ip6 ecn", "udp checksum",
}

func (p *nftParser) assignment(target string) bool {
	if slices.Contains(harmlessAssignments, target) {
		p.joined(",")
		return true
	}
	if target != "mark" && target != "meta mark" && target != "ct mark" {
		return false
	}
	if p.table.translated && (target == "ct mark" || p.peek() == "ct") && slices.Contains(p.words[p.at:min(p.at+8, len(p.words))], "and") {
		return false // nft misprints what CONNMARK does under a mask.
	}
	store := func(w *Walk, n uint64) verdict {
		return settingMark(target == "ct mark", target == "ct mark", func(_, _ uint32) uint32 { return uint32(n) })(w)
	}
	if n, ok := numberKind.number(p.peek()); ok {
		p.next()
		p.rule.do(func(w *Walk) verdict { return store(w, n) })
		return true
	}
	fields := p.key()
	if fields != nil && p.take("map") {
		return p.markMap(fields, store)
	}
	if len(fields) != 1 || fields[0].kind.form > flagsForm {
		return false
	}
	p.rule.do(func(w *Walk) verdict {
		switch v := fields[0].read(w); v.known {
		case exact:
			return store(w, v.number)
		case absent:
			return verdict{flow: nextRule}
		}
		return undecided("the mark that " + w.current.Place() + " sets is not known")
	})
	return true
}

func (p *nftParser) markMap(fields []*field, store func(*Walk, uint64) verdict) bool {
	get, _ := p.setOperand(fields)
	p.rule.do(func(w *Walk) verdict {
		return w.lookUp(get(), fields, func(e *element) verdict {
			if n, ok := numberKind.number(strings.Join(e.data, " ")); ok {
				return store(w, n)
			}
			return undecided("the map in " + w.current.Place() + " cannot be read")
		})
	})
	return get != nil
}
