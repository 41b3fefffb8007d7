package kernel

import (
	"fmt"
	"slices"
	"strings"
)

const ipsets = `create nets hash:net
add nets 10.0.0.0/14
add nets 10.2.0.0/24 nomatch
add nets 10.2.0.2
create hosts hash:ip
add hosts 10.1.0.2
add hosts 10.3.0.3
create services hash:ip,port
add services 10.96.0.1,tcp:80
add services 10.2.0.2,udp:53
add services 10.3.0.2,tcp:443
create loops hash:ip,port,net
add loops 10.3.0.3,tcp:80,10.3.0.0/24
add loops 10.1.0.1,udp:53,10.1.0.0/24
create ports bitmap:port range 0-65535
add ports 80
add ports 53
create doors hash:net,iface
add doors 10.0.0.0/14,left0
create either list:set
add either hosts
add either ports
`

var iptablesTables = []struct {
	name   string
	chains []string
}{
	{"raw", []string{"PREROUTING", "OUTPUT"}},
	{"mangle", []string{"PREROUTING", "INPUT", "FORWARD", "OUTPUT", "POSTROUTING"}},
	{"nat", []string{"PREROUTING", "INPUT", "OUTPUT", "POSTROUTING"}},
	{"filter", []string{"INPUT", "FORWARD", "OUTPUT"}},
}

// iptables makes up input for iptables-restore. Without rules, it empties every table.
func (d dice) iptables(withRules bool) string {
	var text strings.Builder
	for _, table := range iptablesTables {
		var rules []string
		fmt.Fprintf(&text, "*%s\n", table.name)
		for _, hook := range table.chains {
			policy := "ACCEPT"
			if withRules && table.name == "filter" && d.chance(10) {
				policy = "DROP"
			}
			fmt.Fprintf(&text, ":%s %s [0:0]\n", hook, policy)
			if !withRules || table.name != "nat" && d.chance(30) {
				continue
			}
			// Each built-in chain has two of its own, so that their rules suit its hook.
			chains := []string{hook, hook + "-1", hook + "-2"}
			fmt.Fprintf(&text, ":%s - [0:0]\n:%s - [0:0]\n", chains[1], chains[2])
			for i, chain := range chains {
				for range d.IntN(5) {
					rules = append(rules, fmt.Sprintf("-A %s %s\n", chain, d.iptablesRule(table.name, hook, chains[i+1:])))
				}
			}
		}
		text.WriteString(strings.Join(rules, "") + "COMMIT\n")
	}
	return text.String()
}

func (d dice) iptablesRule(table, hook string, later []string) string {
	target := d.iptablesTarget(table, hook)
	if len(later) > 0 && d.chance(30) {
		target = oneOf(d, "-j ", "-j ", "-g ") + oneOf(d, later...)
	}
	groups := d.iptablesMatches(table, hook)
	if strings.HasPrefix(target, "-p") {
		groups = groups[1:]
	}
	count := d.IntN(3)
	if strings.Contains(target, "DROP") || strings.Contains(target, "REJECT") {
		count = 2 + d.IntN(2)
	}
	var matches []string
	for _, group := range d.Perm(len(groups))[:count] {
		matches = append(matches, oneOf(d, groups[group]...))
	}
	return d.fill(strings.Join(append(matches, target), " "))
}

// iptablesMatches are in groups of which a rule can have one each. The first names a protocol.
func (d dice) iptablesMatches(table, hook string) [][]string {
	groups := [][]string{
		{
			"<!> -p <l4>", "-p <l4> <!> --dport <port>", "-p <l4> <!> --sport 1:1023", "-p <l4> -m multiport <!> --dports 53,400:500",
			"-p <l4> -m multiport <!> --ports 80,8080", "-p tcp <!> --syn", "-p tcp <!> --tcp-flags SYN,ACK SYN,ACK",
		},
		{"<!> -s <address>", "<!> -s <network>", "-m iprange <!> --src-range <range>"},
		{"<!> -d <address>", "<!> -d <network>", "-m iprange <!> --dst-range <range>"},
		{"-m mark <!> --mark <bit>/<mask>", "-m mark <!> --mark 0", "-m connmark <!> --mark <bit>/<mask>"},
		{
			"-m conntrack <!> --ctstate <STATE>", "-m state <!> --state NEW", "-m conntrack <!> --ctorigdst <address>", "-m conntrack --ctdir REPLY",
			"-m conntrack --ctstate <STATE> <!> --ctorigdstport <port>", "-m conntrack <!> --ctreplsrc <network>", "-m conntrack <!> --ctstatus CONFIRMED",
		},
		{"-m addrtype <!> --<side>-type LOCAL", "-m addrtype --<side>-type UNICAST", `-m comment --comment "-j \"DROP\" !"`, "-m pkttype --pkt-type unicast"},
	}
	if hook != "OUTPUT" && hook != "POSTROUTING" {
		groups = append(groups, []string{"<!> -i <device>", "<!> -i l+", "-m addrtype <!> --dst-type LOCAL --limit-iface-in"})
	}
	if hook != "PREROUTING" && hook != "INPUT" {
		groups = append(groups, []string{"<!> -o <device>", "<!> -o r+", "-m addrtype <!> --src-type LOCAL --limit-iface-out"})
	}
	if hook == "PREROUTING" && (table == "raw" || table == "mangle") {
		groups = append(groups, []string{"-m rpfilter", "-m rpfilter --invert --validmark", "-m rpfilter --loose"})
	}
	if d.hasBridgeHooks && (hook == "FORWARD" || hook == "POSTROUTING") {
		groups = append(groups, []string{"-m physdev <!> --physdev-is-bridged", "-m physdev <!> --physdev-is-in", "-m physdev --physdev-in port+"})
	}
	if d.hasIPSet {
		groups = append(groups, []string{
			"-m set <!> --match-set nets <side>", "-m set <!> --match-set hosts <side>", "-m set <!> --match-set services <side>,<side>",
			"-m set <!> --match-set loops dst,dst,src", "-m set <!> --match-set ports <side>", "-m set <!> --match-set either <side>",
			"-m set <!> --match-set doors src,src",
		})
	}
	if d.chance(10) {
		groups = append(groups, []string{"-m statistic --mode random --probability 0.5", "-m length --length 0:30", "-m limit --limit 1/hour"})
	}
	return groups
}

func (d dice) iptablesTarget(table, hook string) string {
	targets := []string{"-j ACCEPT", "-j RETURN", "", "-j NFLOG", "-j MARK --set-xmark <bit>/<mask>", "-j MARK --or-mark <bit>"}
	var own []string
	switch {
	case table == "raw":
		own = []string{"-j DROP", oneOf(d, "-j CT --notrack", "-j NOTRACK", "-j ACCEPT", "-j RETURN")}
	case table == "mangle":
		own = []string{"-j DROP", "-j CONNMARK --set-xmark <bit>/<mask>", "-j CONNMARK --save-mark", "-j CONNMARK --restore-mark --nfmask <mask> --ctmask <mask>"}
	case table == "filter":
		own = []string{"-j DROP", "-j DROP", "-j REJECT", "-j REJECT --reject-with icmp-host-prohibited", "-p tcp -j REJECT --reject-with tcp-reset"}
	case hook == "PREROUTING" || hook == "OUTPUT":
		own = []string{
			"-j DNAT --to-destination <server>", "-j DNAT --to-destination <server>", "-p <l4> -j DNAT --to-destination <server>:<port>",
			"-p <l4> -j DNAT --to-destination :<port>", "-p <l4> -j REDIRECT --to-ports <port>",
		}
	case hook == "POSTROUTING":
		own = []string{"-j MASQUERADE", "-j MASQUERADE", "-j MASQUERADE", "-j SNAT --to-source <source>", "-j NETMAP --to 10.7.0.0/24"}
	default:
		own = []string{"-j SNAT --to-source 10.7.0.1"}
	}
	return oneOf(d, slices.Concat(targets, own)...)
}
