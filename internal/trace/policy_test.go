package trace

import (
	"net/netip"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netpol"
	"github.com/lasthop/lasthop/internal/read"
)

const policyCluster = `
- {kind: Node, metadata: {name: one}, spec: {podCIDRs: [10.1.1.0/24]}, status: {addresses: [{type: InternalIP, address: 10.0.0.1}]}}
- {kind: Pod, metadata: {name: api, namespace: front, labels: {app: api, pod-template-hash: h}}, spec: {nodeName: one, containers: [{name: c}]}, status: {podIP: 10.1.1.5}}
- {kind: Pod, metadata: {name: db, namespace: data, labels: {app: db}}, spec: {nodeName: two, containers: [{name: c}]}, status: {podIP: 10.1.2.5}}
`

func TestPolicyDenialNamesTheMissAndItsFixAdmits(t *testing.T) {
	policy := func(namespace, spec string) string {
		return "- {kind: NetworkPolicy, metadata: {name: guard, namespace: " + namespace + "}, spec: {" + spec + "}}\n"
	}
	for _, c := range []struct {
		name, policies, stranger string
		port                     int
		want                     string
	}{
		{"the Service's port", policy("data", "ingress: [{ports: [{port: 80}]}]"), "", 8080, "denies ingress from Pod front/api to Pod data/db on TCP 8080: it admits TCP port 80, but the pod's port is 8080."},
		{"no namespace selector", policy("data", "ingress: [{from: [{podSelector: {matchLabels: {app: api}}}]}]"), "", 80, "only pods with app=api in its own namespace data"},
		{"DNS forgotten", policy("front", "egress: [{ports: [{port: 443}]}]"), "", 53, "no rule for DNS"},
		{"both ends", policy("front", "policyTypes: [Egress]") + policy("data", "podSelector: {}"), "", 80, "denies egress"},
		{"NAT", policy("data", "ingress: [{from: [{ipBlock: {cidr: 192.0.2.0/24}}]}]"), "10.0.0.1", 80, "after NAT the source is 10.0.0.1, an address of node one"},
	} {
		t.Run(c.name, func(t *testing.T) {
			reader := read.Reader{}
			add := func(text string) {
				if err := reader.Stream("all.yaml", strings.NewReader(text)); err != nil {
					t.Fatal(err)
				}
			}
			add(policyCluster + c.policies)
			facts := &reader.Evidence
			facts.Listings = []evidence.Listing{{Kind: evidence.KindNetworkPolicy}}
			w := (&inquiry{facts: facts, questions: &questions{put: map[string]bool{}}}).newWalk(evidence.URL{})
			from, to := party{pod: facts.Pods.In("front")[0]}, party{pod: facts.Pods.In("data")[0]}
			if c.stranger != "" {
				from = party{address: netip.MustParseAddr(c.stranger)}
			}
			connection := netpol.Connection{From: from.end(), To: to.end(), Protocol: evidence.TCP, Port: c.port, MaskedBy: w.maskingNode(from)}
			f := w.policyDenial(connection, w.policiesAgainst(connection))
			if f.strength != seen || !strings.Contains(f.summary, c.want) {
				t.Errorf("strength %d: %s", f.strength, f.summary)
			}
			if unenforced, found := w.policyVerdict(from, to, evidence.TCP, c.port); !found || unenforced.strength != candidate {
				t.Error("with no network plugin seen, the denial must be a candidate")
			}
			for _, fix := range f.fix {
				for i, quoted := range strings.Split(fix.Command, "'") {
					if i%2 == 1 {
						add(quoted)
					}
				}
			}
			if left, found := w.policyVerdict(from, to, evidence.TCP, c.port); found {
				t.Errorf("after the fix: %s", left.summary)
			}
			if _, found := w.policyVerdict(from, to, evidence.TCP, c.port+1); !found {
				t.Error("the fix admits other ports too")
			}
		})
	}
}
