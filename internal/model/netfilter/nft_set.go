package netfilter

import (
	"slices"
	"strings"
)

// set is a named set or map of nft.
type set struct {
	// lines is its elements, with their braces.
	lines []string
	cut   bool
	// parsed is by the kinds of the key, which the rules that use the set give.
	parsed map[[maxKeyParts]*kind]*elements
}

// unreadable stands for a set in which anything may be.
func unreadable() *elements { return &elements{all: []element{{}}} }

func (s *set) elements(fields []*field) *elements {
	if s == nil || s.cut {
		return unreadable()
	}
	var kinds [maxKeyParts]*kind
	for i, f := range fields {
		kinds[i] = f.kind
	}
	if s.parsed[kinds] == nil {
		var words []string
		for _, line := range s.lines {
			words = appendNftWords(words, line)
		}
		if s.parsed == nil {
			s.parsed = map[[maxKeyParts]*kind]*elements{}
		}
		s.parsed[kinds] = parseElements((&cursor{words: words}).braces(), fields)
	}
	return s.parsed[kinds]
}

// parseElements reads "KEY [OPTIONS] [: DATA], …".
func parseElements(words []string, fields []*field) *elements {
	parsed := &elements{}
	var catchAll []element
	for len(words) > 0 {
		end := slices.Index(words, ",")
		if end < 0 {
			end = len(words)
		}
		c := &cursor{words: words[:end]}
		words = words[min(end+1, len(words)):]
		parts := c.joined(".")
		e := element{key: parseKey(fields, parts), text: strings.Join(parts, " . ")}
		if c.peek() == "|" || c.peek() == "limit" {
			e.key = nil
		}
		if colon := slices.Index(c.words, ":"); colon >= 0 {
			e.data = c.words[colon+1:]
		}
		if e.text == "*" {
			e.key = slices.Repeat([]pattern{{anything: true}}, len(fields))
			catchAll = []element{e}
			continue
		}
		parsed.all = append(parsed.all, e)
	}
	parsed.all = append(parsed.all, catchAll...)
	return parsed
}

// setOperand reads "@NAME" or "{ … }". A named set is parsed only when a packet gets that far. It is nil for anything else.
func (p *nftParser) setOperand(fields []*field) (get func() *elements, name string) {
	start := p.at
	if p.peek() == "{" {
		parsed := parseElements(p.braces(), fields)
		return func() *elements { return parsed }, p.since(start)
	}
	name, named := strings.CutPrefix(p.peek(), "@")
	if !named {
		return nil, ""
	}
	p.next()
	s := p.table.sets[name]
	return func() *elements { return s.elements(fields) }, name
}

func memberTest(fields []*field, get func() *elements, name string, negated bool) test {
	return func(w *Walk) answer {
		key := w.readKey(fields)
		switch {
		case key == nil:
			return so(false)
		case w.current.Table == "kube-proxy" && strings.HasPrefix(name, "affinity-"):
			return so(negated) // Session affinity only repeats a choice that the random rule made.
		}
		return w.isMember(get(), fields, key, name).negatedIf(negated)
	}
}

func (p *nftParser) verdictMap(fields []*field) bool {
	get, _ := p.setOperand(fields)
	if get == nil {
		return false
	}
	t := p.table
	p.rule.do(func(w *Walk) verdict {
		return w.lookUp(get(), fields, func(e *element) verdict {
			if e.act == nil {
				if e.act = nftVerdict(&cursor{words: e.data}, t); e.act == nil {
					e.act = unmodelled("the verdict")
				}
			}
			return e.act(w)
		})
	})
	return true
}
