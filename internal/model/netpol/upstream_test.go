package netpol_test

import (
	"cmp"
	"maps"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netpol"
	"github.com/lasthop/lasthop/internal/read"
)

// upstream holds netpol-analyzer's scenarios, each with the connections that it finds allowed.
const upstream = "../../../../shared/upstream/netpol"

var (
	protocols      = []string{"TCP", "UDP", "SCTP"}
	connectionLine = regexp.MustCompile(`(?m)^(\S+)\[\w+\] => (\S+)\[\w+\] : (.*)$`)
	anyNumber      = regexp.MustCompile(`\d+`)
)

func TestAgreesWithUpstream(t *testing.T) {
	lists, _ := filepath.Glob(filepath.Join(upstream, "*", "connlist_output.txt"))
	if len(lists) == 0 {
		t.Skip("needs netpol-analyzer's scenarios in", upstream)
	}
	total := 0
	for _, list := range lists {
		t.Run(filepath.Base(filepath.Dir(list)), func(t *testing.T) { total += compare(t, list) })
	}
	t.Logf("%d verdicts in %d scenarios", total, len(lists))
}

func compare(t *testing.T, list string) (verdicts int) {
	text, err := os.ReadFile(list)
	if err != nil {
		t.Fatal(err)
	}
	facts := load(t, filepath.Dir(list))
	lines, ends, allowed := connectionLine.FindAllStringSubmatch(string(text), -1), workloads(facts), map[[2]string]string{}
	outside := addressesToTry(lines)
	for _, address := range outside {
		ends[address.String()] = []netpol.End{{Address: address}}
	}
	for _, line := range lines {
		for _, from := range expand(line[1], outside) {
			for _, to := range expand(line[2], outside) {
				if allowed[[2]string{from, to}] = line[3]; ends[from] == nil || ends[to] == nil {
					t.Fatalf("the pods of %q were not read", line[0])
				}
			}
		}
	}
	// Upstream never lets an ipBlock match a pod. Without that knowledge, the model may only be less sure.
	exact, unsure := netpol.Cluster{Facts: facts, BlocksMatchPods: evidence.No}, netpol.Cluster{Facts: facts}
	ports := portsToTry(facts, slices.Collect(maps.Values(allowed)))
	for fromName, senders := range ends {
		for toName, receivers := range ends {
			if fromName == toName || senders[0].Pod == nil && receivers[0].Pod == nil {
				continue
			}
			for _, connection := range connections(senders, receivers, ports) {
				want := evidence.TruthOf(allows(allowed[[2]string{fromName, toName}], connection))
				got, guess := both(exact, connection), both(unsure, connection)
				if verdicts++; got != want || guess != want && guess != evidence.Unknown {
					t.Fatalf("%s => %s, %s %d: got %q and %q, want %q", fromName, toName, connection.Protocol, connection.Port, got, guess, want)
				}
			}
		}
	}
	return verdicts
}

func load(t *testing.T, folder string) *evidence.Evidence {
	reader := read.Reader{Namespace: "default"}
	if err := reader.Path(folder); err != nil {
		t.Fatal(err)
	}
	facts := &reader.Evidence
	facts.Listings = append(facts.Listings, evidence.Listing{Kind: evidence.KindNetworkPolicy})
	for _, workload := range facts.Workloads.All() {
		meta := evidence.Meta{Ref: evidence.Ref{Kind: evidence.KindPod, Namespace: workload.Namespace, Name: workload.Name}, Labels: workload.PodLabels, AllLabels: true}
		facts.Pods.Put(&evidence.Pod{Meta: meta, Spec: workload.Template})
	}
	for _, pod := range facts.Pods.All() {
		pod.Spec.Value.HostNetwork = false // upstream takes these for ordinary pods
		if ref := (evidence.Ref{Kind: evidence.KindNamespace, Name: pod.Namespace}); facts.Namespaces.Get(ref) == nil {
			facts.Namespaces.Put(&evidence.Namespace{Meta: evidence.Meta{Ref: ref, AllLabels: true}})
		}
	}
	return facts
}

// workloads groups the pods as upstream names them: by their direct owner.
func workloads(facts *evidence.Evidence) map[string][]netpol.End {
	ends := map[string][]netpol.End{}
	for _, pod := range facts.Pods.All() {
		name := pod.Namespace + "/" + cmp.Or(pod.Owner.Name, pod.Name)
		if pod.Owner.Kind == evidence.KindDeployment {
			name += "-" + pod.Labels["pod-template-hash"]
		}
		ends[name] = append(ends[name], netpol.End{Pod: pod})
	}
	return ends
}

func addressRange(name string) (first, last netip.Addr, isRange bool) {
	low, high, _ := strings.Cut(name, "-")
	first, _ = netip.ParseAddr(low)
	last, _ = netip.ParseAddr(high)
	return first, last, first.IsValid() && last.IsValid()
}

// addressesToTry is the ends of each range, and the addresses just beyond them.
func addressesToTry(lines [][]string) []netip.Addr {
	edges := []netip.Addr{netip.IPv4Unspecified()}
	for _, line := range lines {
		for _, name := range line[1:3] {
			if first, last, isRange := addressRange(name); isRange {
				edges = append(edges, first.Prev(), first, last, last.Next())
			}
		}
	}
	return slices.DeleteFunc(edges, func(edge netip.Addr) bool { return !edge.IsValid() })
}

// expand returns the addresses that a range holds, or a workload's own name.
func expand(name string, addresses []netip.Addr) (names []string) {
	first, last, isRange := addressRange(name)
	if !isRange {
		return []string{name}
	}
	for _, address := range addresses {
		if !address.Less(first) && !last.Less(address) {
			names = append(names, address.String())
		}
	}
	return names
}

// portsToTry is each port that anything names, and its neighbours. No answer can change between those.
func portsToTry(facts *evidence.Evidence, expected []string) []int {
	named := []int{2, 65534}
	for _, digits := range anyNumber.FindAllString(strings.Join(expected, " "), -1) {
		named = append(named, evidence.ParsePortRef(digits).Number)
	}
	for _, pod := range facts.Pods.All() {
		for _, port := range pod.Spec.Value.Ports() {
			named = append(named, port.Port)
		}
	}
	for _, policy := range facts.Policies.All() {
		none := &evidence.Isolation{}
		for _, rule := range slices.Concat(cmp.Or(policy.Spec.Ingress, none).Rules, cmp.Or(policy.Spec.Egress, none).Rules) {
			for _, ports := range rule.Ports {
				named = append(named, ports.Port.Number, ports.End)
			}
		}
	}
	var ports []int
	for _, port := range named {
		ports = append(ports, max(port-1, 1), max(port, 1), min(port+1, 65535))
	}
	slices.Sort(ports)
	return slices.Compact(ports)
}

func connections(senders, receivers []netpol.End, ports []int) []netpol.Connection {
	var all []netpol.Connection
	for _, from := range senders {
		for _, to := range receivers {
			for _, protocol := range protocols {
				for _, port := range ports {
					all = append(all, netpol.Connection{From: from, To: to, Protocol: protocol, Port: port})
				}
			}
		}
	}
	return all
}

// allows reads "All Connections" or "TCP 80,8080-8081,UDP 53".
func allows(ports string, connection netpol.Connection) bool {
	protocol := ""
	for item := range strings.SplitSeq(ports, ",") {
		if name, rest, found := strings.Cut(item, " "); found {
			protocol, item = name, rest
		}
		low, high, _ := strings.Cut(item, "-")
		first, _ := strconv.Atoi(low)
		last, _ := strconv.Atoi(cmp.Or(high, low))
		if protocol == connection.Protocol && first <= connection.Port && connection.Port <= last {
			return true
		}
	}
	return ports == "All Connections"
}

func both(cluster netpol.Cluster, connection netpol.Connection) evidence.Truth {
	egress, ingress := cluster.Judge(connection, netpol.Egress).Allowed, cluster.Judge(connection, netpol.Ingress).Allowed
	if egress == evidence.Yes || ingress == evidence.No {
		return ingress
	}
	return egress
}
