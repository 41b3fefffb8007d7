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
// It parses its text as walks need it, so only one goroutine may walk it at a time.
type Dump struct {
	tool    Tool
	text    string
	indexed *contents
}

// Parse never fails: a rule that it cannot read makes a walk that meets it unknown.
func Parse(tool Tool, text string) *Dump {
	return &Dump{tool: tool, text: withoutSecrets(withWholeLines(text))}
}

// contents is empty for a dump that was not seen.
func (d *Dump) contents() *contents {
	if d == nil {
		return &contents{}
	}
	if d.indexed == nil {
		switch d.tool {
		case Nft:
			d.indexed = indexNft(d.text)
		case IPSet:
			d.indexed = indexIPSets(d.text)
		case IPVS:
			d.indexed = indexIPVS(d.text)
		default:
			d.indexed = indexIPTables(d.tool, d.text)
		}
	}
	return d.indexed
}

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
