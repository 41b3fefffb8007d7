package trace_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

const (
	clientAddress = "$ ip -br addr\neth0 UP 10.0.0.9/24\n"
	routeToBeta   = "10.1.2.0/24 via 10.1.2.0 dev flannel.1 onlink\n"
	routeToAlpha  = "10.1.1.0/24 via 10.1.1.0 dev flannel.1 onlink\n"
	bridgeOfBeta  = "10.1.2.0/24 dev cni0 proto kernel scope link src 10.1.2.254\n"
)

func daemonNamed(name, image string) string {
	return "- {kind: DaemonSet, metadata: {name: " + name + ", namespace: kube-system, uid: u}, spec: {template: {spec: {hostNetwork: true, containers: [{name: a, image: 'mirror.test/" + image + "'}]}}}}\n"
}

func withRoute(route string) []string { return []string{"default via", route + "\ndefault via"} }

func inNAT(rule string) []string {
	return []string{"[9:540] -A PREROUTING", rule + "\n[9:540] -A PREROUTING"}
}

// without takes commands and their output out of a node's transcript.
func without(transcript string, commands ...string) string {
	blocks := slices.DeleteFunc(strings.Split(transcript, "root@"), func(block string) bool {
		return slices.ContainsFunc(commands, func(command string) bool { return strings.Contains(block, ":~# "+command) })
	})
	return strings.Join(blocks, "root@")
}

func TestRoutesAndDevices(t *testing.T) {
	bridgeDown := []string{"cni0: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1450 qdisc noqueue state UP", "cni0: <BROADCAST,MULTICAST> mtu 1450 qdisc noqueue state DOWN", bridgeOfBeta, ""}
	tunnelDown := []string{"flannel.1: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1450 qdisc noqueue state UNKNOWN", "flannel.1: <BROADCAST,MULTICAST> mtu 1450 qdisc noqueue state DOWN", routeToBeta, ""}
	const large = "-A INPUT -p udp --dport 8472 -m length --length 1000:65535 -j DROP"
	const stalled = hosts + "$ curl -sS " + blogURL + "\ncurl: (28) Operation timed out after 5000 milliseconds with 1200 out of 90000 bytes received\n"
	closed := rules("filter", "-A INPUT -p udp --dport 8472 -j DROP")
	plain := func(node string, edits ...string) string {
		text := inside(node, append(edits, "ip -d addr", "ip addr", "    bridge forward_delay 1500\n", "")...)
		return without(text[:strings.Index(text, "    vxlan id")]+text[strings.Index(text, "nolearning\n")+len("nolearning\n"):], "ip neigh", "bridge")
	}
	run(t, []scenario{
		{name: "the tunnel's device is gone", terminal: onAlpha("timeout", "3: flannel.1", "3: spare", routeToBeta, ""), want: confirmed(diagnosis.OverlayStalePeer, "alpha has no route")},
		{name: "it is down", terminal: onAlpha("timeout", tunnelDown...), want: confirmed(diagnosis.OverlayStalePeer, "flannel.1 is down")},
		{name: "the bridge is down", terminal: onBeta("timeout", bridgeDown...), want: confirmed(diagnosis.OverlayStalePeer, "ip link set cni0 up")},
		{name: "the sender's bridge is down", terminal: onBeta("504", bridgeDown...), want: confirmed(diagnosis.OverlayStalePeer, "ip link set cni0 up")},
		{name: "the sender's bridge lost its route", terminal: onBeta("504", bridgeOfBeta, ""), want: confirmed(diagnosis.OverlayStalePeer, "ip route add 10.1.2.0/24 dev cni0")},
		{name: "a rule against the tunnel's device", terminal: onBeta("timeout", rules("raw", "-A PREROUTING -i flannel.1 -j DROP")...), want: is(diagnosis.OverlayBlocked, "table raw")},
		{name: "a rule against large packets", terminal: stalled + inside("alpha") + inside("beta", rules("filter", "[7:9800] "+large)...), want: is(diagnosis.OverlayMTU, "-D INPUT")},
		{name: "that has taken none", terminal: stalled + inside("alpha") + inside("beta", rules("filter", "[0:0] "+large)...), want: undetermined()},
		{name: "the reply leaves by another interface", terminal: clientAddress + onAlpha("timeout", withRoute("10.0.0.9 via 192.0.2.1 dev ens4")...), want: undetermined("conf.ens3.rp_filter"), candidate: diagnosis.NodeRPFilter},
		{name: "a blackhole for the pod", terminal: onAlpha("timeout", withRoute("blackhole 10.1.2.1")...), want: confirmed(diagnosis.OverlayStalePeer, "ip route del blackhole 10.1.2.1/32")},
		{name: "a stray route for the pod", terminal: onAlpha("timeout", withRoute("10.1.2.0/25 via 10.0.0.254 dev ens3")...), want: confirmed(diagnosis.OverlayStalePeer, "ip route del 10.1.2.0/25")},
		{name: "a blackhole for the peer", terminal: onAlpha("timeout", withRoute("blackhole 10.0.0.2")...), want: confirmed(diagnosis.OverlayStalePeer, "ip route del blackhole 10.0.0.2/32")},
		{name: "a blackhole for another address", terminal: onAlpha("timeout", withRoute("blackhole 10.1.2.2")...), want: undetermined()},
		{name: "a pod under Calico's blackhole may have gone", terminal: onBeta("timeout", "4: cni0", "4: spare", bridgeOfBeta, "blackhole 10.1.2.0/26 proto bird\n"), want: undetermined()},
		{name: "no neighbour, and the peers were not seen", terminal: without(onAlpha("timeout", "10.1.2.0 dev flannel.1 lladdr", "10.1.3.0 dev flannel.1 lladdr"), "bridge"), want: confirmed(diagnosis.OverlayStalePeer, "neighbour")},
		{name: "a closed port, and the tunnel's details were not seen", terminal: saw("timeout") + plain("alpha") + plain("beta", closed...), want: is(diagnosis.OverlayBlocked, "8472")},
		{name: "an open one", terminal: saw("timeout") + plain("alpha") + plain("beta"), want: undetermined()},
	})
}

func TestOtherPlugins(t *testing.T) {
	native := func(node string, edits ...string) string {
		route := map[string]string{"alpha": routeToBeta, "beta": routeToAlpha}[node]
		return inside(node, append(edits, "3: flannel.1", "3: spare", route, "")...)
	}
	cilium := []string{"4: cni0", "4: cilium_host", bridgeOfBeta, "10.1.2.0/24 via 10.1.2.254 dev cilium_host\n"}
	run(t, []scenario{
		{name: "the cloud routes the pods", terminal: saw("timeout") + native("alpha") + native("beta"), want: undetermined()},
		{name: "a pod has an interface of its own", terminal: saw("timeout") + native("alpha") + native("beta", bridgeOfBeta, ""), want: undetermined()},
		{name: "an earlier plugin left its device", more: daemonNamed("aws-node", "amazon-k8s-cni:v1.18.0"), terminal: onAlpha("timeout", routeToBeta, ""), want: undetermined()},
		{name: "Cilium, known by its device alone", terminal: saw("timeout") + native("alpha", "10.1.2.1:8000", "10.1.2.7:8000") + native("beta", cilium...), want: undetermined()},
	})
}

func TestNAT(t *testing.T) {
	const masquerade = "[0:0] -A POSTROUTING -m mark --mark 0x4000/0x4000 -j MASQUERADE\n"
	newPod := saw("timeout") + inside("alpha", "10.1.2.1:8000", "10.1.2.77:8000") + inside("beta", withRoute("10.1.2.77 dev cni0 scope link")...)
	allowList := func(dropped string) string {
		return inside("beta", append(rules("filter", "[0:0] -A INPUT -m set --match-set nodes src -j ACCEPT"), ":INPUT ACCEPT [0:0]", ":INPUT DROP ["+dropped+":900]")...)
	}
	run(t, []scenario{
		{name: "no masquerade", terminal: clientAddress + onAlpha("timeout", masquerade, ""), want: is(diagnosis.ProxyStaleRules, "masquerades")},
		{name: "no masquerade, for an unknown client", terminal: onAlpha("timeout", masquerade, ""), want: is(diagnosis.ProxyStaleRules, "masquerades")},
		{name: "another program's DNAT", terminal: onAlpha("timeout", inNAT("-A PREROUTING -p tcp --dport 31080 -j DNAT --to-destination 10.0.0.77:80")...), want: confirmed(diagnosis.ClientPortShadowed, "-D PREROUTING")},
		{name: "a redirect", terminal: onAlpha("refused", inNAT("-A PREROUTING -p tcp --dport 31080 -j REDIRECT --to-ports 81")...), want: confirmed(diagnosis.ClientPortShadowed)},
		{name: "a redirect for some senders", terminal: onAlpha("timeout", inNAT("-A PREROUTING -s 192.0.2.0/24 -p tcp -j REDIRECT --to-ports 81")...), want: undetermined()},
		{name: "the port is not tracked", terminal: onAlpha("refused", rules("raw", "-A PREROUTING -p tcp --dport 31080 -j NOTRACK")...), want: is(diagnosis.NodePortFiltered, "-D PREROUTING")},
		{name: "a made-up source is no lost route", terminal: onAlpha("timeout", "-j MASQUERADE", "-j SNAT --to-source 192.0.2.1"), want: undetermined("ip route get 192.0.2.1")},
		{name: "a rollout after the listing", more: daemonNamed("kube-proxy", "kube-proxy:v1.31.0"), terminal: newPod, want: undetermined()},
		{name: "anyone moves the counter of a policy", terminal: allowList("5") + saw("timeout") + inside("alpha") + allowList("9"), want: undetermined(), candidate: diagnosis.OverlayBlocked},
	})
}

func TestBehindTheController(t *testing.T) {
	const replica = `- {kind: Pod, metadata: {name: gate-2, namespace: edge, uid: u, labels: {run: gate}}, status: {phase: Running, podIP: 10.1.1.2, conditions: [{type: Ready, status: "True"}]},
   spec: {nodeName: alpha, containers: [{name: gate, image: 'mirror.test/library/traefik:v3.3.0', args: ['--entrypoints.web.address=:8000', --providers.kubernetesingress]}]}}`
	drop := rules("filter", "[4:240] -A FORWARD -i flannel.1 -p tcp --dport 3000 -j DROP")
	sometimes := hosts + "$ curl -sS -w '%{http_code}\\n' " + blogURL + " " + blogURL + "\n200\n504\n" + inside("alpha", drop...) + inside("beta")
	run(t, []scenario{
		{name: "the pod's port is dropped", terminal: onAlpha("504", drop...), want: is(diagnosis.NodePortFiltered, "3000")},
		{name: "for one of two replicas", more: replica, terminal: sometimes, want: is(diagnosis.NodePortFiltered, "3000")},
	})
}

func TestCacheAtTheClusterIP(t *testing.T) {
	const name = "posts.blog.svc.cluster.local"
	cache := append(rules("raw", "-A PREROUTING -d 10.2.0.10/32 -p udp --dport 53 -j NOTRACK"),
		"4: cni0", "9: nodelocaldns: <BROADCAST,NOARP> mtu 1500 qdisc noop state DOWN\n    inet 10.2.0.10/32 scope global nodelocaldns\n4: cni0")
	run(t, []scenario{{
		name: "is no stale rule", target: "http://" + name, from: evidence.Ref{Kind: evidence.KindPod, Namespace: "blog", Name: "reader"}, more: clusterDNS,
		terminal: lookedUp(name, "timeout") + inside("alpha") + inside("beta", cache...), want: undetermined(),
	}})
}

func TestWaysIn(t *testing.T) {
	const everyAddress = "-A KUBE-SERVICES -m addrtype --dst-type LOCAL -j KUBE-NODEPORTS"
	second := []string{"scope global ens3\n", "scope global ens3\n    inet 192.0.2.1/24 scope global ens3\n", everyAddress, "-A KUBE-SERVICES -d 192.0.2.1/32 -j KUBE-NODEPORTS"}
	balanced := []string{"type: NodePort", "type: LoadBalancer", "nodePort: 31443}]\n", "nodePort: 31443}]\n  status: {loadBalancer: {ingress: [{ip: 10.0.0.200}]}}\n"}
	ranges := func(allowed string) string {
		edits := append(rules("filter", ":KUBE-PROXY-FIREWALL - [0:0]", "-A FORWARD -j KUBE-PROXY-FIREWALL", "-A KUBE-PROXY-FIREWALL -d 10.0.0.200/32 -p tcp --dport 80 -j DROP"),
			everyAddress, "-A KUBE-SERVICES -s "+allowed+" -d 10.0.0.200/32 -p tcp --dport 80 -j KUBE-EXT-GATE\n"+everyAddress)
		return clientAddress + "$ cat /etc/hosts\n10.0.0.200 blog.test\n" + curl("blog.test", "timeout") + inside("alpha", edits...) + inside("beta", edits...)
	}
	forwarding := func(node, value string) string {
		return saw("timeout") + afterwards(node, "sysctl net.ipv4.ip_forward", "net.ipv4.ip_forward = "+value)
	}
	run(t, []scenario{
		{name: "NodePorts are served at a second address only", terminal: onAlpha("refused", second...), want: confirmed(diagnosis.NodePortNotServed, "192.0.2.1")},
		{name: "outside the source ranges", edits: balanced, target: "http://blog.test", terminal: ranges("192.0.2.0/24"), want: is(diagnosis.NodePortFiltered, "loadBalancerSourceRanges")},
		{name: "inside them", edits: balanced, target: "http://blog.test", terminal: ranges("10.0.0.0/24"), want: undetermined()},
		{name: "forwarding is off, and nothing else was seen", terminal: forwarding("beta", "0"), want: is(diagnosis.NodeIPForwardOff, "beta")},
		{name: "it is on", terminal: forwarding("beta", "1"), want: undetermined()},
	})
}

func TestIPVSMode(t *testing.T) {
	node := func(name, server string) string {
		text := inside(name, "4: cni0", "9: kube-ipvs0: <BROADCAST,NOARP> mtu 1500 qdisc noop state DOWN\n    inet 10.2.0.80/32 scope global kube-ipvs0\n4: cni0",
			"-j KUBE-EXT-GATE", "-j MARK --set-xmark 0x4000/0x4000")
		if server == "" {
			return text
		}
		return text + afterwards(name, "ipvsadm -Ln", "IP Virtual Server version 1.2.1 (size=4096)", "Prot LocalAddress:Port Scheduler Flags",
			"  -> RemoteAddress:Port           Forward Weight ActiveConn InActConn", "TCP  10.0.0.1:31080 rr", "  -> "+server+"    Masq    1      0          0")
	}
	run(t, []scenario{
		{name: "healthy", terminal: saw("timeout") + node("alpha", "10.1.2.1:8000") + node("beta", ""), want: undetermined()},
		{name: "the table was not seen", terminal: saw("timeout") + node("alpha", "") + node("beta", ""), want: undetermined("ipvsadm")},
		{name: "an old server", terminal: saw("timeout") + node("alpha", "10.1.2.77:8000") + node("beta", ""), want: is(diagnosis.ProxyStaleRules)},
	})
}
