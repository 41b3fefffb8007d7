package trace_test

import (
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

// The rules that Felix writes for IP-in-IP and one pod under no policy, less their comments.
const felixRules = `:cali-INPUT - [0:0]
:cali-OUTPUT - [0:0]
:cali-FORWARD - [0:0]
:cali-from-wl-dispatch - [0:0]
:cali-to-wl-dispatch - [0:0]
:cali-fw-cali1 - [0:0]
:cali-tw-cali1 - [0:0]
:cali-pri-kns.x - [0:0]
:cali-pro-kns.x - [0:0]
-A INPUT -j cali-INPUT
-A FORWARD -j cali-FORWARD
-A FORWARD -m mark --mark 0x10000/0x10000 -j ACCEPT
-A FORWARD -j MARK --set-xmark 0x10000/0x10000
-A cali-INPUT -p ipencap -m set --match-set cali40all-hosts-net src -m addrtype --dst-type LOCAL -j ACCEPT
[0:0] -A cali-INPUT -p ipencap -m comment --comment "Drop IPIP packets from non-Calico hosts" -j DROP
-A cali-FORWARD -j MARK --set-xmark 0x0/0xe0000
-A cali-FORWARD -i cali+ -j cali-from-wl-dispatch
-A cali-FORWARD -o cali+ -j cali-to-wl-dispatch
-A cali-from-wl-dispatch -i cali1 -g cali-fw-cali1
-A cali-from-wl-dispatch -m comment --comment "Unknown interface" -j DROP
-A cali-to-wl-dispatch -o cali1 -g cali-tw-cali1
-A cali-to-wl-dispatch -m comment --comment "Unknown interface" -j DROP
-A cali-fw-cali1 -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A cali-fw-cali1 -m conntrack --ctstate INVALID -j DROP
-A cali-fw-cali1 -j MARK --set-xmark 0x0/0x10000
-A cali-fw-cali1 -p ipencap -j DROP
-A cali-fw-cali1 -j cali-pro-kns.x
-A cali-fw-cali1 -m mark --mark 0x10000/0x10000 -j RETURN
-A cali-fw-cali1 -j DROP
-A cali-tw-cali1 -m conntrack --ctstate RELATED,ESTABLISHED -j ACCEPT
-A cali-tw-cali1 -j MARK --set-xmark 0x0/0x10000
-A cali-tw-cali1 -j cali-pri-kns.x
-A cali-tw-cali1 -m mark --mark 0x10000/0x10000 -j RETURN
-A cali-tw-cali1 -j DROP
-A cali-pri-kns.x -j MARK --set-xmark 0x10000/0x10000
-A cali-pro-kns.x -j MARK --set-xmark 0x10000/0x10000`

func calicoNode(name string, edits ...string) string {
	text := inside(name, rules("filter", felixRules)...)
	own, peer := "1", "2"
	if name == "beta" {
		own, peer = peer, own
	}
	devices := strings.NewReplacer("{own}", own, "{peer}", peer).Replace(`3: tunl0@NONE: <NOARP,UP,LOWER_UP> mtu 1480 qdisc noqueue state UNKNOWN
    link/ipip 0.0.0.0 brd 0.0.0.0
    ipip any remote any local any ttl inherit nopmtudisc
    inet 10.1.{own}.0/32 scope global tunl0
4: cali1@if4: <BROADCAST,MULTICAST,UP,LOWER_UP> mtu 1480 qdisc noqueue state UP
    link/ether ee:ee:ee:ee:ee:ee brd ff:ff:ff:ff:ff:ff
    veth
root@` + name + `:~# ip route
default via 10.0.0.254 dev ens3
10.0.0.0/24 dev ens3 proto kernel scope link src 10.0.0.{own}
10.1.{peer}.0/26 via 10.0.0.{peer} dev tunl0 proto bird onlink
blackhole 10.1.{own}.0/26 proto bird
10.1.{own}.1 dev cali1 scope link
`)
	text = text[:strings.Index(text, "3: flannel.1")] + devices + text[strings.Index(text, "root@"+name+":~# sysctl"):]
	return strings.NewReplacer(edits...).Replace(text)
}

func TestCalicoPackets(t *testing.T) {
	const first = "-A INPUT -j cali-INPUT"
	with := func(result string, edits ...string) string {
		return saw(result) + calicoNode("alpha") + calicoNode("beta", edits...)
	}
	scenarios := []scenario{
		{name: "healthy nodes", terminal: with("timeout"), want: undetermined(), candidate: diagnosis.NodeFilteredUpstream},
		{name: "healthy nodes behind the controller", terminal: with("504"), want: undetermined()},
		{name: "healthy nodes, and no request", terminal: hosts + calicoNode("alpha") + calicoNode("beta")},
		{name: "another port works", terminal: curl("-k https://blog.test:31443/", "200") + with("timeout"), want: is(diagnosis.NodeFilteredUpstream)},
		{name: "IP-in-IP is dropped", terminal: with("timeout", first, "-A INPUT -p ipencap -j DROP\n"+first), want: is(diagnosis.OverlayBlocked, "-p 4")},
		{name: "no route from BGP", terminal: with("timeout", "10.1.1.0/26 via 10.0.0.1 dev tunl0 proto bird onlink\n", ""), want: is(diagnosis.OverlayStalePeer)},
		{name: "a policy of Calico's own kind", terminal: with("timeout", "-A cali-tw-cali1 -j cali-pri-kns.x\n", ""), want: is(diagnosis.PolicyDenied)},
		{name: "forwarding is off", terminal: with("timeout", "ip_forward = 1", "ip_forward = 0"), want: is(diagnosis.NodeIPForwardOff)},
	}
	agents := daemonNamed("calico-node", "calico/node:v3.28.0")
	for _, node := range []string{"alpha", "beta"} {
		agents += "- {kind: Pod, metadata: {name: calico-node-" + node + ", namespace: kube-system, uid: u, ownerReferences: [{kind: DaemonSet, name: calico-node, controller: true}]}, spec: {nodeName: " + node +
			", hostNetwork: true, containers: [{name: a, image: calico/node}]}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}\n"
	}
	for i := range scenarios {
		scenarios[i].more = agents
	}
	run(t, scenarios)
}
