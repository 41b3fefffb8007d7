package trace_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/bundle"
	"github.com/lasthop/lasthop/internal/demo"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read"
	"github.com/lasthop/lasthop/internal/trace"
)

// checkContract holds a result to what every report promises.
func checkContract(t *testing.T, result trace.Result) {
	t.Helper()
	report := result.Report
	claims := len(report.Causes) > 0 && report.Causes[0].Confidence != diagnosis.Possible
	switch {
	case result.Err != nil:
	case claims != (report.Verdict == diagnosis.Broken), report.Verdict == diagnosis.Undetermined && len(report.Next) == 0:
		t.Fatalf("the verdict does not fit: %+v", report)
	case claims && (len(report.Causes[0].Fix) == 0 || len(report.Causes[0].Evidence) == 0):
		t.Fatalf("a cause has no fix or no evidence: %+v", report)
	}
}

// Live, the trace runs on every state in which only some answers have come in.
func TestHalfGatheredEvidence(t *testing.T) {
	for _, name := range demo.Names() {
		saved, err := demo.Open(name)
		if err != nil {
			t.Fatal(err)
		}
		traceParts(t, saved)
	}
}

func traceParts(t *testing.T, saved *bundle.Bundle) {
	t.Helper()
	random, whole := rand.New(rand.NewPCG(5, 6)), saved.Evidence
	for range 300 {
		facts, lost := &evidence.Evidence{Now: whole.Now, Cluster: whole.Cluster, Hosts: map[string]*evidence.Host{}}, map[evidence.Kind]bool{}
		keepSome(random, &whole.Nodes, &facts.Nodes, lost)
		keepSome(random, &whole.Pods, &facts.Pods, lost)
		keepSome(random, &whole.Services, &facts.Services, lost)
		keepSome(random, &whole.Endpoints, &facts.Endpoints, lost)
		keepSome(random, &whole.Workloads, &facts.Workloads, lost)
		keepSome(random, &whole.Ingresses, &facts.Ingresses, lost)
		keepSome(random, &whole.IngressClasses, &facts.IngressClasses, lost)
		facts.Listings = slices.DeleteFunc(slices.Clone(whole.Listings), func(l evidence.Listing) bool { return lost[l.Kind] })
		facts.Attempts = slices.DeleteFunc(slices.Clone(whole.Attempts), func(evidence.Attempt) bool { return random.IntN(3) == 0 })
		facts.Hosts[""] = whole.Hosts[""]
		checkContract(t, trace.Trace(facts, saved.Target))
	}
}

func FuzzTrace(f *testing.F) {
	f.Add(healthyCluster, saw("502")+listeningOn("80"))
	f.Add(healthyCluster, "$ cat /etc/hosts\n127.0.0.1 blog.test\n"+curl(blogURL, "go 404")+"$ lsof -i\nssh 7 TCP *:31080 (LISTEN)\n$ ps -p 7 -o args=\nkubectl port-forward -n blog svc/posts 31080:80\n")
	f.Add(manifests, serviceTable+noEndpoints+podTable("", "0/1", "Pending", "")+saw("timeout"))
	f.Fuzz(func(t *testing.T, cluster, terminal string) {
		reader := read.Reader{Namespace: "blog"}
		for _, text := range []string{cluster, terminal} {
			_ = reader.Stream("input", strings.NewReader(text)) // what was read before an error is traced too
		}
		targets := []evidence.Target{
			{URL: evidence.URL{Scheme: "http", Host: "blog.test", Port: 31080, Path: "/"}},
			{URL: evidence.URL{Scheme: "https", Host: "blog.test", Port: 443, Path: "/"}},
		}
		for kind, name := range map[evidence.Kind]string{evidence.KindService: "posts", evidence.KindIngress: "site", evidence.KindPod: "posts-1", evidence.KindDeployment: "posts"} {
			targets = append(targets, evidence.Target{Object: evidence.Ref{Kind: kind, Namespace: "blog", Name: name}})
		}
		for _, target := range targets {
			checkContract(t, trace.Trace(&reader.Evidence, target))
		}
	})
}
