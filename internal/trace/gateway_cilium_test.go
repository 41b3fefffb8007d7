package trace_test

import (
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

func TestGatewayServiceWithNoPods(t *testing.T) {
	const service = `- {kind: Service, metadata: {name: cilium-gateway-front, namespace: edge, uid: u, labels: {io.cilium.gateway/owning-gateway: front}},
   spec: {type: LoadBalancer, ports: [{port: 80}]}, status: {loadBalancer: {ingress: [{ip: 10.0.0.80}]}}}`
	saw := func(result string) string {
		return "$ cat /etc/hosts\n10.0.0.80 blog.test\n" + curl("http://blog.test/", result)
	}
	run(t, byGateway([]scenario{
		{name: "healthy", more: service, target: "http://blog.test/", terminal: saw("200")},
		{name: "not attached", more: service, edits: []string{"from: All", "from: Same"}, target: "http://blog.test/", terminal: saw("404"), want: is(diagnosis.GatewayRouteNotAttached)},
	}, "traefik.io/gateway-controller", "io.cilium/gateway-controller", "port: 8000, protocol: HTTP", "port: 80, protocol: HTTP"))
}
