package transcript

import (
	"fmt"
	"strings"
	"testing"
)

const (
	bindServer    = "Server:\t\t10.0.0.2\nAddress:\t10.0.0.2#53\n\n"
	busyboxServer = "Server:\t\t10.0.0.2\nAddress:\t10.0.0.2:53\n\n"
)

var lookupCases = map[string]string{
	"$ nslookup a\n" + busyboxServer + "** server can't find a.x: NXDOMAIN\nName:\ta.svc\nAddress: 10.1.0.1":               "a 10.0.0.2 found [10.1.0.1] a.svc searched",
	"$ nslookup a\nServer: 10.0.0.2\nAddress 1: 10.0.0.2 dns\n\nName: a\nAddress 1: 10.1.0.1 a.svc":                        "a 10.0.0.2 found [10.1.0.1] searched",
	"$ nslookup a\nServer: 10.0.0.2\nAddress 1: 10.0.0.2\n\nnslookup: can't resolve 'a'":                                   "a 10.0.0.2 [] searched",
	"$ nslookup A.\n" + bindServer + "** server can't find a: NXDOMAIN":                                                    "a 10.0.0.2 no-such-name []",
	"$ nslookup a.\n;; communications error to 10.0.0.1#53: timed out\n" + bindServer + "** server can't find a: NXDOMAIN": "a 10.0.0.2 no-such-name []",
	"$ nslookup a.\n" + bindServer + "** server can't find a: SERVFAIL":                                                    "a 10.0.0.2 server-failure []",
	"$ nslookup a.\n" + bindServer + "*** Can't find a: No answer":                                                         "a 10.0.0.2 no-address []",
	"$ nslookup a.\n" + busyboxServer: "a 10.0.0.2 no-address []",
	"$ nslookup a.\nnslookup: write to '10.0.0.2': Connection refused\n;; connection timed out; no servers could be reached":                                                "a 10.0.0.2 server-closed []",
	"$ nslookup a. 10.0.0.2\n;; connection timed out; no servers could be reached":                                                                                          "a 10.0.0.2 server-silent []",
	"$ nslookup a.\n;; reply from unexpected source: 10.1.0.3#53, expected 10.0.0.2#53\n;; connection timed out":                                                            "a 10.0.0.2 wrong-source []",
	"$ dig a.\n;; UDP setup with 10.0.0.2#53(10.0.0.2) for a failed: network unreachable.":                                                                                  "a 10.0.0.2 server-unreachable []",
	"$ dig a.\n;; status: NOERROR\n;; ANSWER SECTION:\na. 5 IN CNAME b.\nb. 5 IN A 10.1.0.1\n;; ADDITIONAL SECTION:\nns. 5 IN A 10.1.0.9\n;; SERVER: 10.0.0.2#53(10.0.0.2)": "a 10.0.0.2 found [10.1.0.1] b",
	"$ dig +short +search @10.0.0.2 w\nb.\n10.1.0.1":                                                                                                                        "w 10.0.0.2 found [10.1.0.1] searched",
	"$ host a. 10.0.0.2\nName: 10.0.0.2\nAddress: 10.0.0.2#53\na has IPv6 address fd00::1":                                                                                  "a 10.0.0.2 found [fd00::1]",
	"$ host a. 10.0.0.2\nHost a not found: 3(NXDOMAIN)":                                                                                                                     "a 10.0.0.2 no-such-name []",
	"$ dig +short w\n":                                            "",
	"$ dig w SRV\n;; status: NOERROR":                             "",
	"$ nslookup 10.1.0.1\n" + bindServer:                          "",
	"$ nslookup a | grep can\n** server can't find a.x: NXDOMAIN": "",
	"$ nslookup -type=a a\nUsage: nslookup [HOST] [SERVER]":       "",
}

func TestLookups(t *testing.T) {
	for text, want := range lookupCases {
		got := ""
		for _, lookup := range readText(text).Host("").Lookups {
			got += fmt.Sprintln(lookup.Name, lookup.Server, lookup.Result, lookup.Addresses, lookup.Found)
			if lookup.Searched {
				got += "searched"
			}
			if (lookup.Failure == "") == (len(lookup.Addresses) == 0) {
				t.Errorf("%s\nhas the failure %q", text, lookup.Failure)
			}
		}
		if got = strings.Join(strings.Fields(got), " "); got != want {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}

const (
	gnuConnecting     = "Connecting to a (a)|10.1.0.1|:80... "
	busyboxConnecting = "Connecting to a (10.1.0.1:80)\n"
)

var requestCases = map[string]string{
	"$ wget -O- a\n" + gnuConnecting + "connected.\nHTTP request sent, awaiting response... 302 Found\n" + gnuConnecting + "failed: Connection refused.": "direct 10.1.0.1:80 answered 302",
	"$ wget -T 2 a\n" + gnuConnecting + "connected.\nHTTP request sent, awaiting response... Read error (Connection timed out) in headers.":              "direct 10.1.0.1:80 silent 0",
	"$ wget a\n" + gnuConnecting + "failed: No route to host.":                                                                                           "direct 10.1.0.1:80 unreachable 0",
	"$ timeout 2 wget a\n" + gnuConnecting + "^C":                                                                                                        "direct 10.1.0.1:80 timed-out 0",
	"$ wget -S a\n" + busyboxConnecting + "  HTTP/1.1 503 Service Unavailable\n  Server: x":                                                              "direct 10.1.0.1:80 answered 503",
	"$ wget --spider a\n" + busyboxConnecting + "remote file exists":                                                                                     "direct 10.1.0.1:80 answered 200",
	"$ wget -qO- 10.1.0.1:81\nwget: can't connect to remote host (10.1.0.1): Connection refused":                                                         "direct 10.1.0.1:81 refused 0",
	"$ timeout 3 wget -qO- 10.1.0.1\ncommand terminated with exit code 143":                                                                              "direct 10.1.0.1:80 timed-out 0",
	"$ wget -qO - --timeout=2 10.1.0.1\nwget: download timed out":                                                                                        "direct 10.1.0.1:80 timed-out 0",
	"$ wget a\nwget: bad address 'a'":                                                                                                                    "direct invalid IP:80 unresolved 0",
	"$ wget a\nConnecting to 10.9.0.1:3128... failed: Connection refused.":                                                                               "proxy invalid IP:80 proxy-failed 0",
	"$ wget -qO- a\nthe page says: connection refused":                                                                                                   "",
	"$ wget -T 2 a\nSegmentation fault":                                                                                                                  "",
	"$ nc -zv a 80\nConnection to a (10.1.0.1) 80 port [tcp/http] succeeded!":                                                                            "direct 10.1.0.1:80 connected 0",
	"$ nc -zvw 2 a 80\na (10.1.0.1:80) open":                                                                                                             "direct 10.1.0.1:80 connected 0",
	"$ nc -zv 10.1.0.1 80\nnc: connect to 10.1.0.1 port 80 (tcp) timed out: Operation now in progress":                                                   "direct 10.1.0.1:80 timed-out 0",
	"$ nc -zv a 80\na [10.1.0.1] 80 (http) : Connection refused":                                                                                         "direct 10.1.0.1:80 refused 0",
	"$ nc -zv 10.1.0.1 80\nNcat: No route to host.":                                                                                                      "direct 10.1.0.1:80 unreachable 0",
	"$ nc -zvu 10.1.0.1 53\nConnection to 10.1.0.1 53 port [udp/domain] succeeded!":                                                                      "",
	"$ nc -z 10.1.0.1 80\nnc: invalid option -- 'z'\n\t-w SEC\tConnect timeout":                                                                          "",
	"$ ping -c1 a\nPING a (10.1.0.1): 56 data bytes\n64 bytes from 10.1.0.1: seq=0 ttl=64":                                                               "echo 10.1.0.1:0 connected 84",
	"$ ping -M do -s 1400 10.1.0.1\n2 packets transmitted, 0 received, 100% packet loss":                                                                 "echo 10.1.0.1:0 timed-out 1428",
	"$ ping -s1500 fd00::1\nping: local error: message too long, mtu=1500\n1 packets transmitted, 0 received":                                            "echo fd00::1:0 unreachable 1548",
	"$ ping 10.1.0.1\nping: permission denied (are you root?)":                                                                                           "",
	"$ curl -im2 10.1.0.1\nHTTP/1.1 200 OK\n\ncurl: (28) Operation timed out after 2001 milliseconds with 9 out of 99 bytes received":                    "direct 10.1.0.1:80 cut 0",
}

func TestRequests(t *testing.T) {
	for text, want := range requestCases {
		got := ""
		for _, a := range readText(text).Attempts {
			got += fmt.Sprintf("%s %s:%d %s %d", a.Way, a.Address, a.Port, a.Outcome, a.Reply.Status+a.Size)
		}
		if got != want {
			t.Errorf("%s\ngot %q, want %q", text, got, want)
		}
	}
}
