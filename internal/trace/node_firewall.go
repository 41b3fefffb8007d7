package trace

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/journey"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
	"github.com/lasthop/lasthop/internal/shell"
)

func (c *carriage) ruleSource(node string, rule *netfilter.Rule) evidence.Source {
	source := c.cluster.Stack(node).Rulesets[rule.Tool].Source
	if source.Line > 0 {
		source.Line += rule.Line - 1
	}
	return source
}

// rulesSource is where a node's rules begin.
func (c *carriage) rulesSource(node string) evidence.Source {
	stack := c.cluster.Stack(node)
	for _, tool := range []netfilter.Tool{netfilter.IPTablesNft, netfilter.Nft, netfilter.IPTablesLegacy} {
		if ruleset := stack.Rulesets[tool]; ruleset != nil {
			return ruleset.Source
		}
	}
	return stack.Links.Source
}

func (c *carriage) citeRule(node string, rule *netfilter.Rule) observation {
	if rule.Tool == netfilter.Nft {
		return cite(c.ruleSource(node, rule), "nft, table %s %s, chain %s: %s", rule.Family, rule.Table, rule.Chain, rule.Text)
	}
	return cite(c.ruleSource(node, rule), "%s -t %s %s", c.iptables(node, rule), rule.Table, rule.Text)
}

// iptables is the program that changes a rule. Where both back ends are installed, the plain name may be either's.
func (c *carriage) iptables(node string, rule *netfilter.Rule) string {
	program, backEnd, _ := strings.Cut(string(rule.Tool), "-")
	if backEnd == "legacy" && c.cluster.Stack(node).Rulesets[netfilter.Tool(program+"-nft")] != nil {
		return string(rule.Tool)
	}
	return program
}

func hasPrefix(text string, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(text, prefix) })
}

// enforcesPolicy reports whether a rule is a plugin's rendering of NetworkPolicy.
func enforcesPolicy(rule *netfilter.Rule) bool {
	return hasPrefix(rule.Chain, "cali-tw-", "cali-fw-", "cali-pi-", "cali-po-", "KUBE-POD-FW-", "KUBE-NWPLCY-", "WEAVE-NPC")
}

// firewallFault is a rule that drops or rejects the packet.
func (c *carriage) firewallFault(j journey.Journey) finding {
	last := j.Last()
	node, rule := last.Node, last.Rule
	verb, culprit := "drops", fmt.Sprintf("a rule in chain %s", rule.Chain)
	if rule.Position == 0 {
		culprit = fmt.Sprintf("the policy of %s", rule.Chain)
	}
	f := finding{code: diagnosis.NodePortFiltered, predicts: c.lost, subjects: []string{nodeSubject(node)}, evidence: []observation{c.citeRule(node, rule)}}
	if last.Fate == netstack.Rejected {
		// The kernel limits the rate of its ICMP errors, and many networks filter them.
		if verb = "rejects"; last.Rejection == evidence.Refused && !last.Wrapped && !last.Reply {
			f.predicts |= c.refusal
		} else {
			f.predicts |= c.noWay
		}
	}
	f.brief = fmt.Sprintf("the firewall of %s %s %s", node, verb, c.packetIn(j))
	f.summary = fmt.Sprintf("The firewall of %s %s %s, by %s.", node, verb, c.packetIn(j), culprit)
	f.fix = c.openFirewall(last)
	switch {
	case enforcesPolicy(rule):
		if slices.ContainsFunc(c.findings, func(f *finding) bool { return f.code == diagnosis.PolicyDenied && f.strength > candidate }) {
			return finding{}
		}
		f.code = diagnosis.PolicyDenied
		f.summary = fmt.Sprintf("The network plugin on %s %s %s, as a network policy tells it to.", node, verb, c.packetIn(j))
		f.fix = []diagnosis.Fix{advice(c.kubectl("", "get", "networkpolicies", "-A"), "Allow the connection in a policy. It may be one of the plugin's own kinds, which this does not list:")}
	case last.Wrapped:
		f.code = diagnosis.OverlayBlocked
	case c.otherBackEnd(last) != "":
		f.code = diagnosis.NodeIPTablesBackendMixed
		f.summary += fmt.Sprintf(" That is %s, while Kubernetes writes its rules with %s, where an ACCEPT cannot overrule it.", rule.Tool, c.otherBackEnd(last))
		f.fix = append(f.fix, onNodeFix(node, "", "make every program use %s (update-alternatives --config iptables), and reboot to clear the other's rules.", c.otherBackEnd(last)))
	case stopsForwarding(last):
		f.code = diagnosis.NodeForwardDropped
	}
	c.weighByCounter(&f, node, rule)
	return f
}

// stopsForwarding reports whether a rule is against forwarded traffic as such, and not against one port.
func stopsForwarding(visit journey.Visit) bool {
	return visit.Hook == netfilter.Forward && !slices.ContainsFunc(strings.Fields(visit.Rule.Text), func(word string) bool {
		return strings.HasSuffix(word, "port") || strings.HasSuffix(word, "ports")
	})
}

// weighByCounter confirms a rule by its counter, where it has one.
func (c *carriage) weighByCounter(f *finding, node string, rule *netfilter.Rule) {
	_, during := c.growth(node)
	switch packets, sampled := c.hits(node, rule); {
	case packets > 0:
		f.strength, f.proven = seen, true
		f.evidence = append(f.evidence, cite(counterSource(node), "its counter grew by %s while the request was repeated", count(int(packets), "packet")))
	case sampled && during:
		f.strength = candidate
		f.summary = strings.TrimSuffix(f.summary, ".") + ", if that gets so far."
		f.evidence = append(f.evidence, cite(counterSource(node), "its counter stood still while the request was repeated"))
		if c.door != nil && node == c.start.Name {
			f.strength, f.predicts, f.brief = seen, 0, ""
		}
	case during, len(c.tries) == 0:
		f.strength = seen
	default:
		f.strength, f.checks = suggested, c.nodeChecks(node)
		if rule.Packets > 0 {
			f.evidence = append(f.evidence, cite(c.ruleSource(node, rule), "it has counted %s", count(int(rule.Packets), "packet")))
		}
	}
}

// otherBackEnd is the iptables back end of Kubernetes's own rules, if a policy in the other one drops what they accept.
func (c *carriage) otherBackEnd(visit journey.Visit) netfilter.Tool {
	rule := visit.Rule
	ours, found := find(visit.Trail, func(r netfilter.Rule) bool { return strings.Contains(r.Text, "-j KUBE-") })
	if !found || rule.Tool == netfilter.Nft || ours.Tool == netfilter.Nft || ours.Tool == rule.Tool || visit.Hook != netfilter.Forward || rule.Position != 0 {
		return ""
	}
	return ours.Tool
}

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
	sudo := func(commands ...[]string) string {
		var lines []string
		for _, words := range commands {
			lines = append(lines, "sudo "+shell.Join(words...))
		}
		return strings.Join(lines, " && ")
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
	switch words := strings.Fields(rule.Text); {
	case rule.Position == 0:
	case rule.Tool == netfilter.Nft && rule.Handle > 0:
		fixes = append(fixes, onNodeFix(node, sudo([]string{"nft", "delete", "rule", rule.Family, rule.Table, rule.Chain, "handle", strconv.Itoa(rule.Handle)}), "delete the rule."))
	case rule.Tool != netfilter.Nft && len(words) > 1 && !strings.Contains(rule.Text, `"`):
		fixes = append(fixes, onNodeFix(node, sudo(slices.Concat([]string{c.iptables(node, rule), "-t", rule.Table, "-D"}, words[1:])), "delete the rule."))
	}
	return fixes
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
