package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/journey"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

func (c *carriage) ruleSource(node string, rule *netfilter.Rule) evidence.Source {
	source := c.facts.Stack(node).Rulesets[rule.Tool].Source
	if source.Line > 0 {
		source.Line += rule.Line - 1
	}
	return source
}

// rulesSource is where a node's rules begin.
func (c *carriage) rulesSource(node string) evidence.Source {
	stack := c.facts.Stack(node)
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
	if backEnd == "legacy" && c.facts.Stack(node).Rulesets[netfilter.Tool(program+"-nft")] != nil {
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
	if rule.Table != "filter" {
		culprit += " of table " + rule.Table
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
	case last.Wrapped, stopsTunnel(j):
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
	return visit.Hook == netfilter.Forward && !namesPort(visit.Rule)
}

// stopsTunnel reports whether a rule outside the FORWARD chain is against all that passes the overlay's device.
func stopsTunnel(j journey.Journey) bool {
	last := j.Last()
	return last.Hook != netfilter.Forward && !namesPort(last.Rule) && slices.ContainsFunc([]string{last.In, last.Out}, func(device string) bool {
		return hasPrefix(device, "flannel", "vxlan", "tunl") && hasWord(*last.Rule, device, `"`+device+`"`)
	})
}

func namesPort(rule *netfilter.Rule) bool {
	return hasWord(*rule, "--dport", "--sport", "--dports", "--sports", "--ports", "--ctorigdstport", "--ctreplsrcport", "dport", "sport", "proto-dst")
}

// takesAll reports whether a rule has no condition, as at the end of a list of what is allowed.
func takesAll(rule *netfilter.Rule) bool {
	words := strings.Fields(rule.Text)
	if rule.Tool == netfilter.Nft {
		return rule.Position == 0 || hasPrefix(rule.Text, "drop", "reject", "counter", "log")
	}
	return rule.Position == 0 || len(words) > 2 && words[2] == "-j"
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
