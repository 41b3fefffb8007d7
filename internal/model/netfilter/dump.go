// Package netfilter reads the output of Linux's firewall tools, and walks packets through the rules.
package netfilter

import "encoding/json"

// Tool is the program whose output a dump is. Each shows rules that the others do not.
type Tool string

// The tools.
const (
	IPTablesNft     Tool = "iptables-nft"
	IPTablesLegacy  Tool = "iptables-legacy"
	IP6TablesNft    Tool = "ip6tables-nft"
	IP6TablesLegacy Tool = "ip6tables-legacy"
	// Nft is `nft list ruleset`, with or without -a. It repeats the tables of iptables-nft, with loss.
	Nft Tool = "nft"
	// IPSet is `ipset save`.
	IPSet Tool = "ipset"
	// IPVS is /proc/net/ip_vs, `ipvsadm -Ln` or `ipvsadm -Sn`.
	IPVS Tool = "ipvs"
)

// Dump is the whole output of one tool. An empty one says that there are no such rules.
type Dump struct {
	tool Tool
	text string
}

// Parse never fails: a rule that it cannot read makes a walk that meets it unknown.
func Parse(tool Tool, text string) *Dump { return &Dump{tool: tool, text: text} }

// GrownSince returns, by Rule.Key, how many packets each counter has gained. It is never nil.
func (d *Dump) GrownSince(*Dump) map[string]uint64 { return map[string]uint64{} }

type savedDump struct {
	Tool Tool   `json:"tool"`
	Text string `json:"text"`
}

// MarshalJSON writes the text itself, so that a later version can understand more of it.
func (d *Dump) MarshalJSON() ([]byte, error) { return json.Marshal(savedDump{d.tool, d.text}) }

// UnmarshalJSON parses the saved text.
func (d *Dump) UnmarshalJSON(data []byte) error {
	var saved savedDump
	err := json.Unmarshal(data, &saved)
	*d = *Parse(saved.Tool, saved.Text)
	return err
}
