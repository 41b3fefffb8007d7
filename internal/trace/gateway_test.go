package trace_test

import (
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/judge"
	"github.com/lasthop/lasthop/internal/read"
	"github.com/lasthop/lasthop/internal/trace"
)

// gatewayObjects serve the blog in place of its Ingress.
const gatewayObjects = `- {kind: GatewayClass, metadata: {name: edge, uid: u}, spec: {controllerName: traefik.io/gateway-controller}, status: {conditions: [{type: Accepted, status: "True"}]}}
- kind: Gateway
  metadata: {name: front, namespace: edge, uid: u, generation: 1}
  spec:
    gatewayClassName: edge
    listeners: [{name: plain, port: 8000, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]
  status: {listeners: []}
- kind: HTTPRoute
  metadata: {name: site, namespace: blog, uid: u, generation: 2}
  spec:
    parentRefs: [{name: front, namespace: edge}]
    hostnames: [blog.test]
    rules: [{matches: [{path: {value: /}}], backendRefs: [{name: posts, port: 80}]}]
  status: {parents: []}
- {kind: Namespace, metadata: {name: blog, uid: u, labels: {tier: inner}}}
`

var siteRoute = evidence.Ref{Kind: evidence.KindHTTPRoute, Namespace: "blog", Name: "site"}

// byGateway turns scenarios about the blog's Ingress into ones about its HTTPRoute.
func byGateway(scenarios []scenario, edits ...string) []scenario {
	for i := range scenarios {
		s := &scenarios[i]
		s.more = gatewayObjects + s.more
		s.edits = slices.Concat([]string{"host: blog.test", "host: old.example", "--providers.kubernetesingress", "--providers.kubernetesingress, --providers.kubernetesgateway"}, edits, s.edits)
	}
	return scenarios
}

// byEnvoy puts a proxy that a controller has made for the Gateway in place of Traefik.
func byEnvoy(scenarios []scenario) []scenario {
	return byGateway(scenarios, "mirror.test/library/traefik:v3.3.0", "envoyproxy/envoy:v1.33.0", "traefik.io/gateway-controller", "gateway.envoyproxy.io/gatewayclass-controller",
		"labels: {run: gate}", "labels: {run: gate, gateway.envoyproxy.io/owning-gateway-name: front}", "{name: plain, port: 8000", "{name: plain, port: 80")
}

func routeSays(condition string) []string {
	return []string{"{parents: []}", "{parents: [{parentRef: {name: front, namespace: edge}, conditions: [" + condition + "]}]}"}
}

func otherRoute(spec string) string {
	return "- {kind: HTTPRoute, metadata: {name: other, namespace: blog, uid: u}, spec: {parentRefs: [{name: front, namespace: edge}], " + spec + "}}\n" +
		"- {kind: Service, metadata: {name: shell, namespace: blog, uid: u}, spec: {selector: {app: posts}, ports: [{port: 80, targetPort: 3000}]}}\n"
}

func TestGatewayClassAndListener(t *testing.T) {
	const (
		secure = "https://blog.test:31443/"
		secret = "- {kind: Secret, metadata: {name: cert, namespace: edge, uid: u}}\n- {kind: Secret, metadata: {name: cert, namespace: vault, uid: u}}\n"
		grant  = "- {kind: ReferenceGrant, metadata: {name: g, namespace: vault, uid: u}, spec: {from: [{group: gateway.networking.k8s.io, kind: Gateway, namespace: edge}], to: [{group: '', kind: Secret}]}}"
	)
	withTLS := func(reference string) []string {
		return []string{"port: 8000, protocol: HTTP,", "port: 8443, protocol: HTTPS, tls: {certificateRefs: [" + reference + "]},"}
	}
	run(t, byGateway([]scenario{
		{name: "healthy", terminal: saw("200")},
		{name: "healthy, with no request"},
		{name: "class that does not exist", edits: []string{"gatewayClassName: edge", "gatewayClassName: egde"}, terminal: saw("go 404"), want: confirmed(diagnosis.GatewayClassUnaccepted, "the class edge")},
		{name: "class of a controller that does not run", edits: []string{"traefik.io/gateway-controller", "traefik.io/gateway", `Accepted, status: "True"`, "Accepted, status: Unknown, reason: Pending"},
			terminal: saw("go 404"), want: confirmed(diagnosis.GatewayClassUnaccepted, "Pending")},
		{name: "class whose status Traefik has not written", edits: []string{`Accepted, status: "True"`, "Accepted, status: Unknown, reason: Pending"}},
		{name: "class of another controller", edits: []string{"traefik.io/gateway-controller", "istio.io/gateway-controller"}, terminal: saw("go 404"), want: is(diagnosis.GatewayRouteNotAttached, "does not reach")},
		{name: "provider off", edits: []string{", --providers.kubernetesgateway", ""}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressNotWatched, "kubernetesGateway")},
		{name: "namespace not watched", edits: []string{"kubernetesgateway", "kubernetesgateway.namespaces=edge"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressNotWatched, "blog/site")},
		{name: "namespace watched", edits: []string{"--providers.kubernetesgateway", "'--providers.kubernetesgateway.namespaces=edge,blog'"}},
		{name: "the Service's port", edits: []string{"{name: plain, port: 8000", "{name: plain, port: 80"}, terminal: saw("go 404"), want: confirmed(diagnosis.GatewayListenerInvalid, "port 8000")},
		{name: "another listener's fault", edits: []string{"listeners: [{name: plain", "listeners: [{name: spare, port: 81, protocol: HTTP}, {name: plain"}},
		{name: "plain listener on a TLS entry point", edits: []string{"{name: plain, port: 8000", "{name: plain, port: 8443"}, target: secure, want: is(diagnosis.GatewayListenerInvalid, "takes only TLS")},
		{name: "the second of two equal listeners", edits: []string{"listeners: [{name: plain", "listeners: [{name: first, port: 8000, protocol: HTTP}, {name: plain", "front, namespace: edge}]", "front, namespace: edge, sectionName: plain}]"},
			want: is(diagnosis.GatewayListenerInvalid, "conflicts")},
		{name: "TLS", edits: withTLS("{name: cert}"), more: secret, target: secure},
		{name: "TLS only", edits: withTLS("{name: cert}"), more: secret, terminal: saw("go 404"), want: confirmed(diagnosis.GatewayRouteNotAttached, "Ask for "+secure)},
		{name: "no Secret", edits: withTLS("{name: gone}"), more: secret, target: secure, terminal: hosts + curl(secure, "untrusted"), want: confirmed(diagnosis.TLSSecretMissing, "edge/gone")},
		{name: "Secret of another namespace", edits: withTLS("{name: cert, namespace: vault}"), more: secret + strings.Replace(grant, "kind: Gateway", "kind: HTTPRoute", 1), target: secure, want: is(diagnosis.GatewayRefNotPermitted, "vault")},
		{name: "Secret that is granted", edits: withTLS("{name: cert, namespace: vault}"), more: secret + grant, target: secure},
	}))
	run(t, byEnvoy([]scenario{
		{name: "healthy behind Envoy", terminal: saw("200")},
		{name: "protocols in conflict", edits: []string{"listeners: [{name: plain", "listeners: [{name: tls, port: 80, protocol: HTTPS, hostname: x.test}, {name: plain"}, want: is(diagnosis.GatewayListenerInvalid, "conflicts")},
		{name: "host names that keep listeners apart", edits: []string{"listeners: [{name: plain", "listeners: [{name: x, port: 80, protocol: HTTP, hostname: x.test}, {name: plain"}},
		{name: "listener that its controller refuses", edits: []string{"{listeners: []}", "{listeners: [{name: plain, conditions: [{type: Accepted, status: 'False', reason: PortUnavailable}]}]}"}, want: is(diagnosis.GatewayListenerInvalid, "PortUnavailable")},
		{name: "a better listener has the host", edits: []string{"listeners: [{name: plain", "listeners: [{name: own, port: 80, protocol: HTTP, hostname: blog.test}, {name: plain", "front, namespace: edge}]", "front, namespace: edge, sectionName: plain}]"},
			terminal: saw("go 404"), want: is(diagnosis.GatewayRouteNotAttached, "fits better")},
	}))
}

func TestGatewayAttachment(t *testing.T) {
	same := []string{"from: All", "from: Same"}
	parent := func(more string) []string { return []string{"[{name: front, namespace: edge}]", "[{" + more + "}]"} }
	selects := func(tier string) []string {
		return []string{"from: All", "from: Selector, selector: {matchLabels: {tier: " + tier + "}}"}
	}
	catchAll := strings.ReplaceAll(otherRoute("rules: [{backendRefs: [{name: shell, port: 80}]}]"), "namespace: blog", "namespace: edge")
	run(t, byGateway([]scenario{
		{name: "other namespace", edits: same, terminal: saw("go 404"), want: confirmed(diagnosis.GatewayRouteNotAttached, "own namespace")},
		{name: "other namespace, as a target", edits: same, object: siteRoute, want: is(diagnosis.GatewayRouteNotAttached)},
		{name: "healthy, as a target", object: siteRoute},
		{name: "a rule on a header, as a target", edits: []string{"{path: {value: /}}", "{method: POST, headers: [{name: v, value: two}]}"}, object: siteRoute},
		{name: "falls through to a route for any host", edits: same, more: catchAll, terminal: saw("200"), want: is(diagnosis.GatewayRouteNotAttached, "falls through")},
		{name: "kept off the plain listener on purpose", terminal: saw("301"),
			edits: []string{"from: All}}}]", "from: Same}}}, {name: tls, port: 8443, protocol: HTTPS, tls: {certificateRefs: [{name: cert}]}, allowedRoutes: {namespaces: {from: All}}}]"},
			more:  strings.ReplaceAll(otherRoute("rules: [{filters: [{type: RequestRedirect, requestRedirect: {scheme: https}}]}]"), "namespace: blog", "namespace: edge")},
		{name: "namespace not selected", edits: selects("outer"), terminal: saw("go 404"), want: confirmed(diagnosis.GatewayRouteNotAttached, "label namespace/blog")},
		{name: "namespace selected", edits: selects("inner")},
		{name: "parent without its namespace", edits: parent("name: front"), terminal: saw("go 404"), want: confirmed(diagnosis.GatewayRouteNotAttached, "Attach it to Gateway edge/front")},
		{name: "slip in the section", edits: parent("name: front, namespace: edge, sectionName: plan"), terminal: saw("go 404"), want: confirmed(diagnosis.GatewayRouteNotAttached, "the listener plain")},
		{name: "right section and port", edits: parent("name: front, namespace: edge, sectionName: plain, port: 8000")},
		{name: "wrong port", edits: parent("name: front, namespace: edge, port: 80"), want: is(diagnosis.GatewayRouteNotAttached, "listener on port 80")},
		{name: "no parent", edits: []string{"[{name: front, namespace: edge}]", "[]"}, object: siteRoute, want: is(diagnosis.GatewayRouteNotAttached, "no parentRefs")},
		{name: "listener for other hosts", edits: []string{"protocol: HTTP,", "protocol: HTTP, hostname: '*.blog.test',"}, terminal: saw("go 404"), want: confirmed(diagnosis.GatewayRouteNotAttached, "takes only *.blog.test")},
		{name: "wildcard listener", edits: []string{"protocol: HTTP,", "protocol: HTTP, hostname: '*.test',"}},
		{name: "listener for other kinds", edits: []string{"allowedRoutes: {", "allowedRoutes: {kinds: [{kind: GRPCRoute}], "}, want: is(diagnosis.GatewayRouteNotAttached, "no HTTPRoute")},
		{name: "refused by its status alone", edits: routeSays("{type: Accepted, status: 'False', reason: UnsupportedValue, observedGeneration: 2}"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressRuleInvalid, "UnsupportedValue")},
		{name: "a stale refusal is no cause", edits: routeSays("{type: Accepted, status: 'False', reason: NotAllowedByListeners, observedGeneration: 1}"), terminal: saw("go 404"), want: undetermined("has changed since")},
		{name: "a parent of another kind", edits: parent("kind: ListenerSet, name: more"), more: catchAll, terminal: saw("go 404"), want: undetermined("httproute/site")},
		{name: "routes of another kind", edits: []string{"[blog.test]", "[shop.example]", "{listeners: []}", "{listeners: [{name: plain, attachedRoutes: 2}]}"}, terminal: saw("go 404"), want: undetermined("grpcroutes")},
		{name: "no routes of another kind", edits: []string{"[blog.test]", "[blgo.test]", "{listeners: []}", "{listeners: [{name: plain, attachedRoutes: 1}]}"}, terminal: saw("go 404"), want: is(diagnosis.IngressNoRoute, "nearest is blgo.test")},
	}))
}

func TestGatewayRules(t *testing.T) {
	const (
		backend = "{name: posts, port: 80}"
		shared  = "- {kind: Service, metadata: {name: posts, namespace: shared, uid: u}, spec: {ports: [{port: 80}]}}\n" +
			"- {kind: Endpoints, metadata: {name: posts, namespace: shared, uid: u}, subsets: [{addresses: [{ip: 10.9.9.9}], ports: [{port: 80}]}]}\n"
		grant = "- {kind: ReferenceGrant, metadata: {name: g, namespace: shared, uid: u}, spec: {from: [{group: gateway.networking.k8s.io, kind: HTTPRoute, namespace: blog}], to: [{group: '', kind: Service, name: posts}]}}"
	)
	crosses := []string{backend, "{name: posts, namespace: shared, port: 80}"}
	filter := func(text string) []string {
		return []string{"backendRefs: [{name: posts", "filters: [" + text + "], backendRefs: [{name: posts"}
	}
	run(t, byGateway([]scenario{
		{name: "no rule for the path", edits: []string{"{value: /}", "{value: /api}"}, target: blogURL + "apis", terminal: hosts + curl(blogURL+"apis", "go 404"), want: confirmed(diagnosis.IngressNoRoute, "whole segments")},
		{name: "a rule for the path", edits: []string{"{value: /}", "{value: /api}"}, target: blogURL + "api/s"},
		{name: "slip in the Service", edits: []string{backend, "{name: post, port: 80}"}, terminal: saw("500"), want: confirmed(diagnosis.IngressBackendMissing, "Route to Service blog/posts")},
		{name: "the pods' port", edits: []string{backend, "{name: posts, port: 3000}"}, terminal: saw("500"), want: confirmed(diagnosis.IngressBackendMissing, "own port, 80")},
		{name: "one bad backend of two", edits: []string{backend, backend + ", {name: gone, port: 80}"}, terminal: saw("200") + curl(blogURL, "500"), want: confirmed(diagnosis.IngressBackendMissing, "gone")},
		{name: "a bad backend with no weight", edits: []string{backend, backend + ", {name: gone, port: 80, weight: 0}"}},
		{name: "no weight at all", edits: []string{backend, "{name: posts, port: 80, weight: 0}"}, terminal: saw("503"), want: confirmed(diagnosis.IngressBackendMissing, "weight")},
		{name: "backend of another kind", edits: []string{backend, "{group: x.test, kind: Bucket, name: b}"}, terminal: saw("500"), want: undetermined("Bucket")},
		{name: "fault behind the route", edits: []string{"selector: {app: posts}", "selector: {app: post}"}, terminal: saw("503"), want: confirmed(diagnosis.ServiceSelectorMismatch)},
		{name: "the application's own error", terminal: saw("own 404")},
		{name: "grant in the wrong namespace", edits: crosses, more: shared + strings.Replace(grant, "namespace: shared", "namespace: blog", 1), terminal: saw("500"), want: confirmed(diagnosis.GatewayRefNotPermitted, "does not count")},
		{name: "granted", edits: crosses, more: shared + grant},
		{name: "grants not seen", edits: crosses, more: shared, terminal: saw("500"), want: undetermined("referencegrants")},
		{name: "grants not seen, and the status tells", edits: append(routeSays("{type: ResolvedRefs, status: 'False', reason: RefNotPermitted}"), crosses...), more: shared, terminal: saw("500"), want: confirmed(diagnosis.GatewayRefNotPermitted)},
		{name: "mirror", edits: filter("{type: RequestMirror}"), terminal: saw("500"), want: confirmed(diagnosis.IngressRuleInvalid, "RequestMirror")},
		{name: "header modifier", edits: filter("{type: RequestHeaderModifier}")},
		{name: "extension", edits: filter("{type: ExtensionRef, extensionRef: {group: traefik.io, kind: Middleware, name: auth}}"), terminal: saw("403"), want: undetermined("middleware/auth")},
		{name: "extension that does not exist", edits: filter("{type: ExtensionRef, extensionRef: {group: traefik.io, kind: Middleware, name: auth}}"), more: "- {kind: Middleware, metadata: {name: m, namespace: blog, uid: u}}",
			terminal: saw("500"), want: confirmed(diagnosis.IngressMiddlewareMissing)},
		{name: "redirect to itself", edits: filter("{type: RequestRedirect, requestRedirect: {hostname: blog.test}}"), want: is(diagnosis.IngressRedirectLoop)},
		{name: "redirect elsewhere", edits: filter("{type: RequestRedirect, requestRedirect: {hostname: www.blog.test}}")},
		{name: "shadowed", more: otherRoute("hostnames: [blog.test], rules: [{matches: [{path: {type: Exact, value: /}}], backendRefs: [{name: shell, port: 80}]}]"), object: siteRoute, want: is(diagnosis.IngressRouteShadowed, "blog/other")},
		{name: "tie", more: otherRoute("hostnames: [blog.test], rules: [{backendRefs: [{name: shell, port: 80}]}]"), terminal: saw("200"), warning: diagnosis.IngressRouteShadowed},
	}))
	run(t, byEnvoy([]scenario{
		{name: "mirror behind Envoy", edits: filter("{type: RequestMirror}")},
		{name: "a pattern that controllers read in different ways", edits: []string{"{value: /}", "{type: RegularExpression, value: /a}"}, target: blogURL + "ab", want: undetermined("httproute/site")},
		{name: "a pattern that all read alike", edits: []string{"{value: /}", "{type: RegularExpression, value: /a.*}"}, target: blogURL + "ab"},
	}))
}

func TestGatewayFromManifestsAlone(t *testing.T) {
	const manifests = `{kind: Gateway, metadata: {name: front, namespace: edge}, spec: {gatewayClassName: cilium, listeners: [{name: web, port: 80, protocol: HTTP, allowedRoutes: {namespaces: {from: All}}}]}}
---
{kind: HTTPRoute, metadata: {name: site, namespace: blog}, spec: {parentRefs: [{name: front, namespace: edge}], hostnames: [blog.test], rules: [{backendRefs: [{name: posts, port: 80}]}]}}
---
{kind: Service, metadata: {name: posts, namespace: blog}, spec: {selector: {app: posts}, ports: [{port: 80}]}}
---
{kind: Deployment, metadata: {name: posts, namespace: blog}, spec: {template: {metadata: {labels: {app: posts}}, spec: {containers: [{name: app, image: posts}]}}}}
`
	run(t, []scenario{
		{name: "healthy", files: manifests, target: "http://blog.test/"},
		{name: "other namespace", files: manifests, edits: []string{"from: All", "from: Same"}, target: "http://blog.test/", want: is(diagnosis.GatewayRouteNotAttached)},
		{name: "a Gateway that is not in the files may exist", files: manifests, edits: []string{"[{name: front,", "[{name: fronts,"}, target: "http://blog.test/", want: undetermined("gateway/fronts")},
		{name: "a route that is not in the files may exist", files: manifests, target: "http://shop.example/", want: undetermined("httproutes")},
	})
}

func TestGatewayHeaderValuesStayOut(t *testing.T) {
	const exact, pattern, set = "hunter2-exact", "hunter2-pattern", "hunter2-set"
	s := byGateway([]scenario{{edits: []string{"{path: {value: /}}],", "{headers: [{name: x-key, value: " + exact + "}], queryParams: [{type: RegularExpression, name: k, value: " + pattern + "}]}], " +
		"filters: [{type: RequestHeaderModifier, requestHeaderModifier: {set: [{name: a, value: " + set + "}]}}],"}}})[0]
	for name, c := range map[string]struct {
		header, query string
		want          judge.Want
	}{
		"both fit":      {exact, pattern, judge.Want{}},
		"another value": {"hunter2-other", pattern, is(diagnosis.IngressNoRoute, "another value of the header x-key")},
		"withheld":      {want: undetermined()},
	} {
		t.Run(name, func(t *testing.T) {
			facts, target := s.evidence(t)
			if target.Withheld = true; c.header != "" {
				target.Header, target.Query = map[string][]string{"X-Key": {c.header}}, url.Values{"k": {c.query}}
			}
			report := trace.Trace(facts, target).Report
			exit := map[diagnosis.Verdict]int{diagnosis.Broken: 1, diagnosis.Undetermined: 3}[report.Verdict]
			for _, complaint := range c.want.Judge(report, exit) {
				t.Error(complaint)
			}
			if all, err := json.Marshal([]any{facts, target, report}); err != nil || strings.Contains(string(all), "hunter2") {
				t.Errorf("a value is kept: %s (%v)", all, err)
			}
		})
	}
}

func TestGatewayShowsWhyRulesLost(t *testing.T) {
	other := otherRoute("rules: [{matches: [{path: {value: /api}}], backendRefs: [{name: shell, port: 80}]}, {matches: [{path: {value: /api}, method: POST}]}]")
	for name, c := range map[string]struct {
		scenarios    []scenario
		winner, lost string
	}{
		"Traefik lets the path outweigh the host": {byGateway([]scenario{{more: other, target: blogURL + "api"}}), "blog/other", "its priority is 11, against 10402"},
		"the specification puts the host first":   {byEnvoy([]scenario{{more: other, target: blogURL + "api"}}), "blog/site", "a narrower host name comes first"},
	} {
		t.Run(name, func(t *testing.T) {
			report := c.scenarios[0].report(t)
			if !slices.ContainsFunc(report.Path, func(hop diagnosis.Hop) bool { return hop.Hop == "gateway" && hop.Subject == c.winner }) {
				t.Errorf("%s does not win: %+v", c.winner, report.Path)
			}
			for _, why := range []string{c.lost, "it takes only POST, and the request is GET"} {
				if !slices.ContainsFunc(report.Dismissed, func(d diagnosis.Dismissal) bool { return d.Why == why }) {
					t.Errorf("no rule lost because %s: %+v", why, report.Dismissed)
				}
			}
		})
	}
}

func TestGatewayWithAnyFieldMissing(t *testing.T) {
	field := regexp.MustCompile(`\w+: (?:[\w./-]+|\[[^\[\]]*\]|\{[^{}]*\}),?`)
	withGateway := strings.Replace(healthyCluster, "--providers.kubernetesingress", "--providers.kubernetesgateway", 1)
	for _, cluster := range []string{withGateway, "kind: List\nitems:\n"} {
		for start := range gatewayObjects {
			span := field.FindStringIndex(gatewayObjects[start:])
			if span == nil || span[0] != 0 || !strings.ContainsRune(" {", rune(gatewayObjects[start-1])) {
				continue
			}
			reader := read.Reader{Namespace: "default"}
			if reader.Stream("cluster", strings.NewReader(cluster+gatewayObjects[:start]+gatewayObjects[start+span[1]:])) != nil {
				continue
			}
			for _, target := range []evidence.Target{{Object: siteRoute}, {URL: evidence.URL{Scheme: evidence.HTTP, Host: "blog.test", Port: 31080, Path: "/"}}} {
				if report := trace.Trace(&reader.Evidence, target).Report; report.Verdict == diagnosis.Undetermined && len(report.Next) == 0 {
					t.Errorf("without %s, %s is undetermined with no next check", gatewayObjects[start:start+span[1]], target)
				}
			}
		}
	}
}
