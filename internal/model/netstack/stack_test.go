package netstack_test

import (
	"fmt"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

func TestForwarding(t *testing.T) {
	const request = "TCP 10.0.0.5 10.42.0.5:80 eth1"
	newNode().filter().expect(t, request, "left cni0 | left eth1")
	newNode().filter().set("net.ipv4.ip_forward=0").expect(t, request, "not-forwarding net.ipv4.ip_forward")
	newNode().filter().set("net.ipv4.ip_forward=0", "net.ipv4.conf.eth1.forwarding=1").expect(t, request, "left cni0 | not-forwarding net.ipv4.ip_forward")
	newNode().filter().set("net.ipv4.ip_forward=1", "net.ipv4.conf.flannel/1.forwarding=0").
		expect(t, "TCP 10.42.1.4 10.42.0.5:80 flannel.1", "not-forwarding net.ipv4.conf.flannel/1.forwarding")
	newNode().filter().set("net.ipv6.conf.all.forwarding=0").expect(t, "TCP ? [fd42::5]:80 eth0", "not-forwarding net.ipv6.conf.all.forwarding")
	newNode().filter().set("net.ipv4.ip_forward=0").expect(t, "TCP 10.42.0.5 10.42.0.6:80 cni0", "left cni0 bridged | left cni0 bridged")
}

func TestReversePath(t *testing.T) {
	const request, all, own = "TCP 198.51.100.1 10.0.0.10:80 eth1", "net.ipv4.conf.all.rp_filter", "net.ipv4.conf.eth1.rp_filter"
	newNode().filter().set(all+"=1", own+"=0").expect(t, request, "reverse-path "+all)
	newNode().filter().set(all+"=0", own+"=1").expect(t, request, "reverse-path "+own)
	newNode().filter().set(all+"=1", own+"=2").expect(t, request, "delivered | left eth0")
	newNode().filter().set(all+"=1").expect(t, request, "reverse-path "+all+" if "+own+" is not 2", "delivered if "+own+" is 2 | left eth0")
	newNode().filter().set(all+"=1", own+"=1").expect(t, "TCP ? 10.0.0.10:80 eth1",
		"delivered if the client is in a network that is routed through eth1 | left eth1", "reverse-path "+own+" if the client is behind the default route")
}

func TestReplyOverBridge(t *testing.T) {
	const request, setting = "TCP 10.42.0.9 10.43.0.7:80 cni0", "net.bridge.bridge-nf-call-iptables"
	const far = "left flannel.1 to 10.42.1.6:8080 | left cni0 from 10.43.0.7:80"
	n := newNode().load(t, "kube-proxy.iptables")
	n.set(setting+"=1").expect(t, request, "left cni0 to 10.42.0.5:8080 bridged | left cni0 from 10.43.0.7:80 bridged", far)
	for _, off := range []string{"=0", "="} {
		n.set(setting+off).expect(t, request, "left cni0 to 10.42.0.5:8080 | left cni0 bridged bypassed "+setting, far)
	}
}

func TestRouting(t *testing.T) {
	n := newNode().with(netfilter.IPTablesNft, "*mangle\n-A OUTPUT -p udp -j MARK --set-xmark 0x1/0x1")
	n.Routes.Items = append(n.Routes.Items, evidence.Route{To: prefix("10.9.0.0/16"), Type: "blackhole"})
	n.expect(t, "TCP 10.0.0.5 10.9.0.1:80 eth1", "no-route")

	n.RoutingRules = &evidence.Listed[evidence.RoutingRule]{Items: []evidence.RoutingRule{{Table: "local"}, {Priority: 5, Mark: 1, Table: "7"}, {Priority: 32766}}}
	n.expect(t, "TCP ? 198.51.100.1:53", "left eth0 | delivered")
	n.expect(t, "UDP ? 198.51.100.1:53", "left eth0 if routing table 7 has no route for the packet | delivered",
		"unknown if routing table 7 was not seen and routing table 7 has a route for the packet")
	n.AllTables, n.Routes.Items = true, append(n.Routes.Items, evidence.Route{Table: "7", To: prefix("0.0.0.0/0"), Device: "eth1"})
	n.expect(t, "UDP ? 198.51.100.1:53", "left eth1 | delivered")

	host := netstack.Of(n.Stack)
	if route, owner := host.Route(addr("10.42.1.9")), host.Owner(addr("10.42.0.1")); route.Device != "flannel.1" || owner.Name != "cni0" {
		t.Errorf("route = %+v, owner = %+v", route, owner)
	}

	n.Routes = nil
	n.expect(t, "TCP 10.0.0.5 10.42.0.5:80 eth1", "left cni0 | left eth1")
	n.expect(t, "TCP ? 198.51.100.1:53", "unknown if the host's routes were not seen")
}

func TestIPv6HasItsOwnRules(t *testing.T) {
	n := newNode().filter("-P FORWARD DROP").with(netfilter.IP6TablesLegacy, `*nat
-A PREROUTING -d fd43::/112 -p tcp -m tcp --dport 80 -j DNAT --to-destination [fd42::5]:8080
-A POSTROUTING -o cni0 -j MASQUERADE
*filter
-A FORWARD -m rt --rt-type 0 -j DROP`)
	n.expect(t, "TCP 2001:db8::9 [fd43::7]:80 eth0", "left cni0 from fd42::1 to [fd42::5]:8080 | left eth0 from [fd43::7]:80 to 2001:db8::9")
}

func TestGaps(t *testing.T) {
	const warning = "# Warning: iptables-legacy tables present, use iptables-legacy-save to see them\n"
	withoutLegacy := func(n node) node {
		n.Missing = map[string]evidence.Source{"iptables-legacy-save": {}}
		return n
	}
	translated := "table ip nat {\n\tchain OUTPUT {\n\t\ttype nat hook output priority -100; policy accept;\n\t}\n}\n"
	for name, test := range map[string]struct {
		node node
		want string
	}{
		"all seen":                   {newNode().filter().input().with(netfilter.IPTablesLegacy, ""), "[]"},
		"warnings may be lost":       {newNode().filter(), "[iptables-legacy nft]"},
		"no warning":                 {withoutLegacy(newNode().filter()), "[nft]"},
		"a warning":                  {withoutLegacy(newNode().with(netfilter.IPTablesNft, warning)), "[iptables-legacy nft]"},
		"nft has no iptables tables": {newNode().input(), "[iptables-legacy]"},
		"nft has some":               {newNode().with(netfilter.Nft, translated), "[iptables-nft iptables-legacy]"},
		"an error":                   {newNode().filter().with(netfilter.Nft, "Operation not permitted"), "[iptables-legacy nft]"},
		"cut off":                    {newNode().with(netfilter.IPTablesLegacy, "*nat\n:OUTPUT ACCEPT [0:0]").input(), "[iptables-legacy]"},
	} {
		if got := fmt.Sprint(netstack.Of(test.node.Stack).Gaps(addr("10.0.0.1"))); got != test.want {
			t.Errorf("%s: gaps = %s, want %s", name, got, test.want)
		}
	}
}
