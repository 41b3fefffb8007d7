package trace_test

import (
	"slices"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

func TestListenerCertificate(t *testing.T) {
	const secureGateway = `- {kind: GatewayClass, metadata: {name: edge, uid: u}, spec: {controllerName: traefik.io/gateway-controller}}
- {kind: Gateway, metadata: {name: front, namespace: blog, uid: u}, spec: {gatewayClassName: edge, listeners: [{name: tls, port: 8443, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}}]}}
- {kind: HTTPRoute, metadata: {name: site, namespace: blog, uid: u}, spec: {parentRefs: [{name: front}], hostnames: [blog.test], rules: [{backendRefs: [{name: posts, port: 80}]}]}}
`
	none, old := tlsSecret(t, "edge", "unrelated", future, "other.example"), tlsSecret(t, "blog", "cert", past, "blog.test")
	scenarios := []scenario{
		{name: "good", more: tlsSecret(t, "blog", "cert", future, "blog.test")},
		{name: "expired, from files", more: old, want: is(diagnosis.TLSExpired, "Gateway blog/front")},
		{name: "for another name, from files", more: tlsSecret(t, "blog", "cert", future, "www.test"), want: is(diagnosis.TLSNameMismatch)},
		{name: "missing", more: none, terminal: madeUp, want: confirmed(diagnosis.TLSSecretMissing)},
		{name: "missing, for want of an issuer", edits: issuerDown, more: issuing + none, terminal: madeUp, want: confirmed(diagnosis.CertIssuerUnusable)},
		{name: "not renewed", edits: issuerDown, more: issuing + old, terminal: handshake("blog.test", past, outOfDate), want: confirmed(diagnosis.CertIssuerUnusable, "not renewed")},
	}
	for i := range scenarios {
		s := &scenarios[i]
		s.target, s.more = secureBlog, secureGateway+s.more
		s.edits = slices.Concat(args("--providers.kubernetesgateway"), []string{"host: blog.test", "host: elsewhere.example"}, s.edits)
	}
	run(t, scenarios)
}
