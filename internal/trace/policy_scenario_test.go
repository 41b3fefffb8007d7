package trace_test

import (
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

func TestPolicyOnThePath(t *testing.T) {
	admitting := func(port string) string {
		return "- {kind: NetworkPolicy, metadata: {name: guard, namespace: blog, uid: u}, spec: {ingress: [{ports: [{port: " + port + "}]}]}}\n"
	}
	agent := func(name, image string) (pods string) {
		for _, node := range []string{"alpha", "beta"} {
			pods += "- {kind: Pod, metadata: {name: " + name + "-" + node + ", namespace: kube-system, uid: u}, spec: {nodeName: " + node +
				", hostNetwork: true, containers: [{name: agent, image: " + image + `}]}, status: {phase: Running, conditions: [{type: Ready, status: "True"}]}}` + "\n"
		}
		return pods
	}
	calico, flannel := agent("calico-node", "calico/node"), agent("kube-flannel-ds", "flannel/flannel")
	run(t, []scenario{
		{name: "admits the Service's port", more: calico + admitting("80"), terminal: saw("504"), want: confirmed(diagnosis.PolicyDenied, "the pod's port is 3000")},
		{name: "admits the pod's port", more: calico + admitting("3000"), terminal: saw("504"), want: undetermined()},
		{name: "nothing enforces it", more: flannel + admitting("80"), terminal: saw("504"), want: undetermined()},
		{name: "no plugin was seen", more: admitting("80"), terminal: saw("504"), want: undetermined(), candidate: diagnosis.PolicyDenied},
		{name: "the request gets through", more: calico + admitting("80"), terminal: saw("200")},
	})
}
