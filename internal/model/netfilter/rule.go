package netfilter

import (
	"fmt"
	"strings"
)

// Hook is a point at which the kernel hands packets to the rules.
type Hook string

// The hooks.
const (
	Prerouting  Hook = "prerouting"
	Input       Hook = "input"
	Forward     Hook = "forward"
	Output      Hook = "output"
	Postrouting Hook = "postrouting"
)

// Rule says where a rule, or a chain's policy, stands.
type Rule struct {
	Tool Tool
	// Family is nft's, such as "inet", and is empty for iptables.
	Family, Table, Chain string
	// Position counts from 1 within the chain, and is 0 for its policy. Handle is 0 unless nft -a showed it.
	Position, Handle int
	// Line counts from 1 within the dump.
	Line int
	// Text is the rule as it was printed, less its counters and handle: for iptables, "-A CHAIN …" or "-P CHAIN DROP".
	Text    string
	Comment string
	// Counted says that the dump shows a counter for it, and Packets is that counter.
	Counted bool
	Packets uint64
}

// Key is the same for the same rule in a later dump of the same tool, though other rules have come or gone.
func (r Rule) Key() string { return r.Family + " " + r.Table + " " + r.Chain + " " + r.Text }

// Place names the rule for a user, as in "rule 3 of filter INPUT".
func (r Rule) Place() string {
	chain := strings.TrimSpace(r.Family + " " + r.Table + " " + r.Chain)
	if r.Tool == IPTablesLegacy || r.Tool == IP6TablesLegacy {
		chain = "legacy " + chain
	}
	if r.Position == 0 {
		return chain
	}
	return fmt.Sprintf("rule %d of %s", r.Position, chain)
}
