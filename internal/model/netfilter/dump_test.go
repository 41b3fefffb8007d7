package netfilter_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lasthop/lasthop/internal/model/netfilter"
)

// saved is the text that a bundle would hold.
func saved(t *testing.T, dump *netfilter.Dump) string {
	t.Helper()
	data, err := json.Marshal(dump)
	var fields struct{ Text string }
	if err != nil || json.Unmarshal(data, &fields) != nil {
		t.Fatalf("cannot save the dump: %v, %s", err, data)
	}
	return fields.Text
}

func TestCommentsLoseCredentials(t *testing.T) {
	for text, want := range map[string]string{
		`-A INPUT -m comment --comment "vpn password: \"hunter2\"" -j DROP`:   `-A INPUT -m comment --comment "[redacted]" -j DROP`,
		`-A INPUT -m comment --comment token=abc -j DROP`:                     `-A INPUT -m comment --comment "[redacted]" -j DROP`,
		"drop comment \"see https://me:pw@example.test\"\naccept":             "drop comment \"[redacted]\"\naccept",
		`add office 10.0.0.1 comment "Bearer abcdefgh12345678"`:               `add office 10.0.0.1 comment "[redacted]"`,
		`-A KUBE-SERVICES -m comment --comment "auth/token:https cluster IP"`: "",
		`-A INPUT -m comment --comment "keycloak and its secrets" -j DROP`:    "",
	} {
		if want == "" {
			want = text
		}
		if got := saved(t, netfilter.Parse(netfilter.IPTablesNft, text)); got != want {
			t.Errorf("saved %s, want %s", got, want)
		}
	}
}

func TestWarningsLeaveLinesWhole(t *testing.T) {
	const warning = "# Warning: table ip nat is managed by iptables-nft, do not touch!\n"
	got := saved(t, netfilter.Parse(netfilter.Nft, warning+"tcp dp"+warning+warning+"ort 80 drop\n}\n"))
	if want := warning + "tcp dport 80 drop\n" + warning + warning + "}\n"; got != want {
		t.Errorf("saved %q, want %q", got, want)
	}
}

func TestGrownSince(t *testing.T) {
	const iptables = "*filter\n:INPUT DROP [%d:0]\n%s[%d:0] -A INPUT -j DROP\n[7:0] -A INPUT -j LOG\n[%d:0] -A INPUT -j RETURN\nCOMMIT\n"
	const nft = "table ip t {\nchain c {\ncounter packets %d bytes 9 drop # handle %d\n}\n}\n"
	for name, test := range map[string]struct {
		tool          netfilter.Tool
		before, after string
		want          map[string]uint64
	}{
		"a rule added, and a counter reset": {
			netfilter.IPTablesNft, fmt.Sprintf(iptables, 1, "", 2, 50), fmt.Sprintf(iptables, 2, "[9:0] -A INPUT -j ACCEPT\n", 5, 4),
			map[string]uint64{" filter INPUT -P INPUT DROP": 1, " filter INPUT -A INPUT -j DROP": 3, " filter INPUT -A INPUT -j RETURN": 4},
		},
		"no counters at first": {netfilter.IPTablesNft, "*filter\n-A INPUT -j DROP", "*filter\n[5:0] -A INPUT -j DROP", map[string]uint64{}},
		"nft":                  {netfilter.Nft, fmt.Sprintf(nft, 1, 2), fmt.Sprintf(nft, 4, 3), map[string]uint64{"ip t c counter drop": 3}},
	} {
		data, err := json.Marshal(netfilter.Parse(test.tool, test.before))
		var before netfilter.Dump
		if err != nil || json.Unmarshal(data, &before) != nil {
			t.Fatalf("%s: cannot save and load the dump: %v", name, err)
		}
		if diff := cmp.Diff(test.want, netfilter.Parse(test.tool, test.after).GrownSince(&before)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}
