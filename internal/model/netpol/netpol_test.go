package netpol_test

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netpol"
	"github.com/lasthop/lasthop/internal/read"
)

const pods = `
- {kind: Pod, metadata: {name: db, namespace: data, labels: {app: db}}, spec: {containers: [{name: c, ports: [{name: sql, containerPort: 5432}]}]}}
- {kind: Pod, metadata: {name: api, namespace: front, labels: {app: api}}, spec: {containers: [{name: c}]}, status: {podIP: 10.1.2.3}}
- {kind: Pod, metadata: {name: agent, namespace: data, labels: {app: agent}}, spec: {hostNetwork: true, containers: [{name: c}]}}
`

// The upstream scenarios cover what is decided. These are mostly the cases that are not.
func TestIngress(t *testing.T) {
	const allowed, denied = netpol.Doubt(-1), netpol.NoDoubt
	for _, c := range []struct {
		name, spec, from, maskedBy string
		want                       netpol.Doubt
	}{
		{"no types means ingress", "podSelector: {}", "api", "", denied},
		{"egress rules alone close ingress too", "egress: [{}]", "api", "", denied},
		{"egress only", "policyTypes: [Egress]", "api", "", allowed},
		{"another pod's policy", "podSelector: {matchExpressions: [{key: app, operator: NotIn, values: [db]}]}", "api", "", allowed},
		{"the name label is implicit", "ingress: [{from: [{namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: front}}}]}]", "api", "", allowed},
		{"other labels are not", "ingress: [{from: [{namespaceSelector: {matchLabels: {team: a}}}]}]", "api", "", netpol.UnseenNamespace},
		{"a pod selector stays at home", "ingress: [{from: [{podSelector: {}}]}]", "api", "", denied},
		{"a named port", "ingress: [{ports: [{port: sql}]}]", "api", "", allowed},
		{"a range that ends short", "ingress: [{ports: [{port: 5000, endPort: 5431}]}]", "api", "", denied},
		{"a block over a pod", "ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8}}]}]", "api", "", netpol.BlockOverPod},
		{"a block less the pod", "ingress: [{from: [{ipBlock: {cidr: 10.0.0.0/8, except: [10.1.0.0/16]}}]}]", "api", "", denied},
		{"a masked block", "ingress: [{from: [{ipBlock: {cidr: x.x.x.x/8}}]}]", "api", "", netpol.UnseenRules},
		{"its own node", "podSelector: {}", "node one", "", allowed},
		{"another node", "podSelector: {}", "node two", "", netpol.HostTraffic},
		{"a hostNetwork pod", "ingress: [{from: [{podSelector: {}}]}]", "agent", "", netpol.HostTraffic},
		{"a stranger", "ingress: [{from: [{namespaceSelector: {}}]}]", "stranger", "", denied},
		{"a pod after NAT", "ingress: [{from: [{namespaceSelector: {}}]}]", "api", "two", netpol.MaskedSource},
		{"NAT by the pod's own node", "podSelector: {}", "stranger", "one", netpol.MaskedSource},
	} {
		t.Run(c.name, func(t *testing.T) {
			reader := read.Reader{}
			if err := reader.Stream("all.yaml", strings.NewReader(pods+"- {kind: NetworkPolicy, metadata: {name: p, namespace: data}, spec: {"+c.spec+"}}")); err != nil {
				t.Fatal(err)
			}
			facts := &reader.Evidence
			ends := map[string]netpol.End{"node one": {Node: "one"}, "node two": {Node: "two"}, "stranger": {Address: netip.MustParseAddr("192.0.2.1")}}
			for _, pod := range facts.Pods.All() {
				ends[pod.Name] = netpol.End{Pod: pod, Node: "two"}
			}
			connection := netpol.Connection{From: ends[c.from], To: netpol.End{Pod: ends["db"].Pod, Node: "one"}, Protocol: evidence.TCP, Port: 5432, MaskedBy: c.maskedBy}
			if (netpol.Cluster{Facts: facts}).Judge(connection, netpol.Ingress).Allowed == evidence.No {
				t.Error("denied, though further policies may exist")
			}
			facts.Listings = []evidence.Listing{{Kind: evidence.KindNetworkPolicy}}
			want := netpol.Verdict{Doubt: c.want}
			if c.want <= denied {
				want = netpol.Verdict{Allowed: evidence.TruthOf(c.want == allowed)}
			}
			if got := (netpol.Cluster{Facts: facts}).Judge(connection, netpol.Ingress); got.Allowed != want.Allowed || got.Doubt != want.Doubt {
				t.Errorf("got %q with doubt %d, want %q with doubt %d", got.Allowed, got.Doubt, want.Allowed, want.Doubt)
			}
		})
	}
}
