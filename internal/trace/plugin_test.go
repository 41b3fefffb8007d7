package trace

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read"
)

// walkOver reads the items of a complete listing, and a transcript.
func walkOver(t *testing.T, items, terminal string) *walk {
	t.Helper()
	reader := read.Reader{Namespace: "default"}
	const elsewhere = "- {kind: Pod, metadata: {name: a, namespace: a, uid: u}}\n- {kind: Pod, metadata: {name: b, namespace: b, uid: u, creationTimestamp: '2031-03-04T10:00:30Z'}}\n"
	for _, file := range [][2]string{{"cluster", "kind: List\nitems:\n" + elsewhere + items}, {"terminal", terminal}} {
		if file[1] == "" {
			continue
		}
		if err := reader.Stream(file[0], strings.NewReader(file[1])); err != nil {
			t.Fatal(err)
		}
	}
	return (&inquiry{facts: &reader.Evidence, questions: &questions{put: map[string]bool{}}}).newWalk(evidence.URL{})
}

func nodeItem(name, address, annotations string) string {
	return fmt.Sprintf("- {kind: Node, metadata: {name: %s, uid: u, annotations: {%s}}, spec: {podCIDR: 10.1.%d.0/24}, status: {addresses: [{type: InternalIP, address: %s}]}}\n", name, annotations, name[0], address)
}

func setItem(name string, containers ...string) string {
	return fmt.Sprintf("- {kind: DaemonSet, metadata: {name: %s, namespace: kube-system, uid: u}, spec: {template: {spec: {hostNetwork: true, containers: [{name: c, image: %s}]}}}}\n",
		name, strings.Join(containers, "}, {name: d, image: "))
}

func podItem(name, node, image, status string) string {
	return fmt.Sprintf("- {kind: Pod, metadata: {name: %s-%s, namespace: kube-system, uid: u}, spec: {nodeName: %[2]s, hostNetwork: true, containers: [{name: c, image: %s}]}, status: {%s}}\n", name, node, image, status)
}

func mapItem(name, data string) string {
	return "- {kind: ConfigMap, metadata: {name: " + name + ", namespace: kube-system, uid: u}, data: {" + data + "}}\n"
}

func poolItem(spec string) string {
	return "- {kind: IPPool, apiVersion: crd.projectcalico.org/v1, metadata: {name: pool, uid: u}, spec: {" + spec + "}}\n"
}

func k3sServer(options string) string { return `k3s.io/node-args: '["server"` + options + `]'` }

const (
	flannelImage = "flannel/flannel:v0.25.0, args: [--kube-subnet-mgr]"
	podIsReady   = `phase: Running, conditions: [{type: Ready, status: "True"}]`
	podIsUnready = `phase: Running, conditions: [{type: Ready, status: "False"}]`
)

func runningOnBoth(name, image string) string {
	return setItem(name, image) + podItem(name, "a", image, podIsReady) + podItem(name, "b", image, podIsReady)
}

func flannelItems(network, backend string) string {
	return runningOnBoth("net", flannelImage) + mapItem("cfg", `net-conf.json: '{"Network": "`+network+`", "Backend": {"Type": "`+backend+`"}}'`)
}

func TestPluginIsRecognised(t *testing.T) {
	node := nodeItem("a", "10.0.0.1", "")
	for _, c := range []struct{ name, items, want string }{
		{"flannel alone", node + flannelItems("10.1.0.0/16", "vxlan") + setItem("node-exporter", "prom/node-exporter"), `flannel policy=no [10.1.0.0/16] "UDP 8472 (VXLAN)"`},
		{"flannel and a policy agent", node + setItem("net", flannelImage) + setItem("np", "networking/kube-network-policies"), `flannel policy=yes [] ""`},
		{"flannel and a stranger", node + setItem("net", flannelImage) + setItem("acme-netpol", "acme/agent"), `flannel policy= [] ""`},
		{"flannel, and other DaemonSets unseen", node + podItem("net", "a", flannelImage, podIsReady), `flannel policy= [] ""`},
		{"Canal", node + setItem("net", "rancher/hardened-calico:v3.27.0", "rancher/hardened-flannel:v0.24.0"), `Canal policy=yes [] ""`},
		{"Calico", node + setItem("net", "calico/node") + poolItem("cidr: 10.1.0.0/16, vxlanMode: Always"), `Calico policy=yes [10.1.0.0/16] "UDP 4789 (VXLAN)"`},
		{"Calico with eBPF", node + setItem("net", "calico/node, env: [{name: FELIX_BPFENABLED, value: 'true'}]"), `Calico policy=yes [] "" eBPF no-proxy`},
		{"Cilium", node + setItem("net", "cilium/cilium") + mapItem("cilium-config", "kube-proxy-replacement: 'true', tunnel-protocol: geneve"), `Cilium policy=yes [] "UDP 6081 (Geneve)" eBPF no-proxy`},
		{"Cilium beside kube-proxy", node + setItem("net", "cilium/cilium") + mapItem("cilium-config", "kube-proxy-replacement: 'false'"), `Cilium policy=yes [] "UDP 8472 (VXLAN)" eBPF`},
		{"EKS with policy off", node + setItem("net", "amazon-k8s-cni", "aws-network-policy-agent, args: [--enable-network-policy=false]"), `the Amazon VPC plugin policy= [] ""`},
		{"kube-router", node + setItem("net", "cloudnativelabs/kube-router, args: [--run-router=true, --run-firewall=true]"), `kube-router policy=yes [] "TCP 179 (BGP), and IP protocol 4 (IP-in-IP) between subnets"`},
		{"kube-router with no firewall", node + setItem("net", "cloudnativelabs/kube-router, args: [--run-router=false, --run-firewall=false]"), `kube-router policy= [] ""`},
		{"kube-router beside flannel", node + setItem("net", flannelImage) + setItem("np", "cloudnativelabs/kube-router, args: [--run-router=false]"), `flannel policy=yes [] ""`},
		{"Antrea", node + setItem("net", "antrea/antrea-agent-ubuntu:v2.1.0"), string(evidence.Antrea) + ` policy=yes [] ""`},
		{"OVN", node + setItem("net", "kubeovn/kube-ovn:v1.12.0"), string(evidence.OVN) + ` policy=yes [] ""`},
		{"kindnet", node + setItem("net", "kindest/kindnetd, env: [{name: POD_SUBNET, value: 10.1.0.0/16}]"), `kindnet policy= [10.1.0.0/16] "` + unwrapped + `"`},
		{"GKE", node + setItem("net", "gke.gcr.io/netd"), string(evidence.GKENetwork) + ` policy= [] ""`},
		{"Azure with its policy manager", node + setItem("net", "containernetworking/azure-cns") + setItem("np", "containernetworking/azure-npm"), string(evidence.AzureCNI) + ` policy=yes [] ""`},
		{"k3s", nodeItem("a", "10.0.0.1", k3sServer("")), `flannel policy=yes [10.42.0.0/16] "UDP 8472 (VXLAN)"`},
		{"k3s without its policy controller", nodeItem("a", "10.0.0.1", k3sServer(`,"--disable-network-policy","--flannel-backend","wireguard-native"`)) + setItem("svclb", "klipper-lb"), `flannel policy=no [10.42.0.0/16] "UDP 51820 (WireGuard)"`},
		{"k3s with a flannel of its own", nodeItem("a", "10.0.0.1", k3sServer(`,"--flannel-backend=none"`)) + setItem("net", flannelImage), `flannel policy=yes [] ""`},
		{"an annotation that outlived flannel", nodeItem("a", "10.0.0.1", announced("10.0.0.1")) + setItem("net", "acme/net"), ` policy= [] ""`},
	} {
		p := walkOver(t, c.items, "").plugin()
		got := fmt.Sprintf("%s policy=%s %v %q", p.name, p.enforcesPolicy, p.networks, p.transport)
		if p.eBPF {
			got += " eBPF"
		}
		if p.replacesProxy {
			got += " no-proxy"
		}
		if got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}

func announced(address string) string { return "flannel.alpha.coreos.com/public-ip: " + address }

func linksOf(node string, interfaces ...string) string {
	text := "root@" + node + ":~# ip -d addr\n"
	for i, one := range interfaces {
		name, rest, _ := strings.Cut(one, " ")
		text += fmt.Sprintf("%d: %s: <BROADCAST,UP,LOWER_UP> mtu 1500 state UP\n    %s\n", i+2, name, rest)
	}
	return text
}

// expected is a finding's code and strength, and words in it. The zero value expects none.
type expected struct {
	code     diagnosis.Code
	strength strength
	mentions []string
}

func expect(code diagnosis.Code, strength strength, mentions ...string) expected {
	return expected{code, strength, mentions}
}

func (e expected) check(t *testing.T, findings ...finding) {
	t.Helper()
	if len(findings) == 0 || e.code == "" {
		if len(findings) > 0 || e.code != "" {
			t.Errorf("got %+v, want %q", findings, e.code)
		}
		return
	}
	f := findings[0]
	text := fmt.Sprintln(f.summary, f.evidence, f.fix)
	t.Log(text)
	if len(findings) > 1 || f.code != e.code || f.strength != e.strength || len(f.evidence) == 0 || len(f.fix) == 0 {
		t.Errorf("got %+v, want %s of strength %d, with evidence and a fix", findings, e.code, e.strength)
	}
	for _, words := range e.mentions {
		if !strings.Contains(text, words) {
			t.Errorf("%q is not mentioned", words)
		}
	}
}

func TestBetweenNodes(t *testing.T) {
	const public, kubeadm = "198.51.100.2", ", kubeadm.alpha.kubernetes.io/cri-socket: x"
	flannel, a := flannelItems("10.1.0.0/16", "vxlan"), nodeItem("a", "10.0.0.1", announced("10.0.0.1"))
	b := nodeItem("b", "10.0.0.2", announced("10.0.0.2"))
	twoWires := linksOf("b", "eth0 inet "+public+"/24 scope global eth0", "eth1 inet 10.0.0.2/24 scope global eth1")
	calicoNode := func(name, address, detected string) string {
		return nodeItem(name, address, "projectcalico.org/IPv4Address: "+detected)
	}
	calico, wrapped := runningOnBoth("net", "calico/node"), poolItem("cidr: 10.1.0.0/16, ipipMode: Always")
	calicoA := calicoNode("a", "10.0.0.1", "10.0.0.1/24")
	const noSession = "- {kind: Event, metadata: {name: e, namespace: kube-system, uid: u}, type: Warning, reason: Unhealthy, involvedObject: {kind: Pod, name: net-a}, " +
		"message: 'Readiness probe failed: calico/node is not ready: BIRD is not ready: BGP not established with 10.0.0.2'}\n"
	for _, c := range []struct {
		name, items, terminal string
		want                  expected
	}{
		{name: "healthy", items: a + b + flannel, terminal: twoWires},
		{name: "different private subnets", items: a + nodeItem("b", "172.16.9.2", announced("172.16.9.2")) + flannel},
		{name: "all public", items: nodeItem("a", "198.51.100.1", "") + nodeItem("b", "203.0.113.9", "")},
		{name: "kubeadm, on a public address", items: a + nodeItem("b", public, announced(public)+kubeadm) + nodeItem("c", "203.0.113.9", "") + flannel, terminal: twoWires,
			want: expect(diagnosis.NodeAddressMismatch, suggested, "public for b and c", "--node-ip=10.0.0.2", "FLANNELD_IFACE=eth1")},
		{name: "Rancher", items: a + nodeItem("b", public, "rke.cattle.io/internal-ip: x, field.cattle.io/creatorId: x"), terminal: twoWires,
			want: expect(diagnosis.NodeAddressMismatch, suggested, "--internal-address 10.0.0.2", "canal_iface: eth1")},
		{name: "RKE", items: a + nodeItem("b", public, "rke.cattle.io/internal-ip: x, "+announced(public)) + flannel, want: expect(diagnosis.NodeAddressMismatch, suggested, "internal_address", "flannel_iface")},
		{name: "RKE2", items: a + nodeItem("b", public, "rke2.io/hostname: b"), want: expect(diagnosis.NodeAddressMismatch, suggested, "/etc/rancher/rke2/config.yaml", "rke2-agent", "flannel.iface")},
		{name: "an unknown installer", items: nodeItem("a", "10.0.0.1", "") + nodeItem("b", public, ""), want: expect(diagnosis.NodeAddressMismatch, suggested, "--node-ip", "--internal-address", "iface")},
		{name: "public, and flannel told better", items: a + nodeItem("b", public, announced("10.0.0.2")) + flannel},
		{name: "k3s behind one NAT address", items: nodeItem("a", "10.0.2.15", k3sServer("")) + nodeItem("b", "10.0.2.15", ""),
			terminal: linksOf("a", "enp0s3 inet 10.0.2.15/24 scope global enp0s3", "enp0s8 inet 192.168.56.10/24 scope global enp0s8"),
			want:     expect(diagnosis.NodeAddressMismatch, seen, "node-ip: 192.168.56.10", "flannel-iface: enp0s8")},
		{name: "one NAT address, in tables", want: expect(diagnosis.NodeAddressMismatch, seen, "10.0.2.15", "iface"),
			terminal: "$ kubectl get nodes\nNAME   STATUS   ROLES    AGE   VERSION\na      Ready    <none>   1d    v1.30.0\nb      Ready    <none>   1d    v1.30.0\n" +
				"$ kubectl -n kube-flannel get pods -o wide\nNAME                    READY   STATUS    RESTARTS   AGE   IP          NODE\n" +
				"kube-flannel-ds-x7k2p   1/1     Running   0          1d    10.0.2.15   a\nkube-flannel-ds-b9wq4   1/1     Running   0          1d    10.0.2.15   b\n"},
		{name: "a shared wire that one node does not use", items: nodeItem("a", "10.0.0.1", "") + nodeItem("b", "172.16.9.2", ""),
			terminal: linksOf("b", "eth0 inet 172.16.9.2/24 scope global eth0", "eth1 inet 10.0.0.2/24 scope global eth1"), want: expect(diagnosis.NodeAddressMismatch, suggested, "10.0.0.2")},

		{name: "flannel on the NAT interface", items: nodeItem("a", "10.0.0.1", announced("10.0.2.15")) + nodeItem("b", "10.0.0.2", announced("10.0.2.15")) + flannel, want: expect(diagnosis.OverlayWrongInterface, seen, "--iface")},
		{name: "flannel on one public interface", items: a + nodeItem("b", "10.0.0.2", announced(public)) + flannel, terminal: twoWires, want: expect(diagnosis.OverlayWrongInterface, suggested, "eth1")},
		{name: "flannel on every public interface", items: nodeItem("a", "10.0.0.1", announced("198.51.100.1")) + nodeItem("b", "10.0.0.2", announced(public)) + flannel, want: expect(diagnosis.OverlayWrongInterface, candidate)},
		{name: "an address that was chosen", items: a + nodeItem("b", "10.0.0.2", announced(public)+", flannel.alpha.coreos.com/public-ip-overwrite: "+public) + flannel},
		{name: "the device keeps an old address", items: a + b + flannel, want: expect(diagnosis.OverlayWrongInterface, seen, "10.0.0.77"),
			terminal: linksOf("b", "eth1 inet 10.0.0.2/24 scope global eth1", "flannel.1 vxlan id 1 local 10.0.0.77 dev eth1 dstport 8472")},
		{name: "Calico on a Docker bridge", items: calicoA + calicoNode("b", "10.0.0.2", "172.18.0.1/16") + calico + wrapped, want: expect(diagnosis.OverlayWrongInterface, suggested, "IP_AUTODETECTION_METHOD=")},

		{name: "no agent on one node", items: a + b + setItem("net", flannelImage) + podItem("net", "a", flannelImage, podIsReady), want: expect(diagnosis.CNIAgentDown, suggested, "no pod on b")},
		{name: "a Fargate node has none by design", items: a + strings.Replace(b, "uid: u", "uid: u, labels: {eks.amazonaws.com/compute-type: fargate}", 1) + setItem("net", "amazon-k8s-cni") + podItem("net", "a", "amazon-k8s-cni", podIsReady)},
		{name: "nor has GKE without netd", items: strings.ReplaceAll(a+b, "status: {", "status: {nodeInfo: {kubeletVersion: v1.31.1-gke.100}, ") + setItem("net", "netd") + setItem("np", "calico/node"),
			terminal: "root@b:~# ls /etc/cni/net.d\n10-containerd-net.conflist\n"},
		{name: "nor has Azure in every mode", items: a + b + setItem("net", "azure-cns")},
		{name: "pod CIDRs outside the network", items: a + b + flannelItems("10.244.0.0/16", "vxlan"), want: expect(diagnosis.CNIPodCIDRMismatch, seen)},
		{name: "Calico does not go by them", items: calicoA + calicoNode("b", "10.0.0.2", "10.0.0.2/24") + calico + poolItem("cidr: 192.168.0.0/16"), want: expect(diagnosis.CNIPodCIDRMismatch, candidate)},
		{name: "a stale subnet file", items: a + b + flannel, terminal: "root@b:~# cat /run/flannel/subnet.env\nFLANNEL_SUBNET=10.1.0.1/24\n", want: expect(diagnosis.CNILeftoverConfig, seen)},
		{name: "a subnet file that fits", items: a + b + flannel, terminal: "root@b:~# cat /run/flannel/subnet.env\nFLANNEL_SUBNET=10.1.98.1/24\n"},
		{name: "the runtime's own bridge comes first", items: a + b + flannel, terminal: "root@b:~# ls /etc/cni/net.d\n10-containerd-net.conflist 10-flannel.conflist\n", want: expect(diagnosis.CNILeftoverConfig, suggested)},
		{name: "the runtime's own bridge comes last", items: a + b + flannel, terminal: "root@b:~# ls /etc/cni/net.d\n10-flannel.conflist 87-podman.conflist\n"},

		{name: "no BGP session", items: calicoA + calicoNode("b", "10.0.0.2", "10.0.0.2/24") + calico + podItem("net", "a", "calico/node", podIsUnready) + wrapped + noSession, want: expect(diagnosis.OverlayBlocked, suggested, "TCP 179")},
		{name: "the session came up since", items: calicoA + calicoNode("b", "10.0.0.2", "10.0.0.2/24") + calico + wrapped + noSession},
		{name: "unwrapped across subnets", items: calicoA + calicoNode("b", "10.0.9.2", "10.0.9.2/24") + calico + poolItem("cidr: 10.1.0.0/16"), want: expect(diagnosis.OverlayBlocked, suggested, "CrossSubnet")},
		{name: "wrapped across subnets", items: calicoA + calicoNode("b", "10.0.9.2", "10.0.9.2/24") + calico + wrapped},
		{name: "host-gw across subnets", items: a + nodeItem("b", "10.0.9.2", announced("10.0.9.2")) + flannelItems("10.1.0.0/16", "host-gw"), terminal: linksOf("a", "eth0 inet 10.0.0.1/24 scope global eth0"),
			want: expect(diagnosis.OverlayBlocked, suggested, "vxlan")},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := walkOver(t, c.items, c.terminal)
			c.want.check(t, w.betweenNodes(w.node("a"), w.node("b"))...)
		})
	}
}

func ifFound(f finding, found bool) []finding {
	if !found {
		return nil
	}
	return []finding{f}
}

func TestNetworkOverlap(t *testing.T) {
	items := nodeItem("a", "10.0.0.1", "") + flannelItems("10.1.0.0/16", "vxlan") + mapItem("kubeadm-config", `ClusterConfiguration: "networking: {serviceSubnet: 10.96.0.0/12}"`)
	links := linksOf("a", "eth0 inet 10.0.0.1/24 scope global eth0", "eth1 inet 10.1.97.200/25 scope global eth1", "eth2 inet 10.1.5.1/24 scope global eth2",
		"eth3 inet 10.100.0.1/24 scope global eth3", "cni0 inet 10.1.97.1/24 scope global cni0")
	for address, want := range map[string]expected{
		"10.1.97.130": expect(diagnosis.CNIPodCIDROverlap, seen, "10.1.97.0/24"),
		"10.1.5.9":    expect(diagnosis.CNIPodCIDROverlap, suggested),
		"10.100.0.9":  expect(diagnosis.CNIPodCIDROverlap, suggested, "--service-cidr"),
		"10.1.97.9":   {},
		"10.0.0.9":    {},
	} {
		t.Run(address, func(t *testing.T) {
			want.check(t, ifFound(walkOver(t, items, links).networkOverlap(netip.MustParseAddr(address)))...)
		})
	}
}

func TestProxyFault(t *testing.T) {
	const crashing = podIsUnready + ", containerStatuses: [{name: c, state: {waiting: {reason: CrashLoopBackOff}}}]"
	node, flannel, proxy := nodeItem("a", "10.0.0.1", "kubeadm.alpha.kubernetes.io/cri-socket: x"), flannelItems("10.1.0.0/16", "vxlan"), setItem("proxy", "kube-proxy")
	cutOffAt := func(clock string) string {
		return "$ kubectl -n kube-system logs proxy-a\nE0304 " + clock + `.000001 1 reflector.go:1] Get "https://10.0.0.9:6443/api/v1/services": dial tcp 10.0.0.9:6443: connect: no route to host` + "\n"
	}
	for _, c := range []struct {
		name, items, terminal, restart string
		want                           expected
	}{
		{name: "it runs", items: node + flannel + runningOnBoth("proxy", "kube-proxy"), restart: "delete pod/proxy-a"},
		{name: "not on this node", items: node + flannel + proxy, want: expect(diagnosis.ProxyNotRunning, seen, "node selector")},
		{name: "it crashes", items: node + flannel + proxy + podItem("proxy", "a", "kube-proxy", crashing), want: expect(diagnosis.ProxyNotRunning, seen, "keeps crashing")},
		{name: "its DaemonSet is gone", items: node + flannel, want: expect(diagnosis.ProxyNotRunning, seen, "addon kube-proxy")},
		{name: "cut off", items: node + flannel + runningOnBoth("proxy", "kube-proxy"), terminal: cutOffAt("10:00:00"), want: expect(diagnosis.ProxyNotRunning, suggested, "10.0.0.9:6443")},
		{name: "cut off an hour ago", items: node + flannel + runningOnBoth("proxy", "kube-proxy"), terminal: cutOffAt("09:00:00")},
		{name: "a static pod", items: node + flannel + podItem("proxy", "a", "hardened-kubernetes, command: [kube-proxy]", podIsReady)},
		{name: "an installer that may run it outside pods", items: nodeItem("a", "10.0.0.1", "") + flannel},
		{name: "k3s", items: nodeItem("a", "10.0.0.1", k3sServer("")) + setItem("svclb", "klipper-lb"), restart: "systemctl restart k3s"},
		{name: "RKE", items: nodeItem("a", "10.0.0.1", "rke.cattle.io/internal-ip: x") + flannel, restart: "docker restart kube-proxy"},
		{name: "Cilium, whose settings were not seen", items: node + setItem("net", "cilium/cilium")},
		{name: "Calico with the API server's own address", items: node + proxy + setItem("net", "calico/node, env: [{name: KUBERNETES_SERVICE_HOST, value: 10.0.0.1}]")},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := walkOver(t, c.items, c.terminal)
			f, found, restart := w.proxyFault(w.node("a"))
			if c.want.check(t, ifFound(f, found)...); !strings.Contains(restart, c.restart) {
				t.Errorf("it is restarted by %q, want %q", restart, c.restart)
			}
		})
	}
}
