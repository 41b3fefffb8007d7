package netstack_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/lasthop/lasthop/internal/model/netfilter"
	"github.com/lasthop/lasthop/internal/model/netstack"
)

func ipvsNode(t testing.TB) node {
	return newNode().link("kube-ipvs0", "dummy", "10.43.0.7/32", "10.43.0.9/32").load(t, "ipvs.iptables", "ipvs.ipset", "ipvs.ipvs")
}

func TestKubeProxyIsAlikeInEveryMode(t *testing.T) {
	for mode, n := range map[string]node{"iptables": newNode().load(t, "kube-proxy.iptables"), "nftables": newNode().load(t, "kube-proxy.nft"), "ipvs": ipvsNode(t)} {
		t.Run(mode, func(t *testing.T) {
			n.expect(t, "TCP ? 192.0.2.10:30080 eth0",
				"left cni0 from 10.42.0.1 to 10.42.0.5:8080 | left eth0 from 192.0.2.10:30080 to ?",
				"left flannel.1 from 10.42.0.0 to 10.42.1.6:8080 | left eth0 from 192.0.2.10:30080 to ?")
			n.expect(t, "TCP 10.42.1.4 192.0.2.10:30081 flannel.1", "delivered | left flannel.1")

			if own := n.walk("TCP ? 10.43.0.7:80"); len(own) != 2 || own[1].Packet.From != addr("10.42.0.0") || own[1].Doubts != nil {
				t.Errorf("the node's own request is not surely masqueraded: %+v", own)
			}
			fromEndpoint := n.walk("TCP 10.42.0.5 10.43.0.7:80 cni0")
			if len(fromEndpoint) != 2 || fromEndpoint[0].Packet.From != addr("10.42.0.1") || fromEndpoint[1].Packet.From != addr("10.42.0.5") {
				t.Errorf("only a pod's request to itself should be masqueraded: %+v", fromEndpoint)
			}
			if empty := n.walk("TCP 10.42.0.9 10.43.0.9:80 cni0"); len(empty) != 1 || empty[0].Rejection != "refused" {
				t.Errorf("a Service with no endpoints does not refuse: %+v", empty)
			}
			targets, complete := netstack.Of(n.Stack).Targets(parseRequest("TCP ? 10.43.0.7:80"))
			if got := fmt.Sprint(targets, complete); got != "[10.42.0.5:8080 10.42.1.6:8080] true" {
				t.Errorf("targets = %s", got)
			}
		})
	}
}

func TestKubeProxyInIPTablesMode(t *testing.T) {
	n := newNode().load(t, "kube-proxy.iptables")
	n.expect(t, "TCP ? 192.0.2.10:8443 eth0", "left cni0 to 10.42.0.8:443 | left eth0 from 192.0.2.10:8443")
	n.expect(t, "TCP ? 127.0.0.1:8443", "left cni0 from 10.42.0.1 to 10.42.0.8:443 | delivered from 127.0.0.1:8443 to 127.0.0.1")
	n.expect(t, "UDP 10.42.0.9 198.51.100.53:53 cni0", "left eth0 from 192.0.2.10 | left cni0 to 10.42.0.9")
	n.expect(t, "TCP 192.0.2.99 10.0.0.5:80 eth0", "dropped by filter FORWARD")
	n.expect(t, "TCP 192.0.2.99 198.51.100.7:80 eth0", "dropped by rule 1 of filter KUBE-PROXY-FIREWALL")
	for _, p := range n.walk("TCP ? 198.51.100.7:80 eth0") {
		if len(p.Doubts) != 1 {
			t.Errorf("the allowed sources of a load balancer leave an unknown client in no doubt: %s", summary(p))
		}
	}
}

func TestKubeProxyInNftablesMode(t *testing.T) {
	n := newNode().load(t, "kube-proxy.nft")
	n.expect(t, "UDP 10.42.0.9 10.43.0.8:53 cni0",
		"left flannel.1 to 10.42.1.2:53 | left cni0 from 10.43.0.8:53", "left flannel.1 to 10.42.1.3:5353 | left cni0 from 10.43.0.8:53")
	n.expect(t, "TCP ? 10.0.0.10:30080 eth1", "delivered | left eth1")
	n.expect(t, "TCP ? 10.43.0.7:81", "rejected refused by rule 1 of ip kube-proxy cluster-ips-check")
	n.expect(t, "TCP 192.0.2.99 198.51.100.7:80 eth0", "dropped by rule 1 of ip kube-proxy firewall-WEB-shop/web/tcp/http")
}

func TestKubeProxyInIPVSMode(t *testing.T) {
	n := ipvsNode(t)
	n.expect(t, "TCP 10.42.0.9 10.43.0.9:80 cni0", "no-server refused")
	n.expect(t, "TCP 10.42.0.9 10.43.0.7:81 cni0", "rejected refused by rule 2 of filter KUBE-IPVS-FILTER")
	for _, listing := range []string{
		"TCP  0A2B0007:0050 rr\n  -> 0A2A0106:1F90      Masq    1      0          0\n  -> 0A2A0109:1F90      Masq    0      0          0\n",
		"-A -t 10.43.0.7:80 -s rr\n-a -t 10.43.0.7:80 -r 10.42.1.6:8080 -m -w 1\n",
	} {
		n.with(netfilter.IPVS, listing).expect(t, "TCP 10.42.0.9 10.43.0.7:80 cni0", "left flannel.1 to 10.42.1.6:8080 | left cni0 from 10.43.0.7:80")
	}
	n.with(netfilter.IPVS, "-A -t 10.43.0.7:80 -s rr\n-a -t 10.43.0.7:80 -r 10.42.1.6:80 -g -w 1\n")
	n.expect(t, "TCP 10.42.0.9 10.43.0.7:80 cni0", "unknown if the IPVS service forwards in another way than by NAT")

	delete(n.Rulesets, netfilter.IPVS)
	n.expect(t, "TCP 10.42.0.9 10.43.0.7:80 cni0", "unknown if the IPVS table was not seen")
	if gaps := netstack.Of(n.Stack).Gaps(addr("10.43.0.7")); !slices.Contains(gaps, netfilter.IPVS) {
		t.Errorf("gaps = %v, without IPVS", gaps)
	}
}

func TestCalico(t *testing.T) {
	n := newNode().load(t, "calico.iptables", "calico.ipset")
	n.expect(t, "TCP 10.44.1.3 10.44.0.2:8080 tunl0", "left calia1 | left tunl0")
	n.expect(t, "TCP 10.44.1.4 10.44.0.2:8080 tunl0", "dropped by rule 7 of filter cali-tw-calia1")
	n.expect(t, "TCP ? 10.44.0.2:8080 eth0", "dropped by rule 7 of filter cali-tw-calia1")
	n.expect(t, "TCP 10.44.0.9 10.44.1.3:80 calia1", "dropped by rule 3 of raw cali-PREROUTING")
	n.expect(t, "TCP 10.44.0.2 198.51.100.1:443 calia1", "left eth0 from 192.0.2.10 | left calia1 to 10.44.0.2")
	n.expect(t, "TCP 192.0.2.10 10.44.1.3:80", "left tunl0 from 10.44.0.1 | delivered to 192.0.2.10")
	n.expect(t, "IPIP 192.0.2.11 192.0.2.10:0 eth0", "delivered | left eth0")
	n.expect(t, "IPIP 192.0.2.12 192.0.2.10:0 eth0", "dropped by rule 2 of filter cali-INPUT")

	delete(n.Rulesets, netfilter.IPSet)
	n.expect(t, "IPIP 192.0.2.11 192.0.2.10:0 eth0",
		"dropped by rule 2 of filter cali-INPUT if the packet is not in the unread ipset cali40all-hosts-net by src (rule 1 of filter cali-INPUT)",
		"delivered if the packet is in the unread ipset cali40all-hosts-net by src (rule 1 of filter cali-INPUT) | left eth0")
}

func TestUFWAndDocker(t *testing.T) {
	n := newNode().load(t, "ufw-docker.iptables")
	n.expect(t, "TCP ? 192.0.2.10:6443 eth0", "delivered | left eth0")
	n.expect(t, "ICMP ? 192.0.2.10:0 eth0", "delivered | left eth0")
	n.expect(t, "UDP 192.0.2.11 192.0.2.10:8472 eth0", "dropped by filter INPUT")
	n.expect(t, "TCP ? 192.0.2.10:8000 eth0", "left docker0 to 172.17.0.2:80 | left eth0 from 192.0.2.10:8000")
	n.expect(t, "TCP ? 198.51.100.1:443", "left eth0 | delivered")
	n.expect(t, "TCP 10.42.0.5 10.42.0.6:80 cni0", "dropped bridged by filter FORWARD")
	n.expect(t, "TCP ? 192.0.2.10:22 eth0",
		"delivered if the sender is not over the limit of the recent list DEFAULT (rule 3 of filter ufw-user-input) | left eth0",
		"rejected refused by rule 1 of filter ufw-user-limit if the sender is over the limit of the recent list DEFAULT (rule 3 of filter ufw-user-input)")
}

func TestFirewalldBesideKubeProxy(t *testing.T) {
	n := newNode().load(t, "firewalld.nft", "kube-proxy.iptables")
	n.expect(t, "TCP ? 192.0.2.10:21 eth0", "delivered | left eth0")
	n.expect(t, "TCP ? [2001:db8::10]:22 eth0", "delivered | left eth0")
	n.expect(t, "ICMP 2001:db8::11 [2001:db8::10]:0 eth0", "delivered | left eth0")
	n.expect(t, "TCP fd42::5 [2001:db8::10]:22 eth0", "dropped by rule 1 of inet firewalld filter_PREROUTING")
	n.expect(t, "UDP 192.0.2.11 192.0.2.10:8472 eth0", "rejected unreachable by rule 5 of inet firewalld filter_INPUT")
	n.expect(t, "TCP 10.42.1.4 10.42.0.5:8080 flannel.1", "rejected unreachable by rule 5 of inet firewalld filter_FORWARD")
	n.expect(t, "TCP ? 192.0.2.10:8443 eth0", "left cni0 to 10.42.0.8:443 | left eth0 from 192.0.2.10:8443")
}
