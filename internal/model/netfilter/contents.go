package netfilter

import (
	"iter"
	"strings"
)

// contents is the index of a dump. Rules and the elements of sets stay text until a walk meets them.
type contents struct {
	tables   []*table
	ipsets   map[string]*ipset
	services map[serviceKey]*service
	// partial says that the text is cut off, or has lines that are not the tool's.
	partial bool
	// warnsOfLegacy says that iptables-nft noticed legacy tables.
	warnsOfLegacy bool
}

func (c *contents) table(name string) *table {
	for _, t := range c.tables {
		if t.name == name {
			return t
		}
	}
	return nil
}

type table struct {
	tool         Tool
	family, name string
	chains       map[string]*chain
	// hooked is the chains that the kernel enters by itself.
	hooked  []*chain
	sets    map[string]*set
	dormant bool
	// translated marks a table of iptables-nft in nft's listing.
	translated bool
}

// chain returns a chain, which it adds if it is new.
func (t *table) chain(name string) *chain {
	c := t.chains[name]
	if c == nil {
		c = &chain{table: t, name: name}
		t.chains[name] = c
	}
	return c
}

// chainType is nft's: NAT chains see only a connection's first packet, and route chains may have it routed again.
type chainType string

const (
	filterChain chainType = "filter"
	natChain    chainType = "nat"
	routeChain  chainType = "route"
)

type chain struct {
	table   *table
	name    string
	entries []entry
	// cut says that rules may be missing from its end.
	cut   bool
	steps int

	// The rest is for hooked chains. devices is for those of the ingress and egress hooks.
	hook     Hook
	kind     chainType
	priority int
	devices  []string
	policy   Rule
	drops    bool
}

type entry struct {
	text   string
	line   int
	parsed *rule
}

// rule is a list of tests and actions, in the order in which the kernel takes them.
type rule struct {
	Rule
	steps []step
}

// step has one of its two functions.
type step struct {
	test test
	act  action
}

type (
	test   func(*Walk) answer
	action func(*Walk) verdict
)

func (r *rule) when(t test) { r.steps = append(r.steps, step{test: t}) }
func (r *rule) do(a action) { r.steps = append(r.steps, step{act: a}) }

// locate describes a rule without parsing its matches.
func (c *chain) locate(i int) Rule {
	r := Rule{Tool: c.table.tool, Family: c.table.family, Table: c.table.name, Chain: c.name, Position: i + 1, Line: c.entries[i].line}
	if r.Tool == Nft {
		r.setNftText(c.entries[i].text)
	} else {
		r.setIPTablesText(c.entries[i].text)
	}
	return r
}

func (c *chain) rule(i int) *rule {
	e := &c.entries[i]
	if e.parsed == nil {
		e.parsed = &rule{Rule: c.locate(i)}
		if c.table.tool == Nft {
			parseNftRule(e.parsed, c.table)
		} else {
			parseIPTablesRule(e.parsed, c.table)
		}
	}
	return e.parsed
}

// cost is the most work that a pass over the chain's own rules takes. A very long rule counts as several.
func (c *chain) cost() int {
	if c.steps == 0 {
		c.steps = 1
		for _, e := range c.entries {
			c.steps += 1 + len(e.text)/256
		}
	}
	return c.steps
}

func (c *chain) String() string {
	return Rule{Tool: c.table.tool, Family: c.table.family, Table: c.table.name, Chain: c.name}.Place()
}

// numberedLines yields the lines that are not blank, trimmed, with numbers that count from 1.
func numberedLines(text string) iter.Seq2[int, string] {
	return func(yield func(int, string) bool) {
		number := 0
		for line := range strings.Lines(text) {
			number++
			if line = strings.TrimSpace(line); line != "" && !yield(number, line) {
				return
			}
		}
	}
}

// endOfQuote returns the index after the quoted string that text begins with. Only iptables has escapes.
func endOfQuote(text string, escapes bool) int {
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			return i + 1
		}
		if text[i] == '\\' && escapes {
			i++
		}
	}
	return len(text)
}

func unquote(word string) string { return strings.TrimSuffix(strings.TrimPrefix(word, `"`), `"`) }

func hasAnyPrefix(text string, prefixes ...string) bool {
	for _, prefix := range prefixes {
		if strings.HasPrefix(text, prefix) {
			return true
		}
	}
	return false
}
