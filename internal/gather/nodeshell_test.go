package gather

import (
	"context"
	"errors"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
)

// fakeAccess has the ways into a node, and that node's programs.
var fakeAccess = map[string]string{
	"ssh":    `[ "$1" = root@n1 ] || { echo "Could not resolve hostname" >&2; exit 255; }; shift; exec sh -c "$*"`,
	"ssh-n":  `exec ssh "$@" </dev/null`,
	"docker": `shift; if [ "$1" = -i ]; then shift; else exec </dev/null; fi; shift; exec "$@"`,
	"deaf":   `shift; exec "$@" </dev/null`,
	"cut":    `shift; "$@" | head -n 4`,
	"hang":   `cd "${0%/*}"; (trap 'touch ended; exit' TERM; touch started; sleep 600 & wait) & wait`,
	"ping":   `echo '64 bytes from 192.0.2.1: seq=0'`,
	"tcpdump": `trap 'echo 1 packet captured; exit' TERM; echo 'listening on any' >&2
		echo '10:00:00.1 e0 Out IP 192.0.2.9 > 192.0.2.1: ICMP echo request'; while sleep 0.1; do :; done`,
}

func throughShell(t *testing.T, prefix string) (live *Live, folder string) {
	t.Helper()
	folder = programs(t, fakeAccess)
	t.Setenv("PATH", folder+":"+os.Getenv("PATH"))
	access, err := NewNodeShell(prefix, os.Getenv, time.Minute)
	if err != nil {
		t.Fatal(err)
	}
	return &Live{Nodes: access}, folder
}

var pingFromFirstNode = evidence.Ping{From: firstNode, To: netip.MustParseAddr("192.0.2.1"), Size: 1400}

func TestEveryKindOfNodeShell(t *testing.T) {
	for _, prefix := range []string{"ssh 'root@{node}'", "ssh-n root@{node}", "docker exec {node}", "deaf {node}"} {
		live, _ := throughShell(t, prefix)
		facts, err := live.Answer(t.Context(), pingFromFirstNode)
		want := evidence.Attempt{
			Aim: evidence.Aim{Way: evidence.Echo, Address: pingFromFirstNode.To, Size: 1400}, From: "n1", Outcome: evidence.Connected, Source: evidence.Source{Name: "node n1"},
		}
		if err != nil || len(facts.Attempts) != 1 || facts.Attempts[0] != want {
			t.Errorf("%s: got %+v, %v", prefix, facts.Attempts, err)
		}
	}
}

func TestANodeShellThatFailsSaysWhy(t *testing.T) {
	for _, c := range [][3]string{
		{"ssh root@{node}", "n2", "Could not resolve hostname"},
		{"ssh root@{node}", "n1;reboot", "no valid name"},
		{"ssh {node}", "-oProxyCommand=x", "no valid name"},
		{"no-such-program {node}", "n1", "not found"},
		{"cut {node}", "n1", "ended early"},
	} {
		live, _ := throughShell(t, c[0])
		if _, err := live.Answer(t.Context(), evidence.Ping{From: evidence.OnNode(c[1]), To: pingFromFirstNode.To}); err == nil || !strings.Contains(err.Error(), c[2]) {
			t.Errorf("%v: got %v", c, err)
		}
	}
}

func TestAnInterruptEndsTheChildrenOfANodeShell(t *testing.T) {
	live, folder := throughShell(t, "hang {node}")
	ctx, interrupt := context.WithTimeout(t.Context(), time.Minute)
	defer interrupt()
	await := func(ctx context.Context, name string) bool {
		for ; ctx.Err() == nil; pause(ctx, time.Millisecond) {
			if _, err := os.Stat(filepath.Join(folder, name)); err == nil {
				return true
			}
		}
		return false
	}
	go func() { _, _ = live.Answer(ctx, pingFromFirstNode) }()
	await(ctx, "started")
	interrupt()
	later, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	if err := live.Nodes.Close(); err != nil || !await(later, "ended") {
		t.Errorf("the child was not told to end (%v)", err)
	}
}

func TestAWatchKeepsOnlyTheGrowthOfTheNodesThatAnswer(t *testing.T) {
	live, _ := throughShell(t, "ssh root@{node}")
	watch := evidence.Watch{Nodes: []string{"n1", "n2"}, Request: pingFromFirstNode}
	facts, err := live.Answer(t.Context(), watch)
	watched := facts.Watches[watch.Key()]
	if _, sampled := watched.Nodes["n1"].Totals["lo.sent"]; err != nil || !sampled || !watched.Served || len(watched.Nodes) != 1 || len(facts.Hosts)+len(facts.Attempts) > 0 {
		t.Errorf("got %+v, %v", facts, err)
	}
	// A slow machine may outlast the capture, which is then left out.
	if packets := watched.Nodes["n1"].Packets; packets != nil && len(packets.Items) != 1 {
		t.Errorf("captured %+v", packets)
	}
}

func TestWithoutAccessAllNodeQuestionsShareOneReason(t *testing.T) {
	for _, question := range []evidence.Question{
		evidence.Inspect{Node: "n1"}, evidence.NameSettings{Of: firstNode}, pingFromFirstNode, evidence.Watch{Nodes: []string{"n1", "n2"}, Request: pingFromFirstNode},
	} {
		if _, err := (&Live{}).Answer(t.Context(), question); !errors.Is(err, errNoNodeAccess) {
			t.Errorf("%s: %v", question.Topic(), err)
		}
	}
}
