package netfilter

import (
	"slices"
	"strings"
)

// statement reads one statement or match, and reports whether it could.
func (p *nftParser) statement() bool {
	switch p.peek() {
	case "accept", "drop", "return", "continue", "jump", "goto":
		p.rule.do(nftVerdict(p.cursor, p.table))
		return true
	case "reject":
		return p.reject()
	case "dnat", "snat", "masquerade", "redirect":
		return p.nat()
	case "add", "update", "delete":
		return p.changeSet()
	case "counter":
		return p.counter()
	case "log":
		return p.log()
	case "limit":
		return p.limit()
	case "comment":
		return p.comment()
	case "notrack":
		return p.notrack()
	case "flow":
		return p.flow()
	case "xt":
		return p.xtables()
	}
	return p.clamp() || p.expression()
}

// clamp passes over a change of the segment size.
func (p *nftParser) clamp() bool {
	words := []string{"tcp", "option", "maxseg", "size", "set"}
	if !slices.Equal(p.words[p.at:min(p.at+len(words), len(p.words))], words) {
		return false
	}
	p.at += len(words)
	p.take("rt")
	p.next()
	return true
}

// nftVerdict is nil if it cannot be read.
func nftVerdict(c *cursor, t *table) action {
	switch word := c.next(); word {
	case "accept":
		return ending(Accepted)
	case "drop":
		return ending(Dropped)
	case "return":
		return returning
	case "continue":
		return func(*Walk) verdict { return verdict{} }
	case "jump", "goto":
		if c.peek() == "{" {
			c.braces()
			return unmodelled("the unnamed chain")
		}
		return jumping(t, unquote(c.next()), word == "jump")
	}
	return nil
}

// reject adds the condition that nft leaves out of its listing: a reset needs TCP, and ICMP its own family.
func (p *nftParser) reject() bool {
	p.next()
	with := ""
	if p.take("with") {
		switch p.next() {
		case "tcp":
			p.rule.when(holds(false, carries(TCP)))
		case "icmp":
			p.rule.when(holds(false, isIPv4))
		case "icmpv6":
			p.rule.when(holds(false, isIPv6))
		}
		p.take("type")
		if with = p.next(); with == "reset" {
			with = "tcp-reset"
		}
	}
	p.rule.do(ending(rejection(with)))
	return true
}

// changeSet reads "update @SET { KEY [STATEMENT] }", which matches unless the statement is a limit.
func (p *nftParser) changeSet() bool {
	p.next()
	name, named := strings.CutPrefix(p.next(), "@")
	if !named || p.peek() != "{" {
		return false
	}
	words := p.braces()
	p.rule.do(changingSet(name))
	if slices.ContainsFunc(words, func(word string) bool { return word == "limit" || word == "count" || word == "quota" }) {
		p.rule.when(always(perhaps("the limit of "+name, "exceeded").negatedIf(!slices.Contains(words, "over"))))
	}
	return true
}

func (p *nftParser) counter() bool {
	p.next()
	if p.take("name") {
		return strings.HasPrefix(p.next(), `"`)
	}
	return true
}

func (p *nftParser) log() bool {
	p.next()
	for {
		switch {
		case p.take("prefix", "level", "group", "snaplen", "queue-threshold"):
			p.next()
		case p.take("flags"):
			p.take("tcp", "ip")
			p.joined(",")
		default:
			return true
		}
	}
}

func (p *nftParser) limit() bool {
	p.next()
	if p.take("name") {
		p.rule.when(unsure("limit name " + p.next()))
		return true
	}
	if !p.take("rate") {
		return false
	}
	over := p.take("over")
	if !strings.Contains(p.next(), "/") {
		p.next()
	}
	if p.take("burst") {
		p.next()
		p.next()
	}
	p.rule.when(always(perhaps("the rate limit", "exceeded").negatedIf(!over)))
	return true
}

func (p *nftParser) comment() bool {
	p.next()
	p.rule.Comment = unquote(p.next())
	return true
}

func (p *nftParser) notrack() bool {
	p.next()
	p.rule.do(notTracking)
	return true
}

// flow offloads a connection's later packets, never its first two. The rest of the rule runs only if it succeeds.
func (p *nftParser) flow() bool {
	p.next()
	if !p.take("add", "offload") {
		return false
	}
	p.rule.when(always(perhaps("the connection", "offloaded to "+p.next())))
	return true
}

// xtables reads what nft prints for an extension of iptables: its name, without its options.
func (p *nftParser) xtables() bool {
	p.next()
	isMatch, name := p.next() == "match", unquote(p.next())
	switch {
	case isMatch && (name == "comment" || name == "nfacct"), !isMatch && slices.Contains(harmlessTargets, name):
	case isMatch:
		p.rule.when(unsure("xt match " + name))
	default:
		p.rule.do(func(w *Walk) verdict {
			return undecided("nft does not show the options of " + name + " in " + w.current.Place())
		})
	}
	return true
}
