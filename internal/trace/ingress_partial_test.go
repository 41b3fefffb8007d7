package trace_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read"
	"github.com/lasthop/lasthop/internal/trace"
)

// eroded is a decoded document in which about one part in so many is left out or blank.
func eroded(random *rand.Rand, value any, oneIn int) any {
	switch whole := value.(type) {
	case map[string]any:
		rest := map[string]any{}
		for _, key := range slices.Sorted(maps.Keys(whole)) {
			if random.IntN(oneIn) > 0 {
				rest[key] = eroded(random, whole[key], oneIn)
			}
		}
		return rest
	case []any:
		rest := []any{}
		for _, item := range whole {
			if random.IntN(oneIn) > 0 {
				rest = append(rest, eroded(random, item, oneIn))
			}
		}
		return rest
	case string:
		if random.IntN(oneIn) == 0 {
			return ""
		}
	}
	return value
}

func TestRoutesWithPartsMissing(t *testing.T) {
	custom := ingressRoute(blogRule+" && PathPrefix(`/`)", "priority: 90, services: [{name: split, kind: TraefikService}], middlewares: [{name: m}]") + drafts +
		traefikObject("TraefikService", "split", "weighted: {services: [{name: posts, port: 80, scheme: https}, {name: drafts, port: 80}]}") +
		traefikObject("Middleware", "m", "chain: {middlewares: [{name: other}]}") + traefikObject("Middleware", "other", "redirectRegex: {regex: '^http:(.*)', replacement: 'https:${1}'}") +
		traefikObject("IngressRouteTCP", "t", "routes: [{match: 'HostSNI(`*`)', "+toPosts+"}], tls: {passthrough: true}")
	const pool = "- {kind: IPAddressPool, metadata: {name: p, namespace: lb, uid: u}, spec: {addresses: [10.0.0.9/32]}}\n"
	site := evidence.Ref{Kind: evidence.KindIngress, Namespace: "blog", Name: "site"}
	secureListener := []string{"listeners: [{name: plain", "listeners: [{name: tls, port: 8443, protocol: HTTPS, tls: {certificateRefs: [{name: cert, namespace: blog}]}, allowedRoutes: {namespaces: {from: All}}}, {name: plain"}
	secret := tlsSecret(t, "blog", "cert", past, "blog.test")
	setups := slices.Concat(
		byGateway([]scenario{{object: siteRoute, edits: secureListener, more: secret}}),
		byEnvoy([]scenario{{object: siteRoute, more: otherRoute("rules: [{filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}]")}}),
		[]scenario{
			{object: site, edits: withCRD(blogHasTLS...), more: custom + secret},
			{object: site, edits: instead(), more: custom},
			{object: blogCertificate, edits: slices.Concat(gets404, blogHasTLS), more: issuing + secret},
			{object: blogApp, edits: append(appIs("OutOfSync", "Progressing"), "type: NodePort", "type: LoadBalancer"), more: blogApplication + pool},
		})
	random := rand.New(rand.NewPCG(7, 8))
	for i, s := range setups {
		text := healthyCluster + s.more
		for at := 0; at < len(s.edits); at += 2 {
			text = strings.ReplaceAll(text, s.edits[at], s.edits[at+1])
		}
		var whole any
		if err := yaml.Unmarshal([]byte(text), &whole); err != nil {
			t.Fatal(err)
		}
		t.Run(fmt.Sprint(i, s.object.Kind), func(t *testing.T) {
			for range 250 {
				result := []string{"go 404", "own 404", "500", "200", "untrusted", "not tls", "timeout"}[random.IntN(7)]
				traceEroded(t, eroded(random, whole, 10+random.IntN(60)), saw(result)+curl(secureBlog, result), s.object)
			}
		})
	}
}

func traceEroded(t *testing.T, cluster any, terminal string, object evidence.Ref) {
	t.Helper()
	text, err := json.Marshal(cluster)
	if err != nil {
		t.Fatal(err)
	}
	defer func() {
		if failure := recover(); failure != nil {
			t.Fatalf("%v\n%s\non %s", failure, debug.Stack(), text)
		}
	}()
	reader := read.Reader{Namespace: "blog"}
	for _, input := range []string{string(text), terminal} {
		_ = reader.Stream("input", strings.NewReader(input)) // what was read before an error is traced too
	}
	for _, target := range []evidence.Target{
		{Object: object},
		{URL: evidence.URL{Scheme: "http", Host: "blog.test", Port: 31080, Path: "/"}},
		{URL: evidence.URL{Scheme: "https", Host: "blog.test", Port: 31443, Path: "/"}},
	} {
		checkContract(t, trace.Trace(&reader.Evidence, target))
	}
}
