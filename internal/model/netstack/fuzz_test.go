package netstack_test

import (
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

var (
	fuzzedTools    = []netfilter.Tool{netfilter.IPTablesNft, netfilter.Nft, netfilter.IPSet, netfilter.IPVS, netfilter.IP6TablesNft}
	fuzzedRequests = []string{"TCP ? 192.0.2.10:30080 eth0", "TCP 10.42.0.5 10.43.0.7:80 cni0", "UDP ? 10.43.0.8:53", "ICMP ? [2001:db8::10]:0 eth0"}
)

// FuzzWalk replaces one listing of a node with any text, and uses its first line as a rule too.
func FuzzWalk(f *testing.F) {
	names, err := filepath.Glob("testdata/*.*")
	if err != nil {
		f.Fatal(err)
	}
	for _, name := range names {
		f.Add(uint8(slices.Index(fuzzedTools, toolsByExtension[filepath.Ext(name)])), fixture(f, filepath.Base(name)))
	}
	for _, rule := range []string{
		"-p tcp -m multiport ! --ports 1:2,80 -m set --match-set KUBE-LOOP-BACK dst,dst,src -j DNAT --to-destination [::1]:1-9",
		"-m conntrack --ctstate NEW --ctorigdst 10.0.0.0/8 -m physdev --physdev-in a+ -j CONNMARK --restore-mark --nfmask 0xf",
		"(meta mark & 0x3) >> 1 != 0 tcp flags syn / syn,ack ct mark set jhash ip saddr . th sport mod 3 seed 0x1 map { 0-1 : 1, * : 2 }",
		"numgen inc mod 4 offset 1 . ip saddr { 1-2 . 10.0.0.0/8 } fib saddr . iif oif 0 snat ip prefix to 10.1.0.0/16 random",
	} {
		f.Add(uint8(0), rule)
	}
	base := ipvsNode(f)
	texts := map[netfilter.Tool]string{netfilter.IPTablesNft: fixture(f, "ipvs.iptables"), netfilter.IPSet: fixture(f, "ipvs.ipset"), netfilter.IPVS: fixture(f, "ipvs.ipvs"), netfilter.Nft: ""}
	f.Fuzz(func(t *testing.T, choice uint8, text string) {
		clear(base.Rulesets)
		for tool, text := range texts {
			base.with(tool, text)
		}
		tool := fuzzedTools[int(choice)%len(fuzzedTools)]
		checkWalks(t, base.with(tool, text))
		if grown := base.Rulesets[tool].Dump.GrownSince(netfilter.Parse(tool, text)); grown == nil || len(grown) > 0 {
			t.Errorf("counters grew between two copies of a dump: %v", grown)
		}
		rule, _, _ := strings.Cut(text, "\n")
		checkWalks(t, base.with(netfilter.IPTablesNft, "*nat\n-A PREROUTING "+rule).with(netfilter.Nft, nftTable("inet t", "nat hook output priority 0", rule)))
	})
}

func checkWalks(t *testing.T, n node) {
	host := netstack.Of(n.Stack)
	for _, request := range fuzzedRequests {
		passages := n.walk(request)
		if len(passages) == 0 || !reflect.DeepEqual(passages, n.walk(request)) {
			t.Fatalf("%s: no passage, or others the second time: %+v", request, passages)
		}
		host.Targets(parseRequest(request))
		for _, p := range append(host.Reply(passages[0], passages[0].Out), passages...) {
			stopped := p.Fate == netstack.Dropped || p.Fate == netstack.Rejected
			if p.Fate == "" || isUnknown(p) && isSure(p) || stopped != (p.Rule != nil) || p.Fate == netstack.Left && p.Out == "" {
				t.Fatalf("%s: a passage contradicts itself: %+v", request, p)
			}
		}
	}
}
