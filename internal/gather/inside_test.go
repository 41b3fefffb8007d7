package gather

import (
	"context"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/script"
)

// programs makes a folder of programs. Each is a script, or where that is empty, this machine's own.
func programs(t *testing.T, scripts map[string]string) string {
	t.Helper()
	if runtime.GOOS != "linux" {
		t.Skip("the scripts are for Linux")
	}
	folder := t.TempDir()
	for name, body := range scripts {
		var err error
		if path, missing := exec.LookPath(name); body != "" {
			err = os.WriteFile(filepath.Join(folder, name), []byte("#!/bin/sh\n"+body+"\n"), 0o700)
		} else if missing != nil {
			t.Skip("needs", name)
		} else {
			err = os.Symlink(path, filepath.Join(folder, name))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return folder
}

// localPod is a way into a shell that has only some programs, and stands for a pod.
type localPod struct {
	shell   *NodeShell
	command []string
}

func (p localPod) open(context.Context, string) (site, error) {
	start := func(ctx context.Context, text string, with streams) error {
		return p.shell.start(ctx, p.command, text, with)
	}
	return site{Site: script.Site{Shell: script.PodShell, Name: "n1"}, start: start, wait: time.Minute, limit: time.Minute}, nil
}

func (p localPod) Close() error { return p.shell.Close() }

func withPrograms(t *testing.T, scripts map[string]string, variables ...string) *Live {
	t.Helper()
	scripts = maps.Clone(scripts)
	for _, basic := range []string{"sh", "dd", "cat", "sleep", "env", "grep"} {
		scripts[basic] = ""
	}
	pod := localPod{&NodeShell{}, append([]string{"env", "-i", "PATH=" + programs(t, scripts)}, variables...)}
	t.Cleanup(func() { _ = pod.Close() })
	return &Live{Nodes: pod, Prober: &Prober{Wait: time.Minute}}
}

var (
	firstNode    = evidence.OnNode("n1")
	requestTools = map[string]map[string]string{"bash": {"bash": ""}, "busybox": {"busybox": "", "nc": `exec busybox nc "$@"`}, "curl": {"curl": ""}}
)

func TestRequestsFromElsewhereAreToldApart(t *testing.T) {
	stall := func(text string) func(*net.TCPConn) {
		return func(connection *net.TCPConn) {
			say(text)(connection)
			_, _ = io.Copy(io.Discard, connection)
		}
	}
	for tool, scripts := range requestTools {
		for _, c := range []struct {
			scheme string
			handle func(*net.TCPConn)
			want   evidence.Outcome
		}{
			{"http", say("HTTP/1.1 204 No Content\r\n\r\n"), evidence.Answered},
			{"http", nil, evidence.Refused},
			{"", say(""), evidence.Connected},
			{"http", say(""), evidence.Closed},
			{"http", func(connection *net.TCPConn) { _ = connection.SetLinger(0) }, evidence.Reset},
			{"http", stall(""), evidence.Silent},
			{"http", stall("HTTP/1.1 200 OK\r\nContent-Length: 999\r\n\r\nshort"), evidence.Cut},
		} {
			if c.scheme == "" && tool == "curl" {
				continue
			}
			t.Run(tool+"/"+string(c.want), func(t *testing.T) {
				live, listener := withPrograms(t, scripts), rawServer(t, "127.0.0.1:0", c.handle)
				if c.handle == nil {
					_ = listener.Close()
				}
				if c.want == evidence.Silent || c.want == evidence.Cut {
					live.Prober.Wait = time.Second
					t.Parallel()
				}
				probe := evidence.Probe{Aim: aimAt(listener, c.scheme, "a.test"), From: firstNode}
				facts, err := live.Answer(t.Context(), probe)
				if err != nil || len(facts.Attempts) != 1 || facts.Attempts[0].Outcome != c.want || facts.Attempts[0].Aim != probe.Aim || facts.Attempts[0].From != "n1" {
					t.Errorf("got %+v, %v", facts.Attempts, err)
				}
			})
		}
	}
}

func TestARelayedRequestIsTheUsers(t *testing.T) {
	for tool, scripts := range requestTools {
		t.Run(tool, func(t *testing.T) {
			seen := make(chan string, 2)
			server := httptest.NewTLSServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
				seen <- fmt.Sprintln(r.Host, r.URL, r.Header.Get("X-Key"), r.TLS.ServerName)
			}))
			t.Cleanup(server.Close)
			live := withPrograms(t, scripts, "https_proxy=http://127.0.0.1:1")
			live.Prober.URL, _ = url.Parse("https://a.test/?q=1")
			live.Prober.Header, live.Prober.Insecure = http.Header{"Host": {"b.test"}, "X-Key": {`'$a"\`}}, true
			facts, err := live.Answer(t.Context(), evidence.Probe{Aim: aimAt(server.Listener, "https", "a.test"), From: firstNode, Tries: 2})
			if err != nil || len(facts.Attempts) != 2 || facts.Attempts[1].Reply.Status != http.StatusOK {
				t.Fatalf("%s: got %+v, %v", tool, facts.Attempts, err)
			}
			if got := <-seen; got != `b.test /?q=1 '$a"\ a.test`+"\n" {
				t.Errorf("%s: the server saw %s", tool, got)
			}
		})
	}
}

func TestThePodsOwnProxyIsUsed(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Host != "a.test" || r.Header.Get("Proxy-Authorization") == "" {
			w.WriteHeader(http.StatusProxyAuthRequired)
		}
	}))
	defer proxy.Close()
	live := withPrograms(t, map[string]string{"bash": ""}, "http_proxy=http://me:pw@"+proxy.Listener.Addr().String())
	aim := evidence.Aim{Way: evidence.ViaProxy, Port: 80, Scheme: "http", Name: "a.test", Path: "/"}
	if facts, err := live.Answer(t.Context(), evidence.Probe{Aim: aim, From: firstNode}); err != nil || facts.Attempts[0].Reply.Status != http.StatusOK {
		t.Errorf("got %+v, %v", facts.Attempts, err)
	}
}

func TestAToolsFailureIsNotTheNetworks(t *testing.T) {
	address := netip.MustParseAddr("127.0.0.1")
	crash := "echo 'bad timeout flag' >&2; exit 1"
	for name, scripts := range map[string]map[string]string{"none": {}, "broken": {"nc": crash, "ping": crash, "nslookup": crash, "curl": crash}} {
		live := withPrograms(t, scripts)
		for _, question := range []evidence.Question{
			evidence.Probe{Aim: evidence.Aim{Way: evidence.Direct, Address: address, Port: 1, Scheme: "http", Name: "a.test"}, From: firstNode},
			evidence.Ping{From: firstNode, To: address, Size: 84}, evidence.Query{From: firstNode, Name: "a.test", Server: address},
		} {
			if facts, err := live.Answer(t.Context(), question); !isLack(err) {
				t.Errorf("%s: %s: got %+v, %v", name, question.Topic(), facts.Attempts, err)
			}
		}
	}
}

func TestAConnectionThatARelayNeverMakesTimesOut(t *testing.T) {
	live := withPrograms(t, map[string]string{"nc": `[ "$1" = --help ] || exec sleep 60`})
	live.Prober.Wait = time.Millisecond
	aim := evidence.Aim{Way: evidence.Direct, Address: netip.MustParseAddr("127.0.0.1"), Port: 1}
	if facts, err := live.Answer(t.Context(), evidence.Probe{Aim: aim, From: firstNode}); err != nil || facts.Attempts[0].Outcome != evidence.TimedOut {
		t.Errorf("got %+v, %v", facts.Attempts, err)
	}
}

func TestAQueryNeedsOnlyBash(t *testing.T) {
	live := withPrograms(t, map[string]string{"bash": ""})
	query := evidence.Query{From: firstNode, Name: "a.test", Server: netip.MustParseAddr("127.0.53.53")}
	server, err := net.ListenPacket("udp", query.Server.String()+":53")
	if err != nil {
		t.Skip("cannot listen on port 53:", err)
	}
	go func() {
		packet := make([]byte, maxDNSReply)
		length, client, _ := server.ReadFrom(packet)
		var message dnsmessage.Message
		if message.Unpack(packet[:length]) == nil {
			header := dnsmessage.ResourceHeader{Name: message.Questions[0].Name, Class: dnsmessage.ClassINET}
			message.Response, message.Answers = true, []dnsmessage.Resource{{Header: header, Body: &dnsmessage.AResource{A: [4]byte{10, 1, 0, 1}}}}
			packet, _ = message.Pack()
			_, _ = server.WriteTo(packet, client)
		}
	}()
	for _, want := range []string{"found [10.1.0.1]", "server-closed []"} {
		facts, err := live.Answer(t.Context(), query)
		if lookups := facts.Host("n1").Lookups; err != nil || !strings.HasPrefix(fmt.Sprintln(lookups[0].Result, lookups[0].Addresses), want) {
			t.Errorf("got %+v, %v", lookups, err)
		}
		_ = server.Close()
	}
}
