package netstack_test

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

const (
	toNode = "TCP ? 192.0.2.10:80 eth0"
	served = "delivered | left eth0"
)

func TestNoDoubtWhereAllWaysEndAlike(t *testing.T) {
	newNode().filter("-A INPUT -m time --timestart 08:00 -j ACCEPT").expect(t, toNode, served)
	newNode().filter("-A INPUT -m u32 --u32 0 -p udp -j DROP").expect(t, toNode, served)
	newNode().filter("-A INPUT -s 10.0.0.0/8 -j ACCEPT", "-A INPUT -s 10.0.0.0/8 -j DROP").expect(t, toNode, served)
	newNode().filter("-A INPUT -s 10.42.1.0/24 -j DROP", "-A INPUT -p tcp -m tcp --sport 0:1023 -j DROP").expect(t, toNode, served)
	newNode().input("ether saddr 02:00:00:00:00:01 udp dport 53 drop", "flow add @fast", "ct count over 9 accept").expect(t, toNode, served)
}

func TestDoubtsNameTheRule(t *testing.T) {
	for state, n := range map[string]node{
		`"-m time" is %smet (rule 1 of filter INPUT)`:                       newNode().filter("-A INPUT -m time --timestart 08:00 -j DROP"),
		"the client's address is %sin 10.0.0.0/8 (rule 1 of filter INPUT)":  newNode().filter("-A INPUT -s 10.0.0.0/8 -j DROP"),
		"the client's port is %sin 40000:50000 (rule 1 of filter INPUT)":    newNode().filter("-A INPUT -p tcp -m tcp --sport 40000:50000 -j DROP"),
		"the rate limit is %sexceeded (rule 1 of inet t c)":                 newNode().input("limit rate over 10/second burst 5 packets drop"),
		`"ip ttl" is %sin 1 (rule 1 of inet t c)`:                           newNode().input("ip ttl 1 drop"),
		`"osf name "Linux"" is %smet (rule 1 of inet t c)`:                  newNode().input(`osf name "Linux" drop`),
		"the client's address is %sin { 203.0.113.9 } (rule 1 of inet t c)": newNode().input("ip saddr { 203.0.113.9 } drop"),
	} {
		place := strings.TrimSuffix(state[strings.LastIndex(state, "(")+1:], ")")
		n.expect(t, toNode, "delivered if "+fmt.Sprintf(state, "not ")+" | left eth0", "dropped by "+place+" if "+fmt.Sprintf(state, ""))
	}
}

func TestClientIsNotInside(t *testing.T) {
	host := netstack.Of(newNode().filter("-A INPUT -s 10.42.0.0/16 -j DROP").Stack)
	host.Inside = []netip.Prefix{prefix("10.42.0.0/16")}
	if got := host.Receive(parseRequest(toNode)); len(got) != 1 || summary(got[0]) != "delivered" {
		t.Errorf("got %+v", got)
	}
}

func TestWhatIsNotModelledIsNeverSure(t *testing.T) {
	for name, n := range map[string]node{
		"a queue":           newNode().filter("-A INPUT -j NFQUEUE --queue-num 1"),
		"a missing chain":   newNode().input("jump elsewhere"),
		"a missing set":     newNode().input("tcp dport vmap @ports"),
		"a statement":       newNode().input("tcp dport set 81"),
		"an extension":      newNode().input("counter packets 0 bytes 0 XT target MASQUERADE not found"),
		"a cut listing":     newNode().filter(":INPUT DROP [0:0]"),
		"a cut nft listing": newNode().with(netfilter.Nft, "table ip t {\nchain c {\ntype filter hook input priority 0; policy drop;"),
		"a wrapped line":    newNode().filter("-A INPUT -p tcp -m tcp", "--dport 80 -j DROP"),
		"a netdev chain":    newNode().with(netfilter.Nft, nftTable("netdev t", `filter hook ingress device "eth0" priority 0`, "ip ttl 1 drop")),
		"an arp chain":      newNode().with(netfilter.Nft, nftTable("arp t", "filter hook input priority 0", "drop")),
	} {
		passages := n.walk(toNode)
		if !slices.ContainsFunc(passages, isUnknown) || slices.ContainsFunc(passages, isSure) {
			t.Errorf("%s: %+v", name, passages)
		}
	}
}

func isUnknown(p netstack.Passage) bool { return p.Fate == netstack.Unknown }
func isSure(p netstack.Passage) bool    { return p.Doubts == nil }

func TestChainsThatCannotMeetThePacket(t *testing.T) {
	for _, text := range []string{
		nftTable("netdev t", `filter hook ingress device "eth1" priority 0`, "drop"),
		nftTable("netdev t", `filter hook ingress device "eth0" priority 0`, "counter packets 1 bytes 60"),
		nftTable("bridge t", "filter hook input priority filter", "drop"),
		nftTable("ip6 t", "filter hook input priority filter", "drop"),
		strings.Replace(nftTable("ip t", "filter hook input priority filter", "drop"), "{\n", "{\n\tflags dormant\n", 1),
	} {
		newNode().with(netfilter.Nft, text).expect(t, toNode, served)
	}
}

func TestNftRepeatsIPTablesWithLoss(t *testing.T) {
	n := newNode().with(netfilter.Nft, `table ip filter {
	chain INPUT {
		type filter hook input priority filter; policy accept;
		ct status dnat counter packets 0 bytes 0 drop
	}
	chain own {
		type filter hook input priority filter + 1; policy accept;
		tcp dport 81 drop
	}
}`)
	if passages := n.walk(toNode); len(passages) != 2 || slices.ContainsFunc(passages, isSure) {
		t.Errorf("a lossy rule was trusted: %+v", passages)
	}
	n.filter("-A INPUT -m conntrack --ctstate DNAT -j DROP")
	n.expect(t, toNode, served)
	n.expect(t, "TCP ? 192.0.2.10:81 eth0", "dropped by rule 1 of ip filter own")
}

func TestOrderOfOnePriorityIsNotKnown(t *testing.T) {
	n := newNode().filter("-A INPUT -j MARK --set-xmark 0x1/0x1").with(netfilter.IPTablesLegacy, "*filter\n-A INPUT -m mark --mark 0x1 -j DROP")
	n.expect(t, toNode, "dropped by rule 1 of legacy filter INPUT if filter INPUT runs before legacy filter INPUT",
		"delivered if legacy filter INPUT runs before filter INPUT | left eth0")
	n.filter("-A INPUT -j DROP").expect(t, toNode, "dropped by rule 1 of filter INPUT")
}

func TestRandomChoiceIsNoDoubt(t *testing.T) {
	newNode().filter("-A INPUT -m statistic --mode nth --every 3 --packet 0 -j DROP").expect(t, toNode, "dropped by rule 1 of filter INPUT", served)
	newNode().input("numgen random mod 100 vmap { 0-9 : drop }").expect(t, toNode, "dropped by rule 1 of inet t c", served)
	newNode().input("numgen inc mod 2 vmap { 0 : drop, 1 : drop }").expect(t, toNode, "dropped by rule 1 of inet t c")
}

func TestManyEndpointsAreSampledButAllListed(t *testing.T) {
	const count = 5000
	rules, elements := []string{"*nat"}, []string{}
	for i := range count {
		endpoint := fmt.Sprintf("10.50.%d.%d", i/250, i%250+1)
		rules = append(rules, fmt.Sprintf("-A PREROUTING -m statistic --mode random --probability %.11f -j DNAT --to-destination %s", 1/float64(count-i), endpoint))
		elements = append(elements, fmt.Sprintf("%d : %s", i, endpoint))
	}
	inNft := nftTable("ip t", "nat hook prerouting priority dstnat", fmt.Sprintf("dnat to numgen random mod %d map { %s }", count, strings.Join(elements, ",\n")))
	for _, n := range []node{newNode().with(netfilter.IPTablesNft, strings.Join(rules, "\n")), newNode().with(netfilter.Nft, inNft)} {
		passages := n.walk(toNode)
		if len(passages) != 64 || slices.ContainsFunc(passages, func(p netstack.Passage) bool { return !isSure(p) || !p.Sampled }) {
			t.Errorf("%d passages, of which the last is %s", len(passages), summary(passages[len(passages)-1]))
		}
		if targets, complete := netstack.Of(n.Stack).Targets(parseRequest(toNode)); len(targets) != count || !complete {
			t.Errorf("%d targets, complete: %t", len(targets), complete)
		}
	}
}

func TestEndlessRulesAreUnknown(t *testing.T) {
	doubling, forking := []string{"-A INPUT -j c0"}, []string{}
	for i := range 60 {
		jump := fmt.Sprintf("-A c%d -j c%d", i, i+1)
		doubling = append(doubling, jump, jump)
		forking = append(forking, fmt.Sprintf("-A INPUT -m u32 --u32 %d -j MARK --set-xmark %#x/0x0", i, 1<<(i%32)))
	}
	for name, rules := range map[string][]string{
		"a loop": {"-A INPUT -g again", "-A again -g again"}, "jumps that double": append(doubling, "-N c60"), "forks that double": forking,
	} {
		if passages := newNode().filter(rules...).walk(toNode); !slices.ContainsFunc(passages, isUnknown) || slices.ContainsFunc(passages, isSure) {
			t.Errorf("%s: the first of %d passages is %s", name, len(passages), summary(passages[0]))
		}
	}
}

func TestPassageLocatesItsRule(t *testing.T) {
	spliced := "*filter\n[3:180] -A INPUT -p tc# Warning: iptables-legacy tables present, use iptables-legacy-save to see them\n" +
		"p -m comment --comment \"say \\\"no\\\"\" -j DROP\nCOMMIT\n"
	for want, n := range map[netfilter.Rule]node{
		{
			Tool: netfilter.IPTablesNft, Table: "filter", Chain: "INPUT", Position: 1, Line: 2, Counted: true, Packets: 3,
			Text: `-A INPUT -p tcp -m comment --comment "say \"no\"" -j DROP`, Comment: `say "no"`,
		}: newNode().with(netfilter.IPTablesNft, spliced),
		{
			Tool: netfilter.IPTablesNft, Table: "filter", Chain: "INPUT", Line: 2, Counted: true, Packets: 4, Text: "-P INPUT DROP",
		}: newNode().filter("-P INPUT DROP -c 4 240"),
		{
			Tool: netfilter.Nft, Family: "inet", Table: "t", Chain: "c", Position: 2, Handle: 9, Line: 5, Counted: true, Packets: 5,
			Text: `counter drop comment "no"`, Comment: "no",
		}: newNode().input("udp dport 53 accept # handle 8", `counter packets 5 bytes 300 drop comment "no" # handle 9`),
	} {
		if p := n.walk(toNode)[0]; p.Rule == nil || *p.Rule != want || p.Hook != netfilter.Input || !slices.Equal(p.Trail, []netfilter.Rule{want}) {
			t.Errorf("want %+v, got %+v", want, p)
		}
	}
}
