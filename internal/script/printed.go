package script

import (
	"slices"
	"strings"
	"unicode"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/shell"
)

// A host older than iptables 1.8 has only the last name.
var printedFirewalls = []string{"iptables-nft-save -c", "iptables-legacy-save -c", "iptables-save -c", showNft}

// Printed is one line for a person to run on a node, as any user with sudo. It adds a transcript to FileFor(node).
func Printed(question evidence.Inspect) string {
	if question.Part == evidence.PluginPart {
		folders := "ls " + evidence.CNIConfigFolder + " " + evidence.CNIPluginFolder
		commands := shell.Join(showLinks, "sysctl net.bridge.bridge-nf-call-iptables", "cat "+evidence.SubnetFile, folders, "ls -R "+evidence.CNILeaseFolder)
		// Only root may list the folder, so the shell cannot match its files.
		return "for c in " + commands + ` $(sudo find ` + evidence.CNIConfigFolder + ` -regex '[a-zA-Z0-9_./-]*\.conf[list]*'); do ` +
			`case $c in /*) c="cat $c";; esac; ` + printedStep(question.Node) + "; done" + into(question.Node)
	}
	commands := slices.Concat([]string{
		showLinks, showRoutes, "ip rule", "ip neigh", "bridge fdb",
		`sysctl -ar "ip_forward$|\.rp_filter|call-iptables|conntrack_(count|max)"`,
	}, printedFirewalls, []string{"ipset save", "cat /proc/net/ip_vs"})
	return printedLoop(question.Node, commands) + into(question.Node)
}

// PrintedWatch is one line that samples a node's counters, waits while the person repeats the request, and samples
// them again. It adds to FileFor(node).
func PrintedWatch(node string, ports []int) string {
	commands := append(slices.Clone(printedFirewalls), "conntrack -L"+connectionFilter(ports), showTotals)
	return "sample() { " + printedLoop(node, commands) + into(node) + "; }; sample; echo 'Repeat the request, then press Enter.'; read -r c; sample"
}

// FileFor is the file to which printed commands write.
func FileFor(node string) string { return plainName(node) + ".txt" }

// plainName keeps a name from pasted text, which may hold anything, to one word of a prompt and to a file in the current folder.
func plainName(node string) string {
	return strings.Map(func(r rune) rune {
		if r < unicode.MaxASCII && (unicode.IsLetter(r) || unicode.IsDigit(r)) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, node)
}

func printedLoop(node string, commands []string) string {
	return "for c in " + shell.Join(commands...) + "; do " + printedStep(node) + "; done"
}

func printedStep(node string) string {
	return "echo " + shell.Quote(promptOf(plainName(node))) + `"$c"; sudo sh -c "$c"`
}

func into(node string) string { return " >>" + shell.Quote(FileFor(node)) + " 2>&1" }
