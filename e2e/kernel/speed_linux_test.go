package kernel

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

const (
	serviceCount = 10_000
	// endpointsEach is for every Service.
	endpointsEach = 2
)

// BenchmarkTenThousandServices times parsing and a walk to the last Service, in turn with iptables-restore's check
// of the same rules. That is the measure for nft's listing too, since nft's own check of so many takes about a minute.
func BenchmarkTenThousandServices(b *testing.B) {
	iptables := kubeProxyIPTables()
	for _, mode := range []struct {
		tool        netfilter.Tool
		text, check string
	}{
		{netfilter.IPTablesNft, iptables, "iptables-nft-restore --test"},
		{netfilter.IPTablesLegacy, iptables, "iptables-legacy-restore --test"},
		{netfilter.Nft, kubeProxyNft(), "iptables-nft-restore --test"},
	} {
		b.Run(string(mode.tool), func(b *testing.B) {
			takeThread(b)
			if program := strings.Fields(mode.check)[0]; !installed(program) {
				b.Skipf("%s is not installed", program)
			}
			n := newNamespace(b)
			var first, again, theirs time.Duration
			for b.Loop() {
				start := time.Now()
				stack := stackOf(map[netfilter.Tool]*evidence.Ruleset{mode.tool: {Dump: netfilter.Parse(mode.tool, mode.text)}}, nil)
				walkToLastService(b, stack)
				first += time.Since(start)

				start = time.Now()
				walkToLastService(b, stack)
				again += time.Since(start)

				start = time.Now()
				n.run(iptables, mode.check)
				theirs += time.Since(start)
			}
			for unit, total := range map[string]time.Duration{"first-ms": first, "again-ms": again, "tool-ms": theirs} {
				b.ReportMetric(total.Seconds()*1000/float64(b.N), unit)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(first.Seconds()/theirs.Seconds(), "ratio")
			if first > theirs {
				b.Errorf("parsing and walking took %v, and %s only %v", first, mode.check, theirs)
			}
		})
	}
}

func walkToLastService(b *testing.B, stack *evidence.Stack) {
	packet := netstack.Packet{Protocol: evidence.TCP, From: addr("10.3.0.2"), To: addr(clusterIP(serviceCount - 1)), ToPort: 80}
	passages := netstack.Of(stack).Receive(packet, "br0")
	if len(passages) != endpointsEach || passages[0].Packet.To != addr(endpointIP(serviceCount-1, 0)) || passages[0].Doubts != nil {
		b.Fatalf("the walk went wrong:\n%s", describe(passages))
	}
}

func clusterIP(service int) string { return fmt.Sprintf("10.96.%d.%d", service/250, service%250+1) }

func endpointIP(service, endpoint int) string {
	return fmt.Sprintf("10.%d.%d.%d", 128+endpoint, service/250, service%250+1)
}

func kubeProxyIPTables() string {
	var chains, dispatch, rules strings.Builder
	for s := range serviceCount {
		name, service := fmt.Sprintf("team-%d/service-%d:http", s%100, s), fmt.Sprintf("KUBE-SVC-%016X", s)
		match := fmt.Sprintf(`-d %s/32 -p tcp -m comment --comment "%s cluster IP" -m tcp --dport 80`, clusterIP(s), name)
		fmt.Fprintf(&chains, ":%s - [0:0]\n", service)
		fmt.Fprintf(&dispatch, "-A KUBE-SERVICES %s -j %s\n", match, service)
		fmt.Fprintf(&rules, "-A %s ! -s 10.0.0.0/8 %s -j KUBE-MARK-MASQ\n", service, match)
		var endpoints strings.Builder
		for e := range endpointsEach {
			chain, address, share := fmt.Sprintf("KUBE-SEP-%014X%02X", s, e), endpointIP(s, e), ""
			if e < endpointsEach-1 {
				share = fmt.Sprintf(" -m statistic --mode random --probability %.11f", 1/float64(endpointsEach-e))
			}
			fmt.Fprintf(&chains, ":%s - [0:0]\n", chain)
			fmt.Fprintf(&rules, "-A %s -m comment --comment \"%s -> %s:8080\"%s -j %s\n", service, name, address, share, chain)
			fmt.Fprintf(&endpoints, "-A %s -s %s/32 -m comment --comment %q -j KUBE-MARK-MASQ\n", chain, address, name)
			fmt.Fprintf(&endpoints, "-A %s -p tcp -m comment --comment %q -m tcp -j DNAT --to-destination %s:8080\n", chain, name, address)
		}
		rules.WriteString(endpoints.String())
	}
	return "*nat\n:PREROUTING ACCEPT [0:0]\n:KUBE-SERVICES - [0:0]\n:KUBE-MARK-MASQ - [0:0]\n" + chains.String() +
		"-A PREROUTING -j KUBE-SERVICES\n-A KUBE-MARK-MASQ -j MARK --set-xmark 0x4000/0x4000\n" + dispatch.String() + rules.String() + "COMMIT\n"
}

func kubeProxyNft() string {
	var elements []string
	var chains strings.Builder
	for s := range serviceCount {
		name := fmt.Sprintf("%08X-team-%d/service-%d/tcp/http", s, s%100, s)
		elements = append(elements, fmt.Sprintf("%s . tcp . 80 : goto service-%s", clusterIP(s), name))
		var shares []string
		for e := range endpointsEach {
			address := endpointIP(s, e)
			chain := fmt.Sprintf("endpoint-%s__%s/8080", name, address)
			shares = append(shares, fmt.Sprintf("%d : goto %s", e, chain))
			fmt.Fprintf(&chains, "chain %s {\nip saddr %s jump mark-for-masquerade\nmeta l4proto tcp dnat to %[2]s:8080\n}\n", chain, address)
		}
		fmt.Fprintf(&chains, "chain service-%s {\nip daddr %s tcp dport 80 ip saddr != 10.0.0.0/8 jump mark-for-masquerade\n", name, clusterIP(s))
		fmt.Fprintf(&chains, "numgen random mod %d vmap { %s }\n}\n", endpointsEach, strings.Join(shares, ", "))
	}
	return fmt.Sprintf(`table ip kube-proxy {
map service-ips {
type ipv4_addr . inet_proto . inet_service : verdict
elements = { %s }
}
chain nat-prerouting {
type nat hook prerouting priority dstnat; policy accept;
ip daddr . meta l4proto . th dport vmap @service-ips
}
chain mark-for-masquerade {
meta mark set meta mark | 0x00004000
}
%s}
`, strings.Join(elements, ",\n"), chains.String())
}
