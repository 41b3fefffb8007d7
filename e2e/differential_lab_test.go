package e2e

import (
	"bufio"
	"bytes"
	"cmp"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// The lab is an API server, some Traefiks and their backends, alone in a network namespace.
// An endpoint may not be on loopback, so the namespace has addresses of its own.
const (
	labAddress   = "10.9.0.1"
	labClient    = "10.9.0.2"
	labAPI       = "https://127.0.0.1:6443"
	labToken     = "lab"
	labStartTime = time.Minute
)

type object = map[string]any

func rigProgram(folder, name string) string {
	return filepath.Join(cmp.Or(os.Getenv("RIG_HOME"), "/var/tmp/lasthop-e2e"), folder, "bin", name)
}

type lab struct {
	folder string
	api    *http.Client
}

func runProgram(t *testing.T, input []byte, words ...string) {
	t.Helper()
	command := exec.Command(words[0], words[1:]...)
	command.Stdin = bytes.NewReader(input)
	if output, err := command.CombinedOutput(); err != nil {
		t.Fatalf("%v: %v\n%s", words, err, output)
	}
}

// start runs a server until the test ends, and returns the name of its log.
func (l *lab) start(t *testing.T, words ...string) string {
	t.Helper()
	log, err := os.CreateTemp(l.folder, "log")
	if err != nil {
		t.Fatal(err)
	}
	command := exec.Command(words[0], words[1:]...)
	command.Dir, command.Stdout, command.Stderr = l.folder, log, log
	command.Env = []string{"KUBECONFIG=" + filepath.Join(l.folder, "kubeconfig")}
	if err := command.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		_ = command.Process.Kill()
		_ = command.Wait()
		_ = log.Close()
	})
	return log.Name()
}

func (l *lab) call(method, url string, body []byte) (status int, reply []byte) {
	request, err := http.NewRequest(method, url, bytes.NewReader(body))
	if err != nil {
		return 0, []byte(err.Error())
	}
	request.Header.Set("Authorization", "Bearer "+labToken)
	request.Header.Set("Content-Type", "application/json")
	response, err := l.api.Do(request)
	if err != nil {
		return 0, []byte(err.Error())
	}
	defer func() { _ = response.Body.Close() }()
	reply, _ = io.ReadAll(response.Body)
	return response.StatusCode, reply
}

// await waits until a URL answers with all of some words.
func (l *lab) await(t *testing.T, log, url string, words ...string) {
	t.Helper()
	for deadline := time.Now().Add(labStartTime); ; time.Sleep(100 * time.Millisecond) {
		status, reply := l.call(http.MethodGet, url, nil)
		ready := status == http.StatusOK
		for _, word := range words {
			ready = ready && bytes.Contains(reply, []byte(word))
		}
		if ready {
			return
		}
		if time.Now().After(deadline) {
			logged, _ := os.ReadFile(log)
			t.Fatalf("gave up waiting for %v at %s:\n%s", words, url, logged[max(0, len(logged)-3000):])
		}
	}
}

func newLab(t *testing.T) *lab {
	t.Helper()
	l := &lab{folder: t.TempDir(), api: &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}}
	runProgram(t, fmt.Appendf(nil, "link set lo up\naddr add %s/32 dev lo\naddr add %s/32 dev lo\n", labAddress, labClient), "ip", "-batch", "-")
	runProgram(t, nil, "openssl", "ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", filepath.Join(l.folder, "key"))
	for name, content := range map[string]string{
		"tokens": labToken + ",lab,lab,system:masters\n",
		"kubeconfig": "---\n" + `{apiVersion: v1, kind: Config, current-context: lab, contexts: [{name: lab, context: {cluster: lab, user: lab}}],
 clusters: [{name: lab, cluster: {server: "` + labAPI + `", insecure-skip-tls-verify: true}}], users: [{name: lab, user: {token: ` + labToken + `}}]}`,
	} {
		if err := os.WriteFile(filepath.Join(l.folder, name), []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	l.start(t, rigProgram("env", "etcd"), "--unsafe-no-fsync", "--election-timeout=50", "--heartbeat-interval=10")
	log := l.start(t, rigProgram("env", "kube-apiserver"), "--etcd-servers=http://127.0.0.1:2379", "--cert-dir=.", "--token-auth-file=tokens",
		"--advertise-address="+labAddress, "--service-cluster-ip-range=10.96.0.0/16", "--enable-priority-and-fairness=false",
		"--service-account-issuer=lab", "--service-account-key-file=key", "--service-account-signing-key-file=key")
	l.await(t, log, labAPI+"/readyz")
	l.installCRDs(t, log)
	return l
}

func (l *lab) installCRDs(t *testing.T, log string) {
	t.Helper()
	files, _ := filepath.Glob(filepath.Join(crdFolder(), "gateway-api", "*.yaml"))
	own, _ := filepath.Glob(filepath.Join(crdFolder(), "traefik", "*.yml"))
	var all []byte
	for _, file := range append(files, own...) {
		content, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		if all = fmt.Appendf(all, "\n---\n%s", content); strings.HasSuffix(file, ".yml") { // Traefik 2 waits for its old group too
			all = fmt.Appendf(all, "\n---\n%s", bytes.ReplaceAll(content, []byte("traefik.io"), []byte("traefik.containo.us")))
		}
	}
	runProgram(t, all, rigProgram("env", "kubectl"), "--kubeconfig", filepath.Join(l.folder, "kubeconfig"), "--cache-dir", l.folder, "create", "--validate=false", "-f", "-")
	l.await(t, log, labAPI+"/apis/traefik.containo.us/v1alpha1/traefikservices")
}

// create returns an object as the API server has stored it.
func (l *lab) create(t *testing.T, item object) json.RawMessage {
	t.Helper()
	version, resource := item["apiVersion"].(string), strings.ToLower(item["kind"].(string))
	url := labAPI + "/apis/" + version
	if version == "v1" {
		url = labAPI + "/api/v1"
	}
	if namespace := item["metadata"].(object)["namespace"].(string); namespace != "" {
		url += "/namespaces/" + namespace
	}
	if strings.HasSuffix(resource, "ss") {
		resource += "e"
	}
	body, _ := json.Marshal(item)
	status, reply := l.call(http.MethodPost, url+"/"+strings.Replace(resource+"s", "endpointss", "endpoints", 1), body)
	if status != http.StatusCreated {
		t.Fatalf("%s\n%d %s", body, status, reply)
	}
	return reply
}

// serveBackend answers with its own name and what it was asked, with or without TLS.
func serveBackend(t *testing.T, name string, port int) {
	t.Helper()
	listener, err := net.Listen("tcp", fmt.Sprintf("%s:%d", labAddress, port))
	if err != nil {
		t.Fatal(err)
	}
	lender := httptest.NewTLSServer(nil) // of its certificate
	lender.Close()
	server := &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("X-Backend", name)
		w.Header().Set("X-Path", r.URL.Path)
		w.Header().Set("X-Route", r.Header.Get("X-Route"))
	})}
	go func() { _ = server.Serve(eitherListener{listener, lender.TLS}) }()
	t.Cleanup(func() { _ = server.Close() })
}

type eitherListener struct {
	net.Listener
	config *tls.Config
}

type peekedConn struct {
	net.Conn
	reader io.Reader
}

func (c peekedConn) Read(into []byte) (int, error) { return c.reader.Read(into) }

func (l eitherListener) Accept() (net.Conn, error) {
	const handshake = 22
	conn, err := l.Listener.Accept()
	if err != nil {
		return nil, err
	}
	reader := bufio.NewReader(conn)
	_ = conn.SetReadDeadline(time.Now().Add(time.Second)) // a spare connection of Traefik's must not hold up the others
	first, _ := reader.Peek(1)
	_ = conn.SetReadDeadline(time.Time{})
	if conn = (peekedConn{conn, reader}); bytes.Equal(first, []byte{handshake}) {
		conn = tls.Server(conn, l.config)
	}
	return conn, nil
}
