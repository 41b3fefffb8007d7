package kernel

import (
	"fmt"
	"strings"
)

const nftSets = `
	set nets { type ipv4_addr; flags interval; elements = { 10.1.0.0/24, 10.2.0.3-10.3.0.2, 10.96.0.1 } }
	set services {
		type ipv4_addr . inet_proto . inet_service
		elements = { 10.96.0.1 . tcp . 80 comment "a, b : }", 10.2.0.2 . udp . 53, 10.3.0.2 . tcp . 443, 10.1.0.1 . tcp . 8080 }
	}
	set allowed { type ipv4_addr . inet_service; flags interval; elements = { 10.1.0.0/24 . 1-100, 10.3.0.0/24 . 443 } }
	set links { type ifname; elements = { "left0", "lo" } }
	set nothing { type inet_service; }
	set seen { type ipv4_addr; flags dynamic,timeout; timeout 1h; }
	map doors { type inet_proto . inet_service : verdict; elements = { tcp . 80 : accept, udp . 53 : return } }
	map servers { type inet_service : ipv4_addr . inet_service; elements = { 80 : 10.3.0.2 . 8080, 53 : 10.2.0.2 . 53 } }
`

var nftMatches = []string{
	"ip <s>addr <!=> <address>", "ip <s>addr <!=> <network>", "ip <s>addr <!=> <range>", "ip <s>addr <!=> { <address>, 10.9.0.0/16 }",
	"ip <s>addr <!=> @nets", "ip daddr . meta l4proto . th dport <!=> @services", "ip saddr . th dport <!=> @allowed",
	"ip saddr . ip daddr { 10.1.0.2 . 10.2.0.2, 10.3.0.2 . 10.3.0.3 }", "iifname <!=> @links", "th dport <!=> @nothing",
	"th <s>port <!=> <port>", "th dport <!=> { 53, 400-500 }", "th sport > 1023", "th dport <= 80",
	"iifname <!=> <device>", "oifname <!=> <device>", "iif <!=> <device>", "oif <!=> <device>", `iifname <!=> "l*"`, `oifname { "br0", "right0" }`,
	"meta mark <!=> <bit>", "meta mark & <mask> == <bit>", "meta mark & <bit> != 0", "ct mark & <mask> != <bit>", "ct mark <bit>",
	"ct state <state>", "ct state != new", "ct state { new, established }", "ct state & (new | invalid) == 0",
	"ct status dnat", "ct status & snat == 0", "ct status confirmed", "ct direction reply", "ct original ip daddr <!=> <network>", "ct reply ip saddr <address>",
	"fib <s>addr type <!=> local", "fib daddr type { local, broadcast }", "meta pkttype host", "meta protocol ip",
}

var nftProtocolMatches = []string{
	"meta l4proto <!=> <l4>", "ip protocol <l4>", "<l4> <s>port <!=> <port>", "<l4> dport { 80, 443 }", "meta l4proto <l4> ct original proto-dst <port>",
	"tcp flags syn", "tcp flags & (syn | ack) == syn", "tcp flags & (fin | syn | rst | ack) != syn", "tcp flags & ack == 0", "tcp flags == syn | ack",
}

var hooks = []string{"prerouting", "input", "forward", "output", "postrouting"}

// nft makes up input for nft -f.
func (d dice) nft() string {
	var text strings.Builder
	for table := range 1 + d.IntN(2) {
		fmt.Fprintf(&text, "table %s t%d {\n%s%s", oneOf(d, "ip", "inet"), table, oneOf(d, "", "", "", "", "", "", "", "flags dormant"), nftSets)
		for _, hook := range hooks {
			kind := "filter"
			if hook == "output" {
				kind = oneOf(d, "filter", "route")
			}
			if d.chance(70) {
				text.WriteString(d.nftChains(kind, hook, oneOf(d, "raw", "-250", "mangle + 1", "-110", "-90", "filter - 5", "filter", "filter + 10", "120")))
			}
			if hook != "forward" && d.chance(70) {
				text.WriteString(d.nftChains("nat", hook, oneOf(d, "-120", "-100", "-90", "90", "110")))
			}
		}
		text.WriteString("}\n")
	}
	return text.String()
}

// nftChains makes up a hooked chain, and two that only it leads to.
func (d dice) nftChains(kind, hook, priority string) string {
	var text strings.Builder
	name := kind + "-" + hook
	chains := []string{name, name + "/1", name + "/2"}
	for i, chain := range chains {
		fmt.Fprintf(&text, "chain %s {\n", chain)
		if i == 0 {
			policy := "accept"
			if kind != "nat" && d.chance(4) {
				policy = "drop"
			}
			fmt.Fprintf(&text, "type %s hook %s priority %s; policy %s;\n", kind, hook, priority, policy)
		}
		for range d.IntN(5) {
			text.WriteString(d.nftRule(kind, hook, chains[i+1:]) + "\n")
		}
		text.WriteString("}\n")
	}
	return text.String()
}

func (d dice) nftRule(kind, hook string, later []string) string {
	statement := d.nftStatement(kind, hook)
	if len(later) > 0 && d.chance(30) {
		next := oneOf(d, "jump ", "jump ", "goto ") + oneOf(d, later...)
		statement = oneOf(d, next, next, "th dport vmap { 53 : "+next+", 80-443 : <verdict> }", "ct state vmap { new : "+next+", established : accept }")
	}
	count := d.IntN(3)
	if strings.Contains(statement, "drop") || strings.Contains(statement, "reject") {
		count = 2 + d.IntN(2)
	}
	var matches []string
	if count > 0 && d.chance(30) && !strings.Contains(statement, "tcp") && !strings.Contains(statement, "l4") && !strings.Contains(statement, "th ") {
		matches = append(matches, oneOf(d, nftProtocolMatches...))
	}
	for len(matches) < count {
		switch {
		case hook == "prerouting" && d.chance(10):
			matches = append(matches, oneOf(d, "fib saddr . iif oif missing", "fib saddr . mark . iif oif exists", "fib saddr oif right0", "fib daddr . iif type local"))
		case d.chance(1):
			matches = append(matches, oneOf(d, "numgen random mod 2 == 0", "meta length < 30", "limit rate 1/hour burst 2 packets", "ip ttl 64"))
		default:
			matches = append(matches, oneOf(d, nftMatches...))
		}
	}
	return d.fill(strings.Join(append(matches, statement, oneOf(d, "", "", `comment "drop { it"`)), " "))
}

func (d dice) nftStatement(kind, hook string) string {
	statements := []string{
		"accept", "return", `log prefix "drop " group 1`, "meta mark set meta mark | <bit>", "meta mark set meta mark & <mask> ^ <bit>", "meta mark set <bit>",
		"ct mark set meta mark", oneOf(d, "meta mark set ct mark", "ct mark set <bit> accept", "meta mark set th dport map { 53 : 1, 80 : 4 }"),
		oneOf(d, "update @seen { ip saddr }", "meta l4proto . th dport vmap @doors"),
	}
	switch {
	case kind != "nat":
		statements = append(statements, "counter drop", "counter drop")
		if hook != "postrouting" {
			statements = append(statements, oneOf(d, "counter reject", "counter reject with tcp reset", "counter reject with icmp type admin-prohibited"))
		}
		if (hook == "prerouting" || hook == "output") && d.chance(50) {
			statements = append(statements, "notrack")
		}
	case hook == "prerouting" || hook == "output":
		statements = append(statements,
			"dnat ip to <server>", "meta l4proto <l4> dnat ip to <server>:<port>", "meta l4proto <l4> redirect to :<port>",
			"meta l4proto <l4> dnat ip addr . port to th dport map @servers", "dnat ip to ip saddr map { 10.1.0.0/24 : <server>, 10.3.0.2 : <server> }",
			oneOf(d, "redirect", "dnat ip to <server>", "dnat ip to numgen random mod 3 map { 0-1 : <server>, 2 : <server> }"))
	case hook == "postrouting":
		statements = append(statements, "masquerade", "masquerade", "masquerade", "snat ip to <source>")
	default:
		statements = append(statements, "snat ip to 10.7.0.1")
	}
	return oneOf(d, statements...)
}
