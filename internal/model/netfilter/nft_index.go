package netfilter

import (
	"slices"
	"strconv"
	"strings"
)

// nftIndexer reads `nft list ruleset`, which has a line for each rule and for each brace of a table, a chain or a set.
type nftIndexer struct {
	contents
	table *table
	chain *chain
	set   *set
	// depth counts the open braces of an object in a table that is not a chain, or of a rule that spans lines.
	depth int
	// unfinished is the lines so far of such a rule.
	unfinished []string
	startLine  int
}

func indexNft(text string) *contents {
	x := &nftIndexer{}
	for number, line := range numberedLines(text) {
		switch {
		case line[0] == '#' && x.chain == nil, isWarning(line):
		case strings.HasPrefix(line, "table "):
			x.beginTable(line)
		case x.table == nil:
			x.partial = true
		case x.chain != nil:
			x.readChain(number, line)
		case x.depth > 0:
			x.readObject(line)
		default:
			x.readTable(line)
		}
	}
	x.partial = x.partial || x.table != nil
	return &x.contents
}

func (x *nftIndexer) beginTable(line string) {
	x.partial = x.partial || x.table != nil
	x.table, x.chain, x.set, x.depth, x.unfinished = nil, nil, nil, 0, nil
	words := strings.Fields(line)
	if len(words) < 4 || words[3] != "{" {
		x.partial = true
		return
	}
	x.table = &table{tool: Nft, family: words[1], name: unquote(words[2]), chains: map[string]*chain{}, sets: map[string]*set{}}
	x.tables = append(x.tables, x.table)
}

func (x *nftIndexer) readTable(line string) {
	keyword, rest, _ := strings.Cut(line, " ")
	name, _, _ := strings.Cut(rest, " ")
	switch keyword {
	case "}":
		x.table = nil
	case "flags":
		x.table.dormant = strings.Contains(rest, "dormant")
	case "chain":
		x.chain = x.table.chain(unquote(name))
		x.chain.cut = true
	case "set", "map":
		x.set, x.depth = &set{cut: true}, 1
		x.table.sets[unquote(name)] = x.set
	default:
		x.depth = max(0, openBraces(line))
	}
}

func (x *nftIndexer) readObject(line string) {
	inElements := x.depth > 1
	x.depth = max(0, x.depth+openBraces(line))
	switch {
	case x.set == nil:
	case x.depth == 0:
		x.set.cut, x.set = false, nil
	case inElements || strings.HasPrefix(line, "elements = "):
		x.set.lines = append(x.set.lines, strings.TrimPrefix(line, "elements = "))
	}
}

func (x *nftIndexer) readChain(number int, line string) {
	switch {
	case x.unfinished != nil:
	case line == "}":
		x.chain.cut, x.chain = false, nil
		return
	case strings.HasPrefix(line, "type ") && x.chain.hook == "":
		x.hookChain(number, line)
		return
	case len(x.chain.entries) == 0 && hasAnyPrefix(line, "comment ", "flags "):
		return
	default:
		x.startLine = number
	}
	if x.depth = max(0, x.depth+openBraces(line)); x.depth > 0 {
		x.unfinished = append(x.unfinished, line)
		return
	}
	if x.unfinished != nil {
		line, x.unfinished = strings.Join(append(x.unfinished, line), " "), nil
	}
	x.chain.entries = append(x.chain.entries, entry{text: line, line: x.startLine})
}

// openBraces is how many more a line opens than it closes.
func openBraces(line string) int {
	if strings.IndexByte(line, '{') < 0 && strings.IndexByte(line, '}') < 0 {
		return 0
	}
	open := 0
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '"':
			i += endOfQuote(line[i:], false) - 1
		case '{':
			open++
		case '}':
			open--
		}
	}
	return open
}

var namedPriorities = map[string]int{"raw": -300, "mangle": -150, "dstnat": priorityDestinationNAT, "filter": 0, "security": 50, "srcnat": prioritySourceNAT, "out": 100}

// hookChain reads "type filter hook input priority filter + 10; policy drop;".
func (x *nftIndexer) hookChain(number int, line string) {
	c, t := x.chain, x.table
	head, tail, _ := strings.Cut(line, ";")
	head, priority, _ := strings.Cut(head, " priority ")
	words := nftWords(head)
	var ok bool
	if c.priority, ok = parsePriority(priority); !ok || len(words) < 4 {
		x.partial = true
		return
	}
	c.kind, c.hook, c.drops = chainType(words[1]), Hook(words[3]), strings.Contains(tail, "policy drop")
	c.devices = slices.DeleteFunc(words[4:], func(word string) bool {
		return slices.Contains([]string{"device", "devices", "=", "{", ",", "}"}, word)
	})
	c.policy = Rule{Tool: Nft, Family: t.family, Table: t.name, Chain: c.name, Line: number, Text: line}
	t.hooked = append(t.hooked, c)
	if _, standard := tablePriorities[t.name]; standard && builtinHooks[c.name] == c.hook && (t.family == "ip" || t.family == "ip6") {
		t.translated = true
	}
}

func parsePriority(text string) (int, bool) {
	name, offset, _ := strings.Cut(text, " ")
	base, named := namedPriorities[name]
	if !named {
		offset = text
	} else if offset == "" {
		return base, true
	}
	n, err := strconv.Atoi(strings.ReplaceAll(offset, " ", ""))
	return base + n, err == nil
}

func (r *Rule) setNftText(line string) {
	if at := strings.LastIndex(line, "# handle "); at >= 0 {
		if handle, err := strconv.Atoi(line[at+len("# handle "):]); err == nil {
			r.Handle, line = handle, strings.TrimSpace(line[:at])
		}
	}
	const counter = "counter packets "
	var text strings.Builder
	for {
		before, after, found := strings.Cut(line, counter)
		words := strings.SplitN(after, " ", 4)
		if !found || len(words) < 3 || words[1] != "bytes" {
			break
		}
		r.count(words[0])
		text.WriteString(before + "counter")
		line = after[len(words[0])+len(" bytes ")+len(words[2]):]
	}
	r.Text = text.String() + line
}
