package netfilter

import (
	"strconv"
	"strings"
)

var builtinHooks = map[string]Hook{"PREROUTING": Prerouting, "INPUT": Input, "FORWARD": Forward, "OUTPUT": Output, "POSTROUTING": Postrouting}

// tablePriorities has nat at the hooks before routing. At the others it is prioritySourceNAT.
var tablePriorities = map[string]int{"raw": -300, "mangle": -150, "nat": priorityDestinationNAT, "filter": 0, "security": 50}

// iptablesIndexer reads iptables-save, and `iptables -S` under a table's header.
type iptablesIndexer struct {
	contents
	tool  Tool
	table *table
	// last spares a look-up for each rule, since those of a chain come together.
	last *chain
	// needsCommit tells iptables-save's form, whose end is marked, from that of -S.
	needsCommit bool
}

func indexIPTables(tool Tool, text string) *contents {
	x := &iptablesIndexer{tool: tool}
	for number, line := range numberedLines(text) {
		x.read(number, line)
	}
	x.endTable()
	return &x.contents
}

func (x *iptablesIndexer) read(number int, line string) {
	switch {
	case line[0] == '#':
		x.warnsOfLegacy = x.warnsOfLegacy || strings.Contains(line, "tables-legacy tables present")
	case line[0] == '*':
		x.beginTable(line[1:])
	case x.table == nil:
		x.partial = true
	case line == "COMMIT":
		x.needsCommit = false
		x.endTable()
	case line[0] == ':':
		x.needsCommit = true
		x.declare(number, line[1:])
	case hasAnyPrefix(line, "-P ", "-N "):
		x.declare(number, line[3:])
	default:
		x.addRule(number, line)
	}
}

func (x *iptablesIndexer) beginTable(name string) {
	x.endTable()
	if _, known := tablePriorities[name]; !known {
		x.partial = true
		return
	}
	x.table = &table{tool: x.tool, name: name, chains: map[string]*chain{}}
	for i, earlier := range x.tables {
		if earlier.name == name {
			x.tables[i] = x.table
			return
		}
	}
	x.tables = append(x.tables, x.table)
}

func (x *iptablesIndexer) endTable() {
	if x.needsCommit {
		x.partial = true
		for _, c := range x.table.chains {
			c.cut = true
		}
	}
	x.table, x.last, x.needsCommit = nil, nil, false
}

func (x *iptablesIndexer) chain(name string) *chain {
	if x.last != nil && x.last.name == name {
		return x.last
	}
	c := x.table.chain(name)
	x.last = c
	if hook := builtinHooks[name]; hook != "" && c.hook == "" {
		c.hook, c.kind, c.priority = hook, filterChain, tablePriorities[x.table.name]
		switch {
		case x.table.name == "nat":
			c.kind = natChain
			if hook == Input || hook == Postrouting {
				c.priority = prioritySourceNAT
			}
		case x.table.name == "mangle" && hook == Output:
			c.kind = routeChain
		case x.table.name == "security" && (x.tool == IPTablesNft || x.tool == IP6TablesNft):
			c.priority = 150
		}
		x.table.hooked = append(x.table.hooked, c)
	}
	return c
}

// declare reads "NAME POLICY [PACKETS:BYTES]", or "NAME POLICY -c PACKETS BYTES".
func (x *iptablesIndexer) declare(number int, text string) {
	name, rest, _ := strings.Cut(text, " ")
	c := x.chain(name)
	if c.hook == "" {
		return
	}
	policy, counters, _ := strings.Cut(rest, " ")
	c.drops = policy == "DROP"
	c.policy = Rule{Tool: x.tool, Table: x.table.name, Chain: name, Line: number, Text: "-P " + name + " " + policy}
	c.policy.count(strings.TrimLeft(counters, "[-c "))
}

func (x *iptablesIndexer) addRule(number int, line string) {
	_, text := cutCounters(line)
	rest, isRule := strings.CutPrefix(text, "-A ")
	if !isRule {
		// Perhaps the rest of a rule that a terminal wrapped, or a sign that lines were left out.
		x.partial = true
		if x.last != nil {
			x.last.entries = append(x.last.entries, entry{text: line, line: number})
		}
		return
	}
	name, _, _ := strings.Cut(rest, " ")
	c := x.chain(name)
	c.entries = append(c.entries, entry{text: line, line: number})
}

func cutCounters(line string) (counters, rest string) {
	if line[0] == '[' {
		if counters, rest, found := strings.Cut(line[1:], "] "); found {
			return counters, rest
		}
	}
	return "", line
}

// count takes the counter from the digits that text begins with.
func (r *Rule) count(text string) {
	digits := text[:len(text)-len(strings.TrimLeft(text, "0123456789"))]
	if packets, err := strconv.ParseUint(digits, 10, 64); err == nil {
		r.Counted, r.Packets = true, packets
	}
}

func (r *Rule) setIPTablesText(line string) {
	counters, text := cutCounters(line)
	// `iptables -S -v` has "-c PACKETS BYTES" before the target.
	if at := strings.LastIndex(text, " -c "); at >= 0 && at > strings.LastIndexByte(text, '"') {
		if words := strings.SplitN(text[at+len(" -c "):], " ", 3); len(words) >= 2 {
			counters, text = words[0], strings.Join(append([]string{text[:at]}, words[2:]...), " ")
		}
	}
	r.Text = text
	if counters != "" {
		r.count(counters)
	}
}
