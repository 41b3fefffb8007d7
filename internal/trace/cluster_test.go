package trace_test

import (
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

func args(more string) []string {
	return []string{"--providers.kubernetesingress]", "--providers.kubernetesingress, " + more + "]"}
}

func annotated(key, value string) []string {
	return []string{"annotations: {}", "annotations: {traefik.ingress.kubernetes.io/router." + key + ": '" + value + "'}"}
}

func TestNode(t *testing.T) {
	localPolicy := []string{"type: NodePort", "type: NodePort\n    externalTrafficPolicy: Local"}
	run(t, []scenario{
		{name: "Local policy on the wrong node", edits: localPolicy, terminal: saw("timeout"), want: confirmed(diagnosis.ProxyNoLocalEndpoint, "beta (10.0.0.2)")},
		{name: "Local policy on the right node", edits: localPolicy, terminal: "$ cat /etc/hosts\n10.0.0.2 blog.test\n" + curl(blogURL, "timeout"), want: undetermined()},
		{name: "Local policy does not give a 404", edits: append(localPolicy, "host: blog.test", "host: other.test"), terminal: saw("go 404"), want: is(diagnosis.IngressNoRoute)},
		{name: "not a NodePort", target: "http://blog.test", terminal: hosts + curl("blog.test", "refused"), want: confirmed(diagnosis.NodePortNotServed, "31080")},
		{name: "a time-out is not explained by a fault further on", edits: []string{"selector: {app: posts}", "selector: {app: post}"}, terminal: saw("timeout"),
			want: undetermined("iptables-save"), warning: diagnosis.ServiceSelectorMismatch},
		{name: "node down", edits: []string{`"fd00::1"}], conditions: [{type: Ready, status: "True"}]`, `"fd00::1"}], conditions: [{type: Ready, status: Unknown}]`}, terminal: saw("timeout"), want: is(diagnosis.NodeNotReady, "alpha")},
		{name: "works through the node that runs the pod", terminal: saw("timeout") + curl("-H 'Host: blog.test' 10.0.0.2:31080", "200"), want: undetermined("8472"), candidate: diagnosis.OverlayBlocked},
		{name: "hostPort", edits: append([]string{"      image: mirror", "      ports: [{containerPort: 8000, hostPort: 80}]\n      image: mirror"}, annotated("entrypoints", "secure")...),
			target: "http://blog.test", terminal: "$ cat /etc/hosts\n10.0.0.2 blog.test\n" + curl("blog.test", "go 404"), want: confirmed(diagnosis.IngressEntrypointMismatch)},
	})
}

func TestIngress(t *testing.T) {
	const secure = "https://blog.test:31443/"
	withSecret := []string{"    ingressClassName: public", "    ingressClassName: public\n    tls: [{hosts: [blog.test], secretName: cert}]"}
	const catchAll = "- {kind: Ingress, metadata: {name: rest, namespace: edge, uid: u}, spec: {defaultBackend: {service: {name: other, port: {number: 80}}}}}\n" +
		"- {kind: Service, metadata: {name: other, namespace: edge, uid: u}, spec: {ports: [{port: 80}]}}"
	const binding = "- {kind: ClusterRoleBinding, metadata: {name: gate, uid: u}, roleRef: {kind: ClusterRole, name: gate}, subjects: [{kind: ServiceAccount, name: gate, namespace: edge}]}\n"
	role := func(groups string) string {
		return binding + "- {kind: ClusterRole, metadata: {name: gate, uid: u}, rules: [{apiGroups: [" + groups + "], resources: ['*'], verbs: [list]}]}"
	}
	run(t, []scenario{
		{name: "class absent", edits: []string{"ingressClassName: public", "ingressClassName: traefik"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressClassMismatch, "Give the Ingress the class public")},
		{name: "no class", edits: []string{"    ingressClassName: public\n", ""}, terminal: saw("200")},
		{name: "no class where one is wanted", edits: append(args("--providers.kubernetesIngress.ingressClass=public"), "    ingressClassName: public\n", ""), terminal: saw("go 404"), want: confirmed(diagnosis.IngressClassMismatch)},
		{name: "a twin for another controller", more: "- {kind: Ingress, metadata: {name: old, namespace: blog, uid: u}, spec: {ingressClassName: nginx, rules: [{host: blog.test, http: {paths: [{path: /, backend: {service: {name: gone, port: {number: 1}}}}]}}]}}", terminal: saw("200")},
		{name: "a fault that the request disproves", edits: []string{"ingressClassName: public", "ingressClassName: gone"}, terminal: saw("200"), warning: diagnosis.IngressClassMismatch},
		{name: "provider off", edits: []string{", --providers.kubernetesingress", ", --providers.kubernetescrd"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressNotWatched)},
		{name: "label not watched", edits: args("--providers.kubernetesingress.labelselector=zone=public"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressNotWatched, "zone=public")},
		{name: "namespace watched", edits: args("'--providers.kubernetesingress.namespaces=edge,blog'")},
		{name: "another entry point is the default", edits: args("--entrypoints.secure.asDefault"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressEntrypointMismatch)},
		{name: "one of two entry points exists", edits: annotated("entrypoints", "http, web")},
		{name: "redirect to TLS", edits: append(args("--entrypoints.web.http.redirections.entrypoint.to=secure"), annotated("tls", "true")...), terminal: saw("308")},
		{name: "TLS entry point without TLS", edits: []string{" --entrypoints.secure.http.tls,", ""}, target: secure, terminal: hosts + curl("-k "+secure, "go 404"), want: confirmed(diagnosis.IngressTLSMismatch)},
		{name: "prefix of characters", edits: []string{"path: /,", "path: /post,"}, target: blogURL + "posts"},
		{name: "exact path", edits: []string{"pathType: Prefix", "pathType: Exact"}, target: blogURL + "a", terminal: hosts + curl(blogURL+"a", "go 404"), want: confirmed(diagnosis.IngressNoRoute, "/a")},
		{name: "wildcard takes one label", edits: []string{"host: blog.test", "host: '*.test'"}},
		{name: "routes of another kind were not listed", edits: append(args("--providers.kubernetescrd"), "host: blog.test", "host: elsewhere.example"), terminal: saw("go 404"), want: undetermined("ingressroutes")},
		{name: "falls through to a default backend", edits: []string{"selector: {app: posts}", "selector: {app: post}"}, more: catchAll, terminal: saw("200"), want: is(diagnosis.ServiceSelectorMismatch, "Ingress edge/rest")},
		{name: "a default backend beside a healthy route", more: catchAll, terminal: saw("200")},
		{name: "middleware without its namespace", edits: append(args("--providers.kubernetescrd"), annotated("middlewares", "zip@kubernetescrd")...),
			more: "- {kind: Middleware, metadata: {name: zip, namespace: blog, uid: u}}", terminal: saw("go 404"), want: confirmed(diagnosis.IngressMiddlewareMissing, "blog-zip@kubernetescrd")},
		{name: "a middleware may have refused", edits: append(args("--providers.file.directory=/d"), annotated("middlewares", "auth@file")...), terminal: saw("401"), want: undetermined("auth@file")},
		{name: "rights missing", more: role("'', networking.k8s.io"), terminal: saw("go 404"), want: is(diagnosis.IngressForbidden, "endpointslices")},
		{name: "Traefik 2 needs no EndpointSlices", edits: []string{"v3.3.0", "2.10.4"}, more: role("'', networking.k8s.io")},
		{name: "rights complete", more: role("'*'"), terminal: saw("go 404"), want: undetermined()},
		{name: "the application's own 404", terminal: saw("own 404")},
		{name: "Go's 404 may be anyone's", terminal: saw("go 404"), want: undetermined("port-forward")},
		{name: "Secret missing", edits: withSecret, more: "- {kind: Secret, metadata: {name: cert, namespace: edge, uid: u}}", target: secure, terminal: hosts + curl(secure, "untrusted"), want: confirmed(diagnosis.TLSSecretMissing)},
		{name: "expired", edits: withSecret, target: secure, terminal: hosts + curl(secure, "expired"), want: confirmed(diagnosis.TLSExpired)},
		{name: "no controller", edits: []string{"mirror.test/library/traefik:v3.3.0", "other", "--providers.kubernetesingress", "x"},
			object: evidence.Ref{Kind: evidence.KindIngress, Namespace: "blog", Name: "site"}, want: is(diagnosis.IngressNoController)},
		{name: "a cloud's controller runs no pod", edits: []string{"mirror.test/library/traefik:v3.3.0", "other", "--providers.kubernetesingress", "x", "traefik.io/ingress-controller", "ingress.k8s.aws/alb"},
			object: evidence.Ref{Kind: evidence.KindIngress, Namespace: "blog", Name: "site"}, want: undetermined("describe")},
		{name: "ingress-nginx", edits: []string{"mirror.test/library/traefik:v3.3.0", "mirror.test/ingress-nginx/controller:v1.11.0", "traefik.io/ingress-controller", "k8s.io/ingress-nginx", "selector: {app: posts}", "selector: {app: post}"},
			terminal: saw("503"), want: confirmed(diagnosis.ServiceSelectorMismatch)},
	})
}

func TestServiceAndPod(t *testing.T) {
	const running = `{phase: Running, podIP: 10.1.1.1, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, ready: true}]}`
	state := func(phase, state string) []string {
		return []string{running, "{phase: " + phase + `, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: app, restartCount: 4, ` + state + "}]}"}
	}
	sockets := func(addresses ...string) string {
		text := "$ kubectl -n blog exec posts-1 -- ss -lnt\nState Recv-Q Send-Q Local Address:Port Peer\n"
		for _, address := range addresses {
			text += "LISTEN 0 128 " + address + " *:*\n"
		}
		return text
	}
	otherPort := []string{"targetPort: 3000", "targetPort: 8080"}
	const spare = `- {kind: Pod, metadata: {name: posts-2, namespace: blog, uid: u, labels: {app: posts}}, status: {phase: Pending, conditions: [{type: PodScheduled, status: "False", message: full}]}}`
	run(t, []scenario{
		{name: "owned by Argo CD", edits: []string{"selector: {app: posts}", "selector: {app: post}", "{name: posts, namespace: blog, uid: u}", "{name: posts, namespace: blog, uid: u, annotations: {argocd.argoproj.io/tracking-id: 'site:/Service:blog/posts', meta.helm.sh/release-name: r}}"},
			terminal: saw("503"), want: confirmed(diagnosis.ServiceSelectorMismatch, "Argo CD Application site")},
		{name: "scaled to zero", edits: []string{"replicas: 1", "replicas: 0", "labels: {app: posts, pod", "labels: {app: x, pod"}, terminal: saw("go 404"), want: confirmed(diagnosis.ServiceNoReplicas)},
		{name: "undeclared port, and a 502", edits: otherPort, terminal: saw("502"), want: is(diagnosis.ServicePortMismatch)},
		{name: "undeclared port that works", edits: otherPort, terminal: saw("200")},
		{name: "undeclared port that is listened on", edits: otherPort, terminal: saw("502") + sockets("*:8080"), want: undetermined()},
		{name: "undeclared port, and no request", edits: otherPort, want: undetermined("/proc/net/tcp"), candidate: diagnosis.ServicePortMismatch},
		{name: "UDP", edits: []string{"targetPort: 3000", "targetPort: 3000, protocol: UDP"}, terminal: saw("502"), want: confirmed(diagnosis.ServicePortMismatch, "UDP")},
		{name: "IPv6 loopback", terminal: saw("502") + sockets("[::1]:3000"), want: confirmed(diagnosis.PodLoopbackOnly)},
		{name: "loopback beside the pod's address", terminal: saw("502") + sockets("127.0.0.1:3000", "10.1.1.1:3000"), want: undetermined()},
		{name: "loopback behind a mesh", edits: []string{"{nodeName: alpha, containers: [", "{nodeName: alpha, containers: [{name: side, image: istio/proxyv2}, "}, terminal: saw("502") + sockets("127.0.0.1:3000"), want: undetermined()},
		{name: "IPv4 server in an IPv6 pod", edits: []string{"podIP: 10.1.1.1", "podIP: 'fd01::5'"}, terminal: saw("502") + sockets("0.0.0.0:3000"), want: confirmed(diagnosis.PodNotListening, "[::]:3000")},
		{name: "a filtered list of sockets proves no absence", terminal: saw("502") + "$ kubectl -n blog exec posts-1 -- ss -lnt | grep 9\nLISTEN 0 128 *:9000 *:*\n", want: undetermined()},
		{name: "out of memory", edits: state("Running", "state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 137, reason: OOMKilled}}"), terminal: saw("503"), want: confirmed(diagnosis.PodCrashing, "memory")},
		{name: "image", edits: state("Pending", "state: {waiting: {reason: ImagePullBackOff}}"), want: is(diagnosis.PodImagePull, "deployment/posts")},
		{name: "still starting", edits: state("Pending", "state: {waiting: {reason: ContainerCreating}}"), terminal: saw("503"), want: undetermined()},
		{name: "no sandbox", edits: state("Pending", "state: {waiting: {reason: ContainerCreating}}"), terminal: saw("503"), want: undetermined(), candidate: diagnosis.CNIAgentDown,
			more: "- {kind: Event, metadata: {name: e, namespace: blog, uid: u}, type: Warning, reason: FailedCreatePodSandBox, involvedObject: {kind: Pod, name: posts-1}}"},
		{name: "its node is down", edits: append(state("Running", "state: {}"), `"fd00::1"}], conditions: [{type: Ready, status: "True"}]`, `"fd00::1"}], conditions: [{type: Ready, status: Unknown}]`),
			object: evidence.Ref{Kind: evidence.KindService, Namespace: "blog", Name: "posts"}, want: is(diagnosis.NodeNotReady)},
		{name: "a spare replica's fault is a warning", more: spare, terminal: saw("200"), warning: diagnosis.PodUnschedulable},
		{name: "a spare replica's fault explains no 502", more: spare, terminal: saw("502"), want: undetermined(), warning: diagnosis.PodUnschedulable},
		{name: "ExternalName to a Service that is gone", edits: append(args("--providers.kubernetesingress.allowExternalNameServices=true"), "selector: {app: posts},", "type: ExternalName, externalName: gone.edge.svc.cluster.local,"),
			terminal: saw("502"), want: confirmed(diagnosis.ServiceMissing, "edge/gone")},
		{name: "ExternalName to itself", edits: []string{"selector: {app: posts},", "type: ExternalName, externalName: posts.blog.svc,"}, object: evidence.Ref{Kind: evidence.KindService, Namespace: "blog", Name: "posts"}},
	})
}
