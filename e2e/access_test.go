package e2e

import (
	"context"
	"fmt"
	"net/http"
	"net/netip"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/client-go/tools/clientcmd"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/gather"
	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// onClientVariable is set in a copy of this test program that runs on the client.
const onClientVariable = "LASTHOP_E2E_ON_CLIENT"

const accessObjects = `
apiVersion: v1
kind: Namespace
metadata: {name: access-guarded, labels: {pod-security.kubernetes.io/enforce: baseline}}
---
# Its PATH leads to no program, as in an image that has none but its own.
apiVersion: v1
kind: Pod
metadata: {name: no-shell, namespace: shop}
spec:
  nodeName: n2
  terminationGracePeriodSeconds: 0
  containers:
  - {name: app, image: "busybox:1.35", command: [/bin/sleep, "300"], env: [{name: PATH, value: /none}, {name: no_proxy, value: .test}]}
`

const listLeftovers = "k get jobs,pods -A -l app.kubernetes.io/name=lasthop -o name"

func wantNothingLeft(t *testing.T) {
	t.Helper()
	if left := try(t, listLeftovers); left.stdout != "" || left.exit != 0 {
		t.Errorf("left behind: %s%s", left.stdout, left.stderr)
	}
}

// TestAccessLeavesNothing drops the NodePort on a node, so that a trace has to look inside it.
func TestAccessLeavesNothing(t *testing.T) {
	needCluster(t)
	const rule = "PREROUTING -t raw -p tcp --dport 30080 -j DROP"
	must(t, "on n1 iptables -I "+rule)
	t.Cleanup(func() { must(t, "on n1 iptables -D "+rule) })
	// signalled sends a signal once the trace has a pod, and prints its exit status.
	signalled := func(signal, timeout string) outcome {
		return onClient(t, "sh", "-c", `"$@" >/dev/null & until kubectl get pods -A -l app.kubernetes.io/name=lasthop -o name | grep -q .; do kill -0 $! || exit; done
			kill -`+signal+` $!; wait $!; echo $?`, "sh", binary, healthyURL, "--nodes", "--timeout", timeout)
	}
	wantRuleFound := func(t *testing.T, got outcome) {
		if got.exit != 1 || !strings.Contains(got.stdout, "--dport 30080 -j DROP") {
			t.Errorf("got %+v", got)
		}
		wantNothingLeft(t)
	}
	t.Run("after success", func(t *testing.T) { wantRuleFound(t, onClient(t, binary, healthyURL, "--nodes")) })
	t.Run("with a shell", func(t *testing.T) {
		// rig reaches the nodes only from outside the client's own processes, so this enters its network alone.
		wantRuleFound(t, try(t, `ip netns exec "${RIG_NAME:-lasthop}-client" env no_proxy='*' NO_PROXY='*' KUBECONFIG="$(on client printenv KUBECONFIG)" `+
			binary+" "+healthyURL+" --resolve web.example.test:30080:"+firstNode.String()+" --node-shell './rig on {node}'"))
	})
	t.Run("after an interrupt", func(t *testing.T) {
		if got := signalled("INT", "30s"); got.stdout != "130\n" {
			t.Errorf("got %+v", got)
		}
		wantNothingLeft(t)
	})
	t.Run("after kill -9", func(t *testing.T) {
		if got := signalled("KILL", "4s"); got.stdout != "137\n" {
			t.Errorf("got %+v", got)
		}
		settle(t, `left=$(`+listLeftovers+`); [ -z "$left" ]`, true)
	})
}

// TestAccessAnswers runs TestAccessOnClient where the cluster can be reached.
func TestAccessAnswers(t *testing.T) {
	needCluster(t)
	t.Cleanup(func() { must(t, "k delete --wait=false -f - <<'EOF'"+accessObjects+"EOF") })
	must(t, "k wait --for delete namespace/access-guarded\nk apply -f - <<'EOF'"+accessObjects+"EOF\nk -n shop wait --for condition=Ready pod/no-shell")
	self, _ := os.Executable()
	done := onClient(t, "env", "LASTHOP_E2E=", onClientVariable+"=1", self, "-test.run", "^TestAccessOnClient$", "-test.v", "-test.parallel", "8")
	if t.Log(done.stdout, done.stderr); done.exit != 0 || !strings.Contains(done.stdout, "--- PASS: TestAccessOnClient ") {
		t.Fail()
	}
	wantNothingLeft(t)
}

const accessWait = 3300 * time.Millisecond

type asker struct {
	*testing.T
	live *gather.Live
}

// newAsker has no node access if namespace is empty.
func newAsker(t *testing.T, image, namespace string) asker {
	config, err := clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG"))
	if err != nil {
		t.Fatal(err)
	}
	cluster, err := gather.Connect(config, accessWait)
	if err != nil {
		t.Fatal(err)
	}
	live := &gather.Live{Cluster: cluster, Prober: &gather.Prober{Wait: accessWait / 2}}
	if namespace != "" {
		live.Nodes = gather.NewNodeJobs(t.Context(), cluster, image, namespace)
		t.Cleanup(func() {
			if err := live.Nodes.Close(); err != nil {
				t.Error(err)
			}
		})
	}
	return asker{t, live}
}

func (a asker) ask(question evidence.Question) *evidence.Evidence {
	a.Helper()
	ctx, cancel := context.WithTimeout(a.Context(), scriptLimit)
	defer cancel()
	facts, err := a.live.Answer(ctx, question)
	if err != nil {
		a.Fatalf("%s: %v", question.Topic(), err)
	}
	return facts
}

func (a asker) wantRefusal(question evidence.Question, reason string) {
	a.Helper()
	if _, err := a.live.Answer(a.Context(), question); err == nil || !strings.Contains(err.Error(), reason) {
		a.Errorf("%s: got %v, want %q", question.Topic(), err, reason)
	}
}

func (a asker) pod(name string) evidence.Vantage {
	ref := evidence.Ref{Kind: evidence.KindPod, Namespace: "shop", Name: name}
	pod := a.ask(evidence.Just(ref)).Pods.Get(ref)
	return evidence.Vantage{Ref: ref, Node: pod.Node, Address: pod.Addresses[0]}
}

var (
	firstNode  = netip.MustParseAddr("10.129.254.11")
	clusterDNS = netip.MustParseAddr("10.96.0.10")
	// The switch has this address and forwards nothing, so a packet for any other beyond it is lost in silence.
	gateway, beyondGateway = netip.MustParseAddr("203.0.113.1"), netip.MustParseAddr("198.51.100.1")
	throughNodePort        = evidence.Aim{Way: evidence.Direct, Address: firstNode, Port: 30080, Scheme: evidence.HTTP, Name: "web.example.test", Host: "web.example.test", Path: "/"}
	inspectSecondNode      = evidence.Inspect{Node: "n2", Part: evidence.NetworkPart}
)

func TestAccessOnClient(t *testing.T) {
	if os.Getenv(onClientVariable) == "" {
		t.Skip("is run by TestAccessAnswers")
	}
	jobs := newAsker(t, gather.DefaultNodeImage, gather.SystemNamespace).live
	for name, test := range map[string]func(*testing.T){
		"a node":        func(t *testing.T) { asker{t, jobs}.wantNodeRead() },
		"a watch":       func(t *testing.T) { asker{t, jobs}.wantRequestWatched() },
		"from a node":   func(t *testing.T) { asker{t, jobs}.wantRequestsFrom(evidence.OnNode("n2")) },
		"from a pod":    func(t *testing.T) { a := newAsker(t, "", ""); a.wantPodAnswers(a.pod("cart")) },
		"with no shell": func(t *testing.T) { a := (asker{t, jobs}); a.wantPodAnswers(a.pod("no-shell")) },
		"and no node": func(t *testing.T) {
			a := newAsker(t, "", "")
			a.wantRefusal(evidence.NameSettings{Of: a.pod("no-shell")}, "no shell: give --nodes")
		},
		"Pod Security": func(t *testing.T) {
			newAsker(t, gather.DefaultNodeImage, "access-guarded").wantRefusal(inspectSecondNode, "Pod Security")
		},
		"an image to pull": func(t *testing.T) {
			newAsker(t, "127.0.0.1:1/absent:1", gather.SystemNamespace).wantRefusal(inspectSecondNode, "cannot pull the image")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func (a asker) wantNodeRead() {
	host := a.ask(inspectSecondNode).Host("n2")
	host.Merge(a.ask(evidence.Inspect{Node: "n2", Part: evidence.PluginPart}).Host("n2"))
	stack, tunnel := host.Stack, host.Stack.Link("flannel.1")
	for what, seen := range map[string]bool{
		"the tunnel":   tunnel != nil && tunnel.Tunnel != nil && tunnel.Source == evidence.Source{Name: "node n2"},
		"routes":       stack.Routes != nil && stack.Routes6 != nil && stack.AllTables && stack.RoutingRules != nil && stack.RoutingRules6 != nil,
		"its peer":     stack.Neighbours != nil && stack.Peers["flannel.1"] != nil && len(stack.Peers["flannel.1"].Items) == 1,
		"its features": stack.Features["flannel.1"].Settings["tx-checksum-ip-generic"] != "",
		"sysctls":      stack.Sysctls["net.ipv4.ip_forward"].Value == "1" && stack.Sysctls["net.ipv4.conf.flannel/1.rp_filter"].Value != "",
		"rulesets":     stack.Rulesets[netfilter.IPTablesNft] != nil && stack.Rulesets[netfilter.IPTablesLegacy] != nil && stack.Rulesets[netfilter.Nft] != nil,
		"the kubelet":  host.AllListeners != nil && slices.ContainsFunc(host.Listeners, func(l evidence.Listener) bool { return l.Port == 10250 }),
		"its resolver": host.Resolver != nil && slices.Contains(host.Resolver.Servers, gateway),
		"its subnet":   stack.Files[evidence.SubnetFile].Settings["flannel_subnet"] != "",
		"its plugins":  strings.HasPrefix(stack.Files[evidence.CNIConfigFolder+"/10-flannel.conflist"].Settings["plugins"], "flannel"),
		"its leases":   stack.Folders[evidence.CNILeaseFolder+"/cbr0"] != nil && stack.Folders[evidence.CNIPluginFolder] != nil,
	} {
		if !seen {
			a.Errorf("not seen: %s", what)
		}
	}
}

func (a asker) wantRequestWatched() {
	watch := evidence.Watch{Nodes: []string{"n1", "n2"}, Request: evidence.Probe{Aim: throughNodePort}, Ports: []int{30080, 8000}}
	watched := a.ask(watch).Watches[watch.Key()]
	for _, node := range watch.Nodes {
		growth := watched.Nodes[node]
		if !watched.Served || growth.Totals["flannel.1.sent"] == 0 || growth.Rules[netfilter.IPTablesNft] == nil || growth.Connections == nil || len(growth.Connections.Items) == 0 {
			a.Errorf("%s: served is %v, with %+v", node, watched.Served, growth)
		}
	}
}

func (a asker) wantPodAnswers(pod evidence.Vantage) {
	host := a.ask(evidence.NameSettings{Of: pod}).Host(pod.HostName())
	if !slices.Contains(host.Resolver.Servers, clusterDNS) || len(host.HostsFile) == 0 || (len(host.ProxyVariables) == 1) != (pod.Name == "no-shell") {
		a.Errorf("got %+v", host)
	}
	a.wantRequestsFrom(pod)
}

func (a asker) wantRequestsFrom(from evidence.Vantage) {
	bare := func(address netip.Addr, port int) evidence.Probe {
		return evidence.Probe{Aim: evidence.Aim{Way: evidence.Direct, Address: address, Port: port}, From: from}
	}
	for _, c := range []struct {
		question evidence.Question
		want     any
	}{
		{evidence.Probe{Aim: throughNodePort, From: from}, "answered OK"},
		{bare(firstNode, 10250), evidence.Connected},
		{bare(firstNode, 9), evidence.Refused},
		{bare(beyondGateway, 80), evidence.TimedOut},
		{evidence.Ping{From: from, To: firstNode, Size: 1400}, evidence.Connected},
		{evidence.Query{From: from, Name: "web.shop.svc.cluster.local", Server: clusterDNS}, evidence.NameFound},
		{evidence.Query{From: from, Name: "gone.shop.svc.cluster.local", Server: clusterDNS}, evidence.NoSuchName},
		{evidence.Query{From: from, Name: "web.shop.svc.cluster.local", Server: firstNode}, evidence.ServerClosed},
	} {
		facts, got := a.ask(c.question), ""
		for _, attempt := range facts.Attempts {
			if got += string(attempt.Outcome); attempt.Reply.Status != 0 {
				got += " " + http.StatusText(attempt.Reply.Status)
			}
		}
		for _, lookup := range facts.Host(from.HostName()).Lookups {
			got += string(lookup.Result)
		}
		if got != fmt.Sprint(c.want) {
			a.Errorf("%s: got %q, want %q", c.question.Topic(), got, c.want)
		}
	}
}
