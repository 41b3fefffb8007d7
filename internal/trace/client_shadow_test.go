package trace_test

import (
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

func TestShadowedPort(t *testing.T) {
	onNode := func(program, host, result string) string {
		return "$ ip -br a\neth0 UP 10.0.0.1/24\n$ ss -lntp\nState Local Address:Port\nLISTEN 0 1 *:80 *:* users:((\"" + program + "\",pid=9,fd=3))\n" +
			"$ cat /etc/hosts\n10.0.0.1 " + host + "\n" + curl(host, result)
	}
	const wiki, leftOver = "wiki.example", "[0:0] -A PREROUTING -p tcp -m tcp --dport 80 -j DNAT --to-destination 10.1.1.77:80\n"
	rules := func(extra string) string {
		return hosts + curl("blog.test", "timeout") + "root@alpha:~# ss -lntp\nState Local Address:Port\nLISTEN 0 1 *:80 *:* users:((\"haproxy\",pid=9,fd=3))\n" +
			strings.NewReplacer("{name}", "alpha", "{own}", "1", "{peer}", "2", ":KUBE-EXT-GATE - [0:0]\n", ":KUBE-EXT-GATE - [0:0]\n"+extra).Replace(healthyNode)
	}
	balanced, holder := gateAt("10.0.0.1"), serviceLBPod("edge", "gate", "alpha", podIsReady)
	hostPort := []string{"      image: mirror", "      ports: [{containerPort: 8000, hostPort: 80}]\n      image: mirror", "nodeName: beta", "nodeName: alpha"}
	run(t, []scenario{
		{name: "by ServiceLB", edits: balanced, more: holder, target: "http://" + wiki, terminal: onNode("apache2", wiki, "go 404"), want: is(diagnosis.ClientPortShadowed, "apache2", "edge/gate")},
		{name: "by a hostPort", edits: hostPort, target: "http://" + wiki, terminal: onNode("apache2", wiki, "go 404"), want: is(diagnosis.ClientPortShadowed, "hostPort")},
		{name: "the cluster is meant, and works", edits: balanced, more: holder, target: "http://blog.test", terminal: onNode("apache2", "blog.test", "200"), warning: diagnosis.ClientPortShadowed},
		{name: "the cluster is meant, and fails", edits: append(balanced, "ingressClassName: public", "ingressClassName: gone"), more: holder, target: "http://blog.test",
			terminal: onNode("apache2", "blog.test", "go 404"), want: confirmed(diagnosis.IngressClassMismatch)},
		{name: "kube-proxy only keeps the port", edits: balanced, more: holder, target: "http://" + wiki, terminal: onNode("kube-proxy", wiki, "go 404"), want: is(diagnosis.IngressNoRoute)},
		{name: "by a rule that was left behind", target: "http://blog.test", terminal: rules(leftOver), want: is(diagnosis.ClientPortShadowed, "10.1.1.77:80", "PREROUTING")},
	})
}

func TestLocalClusterNetworks(t *testing.T) {
	from := func(own, address string) string {
		return "$ ip -br a\nen0 UP " + own + "/24\n$ cat /etc/hosts\n" + address + " blog.test\n"
	}
	inKind := append(gateAt("10.0.0.40"), "{name: alpha, uid: u},", "{name: alpha, uid: u}, spec: {providerID: 'kind://docker/x/alpha'},")
	run(t, []scenario{
		{name: "a balancer in kind's network", edits: inKind, target: "http://blog.test", terminal: from("192.168.1.5", "10.0.0.40") + curl("blog.test", "timeout"), want: is(diagnosis.ClientPortNotPublished)},
		{name: "a client in that network too", edits: inKind, target: "http://blog.test", terminal: from("10.0.0.254", "10.0.0.40") + curl("blog.test", "timeout"), want: undetermined()},
		{name: "QEMU's own network", edits: []string{"alpha", "minikube", "10.0.0.1", "10.0.2.15"}, terminal: from("192.168.1.5", "10.0.2.15") + curl(blogURL, "timeout"), want: is(diagnosis.ClientPortNotPublished, "socket_vmnet")},
		{name: "minikube's tunnel may have ended", edits: append(gateAt("10.96.0.9"), "alpha", "minikube", "    selector: {run: gate}", "    clusterIP: 10.96.0.9\n    selector: {run: gate}"), target: "http://blog.test",
			terminal: from("10.0.0.254", "10.96.0.9") + curl("blog.test", "timeout"), want: undetermined("tunnel"), candidate: diagnosis.ClientPortNotPublished},
		{name: "minikube with no tunnel gives no address", edits: append(gatePending, "alpha", "minikube"), object: gateService, want: is(diagnosis.LBNoAddress, "minikube -p minikube tunnel")},
	})
}
