package trace_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/trace"
)

// Whatever commands were not run on the nodes, the cause is the true one or none.
func TestLosingEvidenceBringsNoWrongCause(t *testing.T) {
	const name = "posts.blog.svc.cluster.local"
	reader := evidence.Ref{Kind: evidence.KindPod, Namespace: "blog", Name: "reader"}
	silent := resolver("10.2.0.10", "blog.svc.cluster.local svc.cluster.local cluster.local") + lookedUp(name, "timeout")
	requests := []scenario{
		{terminal: saw("timeout")},
		{terminal: clientAddress + saw("timeout")},
		{terminal: saw("504")},
		{terminal: silent, from: reader, target: "http://" + name},
		{terminal: silent, from: reader, object: evidence.Ref{Kind: evidence.KindDNSName, Namespace: "blog", Name: name}},
	}
	strict := []string{"rp_filter = 0", "rp_filter = 1"}
	faults := []struct {
		cause diagnosis.Code
		beta  []string
	}{
		{"", nil},
		{"", strict},
		{diagnosis.OverlayBlocked, rules("filter", "-A INPUT -p udp --dport 8472 -j DROP")},
		{diagnosis.OverlayStalePeer, append(strict, routeToAlpha, "")},
		{diagnosis.NodeForwardDropped, []string{":FORWARD ACCEPT", ":FORWARD DROP"}},
		{diagnosis.NodeIPForwardOff, []string{"ip_forward = 1", "ip_forward = 0"}},
	}
	random := rand.New(rand.NewPCG(7, 8))
	for range 200 {
		s, fault := requests[random.IntN(len(requests))], faults[random.IntN(len(faults))]
		commands := strings.Split(inside("alpha")+inside("beta", fault.beta...), "root@")[1:]
		commands = slices.DeleteFunc(commands, func(string) bool { return random.IntN(5) == 0 })
		s.more, s.terminal = clusterDNS, s.terminal+"root@"+strings.Join(commands, "root@")
		result := trace.Trace(s.evidence(t))
		checkContract(t, result)
		if causes := result.Report.Causes; result.Report.Verdict == diagnosis.Broken && causes[0].Code != fault.cause {
			t.Fatalf("%s, where the cause is %q: %s\n%s", causes[0].Code, fault.cause, causes[0].Summary, s.terminal)
		}
	}
}

// Text that is cut anywhere may mislead, and must still give a report.
func TestLosingLines(t *testing.T) {
	const name = "posts.blog.svc.cluster.local"
	reader := evidence.Ref{Kind: evidence.KindPod, Namespace: "blog", Name: "reader"}
	terminal := clientAddress + resolver("10.2.0.10", "svc.cluster.local") + lookedUp(name, "timeout") + onAlpha("timeout", rules("filter", "-A FORWARD -s 10.1.1.53/32 -j DROP")...)
	random := rand.New(rand.NewPCG(9, 10))
	thin := func(text string, oneIn int) string {
		return strings.Join(slices.DeleteFunc(strings.Split(text, "\n"), func(string) bool { return random.IntN(oneIn) == 0 }), "\n")
	}
	for range 100 {
		facts, url := scenario{more: thin(clusterDNS, 6), terminal: thin(terminal, 15)}.evidence(t)
		for _, target := range []evidence.Target{
			url,
			{URL: url.URL, From: evidence.Ref{Kind: evidence.KindNode, Name: "beta"}},
			{URL: evidence.URL{Scheme: "http", Host: name, Port: 80, Path: "/"}, From: reader},
			{Object: evidence.Ref{Kind: evidence.KindDNSName, Namespace: "blog", Name: name}},
		} {
			checkContract(t, trace.Trace(facts, target))
		}
	}
}
