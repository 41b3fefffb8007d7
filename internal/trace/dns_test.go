package trace_test

import (
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

const clusterDNS = `- {kind: Service, metadata: {name: kube-dns, namespace: kube-system, uid: u}, spec: {clusterIP: 10.2.0.10, selector: {k8s-app: kube-dns}, ports: [{name: dns, port: 53, protocol: UDP, targetPort: 53}]}}
- {kind: Deployment, metadata: {name: coredns, namespace: kube-system, uid: u}, spec: {replicas: 2, template: {metadata: {labels: {k8s-app: kube-dns}}, spec: {containers: [{name: dns, image: coredns}]}}}}
- {kind: Pod, metadata: {name: coredns-1, namespace: kube-system, uid: u, labels: {k8s-app: kube-dns}}, spec: {nodeName: alpha, containers: [{name: dns, image: coredns}]}, status: {phase: Running, podIP: 10.1.1.53, conditions: [{type: Ready, status: 'True', reason: dns}]}}
- {kind: ConfigMap, metadata: {name: coredns, namespace: kube-system, uid: u}, data: {Corefile: ".:53 {\n kubernetes cluster.local in-addr.arpa {\n pods insecure\n }\n forward . /etc/resolv.conf\n}\n"}}
- {kind: Pod, metadata: {name: reader, namespace: blog, uid: u}, spec: {nodeName: beta, containers: [{name: app, image: reader}]}, status: {phase: Running, podIP: 10.1.2.9, conditions: [{type: Ready, status: "True"}]}}`

func inReader(command string, output ...string) string {
	return "$ kubectl -n blog exec reader -- " + command + "\n" + strings.Join(append(output, ""), "\n")
}

func resolver(server, search string) string {
	return inReader("cat /etc/resolv.conf", "search "+search, "nameserver "+server, "options ndots:5")
}

// lookedUp is nslookup's output for an address, an error code or a time-out.
func lookedUp(name, result string) string {
	const header = "Server:\t\t10.2.0.10\nAddress:\t10.2.0.10#53\n"
	switch result {
	case "timeout":
		return inReader("nslookup "+name, ";; connection timed out; no servers could be reached")
	case "NXDOMAIN", "SERVFAIL":
		return inReader("nslookup "+name, header, "** server can't find "+name+": "+result)
	default:
		return inReader("nslookup "+name, header, "Name:\t"+name, "Address: "+result)
	}
}

func TestFromAPod(t *testing.T) {
	const name, search = "posts.blog.svc.cluster.local", "blog.svc.cluster.local svc.cluster.local cluster.local"
	usual, silent, found := resolver("10.2.0.10", search), lookedUp(name, "timeout"), lookedUp(name, "10.2.0.80")
	request := func(host, result string) string {
		return strings.Replace(curl("http://"+host+"/", result), "$ ", "$ kubectl -n blog exec reader -- ", 1)
	}
	crashing := []string{`conditions: [{type: Ready, status: 'True', reason: dns}]`, `conditions: [{type: Ready, status: 'False'}], containerStatuses: [{name: dns, restartCount: 5, state: {waiting: {reason: CrashLoopBackOff}}}]`}
	dnsLog := func(line string) string { return "$ kubectl -n kube-system logs coredns-1\n" + line + "\n" }
	control := lookedUp("kubernetes.default.svc.cluster.local", "10.2.0.1")
	sameNode := []string{"{name: reader, namespace: blog, uid: u}, spec: {nodeName: beta", "{name: reader, namespace: blog, uid: u}, spec: {nodeName: alpha", "10.1.2.9", "10.1.1.9"}
	scenarios := []scenario{
		{name: "healthy", terminal: usual + found + request(name, "200")},
		{name: "by the API alone"},
		{name: "scaled to zero", edits: []string{"replicas: 2", "replicas: 0", "uid: u, labels: {k8s-app: kube-dns}}", "uid: u}"}, terminal: usual + silent, want: confirmed(diagnosis.DNSServerDown, "scaled to zero")},
		{name: "crashing", edits: crashing, terminal: usual + silent, want: confirmed(diagnosis.DNSServerDown)},
		{name: "a loop", edits: crashing, terminal: usual + silent + dnsLog(`[FATAL] plugin/loop: Loop (127.0.0.1:5 -> :53) detected for zone ".", see the manual`), want: confirmed(diagnosis.DNSLoop, "resolvConf")},
		{name: "silent, with ready servers", terminal: usual + silent, want: undetermined("beta.txt"), candidate: diagnosis.OverlayBlocked},
		{name: "silent, for want of a route", terminal: usual + silent + inside("beta", "10.1.1.0/24 via 10.1.1.0 dev flannel.1 onlink\n", ""), want: confirmed(diagnosis.OverlayStalePeer)},
		{name: "the bridge bypasses netfilter", edits: sameNode, terminal: usual + silent + inside("alpha", "call-iptables = 1", "call-iptables = 0"), want: confirmed(diagnosis.NodeBridgeNetfilterOff)},
		{name: "that does no harm across nodes", terminal: usual + silent + inside("alpha", "call-iptables = 1", "call-iptables = 0") + inside("beta"), want: undetermined()},
		{name: "the kubelet names another server", terminal: resolver("10.96.0.10", search) + inReader("nslookup "+name, ";; connection timed out; no servers could be reached"), want: confirmed(diagnosis.DNSWrongServer, "clusterDNS to 10.2.0.10")},
		{name: "a cache on the node is no wrong server", terminal: resolver("169.254.20.10", search) + silent, want: undetermined("cache")},
		{name: "a cache that is not installed", more: daemonNamed("logs", "logs"), terminal: resolver("169.254.20.10", search) + silent, want: confirmed(diagnosis.DNSWrongServer)},
		{name: "one that is", more: daemonNamed("node-local-dns", "k8s-dns-node-cache"), terminal: resolver("169.254.20.10", search) + silent, want: undetermined("cache")},
		{name: "a short name is no Service's to the node's resolver", target: "http://wiki", terminal: resolver("10.2.0.10", "corp.test") + lookedUp("wiki", "NXDOMAIN"), want: confirmed(diagnosis.ClientNameUnresolved)},
		{name: "another node's rules know the Service", terminal: usual + found + inside("alpha") + inside("beta", "-d 10.2.0.80/32", "-d 10.2.0.81/32"), want: is(diagnosis.ProxyStaleRules, "beta")},
		{name: "dnsPolicy Default", edits: []string{"spec: {nodeName: beta, containers: [{name: app, image: reader", "spec: {dnsPolicy: Default, nodeName: beta, containers: [{name: app, image: reader"}, want: is(diagnosis.DNSWrongServer, "ClusterFirst")},
		{name: "another namespace", target: "http://gate", terminal: usual + lookedUp("gate", "NXDOMAIN"), want: confirmed(diagnosis.DNSWrongName, "gate.edge.svc.cluster.local")},
		{name: "no svc in the name", target: "http://gate.edge.cluster.local", terminal: usual + lookedUp("gate.edge.cluster.local", "NXDOMAIN"), want: confirmed(diagnosis.DNSWrongName)},
		{name: "no such Service", target: "http://psots.blog", terminal: usual + lookedUp("psots.blog", "NXDOMAIN"), want: confirmed(diagnosis.ServiceMissing)},
		{name: "no such outside name", target: "http://files.outside.test", terminal: usual + lookedUp("files.outside.test", "NXDOMAIN"), want: confirmed(diagnosis.ClientNameUnresolved)},
		{name: "one outside name fails", target: "http://files.outside.test", terminal: usual + control + lookedUp("files.outside.test", "SERVFAIL"), want: undetermined("logs"), candidate: diagnosis.DNSUpstreamFailing},
		{name: "the upstream fails", target: "http://files.outside.test", want: confirmed(diagnosis.DNSUpstreamFailing, "192.0.2.53"),
			terminal: usual + control + lookedUp("files.outside.test", "SERVFAIL") + dnsLog("[ERROR] plugin/errors: 2 files.outside.test. A: read udp 10.1.1.53:4000->192.0.2.53:53: i/o timeout")},
		{name: "an upstream error does not explain a cluster name", terminal: usual + silent + dnsLog("[ERROR] plugin/errors: 2 x. HINFO: read udp 10.1.1.53:4000->192.0.2.53:53: i/o timeout"), want: undetermined()},
		{name: "a search domain captures the name", target: "http://files.outside.test", want: is(diagnosis.DNSWrongName, "corp.test"),
			terminal: resolver("10.2.0.10", search+" corp.test") + strings.Replace(lookedUp("files.outside.test", "192.0.2.9"), "Name:\tfiles.outside.test", "Name:\tfiles.outside.test.corp.test", 1) + request("files.outside.test", "timeout")},
		{name: "the name resolves, and the node forwards nothing", terminal: usual + found + request(name, "timeout") + inside("alpha", ":FORWARD ACCEPT", ":FORWARD DROP") + inside("beta"), want: is(diagnosis.NodeForwardDropped, "alpha")},
		{name: "a port that the Service lacks", target: "http://" + name + ":3000", terminal: usual + found + request(name+":3000", "timeout"), want: confirmed(diagnosis.ServicePortMismatch)},
		{name: "a name alone", object: evidence.Ref{Kind: evidence.KindDNSName, Namespace: "blog", Name: name}, terminal: usual + found},
	}
	for i := range scenarios {
		s := &scenarios[i]
		if s.from, s.more = (evidence.Ref{Kind: evidence.KindPod, Namespace: "blog", Name: "reader"}), s.more+clusterDNS; s.target == "" {
			s.target = "http://" + name
		}
		s.edits = append(s.edits, "spec: {selector: {app: posts},", "spec: {clusterIP: 10.2.0.80, selector: {app: posts},")
	}
	run(t, scenarios)
}
