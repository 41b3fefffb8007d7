package netfilter

import "strings"

var natKinds = map[string]natKind{"dnat": dnat, "snat": snat, "masquerade": masquerade, "redirect": redirect}

func (p *nftParser) nat() bool {
	kind := natKinds[p.next()]
	if family := p.peek(); p.take("ip", "ip6") {
		p.rule.when(holds(false, headerConditions[family]))
	}
	if p.take("addr") && (!p.take(".") || !p.take("port")) {
		return false
	}
	keepHost := p.take("prefix")
	var t translation
	if p.take("to") {
		start := p.at
		if fields := p.key(); fields != nil && p.take("map") {
			return !keepHost && p.natMap(kind, fields)
		}
		p.at = start
		var ok bool
		if t, ok = nftTranslation(kind, p.joined(".")); !ok {
			return false
		}
	}
	t.keepHost, t.randomPort = keepHost, p.natFlags()
	p.rule.do(translating(kind, t))
	return true
}

func (p *nftParser) natFlags() (randomPort bool) {
	for word := p.peek(); p.take("random", "fully-random", "persistent", ","); word = p.peek() {
		randomPort = randomPort || strings.HasSuffix(word, "random")
	}
	return randomPort
}

// nftTranslation reads "ADDRESS:PORT", or its two parts.
func nftTranslation(kind natKind, parts []string) (translation, bool) {
	switch {
	case len(parts) == 2:
		return parseTranslation("[" + parts[0] + "]:" + parts[1])
	case kind == masquerade || kind == redirect:
		return parseTranslation(":" + strings.TrimPrefix(parts[0], ":"))
	}
	return parseTranslation(parts[0])
}

func (p *nftParser) natMap(kind natKind, fields []*field) bool {
	get, _ := p.setOperand(fields)
	if get == nil {
		return false
	}
	var port []string
	if text, found := strings.CutPrefix(p.peek(), ":"); found {
		port = []string{text}
		p.next()
	}
	randomPort := p.natFlags()
	p.rule.do(func(w *Walk) verdict {
		return w.lookUp(get(), fields, func(e *element) verdict {
			t, ok := nftTranslation(kind, append((&cursor{words: e.data}).joined("."), port...))
			if !ok {
				return undecided("the map in " + w.current.Place() + " cannot be read")
			}
			t.randomPort = randomPort
			return w.translate(kind, t)
		})
	})
	return true
}
