package trace_test

import (
	"crypto/ed25519"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"math/big"
	"slices"
	"testing"
	"time"

	"github.com/lasthop/lasthop/diagnosis"
)

const secureBlog = "https://blog.test:31443/"

// Every Secret of these tests was stored in 2030, which makes that the present.
const past, future = 2029, 2031

var blogHasTLS = []string{"    ingressClassName: public", "    ingressClassName: public\n    tls: [{hosts: [blog.test], secretName: cert}]"}

// tlsSecret is a Secret with a certificate that ends with the start of a year.
func tlsSecret(t *testing.T, namespace, name string, until int, names ...string) string {
	t.Helper()
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	leaf := &x509.Certificate{
		SerialNumber: big.NewInt(1), Subject: pkix.Name{CommonName: names[0]}, DNSNames: names,
		NotBefore: time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC), NotAfter: time.Date(until, 1, 1, 0, 0, 0, 0, time.UTC),
	}
	der, err := x509.CreateCertificate(nil, leaf, &x509.Certificate{Subject: pkix.Name{CommonName: "Authority"}}, key.Public(), key)
	if err != nil {
		t.Fatal(err)
	}
	encoded := base64.StdEncoding.EncodeToString(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))
	return fmt.Sprintf("- {kind: Secret, metadata: {name: %s, namespace: %s, creationTimestamp: '2030-01-01T00:00:00Z'}, data: {tls.crt: %s}}\n", name, namespace, encoded)
}

// handshake is curl's account of a certificate that it did not accept.
func handshake(subject string, until int, complaint string) string {
	return hosts + fmt.Sprintf("$ curl -v %s\n* Server certificate:\n*  subject: CN=%s\n*  start date: Jan  1 00:00:00 2020 GMT\n*  expire date: Jan  1 00:00:00 %d GMT\n*  issuer: CN=Authority\ncurl: (60) %s\n", secureBlog, subject, until, complaint)
}

const (
	selfSigned  = "SSL certificate problem: self-signed certificate"
	outOfDate   = "SSL certificate problem: certificate has expired"
	anotherName = "SSL: no alternative certificate subject name matches target host name 'blog.test'"
)

var madeUp = handshake("TRAEFIK DEFAULT CERT", future, selfSigned)

func TestServedCertificate(t *testing.T) {
	good, unrelated := tlsSecret(t, "blog", "cert", future, "blog.test"), tlsSecret(t, "edge", "unrelated", future, "other.example")
	wildcard := func(until int) string {
		return tlsSecret(t, "edge", "all", until, "*.test") + "- {kind: Ingress, metadata: {name: shop, namespace: edge, uid: u}, spec: {ingressClassName: public, tls: [{hosts: [shop.test], secretName: all}], rules: [{host: shop.test}]}}\n"
	}
	nginx := []string{"mirror.test/library/traefik:v3.3.0", "mirror.test/ingress-nginx/controller:v1.11.0", "traefik.io/ingress-controller", "k8s.io/ingress-nginx"}
	twin := "- {kind: Ingress, metadata: {name: twin, namespace: edge, uid: u}, spec: {ingressClassName: public, tls: [{hosts: [blog.test], secretName: old}]}}\n"
	scenarios := []scenario{
		{name: "good, from files", more: good},
		{name: "good, and accepted", more: good, terminal: hosts + curl(secureBlog, "200")},
		{name: "expired, from files", more: tlsSecret(t, "blog", "cert", past, "blog.test"), want: is(diagnosis.TLSExpired, "2029-01-01")},
		{name: "expired, but a request is accepted", more: tlsSecret(t, "blog", "cert", past, "blog.test"), terminal: hosts + curl(secureBlog, "200")},
		{name: "other name, from files", more: tlsSecret(t, "blog", "cert", future, "www.blog.test"), want: is(diagnosis.TLSNameMismatch, "www.blog.test")},
		{name: "a wildcard covers one label", more: tlsSecret(t, "blog", "cert", future, "*.test")},
		{name: "a wildcard does not cover its parent", more: tlsSecret(t, "blog", "cert", future, "*.blog.test"), terminal: madeUp, want: confirmed(diagnosis.TLSNameMismatch)},
		{name: "missing", more: unrelated, terminal: madeUp, want: confirmed(diagnosis.TLSSecretMissing)},
		{name: "Traefik serves another route's wildcard", more: wildcard(future), warning: diagnosis.TLSSecretMissing},
		{name: "ingress-nginx does not", edits: nginx, more: wildcard(future), want: is(diagnosis.TLSSecretMissing)},
		{name: "the wildcard that stands in has expired", more: wildcard(past), want: is(diagnosis.TLSExpired, "edge/all")},
		{name: "a name beats a wildcard", more: good + wildcard(past)},
		{name: "missing, so a default for another name is served", more: unrelated, terminal: handshake("other.example", future, anotherName), want: confirmed(diagnosis.TLSSecretMissing)},
		{name: "an old copy is served", more: good + twin + tlsSecret(t, "edge", "old", past, "blog.test"), terminal: handshake("blog.test", past, outOfDate), want: confirmed(diagnosis.TLSExpired, "comes from Secret edge/old")},
		{name: "something in front serves an old one", more: good, terminal: handshake("blog.test", past, outOfDate), want: confirmed(diagnosis.TLSExpired, "in front")},
		{name: "untrusted", more: good, terminal: handshake("blog.test", future, selfSigned), want: confirmed(diagnosis.TLSUntrusted, "--cacert")},
		{name: "the default, though the Secret is good", more: good, terminal: madeUp, want: undetermined()},
		{name: "no Secret is named", edits: []string{", secretName: cert", ""}, terminal: madeUp, want: confirmed(diagnosis.TLSUntrusted, "names no Secret")},
		{name: "Traefik's own resolver", edits: append(annotated("tls.certresolver", "acme"), ", secretName: cert", ""), terminal: madeUp, want: confirmed(diagnosis.TLSUntrusted, "resolver acme")},
	}
	for i := range scenarios {
		scenarios[i].target, scenarios[i].edits = secureBlog, slices.Concat(blogHasTLS, scenarios[i].edits)
	}
	run(t, scenarios)
}

func TestTraefikStore(t *testing.T) {
	const store = "- {kind: TLSStore, metadata: {name: default, namespace: edge, uid: u}, spec: {defaultCertificate: {secretName: all}}}\n"
	route := func(tls string) string {
		return "- {kind: IngressRoute, metadata: {name: r, namespace: blog, uid: u}, spec: {tls: {" + tls + "}, routes: [{kind: Rule, match: 'Host(`blog.test`)', services: [{name: posts, port: 80}]}]}}\n"
	}
	all, unrelated := tlsSecret(t, "edge", "all", future, "*.test"), tlsSecret(t, "blog", "unrelated", future, "other.example")
	scenarios := []scenario{
		{name: "the store's default", more: route("") + store + all},
		{name: "the store's default has expired", more: route("") + store + tlsSecret(t, "edge", "all", past, "*.test"), want: is(diagnosis.TLSExpired, "TLSStore edge/default")},
		{name: "the store's default is missing", more: route("") + store + unrelated, terminal: madeUp, want: confirmed(diagnosis.TLSSecretMissing, "edge/all")},
		{name: "the default stands in for a route's Secret", more: route("secretName: cert") + store + all, warning: diagnosis.TLSSecretMissing},
		{name: "a route's Secret is missing", more: route("secretName: cert") + all, terminal: madeUp, want: confirmed(diagnosis.TLSSecretMissing, "IngressRoute blog/r")},
		{name: "a route names none", more: route(""), terminal: madeUp, want: confirmed(diagnosis.TLSUntrusted, "tls.secretName")},
		{name: "a route's resolver", more: route("certResolver: acme"), terminal: madeUp, want: confirmed(diagnosis.TLSUntrusted, "resolver acme")},
	}
	for i := range scenarios {
		scenarios[i].target, scenarios[i].edits = secureBlog, append(args("--providers.kubernetescrd"), "host: blog.test", "host: elsewhere.example")
	}
	run(t, scenarios)
}

func TestSecretThatOnlyTheLogShows(t *testing.T) {
	logs := func(name string) string {
		return "$ kubectl logs -n edge gate-1\n" + `2026-01-02T03:04:05Z ERR Error configuring TLS error="secret blog/` + name + ` does not exist" ingress=site namespace=blog` + "\n"
	}
	scenarios := []scenario{
		{name: "the default certificate", terminal: madeUp + logs("cert"), want: is(diagnosis.TLSSecretMissing, "blog/cert")},
		{name: "a certificate that was not seen", terminal: hosts + curl(secureBlog, "untrusted") + logs("cert"), want: is(diagnosis.TLSSecretMissing)},
		{name: "another Secret", terminal: madeUp + logs("other"), want: undetermined()},
		{name: "a real certificate", terminal: handshake("blog.test", future, selfSigned) + logs("cert"), want: is(diagnosis.TLSUntrusted)},
		{name: "a request that works", terminal: hosts + curl(secureBlog, "200") + logs("cert")},
	}
	for i := range scenarios {
		scenarios[i].target, scenarios[i].edits = secureBlog, blogHasTLS
	}
	run(t, scenarios)
}
