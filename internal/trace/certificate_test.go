package trace_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/trace"
)

// issuing is a first certificate on its way, with a solver that works.
const issuing = `- {kind: ClusterIssuer, metadata: {name: acme, uid: u, generation: 2}, spec: {acme: {server: 'https://acme.test'}}, status: {conditions: [{type: Ready, status: "True", observedGeneration: 2}]}}
- kind: Certificate
  metadata: {name: cert, namespace: blog, uid: u, generation: 1}
  spec: {secretName: cert, dnsNames: [blog.test], issuerRef: {name: acme, kind: ClusterIssuer}}
  status: {conditions: [{type: Ready, status: "False", observedGeneration: 1, message: Issuing certificate as Secret does not exist}]}
- kind: CertificateRequest
  metadata: {name: cert-1, namespace: blog, uid: u, annotations: {cert-manager.io/certificate-revision: "1"}, ownerReferences: [{kind: Certificate, name: cert, controller: true}]}
  status: {conditions: [{type: Ready, status: "False", reason: Pending}]}
- {kind: Order, metadata: {name: cert-1-7, namespace: blog, uid: u, ownerReferences: [{kind: CertificateRequest, name: cert-1, controller: true}]}, status: {state: pending}}
- kind: Challenge
  metadata: {name: cert-1-7-9, namespace: blog, uid: u, ownerReferences: [{kind: Order, name: cert-1-7, controller: true}]}
  spec: {type: HTTP-01, dnsName: blog.test, token: tok, key: tok.thumbprint}
  status: {state: pending, reason: "REASON"}
- kind: Ingress
  metadata: {name: solver, namespace: blog, uid: u, ownerReferences: [{kind: Challenge, name: cert-1-7-9, controller: true}]}
  spec: {ingressClassName: 'public', rules: [{host: blog.test, http: {paths: [{path: /.well-known/acme-challenge/tok, pathType: Exact, backend: {service: {name: solver, port: {number: 8089}}}}]}}]}
- {kind: Service, metadata: {name: solver, namespace: blog, uid: u}, spec: {selector: {solves: it}, ports: [{port: 8089}]}}
- kind: Pod
  metadata: {name: solver, namespace: blog, uid: u, labels: {solves: it}}
  spec: {nodeName: alpha, containers: [{name: solver, image: solver, ports: [{containerPort: 8089}]}]}
  status: {phase: Running, podIP: 10.1.1.9, conditions: [{type: Ready, status: "True"}]}
`

var blogCertificate = evidence.Ref{Kind: evidence.KindCertificate, Namespace: "blog", Name: "cert"}

var (
	certificateReady = []string{`status: "False", observedGeneration: 1, message: Issuing certificate as Secret does not exist}]`, `status: "True"}], revision: 1, notAfter: '2031-01-01T00:00:00Z'`}
	issuerDown       = []string{`status: "True", observedGeneration: 2`, `status: "False", observedGeneration: 2, message: Failed to register ACME account`}
	noIssuerKind     = []string{"{name: acme, kind: ClusterIssuer}", "{name: acme}"}
	gets404          = []string{"REASON", "Waiting for HTTP-01 challenge propagation: wrong status code '404', expected '200'"}
	solverOfNoClass  = []string{"ingressClassName: 'public'", "ingressClassName: nginx"}
)

func TestCertificate(t *testing.T) {
	dns := func(reason string) []string { return []string{"HTTP-01,", "DNS-01,", "REASON", reason} }
	order := func(status string) []string {
		return []string{"status: {state: pending}}", "status: {" + status + "}}", "kind: Challenge\n", "kind: Gone\n"}
	}
	timesOut := []string{"REASON", "failed to perform self check GET request: dial tcp 192.0.2.1:80: i/o timeout"}
	const otherClass = "- {kind: IngressClass, metadata: {name: nginx, uid: u}, spec: {controller: k8s.io/ingress-nginx}}"
	scenarios := []scenario{
		{name: "ready, beside an old challenge", edits: slices.Concat(certificateReady, gets404)},
		{name: "ready, and its issuer is down", edits: slices.Concat(certificateReady, issuerDown), warning: diagnosis.CertIssuerUnusable},
		{name: "issuer not ready", edits: issuerDown, want: confirmed(diagnosis.CertIssuerUnusable, "register ACME account")},
		{name: "the issuer was changed since", edits: slices.Concat(issuerDown, []string{"generation: 2}", "generation: 3}", "REASON", ""}), want: undetermined()},
		{name: "issuer of the other kind", edits: noIssuerKind, want: is(diagnosis.CertIssuerUnusable, "With no kind", "/spec/issuerRef")},
		{name: "issuer in another namespace", edits: append(noIssuerKind, "{kind: ClusterIssuer, metadata: {name: acme,", "{kind: Issuer, metadata: {name: acme, namespace: edge,"), want: confirmed(diagnosis.CertIssuerUnusable, "only its own namespace")},
		{name: "issuer misspelt", edits: []string{"{name: acme, kind:", "{name: acm, kind:"}, want: confirmed(diagnosis.CertIssuerUnusable, "Name ClusterIssuer acme")},
		{name: "external issuer", edits: []string{"kind: ClusterIssuer}", "kind: Vendor, group: ca.example}", "kind: Order,", "kind: Gone,", "kind: Challenge\n", "kind: Gone\n"}, want: undetermined("vendor.ca.example/acme")},
		{name: "challenge just begun", edits: []string{"REASON", ""}, want: undetermined()},
		{name: "404 with a sound path", edits: gets404, want: is(diagnosis.CertChallengeFailing, "acme-challenge/tok")},
		{name: "solver of no class", edits: slices.Concat(gets404, solverOfNoClass), want: confirmed(diagnosis.IngressClassMismatch, "http01.ingress.ingressClassName")},
		{name: "solver of another controller's class", edits: slices.Concat(gets404, solverOfNoClass), more: otherClass, want: is(diagnosis.IngressClassMismatch)},
		{name: "a time-out is not the solver's pod", edits: append(timesOut, "selector: {solves: it}", "selector: {solves: that}"), want: is(diagnosis.CertChallengeFailing, "port 80")},
		{name: "this machine's hosts file is not cert-manager's", edits: timesOut, terminal: "$ cat /etc/hosts\n127.0.0.1 blog.test\n" + curl("http://blog.test/.well-known/acme-challenge/tok", "refused"), want: is(diagnosis.CertChallengeFailing)},
		{name: "a request of an old revision", edits: append(gets404, "does not exist}]}", "does not exist}], revision: 4}"), want: undetermined()},
		{name: "the Certificate was changed since", edits: append(gets404, "generation: 1}", "generation: 5}"), want: undetermined()},
		{name: "a challenge for a name that was dropped", edits: append(gets404, "dnsName: blog.test", "dnsName: old.test"), want: undetermined()},
		{name: "DNS record unseen", edits: dns(`Waiting for DNS-01 challenge propagation: DNS record for \"blog.test\" not yet propagated`), want: is(diagnosis.CertChallengeFailing, "recursive-nameservers")},
		{name: "DNS credentials missing", edits: dns(`error getting secret: secrets \"dns\" not found`), want: is(diagnosis.CertChallengeFailing, "own namespace")},
		{name: "rate limit", edits: order("state: errored, reason: 'Failed to create Order: 429 urn:ietf:params:acme:error:rateLimited: too many'"), want: is(diagnosis.CertIssuerUnusable, "rate limit")},
		{name: "order pending", edits: order("state: pending"), want: undetermined("order/cert-1-7")},
		{name: "request denied", edits: []string{"reason: Pending}", `reason: Denied}, {type: Denied, status: "True", message: no policy}`, "kind: Order,", "kind: Gone,"}, want: is(diagnosis.CertIssuerUnusable, "no policy")},
	}
	for i := range scenarios {
		scenarios[i].object, scenarios[i].more = blogCertificate, issuing+scenarios[i].more
	}
	run(t, scenarios)
}

func TestSecretLeadsToItsCertificate(t *testing.T) {
	old, good := tlsSecret(t, "blog", "cert", past, "blog.test"), tlsSecret(t, "blog", "cert", future, "blog.test")
	none := tlsSecret(t, "edge", "unrelated", future, "other.example")
	const elsewhere = "- {kind: Certificate, metadata: {name: far, namespace: edge, uid: u}, spec: {secretName: cert, dnsNames: [blog.test], issuerRef: {name: acme}}}\n"
	asks := []string{"annotations: {}", "annotations: {cert-manager.io/issuer: acme}"}
	scenarios := []scenario{
		{name: "issued", edits: certificateReady, more: issuing + good},
		{name: "issuer down", edits: issuerDown, more: issuing + none, terminal: madeUp, want: confirmed(diagnosis.CertIssuerUnusable)},
		{name: "the Secret was not seen", edits: issuerDown, more: issuing, terminal: madeUp, want: confirmed(diagnosis.CertIssuerUnusable)},
		{name: "down to the solver", edits: slices.Concat(gets404, solverOfNoClass), more: issuing + none, terminal: madeUp, want: confirmed(diagnosis.IngressClassMismatch)},
		{name: "not renewed", edits: gets404, more: issuing + old, terminal: handshake("blog.test", past, outOfDate), want: is(diagnosis.CertChallengeFailing, "not renewed")},
		{name: "still on its way", edits: []string{"REASON", ""}, more: issuing + none, terminal: madeUp, want: confirmed(diagnosis.TLSSecretMissing, "more time")},
		{name: "an issuer that is down does not make a certificate untrusted", edits: slices.Concat(certificateReady, issuerDown), more: issuing + good, terminal: handshake("blog.test", future, selfSigned), want: confirmed(diagnosis.TLSUntrusted)},
		{name: "staging", edits: append(certificateReady, "://acme.test", "://acme-staging.test"), more: issuing + good, terminal: handshake("blog.test", future, selfSigned), want: confirmed(diagnosis.TLSUntrusted, "production")},
		{name: "name not asked for", edits: append(certificateReady, "dnsNames: [blog.test]", "dnsNames: [www.test]"), more: issuing + tlsSecret(t, "blog", "cert", future, "www.test"), terminal: madeUp, want: confirmed(diagnosis.TLSNameMismatch, "edit certificate/cert")},
		{name: "Certificate in another namespace", more: elsewhere + none, terminal: madeUp, want: confirmed(diagnosis.TLSSecretMissing, "Move Certificate edge/far")},
		{name: "an annotation that made nothing", edits: asks, more: elsewhere + none, terminal: madeUp, want: confirmed(diagnosis.TLSSecretMissing, "installed")},
		{name: "an annotation of the other kind", edits: append(asks, "kind: Certificate\n", "kind: Gone\n"), more: issuing + none, terminal: madeUp, want: is(diagnosis.CertIssuerUnusable, "cert-manager.io/cluster-issuer=acme")},
	}
	for i := range scenarios {
		scenarios[i].target, scenarios[i].edits = secureBlog, slices.Concat(blogHasTLS, scenarios[i].edits)
	}
	run(t, scenarios)
}

func TestCertificateManifests(t *testing.T) {
	const written = "{kind: ClusterIssuer, metadata: {name: acme}}\n---\n{kind: Certificate, metadata: {name: cert, namespace: blog}, spec: {secretName: cert, dnsNames: [blog.test], issuerRef: {name: acme, kind: ClusterIssuer}}}\n"
	run(t, []scenario{
		{name: "sound", files: written, object: blogCertificate},
		{name: "no kind", files: written, edits: noIssuerKind, object: blogCertificate, want: is(diagnosis.CertIssuerUnusable)},
		{name: "its issuer is in another file", files: written, edits: []string{"{name: acme}}", "{name: other}}"}, object: blogCertificate, want: undetermined("clusterissuer/acme")},
	})
}

func TestChallengeKeepsNoKey(t *testing.T) {
	for _, reason := range []string{
		`did not get expected response when querying endpoint, expected \"tok.thumbprint\" but got: thumbprint`,
		"the key tok.thumbprint is wrong",
		"provider refuses Zx81thumbprintQ7LmA9b2Kd0PqR5s",
	} {
		facts, _ := scenario{more: issuing, edits: []string{"REASON", reason}}.evidence(t)
		if saved, err := json.Marshal(facts); err != nil || strings.Contains(string(saved), "thumbprint") {
			t.Errorf("%q is kept (%v)", reason, err)
		}
	}
}

func TestHealthyTraceAsksNothingOfOperators(t *testing.T) {
	for _, terminal := range []string{"", hosts + curl(secureBlog, "200")} {
		facts, target := scenario{edits: slices.Concat(blogHasTLS, []string{"annotations: {}", "annotations: {cert-manager.io/issuer: acme}"}), target: secureBlog, terminal: terminal}.evidence(t)
		facts.Cluster.Server = "10.0.0.1"
		asked := fmt.Sprint(trace.Trace(facts, target).Questions)
		for _, kind := range []string{"Secret", "Certificate", "Issuer", "IPAddressPool"} {
			if strings.Contains(asked, kind) {
				t.Errorf("asks for a %s: %s", kind, asked)
			}
		}
	}
}
