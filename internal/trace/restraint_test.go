package trace_test

import (
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

const (
	readyPod    = `{phase: Running, podIP: 10.1.1.1, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, ready: true}]}`
	crashingPod = `{phase: Running, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: app, state: {waiting: {reason: CrashLoopBackOff}}}]}`
	podSpec     = "{nodeName: alpha, containers: [{name: app, image: posts, ports: [{containerPort: 3000}]}]}"
)

func listeningOn(port string) string {
	return "$ kubectl -n blog exec posts-1 -- ss -lnt\nState Local Address:Port\nLISTEN 0 1 *:" + port + " *:*\n"
}

// Each of these looks like a fault that it is not, or like health that it is not.
func TestLookalikes(t *testing.T) {
	crashing := []string{readyPod, crashingPod}
	redirect := hosts + "$ curl -I " + blogURL + "\nHTTP/1.1 308 Permanent Redirect\nLocation: https://blog.test/\n"
	postsPod := evidence.Ref{Kind: evidence.KindPod, Namespace: "blog", Name: "posts-1"}
	run(t, []scenario{
		{name: "a table shows no hostPorts", target: "http://10.0.0.1", want: undetermined(), files: curl("10.0.0.1", "refused") +
			"$ kubectl get no -o wide\nNAME STATUS ROLES AGE VERSION INTERNAL-IP\nalpha Ready x 1d v1 10.0.0.1\n" +
			"$ kubectl get svc -A\nNo resources found\n$ kubectl get po -A\nNAMESPACE NAME READY STATUS RESTARTS AGE\na proxy-x2x9z 0/1 Error 3 1d\n"},
		{name: "a sidecar's port is not the application's", terminal: saw("502") + listeningOn("9113"), want: confirmed(diagnosis.PodNotListening),
			edits: []string{podSpec, "{nodeName: alpha, containers: [{name: app}, {name: exporter, ports: [{containerPort: 9113}]}]}"}},
		{name: "the last pod is shutting down", edits: []string{"replicas: 1", "replicas: 0", "{name: posts-1,", "{name: posts-1, deletionTimestamp: '2026-01-01T00:00:00Z',"}, want: is(diagnosis.ServiceNoReplicas)},
		{name: "a ready pod that is no endpoint", more: "- {kind: EndpointSlice, metadata: {name: s, namespace: blog, uid: u, labels: {kubernetes.io/service-name: posts}}}", want: undetermined()},
		{name: "a port-forward to a workload with no pod seen", target: "http://localhost:8080", edits: []string{"name: posts-h", "name: other-h"}, want: undetermined(),
			terminal: curl("localhost:8080", "empty") + "$ lsof -i :8080\nkubectl 7 me TCP localhost:8080 (LISTEN)\n$ ps -p 7 -o args=\nkubectl port-forward -n blog deploy/posts 8080:3000\n"},
		{name: "a mesh's gateway is no application", edits: []string{"mirror.test/library/traefik:v3.3.0", "istio/proxyv2", "host: blog.test", "host: other.example"}, terminal: saw("503"), want: undetermined()},
		{name: "k3s's balancer pod is no application", edits: crashing, target: "http://blog.test", terminal: hosts + curl("blog.test", "go 404"), want: confirmed(diagnosis.PodCrashing),
			more: "- {kind: Pod, metadata: {name: svclb, namespace: kube-system, uid: u, labels: {svccontroller.k3s.cattle.io/svcname: gate, svccontroller.k3s.cattle.io/svcnamespace: edge}}, spec: {nodeName: alpha, containers: [{ports: [{containerPort: 80, hostPort: 80}]}]}}"},
		{name: "a redirect to TLS", terminal: redirect},
		{name: "a redirect to TLS hides no fault", edits: crashing, terminal: redirect, want: is(diagnosis.PodCrashing)},
		{name: "a success before the last change", edits: crashing, terminal: saw("200") + "$ kubectl set image deploy/posts app=new\n", want: is(diagnosis.PodCrashing)},
		{name: "a success at a strange address", edits: crashing, target: "http://blog.test", terminal: "$ cat /etc/hosts\n192.0.2.9 blog.test\n" + curl("blog.test", "200"), want: is(diagnosis.PodCrashing)},
		{name: "mended in the hosts file", terminal: "$ getent hosts blog.test\n" + curl(blogURL, "no host") + "$ echo 10.0.0.1 blog.test | sudo tee -a /etc/hosts\n" + curl(blogURL, "200")},
		{name: "a route for a pattern of hosts", edits: append(args("--providers.kubernetescrd"), "host: blog.test", "host: blgo.test"), terminal: saw("go 404"), want: undetermined("port-forward"),
			more: "- {kind: IngressRoute, metadata: {name: any, namespace: blog, uid: u}, spec: {routes: [{match: 'HostRegexp(`.+`)', services: [{name: posts, port: 80}]}]}}"},
		{name: "a ready pod that restarted gives no 404", terminal: saw("go 404"), want: undetermined(),
			edits: []string{"{name: app, ready: true}", "{name: app, ready: true, restartCount: 3, lastState: {terminated: {exitCode: 1, finishedAt: '2026-01-01T00:00:00Z'}}}"}},
		{name: "another context's listing", files: serviceTable + "$ kubectl config use-context staging\n$ kubectl get svc -n blog\nNo resources found\n", object: posts, want: undetermined()},
		{name: "a site's own balancer beside the nodes", target: "http://blog.test", want: undetermined(),
			terminal: "$ ip -br a\neth0 UP 10.0.0.9/24\n$ cat /etc/hosts\n10.0.0.100 blog.test\n" + curl("blog.test", "timeout")},
		{name: "a declared port that nothing uses", object: postsPod, terminal: listeningOn("3000"), warning: diagnosis.PodNotListening,
			edits: []string{podSpec, "{containers: [{name: app, ports: [{name: pprof, containerPort: 6060}, {containerPort: 3000}]}]}"}},
		{name: "the selector picks a bystander", edits: []string{"selector: {app: posts}", "selector: {app: idle}"}, want: confirmed(diagnosis.ServiceSelectorMismatch, "Deployment blog/posts"),
			more:     `- {kind: Pod, metadata: {name: idle, namespace: blog, uid: u, labels: {app: idle}}, spec: {containers: [{name: a}]}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}`,
			terminal: saw("502") + "$ kubectl -n blog exec idle -- ss -lnt\nState Local Address:Port\n"},
		{name: "the Service's http port leads to the TLS entry point", edits: []string{"targetPort: 8000", "targetPort: 8443"}, terminal: saw("go 404"), want: confirmed(diagnosis.ServicePortMismatch, "8000")},
		{name: "a balancer that ends TLS", target: "https://blog.test", want: confirmed(diagnosis.PodCrashing), terminal: "$ cat /etc/hosts\n192.0.2.7 blog.test\n" + curl("https://blog.test", "go 404"),
			edits: append([]string{"targetPort: 8443", "targetPort: 8000", "{name: gate, namespace: edge, uid: u}\n  spec:\n    type: NodePort",
				"{name: gate, namespace: edge, uid: u, annotations: {service.beta.kubernetes.io/aws-load-balancer-ssl-cert: x}}\n  status: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}\n  spec:\n    type: LoadBalancer"}, crashing...)},
		{name: "a proxy's error before the application's", want: confirmed(diagnosis.ClientProxyIntercepts),
			terminal: "$ export http_proxy=corp.test:3128\n" + saw("503") + curl("--noproxy '*' "+blogURL, "own 404")},
		{name: "a reverse proxy of one's own gives a 502", target: "http://blog.test", want: undetermined(),
			terminal: "$ cat /etc/hosts\n127.0.0.1 blog.test\n" + curl("blog.test", "502") + "$ lsof -i :80\nnginx 7 me TCP *:80 (LISTEN)\n" + curl("-H 'Host: blog.test' 10.0.0.2:31080", "200")},
		{name: "an external IP on a node with no endpoint", edits: []string{"type: NodePort", "type: NodePort\n    externalIPs: [10.0.0.1]\n    externalTrafficPolicy: Local"},
			target: "http://blog.test", terminal: hosts + curl("blog.test", "timeout"), want: confirmed(diagnosis.ProxyNoLocalEndpoint)},
		{name: "a Local policy, and the node's own pod is down", edits: []string{"type: NodePort", "type: NodePort\n    externalTrafficPolicy: Local"}, terminal: saw("timeout"), want: confirmed(diagnosis.PodCrashing, "gate-2"),
			more: "- {kind: Pod, metadata: {name: gate-2, namespace: edge, uid: u, labels: {run: gate}}, spec: {nodeName: alpha}, status: " + crashingPod + "}"},
		{name: "the certificate is on a sibling Ingress", target: "https://blog.test:31443", terminal: hosts + curl("https://blog.test:31443", "untrusted"), want: confirmed(diagnosis.TLSSecretMissing, "ingress/blog/api"),
			more: "- {kind: Secret, metadata: {name: x, namespace: edge, uid: u}}\n- {kind: Ingress, metadata: {name: api, namespace: blog, uid: u}, spec: {tls: [{secretName: cert}], rules: [{host: blog.test, http: {paths: [{path: /api}]}}]}}"},
		{name: "IPv6 to an IPv4 Service", edits: []string{"type: NodePort", "type: NodePort\n    clusterIP: 10.96.0.5"},
			terminal: "$ cat /etc/hosts\nfd00::1 blog.test\n" + curl(blogURL, "refused"), want: confirmed(diagnosis.NodePortNotServed, "ipFamilies")},
		{name: "a ClusterIP from outside", edits: []string{"type: NodePort", "type: NodePort\n    clusterIP: 10.96.0.5"}, target: "http://10.96.0.5",
			terminal: "$ ip -br a\nen0 UP 192.168.1.4/24\n" + curl("10.96.0.5", "timeout"), want: is(diagnosis.ClientWrongAddress, "ClusterIP")},
		{name: "minikube's node from a Mac", edits: []string{"alpha", "minikube"}, terminal: "$ ip -br a\nen0 UP 192.168.1.4/24\n" + saw("timeout"), want: is(diagnosis.ClientPortNotPublished, "minikube service -n edge gate")},
	})
}

// A patch is printed only where it is known to be the right one.
func TestNoGuessedPatches(t *testing.T) {
	for name, s := range map[string]scenario{
		"a database of the same release": {edits: []string{
			"selector: {app: posts}", "selector: {app: front, release: r}", "name: posts, namespace: blog, uid: u}\n  spec: {replicas", "name: db, namespace: blog, uid: u}\n  spec: {replicas",
			"posts-1", "db-0", "labels: {app: posts", "labels: {app: db, release: r",
		}},
		"one of several ports": {edits: []string{"ports: [{name: http, port: 80, targetPort: 3000}]", "ports: [{name: a, port: 81}, {name: b, port: 82}]"}},
	} {
		report := s.report(t)
		if report.Verdict != diagnosis.Broken || strings.Contains(report.Causes[0].Fix[0].Command, "patch") {
			t.Errorf("%s: %+v", name, report.Causes)
		}
	}
}
