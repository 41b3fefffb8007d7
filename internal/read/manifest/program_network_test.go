package manifest_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/manifest"
)

func TestOnlyNetworkSettingsAreKept(t *testing.T) {
	const objects = `
kind: List
items:
- {kind: Node, metadata: {name: a, annotations: {k3s.io/node-args: '["server","--token","hunter2","--flannel-iface","kept1","--datastore-endpoint=mysql://u:hunter2@db"]'}}}
- {kind: Node, metadata: {name: b, annotations: {k3s.io/node-args: 'null', flannel.alpha.coreos.com/backend-type: x, flannel.alpha.coreos.com/backend-data: '{"VtepMAC":"hunter2"}'}}, spec: {podCIDR: nonsense}}
- {kind: Pod, metadata: {name: a}, spec: {containers: [{name: a, image: flannel, args: [--etcd-password, hunter2, --iface=kept2, --iface], env: [{name: FLANNELD_ETCD_PASSWORD, value: hunter2}]}]}}
- {kind: Pod, metadata: {name: b}, spec: {containers: [{name: a, image: weave-kube, env: [{name: WEAVE_PASSWORD, value: hunter2}, {name: IPALLOC_RANGE, value: kept3}]}]}}
- {kind: ConfigMap, metadata: {name: a}, data: {net-conf.json: "{\n\t\"Backend\": {\"Type\": \"kept4\", \"PSK\": \"hunter2\"}}", ClusterConfiguration: "{apiServer: {extraArgs: {oidc: hunter2}}, networking: {podSubnet: kept5}}"}}
- {kind: ConfigMap, metadata: {name: cilium-config}, data: {ipam: kept6, etcd-config: hunter2, net-conf.json: '[', config.conf: 'KubeProxyConfiguration'}}
`
	var facts evidence.Evidence
	if err := (&manifest.Decoder{Into: &facts}).Text(objects); err != nil {
		t.Fatal(err)
	}
	saved, err := json.Marshal(&facts)
	if err != nil {
		t.Fatal(err)
	}
	if strings.Contains(string(saved), "hunter2") {
		t.Errorf("a secret was kept: %s", saved)
	}
	for _, setting := range []string{"kept1", "kept2", "kept3", "kept4", "kept5", "kept6"} {
		if !strings.Contains(string(saved), setting) {
			t.Errorf("%s was lost", setting)
		}
	}
}
