package trace_test

import (
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

func TestName(t *testing.T) {
	balanced := []string{"    type: NodePort\n", "    type: LoadBalancer\n", "- kind: Pod\n  metadata: {name: gate-1", "  status: {loadBalancer: {ingress: [{ip: 192.0.2.7}]}}\n- kind: Pod\n  metadata: {name: gate-1"}
	run(t, []scenario{
		{name: "healthy", terminal: saw("200")},
		{name: "healthy over IPv6", terminal: "$ cat /etc/hosts\nfd00::1 blog.test\n" + curl(blogURL, "200")},
		{name: "no request seen"},
		{name: "unresolved", terminal: curl(blogURL, "no host"), want: confirmed(diagnosis.ClientNameUnresolved, "10.0.0.1")},
		{name: "unresolved typo", target: "http://blgo.test:31080", terminal: "$ getent ahosts blgo.test\n", want: is(diagnosis.ClientNameUnresolved, "If you meant blog.test")},
		{name: "cluster name from outside", target: "http://posts.blog.svc", terminal: curl("http://posts.blog.svc", "no host"), want: is(diagnosis.ClientNameUnresolved, "svc/posts -n blog")},
		{name: "healthy balancer", edits: balanced, target: "http://blog.test", terminal: "$ cat /etc/hosts\n192.0.2.7 blog.test\n" + curl("blog.test", "200")},
		{
			name: "old balancer address", edits: balanced, target: "http://blog.test",
			terminal: "$ cat /etc/hosts\n192.0.2.9 blog.test\n" + curl("blog.test", "timeout"), want: is(diagnosis.ClientWrongAddress, "192.0.2.7"),
		},
		{
			name: "a proxy in front of the balancer is no wrong address", edits: balanced, target: "http://blog.test",
			terminal: "$ cat /etc/hosts\n192.0.2.9 blog.test\n" + curl("blog.test", "502"), want: undetermined(),
		},
		{
			name: "a node's public address is no wrong address", terminal: "$ cat /etc/hosts\n192.0.2.9 blog.test\n" + curl(blogURL, "timeout"),
			want: undetermined(), candidate: diagnosis.NodeFilteredUpstream,
		},
		{
			name: "balancer pending", edits: balanced[:2], target: "http://blog.test",
			terminal: "$ cat /etc/hosts\n192.0.2.9 blog.test\n" + curl("blog.test", "timeout"), want: is(diagnosis.LBNoAddress, "31080"),
		},
		{name: "balancer pending, NodePort in use", edits: balanced[:2], terminal: saw("200")},
		{
			name:     "proxy",
			terminal: hosts + "$ env | grep -i proxy\nHTTP_PROXY=http://u:pw@corp.test:3128\n$ curl -v " + blogURL + "\n* Uses proxy env variable HTTP_PROXY == 'x'\n< HTTP/1.1 503 Service Unavailable\n< \n" + curl("--noproxy '*' "+blogURL, "200"),
			want:     confirmed(diagnosis.ClientProxyIntercepts, "HTTP_PROXY", "http://corp.test:3128"),
		},
		{
			name:     "a proxy's error, with no word of the proxy from curl",
			terminal: hosts + "$ export http_proxy=http://corp.test:3128\n" + curl(blogURL, "503"), want: undetermined("--noproxy"), candidate: diagnosis.ClientProxyIntercepts,
		},
		{name: "a proxy that is passed by", terminal: hosts + "$ export http_proxy=http://corp.test:3128 no_proxy=blog.test\n" + curl(blogURL, "200")},
		{name: "http to a plain server", edits: []string{"image: mirror.test/library/traefik:v3.3.0", "image: app", "--providers.kubernetesingress", "x"}, terminal: saw("200")},
		{name: "https to a plain server", target: "https://blog.test:31080", edits: []string{"image: mirror.test/library/traefik:v3.3.0", "image: app", "--providers.kubernetesingress", "x"},
			terminal: hosts + curl("https://blog.test:31080", "not tls"), want: confirmed(diagnosis.ClientWrongScheme)},
	})
}

func TestLocalPort(t *testing.T) {
	const local, inside = "http://blog.test", "$ curl -s -w '%{http_code}' -H 'Host: blog.test' 10.0.0.1:31080\n200\n"
	held := func(program, commandLine, result string) string {
		return "$ cat /etc/hosts\n127.0.0.1 blog.test\n" + curl(local, result) +
			"$ lsof -i :80 | grep LISTEN\n" + program + " 77 me 3u IPv4 TCP *:http (LISTEN)\n$ ps -p 77 -o command=\n" + commandLine + "\n"
	}
	named := func(node string) []string { return []string{"alpha", node} }
	inKind := []string{"{name: alpha, uid: u},", "{name: alpha, uid: u}, spec: {providerID: 'kind://docker/x/alpha'},"}
	wrongClass := []string{"ingressClassName: public", "ingressClassName: other"}
	const rancher = "ssh: /Users/me/Library/Application Support/rancher-desktop/lima/0/ssh.sock [mux]"
	taken := func(mentions ...string) scenario {
		return scenario{want: confirmed(diagnosis.ClientPortTaken, mentions...)}
	}
	var scenarios []scenario
	for _, forwarder := range [][3]string{
		{"Rancher Desktop", "ssh", rancher},
		{"Colima", "ssh", "ssh: /Users/me/.colima/_lima/colima/ssh.sock [mux]"},
		{"Lima", "ssh", "ssh: /Users/me/.lima/default/ssh.sock [mux]"},
		{"Docker Desktop", "com.docke", "/Applications/Docker.app/Contents/MacOS/com.docker.backend services"},
		{"OrbStack", "OrbStack", "/Applications/OrbStack.app/Contents/Frameworks/OrbStack Helper.app/Contents/MacOS/OrbStack Helper vmgr"},
		{"minikube tunnel", "ssh", "ssh -N docker@127.0.0.1 -p 5022 -i /Users/me/.minikube/machines/old/id_rsa -L 80:10.96.9.9:80"},
		{"kubectl port-forward", "kubectl", "kubectl port-forward -n other svc/thing 80:80"},
		{"httpd (pid 77)", "httpd", "/usr/sbin/httpd -D FOREGROUND"},
	} {
		s := taken(forwarder[0])
		s.name, s.target, s.terminal = forwarder[0], local, held(forwarder[1], forwarder[2], "go 404")+inside
		scenarios = append(scenarios, s)
	}
	run(t, append(scenarios, []scenario{
		{name: "no view from the inside", target: local, terminal: held("ssh", rancher, "go 404"), want: is(diagnosis.ClientPortTaken, "port-forward")},
		{name: "Rancher Desktop's own cluster", edits: append(named("lima-rancher-desktop"), wrongClass...), target: local,
			terminal: held("ssh", rancher, "go 404"), want: is(diagnosis.IngressClassMismatch)},
		{name: "a reverse proxy that passes the cluster's fault on", edits: wrongClass, target: local,
			terminal: held("nginx", "nginx: master", "go 404") + curl("-H 'Host: blog.test' 10.0.0.1:31080", "go 404"), want: is(diagnosis.IngressClassMismatch), warning: diagnosis.ClientPortTaken},
		{name: "a reverse proxy that works", target: local, terminal: held("nginx", "nginx: master", "200") + inside},
		{name: "an ssh tunnel that may be ours", target: local, terminal: held("ssh", "ssh -L 80:somewhere:31080 jump", "empty") + inside, want: undetermined()},
		{name: "kind's own port map", edits: append(inKind, wrongClass...), target: local,
			terminal: held("com.docke", "com.docker.backend", "go 404") + "$ docker ps --format '{{.Names}} {{.Ports}}'\nalpha 0.0.0.0:80->31080/tcp\n", want: confirmed(diagnosis.IngressClassMismatch)},
		{name: "another container beside kind", edits: inKind, target: local,
			terminal: held("com.docke", "com.docker.backend", "go 404") + "$ docker ps\nab12 traefik \"/e\" 1 day ago Up 0.0.0.0:80->80/tcp, [::]:80->80/tcp compose-proxy-1\n", want: is(diagnosis.ClientPortTaken, "compose-proxy-1")},
		{name: "kind maps a port that the node does not serve", edits: inKind, target: local,
			terminal: held("docker-pr", "/usr/bin/docker-proxy -proto tcp", "empty") + "$ docker ps --format '{{.Names}} {{.Ports}}'\nalpha 0.0.0.0:80->80/tcp\n", want: is(diagnosis.NodePortNotServed, "31080")},
		{name: "docker-proxy into a node", edits: wrongClass, target: local,
			terminal: held("docker-pr", "/usr/bin/docker-proxy -host-port 80 -container-ip 10.0.0.1 -container-port 31080", "go 404"), want: confirmed(diagnosis.IngressClassMismatch)},
		{name: "kind with its port map", edits: inKind, terminal: "$ cat /etc/hosts\n127.0.0.1 blog.test\n" + curl(blogURL, "200") + "$ docker ps --format '{{.Names}} {{.Ports}}'\nalpha 0.0.0.0:31080->31080/tcp\n"},
		{name: "kind with no port map", edits: inKind, terminal: "$ cat /etc/hosts\n127.0.0.1 blog.test\n" + curl(blogURL, "refused"), want: confirmed(diagnosis.ClientPortNotPublished, "extraPortMappings")},
		{name: "k3d with no port map", edits: named("k3d-dev-server-0"), terminal: "$ cat /etc/hosts\n127.0.0.1 blog.test\n" + curl(blogURL, "refused"), want: confirmed(diagnosis.ClientPortNotPublished, "k3d cluster edit dev")},
		{name: "minikube with no tunnel", edits: named("minikube"), target: local, terminal: "$ cat /etc/hosts\n127.0.0.1 blog.test\n" + curl(local, "refused"), want: confirmed(diagnosis.ClientPortNotPublished, "minikube -p minikube tunnel")},
		{name: "on a node, NAT comes before the listener", edits: wrongClass,
			terminal: "$ ip -br a\neth0 UP 10.0.0.1/24\n$ ss -lntp\nState Local Address:Port\nLISTEN 0 1 *:31080 *:* users:((\"kube-proxy\",pid=9,fd=3))\n" + saw("go 404"), want: confirmed(diagnosis.IngressClassMismatch)},
	}...))
}
