package transcript

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lasthop/lasthop/internal/evidence"
)

func readText(text string) *evidence.Evidence {
	facts := &evidence.Evidence{}
	Read(facts, text, Options{Name: "t", Namespace: "default"})
	return facts
}

func TestPrompts(t *testing.T) {
	for shown, host := range map[string]string{
		"$ ": "", "# ": "", "% ": "", "❯ ": "", "➜  app git:(main) ✗ ": "", `PS C:\Users\me> `: "", "(venv) $ ": "",
		"me@box:~/a b$ ": "box", "[root@box tmp]# ": "box", "me@box ~ % ": "box", "box:~ me$ ": "box", "\x1b[32mme@box\x1b[0m:~$ ": "box",
		"/app # ": unknownContainer,
	} {
		if attempts := readText(shown + "curl a.test\n404 page not found\n").Attempts; len(attempts) != 1 || attempts[0].From != host {
			t.Errorf("%q: got %+v", shown, attempts)
		}
	}
}

var curlCases = map[string]string{
	"$ curl -i a.test\nHTTP/1.1 502 Bad Gateway\nContent-Length: 11\n\nBad Gateway":                                                                   "a.test:80 answered 502",
	"$ curl -sI https://a.test\nHTTP/2 308\nlocation: /b\n":                                                                                           "a.test:443 answered 308",
	"$ curl -fsS a.test\ncurl: (22) The requested URL returned error: 503":                                                                            "a.test:80 answered 503",
	"$ curl a.test\n<html><head><title>504 Gateway Time-out</title></head>":                                                                           "a.test:80 answered 504",
	"$ curl a.test\n<html>Something went wrong</html>":                                                                                                "",
	"$ curl -m2 a.test\ncurl: (28) Operation timed out after 2001 milliseconds with 0 bytes received":                                                 "a.test:80 silent 0",
	"$ curl a.test\ncurl: (56) Recv failure: Connection reset by peer":                                                                                "a.test:80 reset 0",
	"$ curl a.test\ncurl: (7) Failed to connect to a.test port 80 after 3071 ms: Couldn't connect to server":                                          "a.test:80 unreachable 0",
	"$ curl https://a.test\ncurl: (60) SSL: no alternative certificate subject name matches target host name 'a.test'":                                "a.test:443 wrong-name 0",
	"$ curl -s -o /dev/null \\\n> -w '%{http_code}' \\\n> a.test\n200":                                                                                "a.test:80 answered 200",
	"me@box:~$ curl -so /dev/null -w '%{http_code}' a.test\n200me@box:~$ curl b.test\nBad Gatewayme@box:~$ ":                                          "a.test:80 answered 200, b.test:80 answered 502",
	"$ for i in 1 2; do curl -so /dev/null -w 'got %{http_code} in %{time_total}\\n' a.test; done\ngot 200 in 0.1\ngot 502 in 0.2":                    "a.test:80 answered 200, a.test:80 answered 502",
	"$ curl -v a.test:81\n*   Trying [::1]:81...\n* connect to ::1 port 81 failed: Connection refused\n*   Trying 127.0.0.1:81...\n< HTTP/1.1 200 OK": "::1:81 refused 0, 127.0.0.1:81 answered 200",
	"$ curl -iL a.test\nHTTP/1.1 301 Moved\nLocation: https://b.test/\n\nHTTP/2 404\n":                                                                "a.test:80 answered 301",
	"$ curl --unix-socket /run/a.sock http://localhost/\n404 page not found":                                                                          "",
	"$ curl --pass word -U me:1234 a.test\n404 page not found":                                                                                        "a.test:80 answered 404",
	"$ curl -L a.test\n404 page not found":                                                                                                            "",
	"$ curl http://$NODE:30080\n404 page not found":                                                                                                   "",
	"$ curl a.test; curl b.test\n404 page not found":                                                                                                  "",
}

func TestCurl(t *testing.T) {
	for text, want := range curlCases {
		var got []string
		for _, attempt := range readText(text).Attempts {
			to := attempt.Name
			if attempt.Address.IsValid() {
				to = attempt.Address.String()
			}
			got = append(got, fmt.Sprintf("%s:%d %s %d", to, attempt.Port, attempt.Outcome, attempt.Reply.Status))
		}
		if strings.Join(got, ", ") != want {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

const widePods = `NAMESPACE   NAME    READY   STATUS             RESTARTS      AGE   IP         NODE   NOMINATED NODE   READINESS GATES
shop        web-1   0/1     CrashLoopBackOff   7 (3m ago)    1h    10.1.0.4   n1     <none>           <none>
`

func TestATableReadsTheSameHoweverItIsSpaced(t *testing.T) {
	const command = "$ kubectl get po -A -owide"
	squeezed := func(gap string) string {
		return strings.NewReplacer("NOMINATED"+gap+"NODE", "NOMINATED NODE", "READINESS"+gap+"GATES", "READINESS GATES", "7"+gap+"(3m"+gap+"ago)", "7 (3m ago)").
			Replace(strings.Join(strings.FieldsFunc(widePods, func(r rune) bool { return r == ' ' }), gap))
	}
	_, rowOnly, _ := strings.Cut(widePods, "\n")
	for name, text := range map[string]string{
		"aligned": command + "\n" + widePods, "no command": widePods, "single spaces": command + "\n" + squeezed(" "), "tabs": command + "\n" + squeezed("\t"),
		"no-break spaces": command + "\n" + strings.ReplaceAll(widePods, " ", "\u00a0"), "no header": command + " | grep web\n" + rowOnly,
	} {
		facts := readText(text)
		pods := facts.Pods.In("shop")
		if len(pods) != 1 {
			t.Errorf("%s: %d pods", name, len(pods))
			continue
		}
		if got := fmt.Sprintln(pods[0].Name, pods[0].Ready, pods[0].State, pods[0].Restarts, pods[0].Addresses, pods[0].Node); got != "web-1 no crashing 7 [10.1.0.4] n1\n" {
			t.Errorf("%s: %s", name, got)
		}
		if want := name != "no command" && name != "no header"; facts.Listed(evidence.Listing{Kind: evidence.KindPod}) != want {
			t.Errorf("%s: complete should be %v", name, want)
		}
	}
}

func TestWhatProvesAbsence(t *testing.T) {
	const table = "\nNAME   READY   STATUS    RESTARTS   AGE\nweb    1/1     Running   0          1h\n"
	for text, want := range map[string]bool{
		"$ kubectl get pods -n shop" + table:                                                             true,
		"$ sudo k3s kubectl --namespace=shop get po 2>&1" + table:                                        true,
		"$ kubectl get pods -n shop\nNo resources found in shop namespace.":                              true,
		"$ kubectl get pods -n shop -o yaml\napiVersion: v1\nitems: []\nkind: List":                      true,
		"$ kubectl get pods -n shop -o yaml\napiVersion: v1\nitems:\n- kind: Pod\n  metadata: {name: a}": false,
		"$ kubectl get pods -n shop":                                                                     false,
		"$ kubectl get pods -n shop > pods.txt":                                                          false,
		"$ kubectl get pods -n shop | head" + table:                                                      false,
		"$ kubectl get pods -n shop -l app=web" + table:                                                  false,
		"$ kubectl get pods -n shop -l app!=web" + table:                                                 false,
		"$ kubectl get pods -n shop web" + table:                                                         false,
		"$ kubectl get pods -n shop --field-selector a=b" + table:                                        false,
		"$ kubectl get pods -n shop" + table + "[...]":                                                   false,
		"$ kubectl get pods -n shop" + table + "api 1/1 Run":                                             false,
		"$ kubectl get pods -n shop -o name\npod/web":                                                    false,
		"$ kubectl --context a get no\n$ kubectl --context b get po -n shop" + table:                     false,
	} {
		if got := readText(text).Listed(evidence.Listing{Kind: evidence.KindPod, Namespace: "shop"}); got != want {
			t.Errorf("%s\ncomplete is %v", text, got)
		}
	}
}

func TestListeners(t *testing.T) {
	for text, want := range map[string]string{
		"$ ss -lntp\nState Recv-Q Send-Q Local Address:Port\nLISTEN 0 1 127.0.0.53%lo:53 0.0.0.0:* users:((\"resolved\",pid=4,fd=1))": "127.0.0.53 53 4 resolved whole",
		"$ sudo netstat -plnt\nProto Local Address\ntcp6 0 0 :::80 :::* LISTEN 12/nginx: master":                                      ":: 80 12 nginx whole",
		"$ netstat -an | grep LISTEN\ntcp46 0 0 *.443 *.* LISTEN":                                                                     "invalid IP 443 0 ",
		"PS C:\\> netstat -ano | findstr :80\n  TCP    0.0.0.0:80   0.0.0.0:0   LISTENING   4":                                        "0.0.0.0 80 4 ",
		"$ ss -lnt4\nState Local Address:Port\nLISTEN 0 1 0.0.0.0:22 0.0.0.0:*":                                                       "0.0.0.0 22 0 ",
		"$ lsof -i :443\nssh 41 me 3u IPv4 0x1 0t0 TCP localhost:https (LISTEN)":                                                      "127.0.0.1 443 41 ssh",
	} {
		host := readText(text).Host("")
		if len(host.Listeners) != 1 {
			t.Errorf("%s\ngot %+v", text, host.Listeners)
			continue
		}
		listener := host.Listeners[0]
		got := fmt.Sprintf("%s %d %d %s", listener.Address, listener.Port, listener.PID, listener.Program)
		if host.AllListeners != nil {
			got += " whole"
		}
		if got != want {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

func TestHereDocumentKeepsItsLineNumbers(t *testing.T) {
	facts := readText("$ ls\n$ kubectl apply -n shop -f - <<'EOF'\n> kind: Service\n> metadata:\n>   name: web\n> EOF\nservice/web created\n")
	service := facts.Services.Get(evidence.Ref{Kind: evidence.KindService, Namespace: "shop", Name: "web"})
	if service == nil {
		t.Fatal("no Service")
	}
	if diff := cmp.Diff(evidence.Source{Name: "t", Line: 3, Epoch: 1}, service.Source); diff != "" {
		t.Error(diff)
	}
}

func FuzzRead(f *testing.F) {
	f.Add("$ kubectl get po,svc,ep,ing,no,ev -A\n" + widePods)
	f.Add("$ ss -lnt\nLISTEN 0 1 *:80 *:*\n$ ps aux\na 1 2 3 4 5 6 7 8 9 ssh -L 1:a:2\n$ ssh a 'ip a'\n$ sudo -E timeout 3 docker ps\na :1-3->2/tcp")
	for _, cases := range []map[string]string{curlCases, stackCases, rulesetCases, lookupCases, requestCases, eventCases} {
		for text := range cases {
			f.Add(text)
		}
	}
	f.Fuzz(func(t *testing.T, text string) {
		lines := strings.Count(text, "\n") + 1
		if slices.ContainsFunc(readText(text).Attempts, func(a evidence.Attempt) bool { return a.Source.Line < 1 || a.Source.Line > lines || a.Outcome == "" }) {
			t.Error("an attempt has no outcome, or no place in the text")
		}
	})
}
