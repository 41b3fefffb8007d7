package trace_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

const metalLB = `- {kind: IPAddressPool, metadata: {name: lan, namespace: lb, uid: u, labels: {zone: lan}}, spec: {addresses: [10.0.0.40-10.0.0.41]}}
- {kind: L2Advertisement, metadata: {name: arp, namespace: lb, uid: u}, spec: {ipAddressPools: [lan]}}
- {kind: BGPAdvertisement, metadata: {name: far, namespace: lb, uid: u}, spec: {ipAddressPools: [wan]}}
- {kind: Pod, metadata: {name: controller-1, namespace: lb, uid: u, labels: {app: metallb}}, spec: {nodeName: beta}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}
- {kind: Pod, metadata: {name: speaker-1, namespace: lb, uid: u, labels: {app: metallb}}, spec: {nodeName: alpha}, status: {conditions: [{type: Ready, status: "True"}], phase: Running}}
`

var (
	gateService = evidence.Ref{Kind: evidence.KindService, Namespace: "edge", Name: "gate"}
	gatePending = []string{"    type: NodePort\n", "    type: LoadBalancer\n"}
)

func gateAt(address string) []string {
	return append(slices.Clone(gatePending), "- kind: Pod\n  metadata: {name: gate-1", "  status: {loadBalancer: {ingress: [{ip: "+address+"}]}}\n- kind: Pod\n  metadata: {name: gate-1")
}

func balancerAt(namespace, name, address string) string {
	return fmt.Sprintf("- {kind: Service, metadata: {name: %s, namespace: %s, uid: u}, spec: {type: LoadBalancer, selector: {run: %[1]s}, ports: [{port: 80, targetPort: 8000}]}, status: {loadBalancer: {ingress: [{ip: %[3]s}]}}}\n", name, namespace, address)
}

func TestAddressPools(t *testing.T) {
	inPool := func(field string) []string { return []string{"spec: {addresses:", "spec: {" + field + ", addresses:"} }
	inSpec := func(field string) []string {
		return []string{"    selector: {run: gate}", "    " + field + "\n    selector: {run: gate}"}
	}
	one := balancerAt("blog", "first", "10.0.0.40")
	because := func(name string, edits []string, more, mention string) scenario {
		return scenario{name: name, object: gateService, edits: slices.Concat(gatePending, edits), more: metalLB + more, want: is(diagnosis.LBNoAddress, mention)}
	}
	noPool := because("no pool", []string{"kind: IPAddressPool", "kind: Gone"}, "", "has no pool")
	noPool.terminal = "$ kubectl get ipaddresspools -A -o yaml\napiVersion: v1\nitems: []\nkind: List\n"
	run(t, []scenario{
		{name: "given an address", object: gateService, edits: gateAt("10.0.0.41"), more: metalLB + one},
		noPool,
		because("exhausted", nil, one+balancerAt("blog", "second", "10.0.0.41"), "every address of the pool lan is taken"),
		because("one is free", nil, one, "for no reason"),
		because("a huge pool", []string{"10.0.0.40-10.0.0.41", "'fd00::/16'"}, one, "for no reason"),
		because("only an avoided address is free", append(inPool("avoidBuggyIPs: true"), "10.0.0.40-10.0.0.41", "10.0.0.40/32, 10.0.0.255/32"), one, "is taken"),
		because("a range that is none", []string{"10.0.0.40-10.0.0.41", "10.0.0.40-41"}, "", "Its events"),
		because("not auto-assigned", inPool("autoAssign: false"), "", "address-pool=lan"),
		because("for other namespaces", inPool("serviceAllocation: {namespaces: [shop]}"), "", "serviceAllocation"),
		because("address outside the pools", inSpec("loadBalancerIP: 10.0.0.99"), "", "10.0.0.99, which is in no pool"),
		because("address of another", inSpec("loadBalancerIP: 10.0.0.40"), one, "Service blog/first has"),
		because("pool misspelt", []string{"{name: gate, namespace: edge,", "{name: gate, annotations: {metallb.io/address-pool: lna}, namespace: edge,"}, "", "pool lna"),
		because("pool in another namespace", []string{"{name: lan, namespace: lb", "{name: lan, namespace: blog"}, "", "to namespace lb"),
		because("another class", inSpec("loadBalancerClass: vendor.example/lb"), "", "vendor.example/lb"),
	})
}

func TestAnnouncement(t *testing.T) {
	tried := func(address, result string) string {
		return "$ cat /etc/hosts\n" + address + " blog.test\n" + curl("blog.test", result)
	}
	lost := tried("10.0.0.40", "timeout")
	inAd := func(spec string) []string { return []string{"{ipAddressPools: [lan]}", "{" + spec + "}"} }
	excluded := []string{"{name: alpha, uid: u}", "{name: alpha, uid: u, labels: {node.kubernetes.io/exclude-from-external-load-balancers: 'true'}}"}
	scenarios := []scenario{
		{name: "announced", terminal: tried("10.0.0.40", "200")},
		{name: "all in order, and lost", terminal: lost, want: undetermined("announcing"), candidate: diagnosis.LBNotAnnounced},
		{name: "another pool is advertised", edits: inAd("ipAddressPools: [other]"), terminal: lost, want: confirmed(diagnosis.LBNotAnnounced, "L2Advertisement")},
		{name: "unadvertised, with no request", edits: inAd("ipAddressPools: [other]"), want: is(diagnosis.LBNotAnnounced)},
		{name: "unadvertised, but routed by hand", edits: inAd("ipAddressPools: [other]"), terminal: tried("10.0.0.40", "200")},
		{name: "a refusal comes from a node", edits: inAd("ipAddressPools: [other]"), terminal: tried("10.0.0.40", "refused"), want: undetermined()},
		{name: "advertised by label", edits: inAd("ipAddressPoolSelectors: [{matchLabels: {zone: lan}}]")},
		{name: "advertised by BGP", edits: append(inAd("ipAddressPools: [other]"), "[wan]", "[lan]"), terminal: lost, want: undetermined("BGP")},
		{name: "advertisements not listed", edits: []string{"kind: L2Advertisement", "kind: Gone"}, terminal: lost, want: undetermined("l2advertisements"), candidate: diagnosis.LBNotAnnounced},
		{name: "no node selected", edits: inAd("nodeSelectors: [{matchLabels: {edge: 'yes'}}]"), terminal: lost, want: confirmed(diagnosis.LBNotAnnounced, "edge=yes")},
		{name: "every node excluded", edits: append(excluded, "{name: beta, uid: u}", strings.Replace(excluded[1], "alpha", "beta", 1)), terminal: lost, want: is(diagnosis.LBNotAnnounced, "--ignore-exclude-lb")},
		{name: "speaker down", edits: []string{`status: "True"}], phase: Running}`, `status: "False"}], phase: Pending}`}, terminal: lost, want: confirmed(diagnosis.LBNotAnnounced, "pod/speaker-1")},
		{name: "no speaker beside the only endpoint", edits: []string{"    selector: {run: gate}", "    externalTrafficPolicy: Local\n    selector: {run: gate}"}, terminal: lost, want: confirmed(diagnosis.LBNotAnnounced, "no speaker runs on beta")},
		{name: "outside the nodes' network", edits: []string{"10.0.0.4", "10.9.0.4"}, terminal: "$ ip -br a\neth0 UP 10.0.0.7/24\n" + tried("10.9.0.40", "timeout"), want: undetermined("10.0.0.0/24"), candidate: diagnosis.LBNotAnnounced},
	}
	for i := range scenarios {
		scenarios[i].target, scenarios[i].more, scenarios[i].edits = "http://blog.test", metalLB, slices.Concat(gateAt("10.0.0.40"), scenarios[i].edits)
	}
	run(t, scenarios)
}

func serviceLBPod(namespace, service, node, status string) string {
	return fmt.Sprintf(`- {kind: Pod, metadata: {name: svclb-%[2]s-1, namespace: kube-system, uid: u, labels: {svccontroller.k3s.cattle.io/svcname: %[2]s, svccontroller.k3s.cattle.io/svcnamespace: %[1]s}},
  spec: {nodeName: '%[3]s', containers: [{name: lb, image: klipper-lb, ports: [{containerPort: 80, hostPort: 80}]}]}, status: {%[4]s}}
`, namespace, service, node, status)
}

const podIsReady = `phase: Running, conditions: [{type: Ready, status: "True"}]`

func TestServiceLB(t *testing.T) {
	waiting := func(why string) string {
		return serviceLBPod("edge", "gate", "", `phase: Pending, conditions: [{type: PodScheduled, status: "False", reason: Unschedulable, message: "0/2 nodes are available: `+why+`"}]`)
	}
	noPorts := waiting("1 node(s) didn't have free ports for the requested pod ports")
	bundled := balancerAt("kube-system", "traefik", "10.0.0.1") + serviceLBPod("kube-system", "traefik", "alpha", podIsReady) +
		"- {kind: Pod, metadata: {name: traefik-1, namespace: kube-system, uid: u, labels: {run: traefik}}, status: {" + podIsReady + "},\n" +
		"  spec: {nodeName: alpha, containers: [{name: t, image: 'traefik:v3.3.0', args: ['--entrypoints.web.address=:8000', --providers.kubernetesingress.ingressclass=bundled]}]}}\n"
	const tables = `$ kubectl get svc -A
NAMESPACE   NAME   TYPE           CLUSTER-IP   EXTERNAL-IP   PORT(S)        AGE
edge        gate   LoadBalancer   10.2.0.5     <pending>     80:31080/TCP   1h
shop        door   LoadBalancer   10.2.0.6     10.0.0.1      80:31081/TCP   9h
$ kubectl get pods -A
NAMESPACE     NAME                        READY   STATUS    RESTARTS   AGE
kube-system   svclb-gate-1a2b3c4d-x7k2p   0/1     Pending   0          1h
kube-system   svclb-door-5e6f7a8b-q9w4z   1/1     Running   0          9h
`
	run(t, []scenario{
		{name: "has its ports", object: gateService, edits: gateAt("10.0.0.1"), more: serviceLBPod("edge", "gate", "alpha", podIsReady)},
		{name: "two want a port", object: gateService, edits: gatePending, more: noPorts + bundled, want: is(diagnosis.LBPortConflict, "edge/gate and Service kube-system/traefik", "--disable=traefik")},
		{name: "the holder was not seen", object: gateService, edits: gatePending, more: noPorts, want: is(diagnosis.LBPortConflict)},
		{name: "pending for another reason", object: gateService, edits: gatePending, more: waiting("2 Too many pods") + bundled, want: is(diagnosis.LBNoAddress, "Too many pods")},
		{name: "the other one answers", target: "http://blog.test", edits: gatePending, more: noPorts + bundled, terminal: hosts + curl("blog.test", "go 404"), want: confirmed(diagnosis.LBPortConflict, "never reaches")},
		{name: "from tables", object: gateService, files: tables, want: is(diagnosis.LBPortConflict, "shop/door")},
		{name: "from tables, with other ports", object: gateService, files: tables, edits: []string{"80:31081", "81:31081"}, want: is(diagnosis.LBNoAddress)},
	})
}
