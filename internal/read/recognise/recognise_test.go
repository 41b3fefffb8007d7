package recognise

import (
	"encoding/json"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
)

func TestProcess(t *testing.T) {
	for _, c := range []struct {
		commandLine, program string
		product              evidence.Product
		instance             string
	}{
		{"ssh: /home/me/.local/share/rancher-desktop/lima/0/ssh.sock [mux]", "ssh", evidence.RancherDesktop, ""},
		{`"C:\Program Files\Rancher Desktop\resources\resources\win32\internal\host-switch.exe" --port-forward`, "host-switch", evidence.RancherDesktop, ""},
		{"ssh: /Users/me/.lima/colima/ssh.sock [mux]", "ssh", evidence.Colima, "colima"},
		{"/opt/bin/limactl hostagent --pidfile /Users/me/.colima/_lima/colima-work/ha.pid", "limactl", evidence.Colima, "colima-work"},
		{"ssh: /Users/me/.lima/k8s/ssh.sock [mux]", "ssh", evidence.Lima, "k8s"},
		{`C:\Program Files\Docker\Docker\resources\com.docker.backend.exe services`, "com.docker.backend", evidence.DockerDesktop, ""},
		{"minikube -p dev tunnel", "minikube", evidence.MinikubeTunnel, ""},
		{"ssh -N docker@127.0.0.1 -i /home/me/.minikube/machines/dev/id_rsa -L 80:10.96.1.1:80", "ssh", evidence.MinikubeTunnel, "dev"},
		{"kubectl --token hunter2 --context prod port-forward svc/web 8080:80", "kubectl", evidence.KubectlForward, "prod"},
		{"/Users/me/.rd/bin/kubectl port-forward web 8080", "kubectl", evidence.KubectlForward, ""},
		{"k3s kubectl port-forward web 8080", "k3s", evidence.KubectlForward, ""},
		{"ssh -L 8080:node:30080 jump", "ssh", evidence.Tunnel, ""},
		{"server --password hunter2", "server", "", ""},
	} {
		process := Process(c.commandLine, evidence.Source{})
		forwarder := process.Forwarder
		if forwarder == nil {
			forwarder = &evidence.Forwarder{}
		}
		kept, _ := json.Marshal(process)
		if process.Program != c.program || forwarder.Product != c.product || forwarder.Instance != c.instance || strings.Contains(string(kept), "hunter2") {
			t.Errorf("%s: got %s", c.commandLine, kept)
		}
	}
}

func TestImage(t *testing.T) {
	for image, want := range map[string]evidence.Program{
		"traefik": {Name: evidence.Traefik},
		"mirror.test:5000/traefik:v2.11.2@sha256:ab":    {Name: evidence.Traefik, Version: "2.11.2"},
		"rancher/mirrored-library-traefik:3.3.6-alpine": {Name: evidence.Traefik, Version: "3.3.6"},
		"mirror.test/ingress-nginx/controller:v1.12.0":  {Name: evidence.IngressNginx, Version: "1.12.0"},
		"traefik/whoami:v1.10":                          {},
		"nginx:1.27":                                    {},
	} {
		got := Image(image)
		if got == nil {
			got = &evidence.Program{}
		}
		if got.Name != want.Name || got.Version != want.Version {
			t.Errorf("%s: got %+v", image, got)
		}
	}
}

func TestRedirectLoop(t *testing.T) {
	asked, _ := url.Parse("https://a.test/x")
	for location, want := range map[string]bool{"https://A.test:443/x": true, "/x": true, "/x/": false, "/x?login=1": false, "http://a.test/x": false} {
		if got := Reply(asked, 302, http.Header{"Location": {location}}, evidence.Known("")); got.Loops != want || strings.Contains(got.Location, "login") {
			t.Errorf("%s: got %+v", location, got)
		}
	}
	if Reply(asked, 302, http.Header{"Location": {"/x"}, "Set-Cookie": {"a=b"}}, evidence.Known("")).Loops {
		t.Error("a redirect that sets a cookie was taken for a loop")
	}
}

func TestProcSocket(t *testing.T) {
	for local, want := range map[string]string{
		"0100007F": "127.0.0.1", "00000000000000000000000001000000": "::1", "0000000000000000FFFF00000100007F": "127.0.0.1",
	} {
		got, ok := ProcSocket("   0: "+local+":1F90 00000000:0000 0A 0", evidence.Source{})
		if !ok || got.Address.String() != want || got.Port != 8080 {
			t.Errorf("%s: got %+v", local, got)
		}
	}
	if _, ok := ProcSocket("   1: 0100007F:1F90 0100007F:A001 01 0", evidence.Source{}); ok {
		t.Error("an established connection was taken for a listener")
	}
}

func TestLogLineInEachFormat(t *testing.T) {
	want := evidence.Ref{Kind: evidence.KindService, Namespace: "shop", Name: "web"}
	for _, line := range []string{
		"\x1b[31mERR\x1b[0m Skipping service: no endpoints found \x1b[36mnamespace=\x1b[0mshop serviceName=web",
		`time="2024-01-02T03:04:05Z" level=error msg="Skipping service: no endpoints found" serviceName=web namespace=shop`,
		`{"level":"error","namespace":"shop","serviceName":"web","message":"Skipping service: no endpoints found"}`,
	} {
		if got, ok := LogLine(evidence.Ref{}, line, evidence.Source{}); !ok || got.Meaning != evidence.NoEndpoints || got.About != want {
			t.Errorf("%s: got %+v", line, got)
		}
	}
}
