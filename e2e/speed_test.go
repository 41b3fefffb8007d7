package e2e

import (
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/shell"
)

// seconds times a command on the client itself, so that entering its namespaces is not counted.
func seconds(b *testing.B, wantExit int, command ...string) float64 {
	b.Helper()
	done := onClient(b, "bash", "-c", "TIMEFORMAT=%R; time "+shell.Join(command...)+" >/dev/null 2>&1")
	elapsed, err := strconv.ParseFloat(strings.TrimSpace(done.stderr), 64)
	if err != nil || done.exit != wantExit {
		b.Fatalf("%s: exit %d, %s", command, done.exit, done.stderr)
	}
	return elapsed
}

func median(values []float64) float64 { return slices.Sorted(slices.Values(values))[len(values)/2] }

// BenchmarkHealthyTrace runs the two in turn, so that the ratio holds when the machine's speed drifts.
func BenchmarkHealthyTrace(b *testing.B) {
	needCluster(b)
	listPods := []string{"kubectl", "get", "pods", "-A"}
	seconds(b, 0, listPods...) // fills kubectl's discovery cache
	var traces, listings, ratios []float64
	for b.Loop() {
		trace, listing := seconds(b, 0, binary, healthyURL), seconds(b, 0, listPods...)
		traces, listings, ratios = append(traces, trace), append(listings, listing), append(ratios, trace/listing)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(traces), "lasthop-s")
	b.ReportMetric(median(listings), "kubectl-s")
	b.ReportMetric(median(ratios), "lasthop/kubectl")
}

// BenchmarkDroppedConnection is the worst case of waiting: the comparisons with other ports and nodes time out too.
func BenchmarkDroppedConnection(b *testing.B) {
	needCluster(b)
	const rule = "PREROUTING -p tcp --dport 30000:32767 -j DROP"
	must(b, "for node in n1 n2; do on $node iptables -t raw -A "+rule+"; done")
	b.Cleanup(func() { must(b, "for node in n1 n2; do on $node iptables -t raw -D "+rule+"; done") })
	b.Run("api", func(b *testing.B) { timeTrace(b, 3) })
	b.Run("nodes", func(b *testing.B) { timeTrace(b, 1, "--nodes") })
}

// BenchmarkLostBetweenNodes takes every step of a look inside: the rules, the counters of both nodes, and pings.
func BenchmarkLostBetweenNodes(b *testing.B) {
	needCluster(b)
	must(b, "between udp dport 8472")
	b.Cleanup(func() { must(b, "unblock") })
	timeTrace(b, 1, "--nodes")
}

func timeTrace(b *testing.B, wantExit int, flags ...string) {
	var traces []float64
	for b.Loop() {
		traces = append(traces, seconds(b, wantExit, append([]string{binary, healthyURL}, flags...)...))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(median(traces), "median-s")
	b.ReportMetric(slices.Max(traces), "slowest-s")
}
