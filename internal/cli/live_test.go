package cli

import (
	"context"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/judge"
)

const oldService = `{"kind":"Service","metadata":{"name":"posts","namespace":"blog","uid":"u"},"spec":{"selector":{"app":"post"},"ports":[{"port":80}]}}`

// oldCluster is an API server as of 1.16: no EndpointSlices, no IngressClass, beta Ingresses, no selecting Services by type.
// Its Ingress leads to a Service that selects nothing.
var oldCluster = map[string]string{
	"/api/v1/nodes":                             `{"kind":"NodeList","items":[{"metadata":{"name":"n","uid":"u"},"status":{"addresses":[{"type":"InternalIP","address":"127.0.0.1"}]}}]}`,
	"/api/v1/services":                          `{"kind":"ServiceList","metadata":{"continue":"more"},"items":[]}`,
	"/api/v1/services?more":                     `{"kind":"ServiceList","items":[{"metadata":{"name":"gate","namespace":"edge","uid":"u"},"spec":{"type":"NodePort","selector":{"run":"gate"},"ports":[{"port":80,"nodePort":PORT}]}},` + oldService + `]}`,
	"/api/v1/namespaces/edge/pods":              `{"kind":"PodList","items":[{"metadata":{"name":"gate-1","uid":"u","labels":{"run":"gate"}},"spec":{"containers":[{"image":"traefik:2.2","args":["--providers.kubernetesingress"]}]},"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True"}]}}]}`,
	"/api/v1/namespaces/edge/endpoints/gate":    `{"kind":"Endpoints","metadata":{"name":"gate","uid":"u"},"subsets":[{"addresses":[{"ip":"127.0.0.2","targetRef":{"kind":"Pod","name":"gate-1"}}],"ports":[{"port":80}]}]}`,
	"/apis/networking.k8s.io/v1beta1/ingresses": `{"kind":"IngressList","items":[{"metadata":{"name":"site","namespace":"blog","uid":"u"},"spec":{"rules":[{"host":"blog.test","http":{"paths":[{"backend":{"serviceName":"posts","servicePort":80}}]}}]}}]}`,
	"/api/v1/namespaces/blog/services/posts":    oldService,
	"/api/v1/namespaces/blog/endpoints/posts":   `{"kind":"Endpoints","metadata":{"name":"posts","uid":"u"}}`,
	"/api/v1/namespaces/blog/pods":              `{"kind":"PodList","items":[]}`,
	"/apis/apps/v1/namespaces/blog/deployments": `{"kind":"DeploymentList","items":[{"metadata":{"name":"posts","uid":"u"},"spec":{"template":{"metadata":{"labels":{"app":"posts"}}}}}]}`,
}

// liveRun has a site that answers every request as Traefik does one with no route, and an API server.
type liveRun struct {
	api  *httptest.Server
	args []string
}

func newLiveRun(t *testing.T, user string, intercept func(http.ResponseWriter, *http.Request) bool) liveRun {
	t.Helper()
	site := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(site.Close)
	_, port, _ := net.SplitHostPort(site.Listener.Addr().String())
	api := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, found := oldCluster[strings.TrimSuffix(r.URL.Path+"?"+r.URL.Query().Get("continue"), "?")]
		switch {
		case intercept != nil && intercept(w, r):
		case strings.HasPrefix(r.URL.Query().Get("fieldSelector"), "spec.type"):
			w.WriteHeader(http.StatusBadRequest)
		case !found:
			http.NotFound(w, r)
		default:
			_, _ = fmt.Fprint(w, strings.Replace(body, "PORT", port, 1))
		}
	}))
	api.Config.ErrorLog = log.New(io.Discard, "", 0)
	api.StartTLS()
	t.Cleanup(api.Close)
	config := write(t, "config", fmt.Sprintf(`{"current-context": "c", "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
		"clusters": [{"name": "c", "cluster": {"server": %q, "insecure-skip-tls-verify": true}}], "users": [{"name": "u", "user": %s}]}`, api.URL, user))
	return liveRun{api, []string{"http://blog.test:" + port, "--resolve", "blog.test:" + port + ":127.0.0.1", "--kubeconfig", config, "-o", "json"}}
}

const tokenUser = `{"token": "hunter2"}`

func TestOldClusterAndItsReplay(t *testing.T) {
	saved := filepath.Join(t.TempDir(), "run.json")
	live := newLiveRun(t, tokenUser, nil)
	got := run(append(live.args, "--save", saved)...)
	got.judge(t, judge.Want{Cause: diagnosis.ServiceSelectorMismatch, Confirmed: true})
	live.api.Close()
	if replay := run("-f", saved, "-o", "json"); replay.stdout != got.stdout {
		t.Errorf("the replay differs:\n%s\n%s", got.stdout, replay.stdout)
	}
	if content, err := os.ReadFile(saved); err != nil || strings.Contains(string(content), "hunter2") {
		t.Errorf("the bundle holds the token (%v)", err)
	}
}

func TestCredentialPlugin(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("the plugin is echo")
	}
	user := `{"exec": {"apiVersion": "client.authentication.k8s.io/v1", "interactiveMode": "Never", "command": "echo",
		"args": ["{\"apiVersion\": \"client.authentication.k8s.io/v1\", \"kind\": \"ExecCredential\", \"status\": {\"token\": \"fresh\"}}"]}}`
	live := newLiveRun(t, user, func(w http.ResponseWriter, r *http.Request) bool {
		stranger := r.Header.Get("Authorization") != "Bearer fresh"
		if stranger {
			w.WriteHeader(http.StatusUnauthorized)
		}
		return stranger
	})
	run(live.args...).judge(t, judge.Want{Cause: diagnosis.ServiceSelectorMismatch})
}

func TestWhatCannotBeSeenIsNotMissing(t *testing.T) {
	for unseen, answer := range map[string]func(http.ResponseWriter){
		"forbidden":        func(w http.ResponseWriter) { w.WriteHeader(http.StatusForbidden) },
		"answers 500":      func(w http.ResponseWriter) { w.WriteHeader(http.StatusInternalServerError) },
		"does not serve":   func(w http.ResponseWriter) { w.WriteHeader(http.StatusNotFound) },
		"as an API server": func(w http.ResponseWriter) { _, _ = fmt.Fprint(w, "{}") },
		"cut off":          func(w http.ResponseWriter) { _, _ = fmt.Fprint(w, `{"items": [`) },
	} {
		live := newLiveRun(t, tokenUser, func(w http.ResponseWriter, r *http.Request) bool {
			hidden := strings.Contains(r.URL.Path, "/namespaces/blog/")
			if hidden {
				answer(w)
			}
			return hidden
		})
		run(live.args...).judge(t, judge.Want{OutOfSight: true, Unseen: unseen})
	}
}

func TestOneDroppedConnectionBlindsNothingElse(t *testing.T) {
	live := newLiveRun(t, tokenUser, func(_ http.ResponseWriter, r *http.Request) bool {
		if strings.HasSuffix(r.URL.Path, "/ingressclasses") {
			panic(http.ErrAbortHandler)
		}
		return false
	})
	got := run(append(live.args, "--as", "admin")...)
	got.judge(t, judge.Want{Cause: diagnosis.ServiceSelectorMismatch, Unseen: "ingressclasses", Mentions: []string{"--as admin"}})
}

func TestAPIServerDown(t *testing.T) {
	live := newLiveRun(t, tokenUser, nil)
	live.api.Close()
	got := run(live.args...)
	got.judge(t, judge.Want{OutOfSight: true, Unseen: "the API server at"})
	if summary := got.report(t).Summary; !strings.Contains(summary, "404") {
		t.Errorf("the request itself was not made: %s", summary)
	}
}

func TestAServerThatHangsMeetsTheTimeoutOrAnInterrupt(t *testing.T) {
	ctx, interrupt := context.WithCancel(t.Context())
	defer interrupt()
	hang := func(before func()) []string {
		return newLiveRun(t, tokenUser, func(_ http.ResponseWriter, r *http.Request) bool {
			before()
			<-r.Context().Done()
			return true
		}).args
	}
	run(append(hang(func() {}), "--timeout", "1s")...).judge(t, judge.Want{OutOfSight: true, Unseen: "--timeout"})
	if got := runWith(ctx, "", hang(interrupt)...); got.exit != ExitInterrupted || got.stdout != "" {
		t.Errorf("got %+v", got)
	}
}
