package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/model/journey"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
	"github.com/lasthop/lasthop/internal/shell"
)

// firewallOf names the program that manages the rules which a packet met, or is empty.
func firewallOf(visit journey.Visit) string {
	for _, rule := range append(slices.Clone(visit.Trail), *visit.Rule) {
		sameTable := rule.Tool == visit.Rule.Tool && rule.Table == visit.Rule.Table
		switch {
		case sameTable && (rule.Table == "firewalld" || strings.Contains(rule.Text, "_ZONES")):
			return "firewalld"
		case sameTable && (strings.HasPrefix(rule.Chain, "ufw") || visit.Rule.Position == 0 && strings.Contains(rule.Text, "-j ufw")):
			return "ufw"
		}
	}
	return ""
}

// podNetwork is the range that holds the pod of a forwarded packet, or else that pod's address.
func (c *carriage) podNetwork(visit journey.Visit) string {
	for _, network := range c.plugin().networks {
		if network.Contains(visit.Packet.To) || network.Contains(visit.Packet.From) {
			return network.String()
		}
	}
	if c.behind == nil || visit.Reply {
		return visit.Packet.From.String()
	}
	return visit.Packet.To.String()
}

// openFirewall gives the ways to let a packet through, in the words of the program that manages the rules.
func (c *carriage) openFirewall(visit journey.Visit) []diagnosis.Fix {
	node, rule := visit.Node, visit.Rule
	protocol, port, network := strings.ToLower(visit.Packet.Protocol), strconv.Itoa(visit.Packet.ToPort), c.podNetwork(visit)
	forwarded, what := visit.Hook == netfilter.Forward, fmt.Sprintf("%s port %s", visit.Packet.Protocol, port)
	if visit.Packet.Protocol == netstack.IPIP {
		protocol, port, what = "4", "", "IP-in-IP"
	}
	if stopsForwarding(visit) || forwarded && firewallOf(visit) != "" {
		what = "forwarded traffic to and from " + network
	} else if visit.Reply && !visit.Wrapped {
		what = "replies"
	}
	switch manager := firewallOf(visit); {
	case manager == "firewalld":
		change := []string{"firewall-cmd", "--permanent", "--add-port=" + port + "/" + protocol}
		if forwarded {
			change = []string{"firewall-cmd", "--permanent", "--zone=trusted", "--add-source=" + network}
		} else if port == "" {
			change[2] = "--add-protocol=4"
		}
		return []diagnosis.Fix{onNodeFix(node, sudo(change, []string{"firewall-cmd", "--reload"}), "allow %s in firewalld.", what)}
	case manager == "ufw" && forwarded:
		return []diagnosis.Fix{onNodeFix(node, sudo([]string{"ufw", "route", "allow", "from", network}, []string{"ufw", "route", "allow", "to", network}), "allow %s in ufw.", what)}
	case manager == "ufw" && port != "" && !visit.Reply:
		return []diagnosis.Fix{onNodeFix(node, sudo([]string{"ufw", "allow", port + "/" + protocol}), "allow %s in ufw.", what)}
	}
	var insertions [][]string
	for _, match := range acceptance(visit, protocol, port, network) {
		if rule.Tool == netfilter.Nft {
			insertions = append(insertions, slices.Concat([]string{"nft", "insert", "rule", rule.Family, rule.Table, rule.Chain}, match.nft, []string{"accept"}))
		} else {
			insertions = append(insertions, slices.Concat([]string{c.iptables(node, rule), "-t", rule.Table, "-I", rule.Chain}, match.iptables, []string{"-j", "ACCEPT"}))
		}
	}
	fixes := []diagnosis.Fix{onNodeFix(node, sudo(insertions...), "accept %s, and put that in the saved rules too.", what)}
	if command := c.deletion(node, rule); command != "" {
		fixes = append(fixes, onNodeFix(node, command, "delete the rule."))
	}
	return fixes
}

func sudo(commands ...[]string) string {
	var lines []string
	for _, words := range commands {
		lines = append(lines, "sudo "+shell.Join(words...))
	}
	return strings.Join(lines, " && ")
}

// deletion is the command that deletes a rule, or "".
func (c *carriage) deletion(node string, rule *netfilter.Rule) string {
	switch words := strings.Fields(rule.Text); {
	case rule.Position == 0:
	case rule.Tool == netfilter.Nft && rule.Handle > 0:
		return sudo([]string{"nft", "delete", "rule", rule.Family, rule.Table, rule.Chain, "handle", strconv.Itoa(rule.Handle)})
	case rule.Tool != netfilter.Nft && len(words) > 1 && !strings.Contains(rule.Text, `"`):
		return sudo(slices.Concat([]string{c.iptables(node, rule), "-t", rule.Table, "-D"}, words[1:]))
	}
	return ""
}

// ruleMatch is one match in the words of both tools.
type ruleMatch struct{ iptables, nft []string }

func acceptance(visit journey.Visit, protocol, port, network string) []ruleMatch {
	family := "ip"
	if visit.Packet.To.Is6() {
		family = "ip6"
	}
	switch {
	case stopsForwarding(visit):
		return []ruleMatch{{[]string{"-s", network}, []string{family, "saddr", network}}, {[]string{"-d", network}, []string{family, "daddr", network}}}
	case port == "":
		return []ruleMatch{{[]string{"-p", protocol}, []string{"meta", "l4proto", protocol}}}
	case visit.Reply && !visit.Wrapped:
		from := strconv.Itoa(visit.Packet.FromPort)
		return []ruleMatch{{[]string{"-p", protocol, "--sport", from}, []string{protocol, "sport", from}}}
	default:
		return []ruleMatch{{[]string{"-p", protocol, "--dport", port}, []string{protocol, "dport", port}}}
	}
}
