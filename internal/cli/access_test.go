package cli

import (
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
)

func TestOrigins(t *testing.T) {
	for text, want := range map[string]string{
		"pod/cart": "{Pod  cart} invalid IP", "po/shop/cart": "{Pod shop cart} invalid IP", "node/n1.test": "{Node  n1.test} invalid IP", "[fd00::1]": "{  } fd00::1",
	} {
		target := evidence.Target{Object: evidence.Ref{Kind: evidence.KindService, Name: "web"}}
		if err := setOrigin(&target, text); err != nil || fmt.Sprint(target.From, target.FromAddress) != want {
			t.Errorf("%s: got %v %v, %v", text, target.From, target.FromAddress, err)
		}
	}
}

func TestDNSNames(t *testing.T) {
	for text, want := range map[string]string{"Web.Shop.": "web.shop.", "_http._tcp.web": "_http._tcp.web", "a..b": "", "-a": "", "a:53": "", "": "", "10.0.0.1": ""} {
		if got, err := parseTarget("dns/" + text); got.target.Object.Name != want || (err != nil) != (want == "") {
			t.Errorf("%q: got %+v, %v", text, got.target.Object, err)
		}
	}
}

func TestWrongAccessFlags(t *testing.T) {
	live := newLiveRun(t, tokenUser, nil)
	for want, args := range map[string][]string{
		"give pod/[NAMESPACE/]NAME":    {"--from", "deploy/web"},
		"no valid name of a Pod":       {"--from", "pod/A B"},
		"no request comes from":        {"--from", "0.0.0.0"},
		"not both":                     {"--nodes", "--node-shell", "ssh {node}"},
		"need --nodes":                 {"--node-image", "a"},
		"no valid name of a namespace": {"--nodes", "--node-namespace", "a/b"},
		"must have {node}":             {"--node-shell", "ssh n1"},
		"no simple command":            {"--node-shell", "ssh {node} | cat"},
	} {
		if got := run(append(args, live.args...)...); got.exit != ExitUsage || !strings.Contains(got.stderr, want) {
			t.Errorf("%v: got %+v", args, got)
		}
	}
	if got := run("pod/web", "--from", "pod/cart"); !strings.Contains(got.stderr, "--from needs a URL") {
		t.Errorf("got %+v", got)
	}
}

func TestFilesNeedNoNodeAccess(t *testing.T) {
	args := []string{"svc/web", "-f", write(t, "a.yaml", serviceWithoutPods)}
	if got, want := run(append(args, "--node-shell", "no-such-program {node}")...), run(args...); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestABundleRemembersTheOriginOfItsOwnTarget(t *testing.T) {
	url := evidence.URL{Scheme: "http", Host: "a.test", Port: 80, Path: "/"}
	cart, address := evidence.Ref{Kind: evidence.KindPod, Namespace: "shop", Name: "cart"}, netip.MustParseAddr("192.0.2.1")
	for _, c := range []struct {
		given evidence.Target
		want  evidence.Ref
	}{
		{evidence.Target{URL: url}, cart},
		{evidence.Target{URL: url, From: evidence.Ref{Kind: evidence.KindPod, Name: "cart"}}, cart},
		{evidence.Target{URL: url, FromAddress: address}, evidence.Ref{}},
		{evidence.Target{Object: cart}, evidence.Ref{}},
	} {
		if inherit(&c.given, evidence.Target{URL: url, From: cart, NodeAccess: true}, true); c.given.From != c.want || !c.given.NodeAccess {
			t.Errorf("got %+v", c.given)
		}
	}
}
