package netfilter

import (
	"math"
	"slices"
)

// nftParser turns the words of one rule into its steps.
type nftParser struct {
	*cursor
	rule  *rule
	table *table
}

func parseNftRule(r *rule, t *table) {
	p := &nftParser{cursor: &cursor{words: nftWords(r.Text)}, rule: r, table: t}
	for !p.done() {
		start, steps := p.at, len(r.steps)
		if p.statement() {
			continue
		}
		p.at, r.steps = start, r.steps[:steps]
		p.skipUnread()
	}
}

// resumeWords begin a statement wherever they stand, and actingWords show that something does more than match.
var (
	resumeWords = []string{"accept", "drop", "reject", "jump", "goto", "return", "counter", "log", "masquerade", "redirect", "notrack", "comment"}
	// matchWords begin the expressions that are known to do nothing but match.
	matchWords = []string{
		"ip", "ip6", "tcp", "udp", "sctp", "icmp", "icmpv6", "th", "ether", "vlan", "arp", "meta", "ct", "fib", "rt", "socket", "osf",
		"ipsec", "exthdr", "frag", "hbh", "dst", "mh", "quota", "meter", "last", "iif", "oif", "iifname", "oifname", "mark", "@nh", "@th", "@ll", "@ih",
	}
	actingWords = []string{"set", "vmap", "map", "to", "queue", "tproxy", "synproxy", "fwd", "target", "#"}
)

// skipUnread passes over what cannot be read, up to the next statement.
func (p *nftParser) skipUnread() {
	start := p.at
	acts := !slices.Contains(matchWords, p.peek())
	for first := true; !p.done() && (first || !slices.Contains(resumeWords, p.peek())); first = false {
		if p.peek() == "{" {
			p.braces()
		} else if slices.Contains(actingWords, p.next()) {
			acts = true
		}
	}
	text := p.since(start)
	if acts {
		p.rule.do(unmodelled(`"` + shortened(text) + `"`))
	}
	p.rule.when(unsure(text))
}

// expression reads a comparison, a verdict map or an assignment.
func (p *nftParser) expression() bool {
	start := p.at
	fields := p.key()
	switch {
	case fields == nil:
		return false
	case p.peek() == "set":
		target := p.since(start)
		p.next()
		return p.assignment(target)
	case p.take("vmap"):
		return p.verdictMap(fields)
	case p.peek() == "map":
		return false
	}
	operator := p.peek()
	if !p.take("==", "!=", "!", "<", ">", "<=", ">=") {
		operator = ""
	}
	t := p.comparison(fields, operator)
	if t != nil {
		p.rule.when(t)
	}
	return t != nil
}

// comparison is nil if its right side cannot be read.
func (p *nftParser) comparison(fields []*field, operator string) test {
	negated := operator == "!="
	if get, name := p.setOperand(fields); get != nil {
		if p.table.translated && len(fields) > 1 {
			return unsure("ports " + name) // nft drops the negation from "! --ports".
		}
		return memberTest(fields, get, name, negated)
	}
	f, start := fields[0], p.at
	switch {
	case p.done():
		return nil
	case len(fields) > 1:
		parsed := &elements{all: []element{{key: parseKey(fields, p.joined("."))}}}
		return memberTest(fields, func() *elements { return parsed }, p.since(start), negated)
	case f.kind.form == flagsForm:
		return p.flagsComparison(f, operator)
	case f.kind.form == opaqueForm:
		for p.next(); p.take(",", "|", "/"); {
			p.next()
		}
		return comparing(f, []pattern{{}}, p.since(start), negated)
	}
	wanted, ok := f.kind.parse(p.next())
	if p.take("/") {
		mask, maskOK := f.kind.number(p.next())
		f, ok = f.masked(mask), ok && maskOK
	}
	if operator != "" && operator != "==" && !negated {
		wanted, negated = bound(operator, wanted.low)
		ok = ok && f.kind.form == numberForm && operator != "!"
	}
	if !ok {
		return nil
	}
	return comparing(f, []pattern{wanted}, p.since(start), negated)
}

// bound turns an inequality into a range, or the negation of one.
func bound(operator string, n uint64) (p pattern, negated bool) {
	if operator == "<=" || operator == ">" {
		return pattern{high: n}, operator == ">"
	}
	return pattern{low: n, high: math.MaxUint64}, operator == "<"
}

func (p *nftParser) flagsComparison(f *field, operator string) test {
	start := p.at
	bits, ok := p.constant(f.kind, true)
	isList := slices.Contains(p.words[start:p.at], ",")
	switch {
	case !ok:
	case p.take("/"):
		if mask, ok := p.constant(f.kind, true); ok {
			return f.masked(mask).equals(bits, operator == "!=")
		}
	case operator == "":
		return f.masked(bits).equals(0, true)
	case operator == "!", operator == "!=" && p.table.translated && f == stateField:
		return f.masked(bits).equals(0, false)
	case operator == "==", operator == "!=" && !isList: // Versions of nft differ on what != means before a list.
		return f.equals(bits, operator == "!=")
	}
	return nil
}
