package trace_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/render"
	"github.com/lasthop/lasthop/internal/trace"
)

const (
	toPosts  = "services: [{name: posts, port: 80}]"
	blogRule = "Host(`blog.test`)"
	// drafts is a second Service, whose pods were not seen.
	drafts = "- {kind: Service, metadata: {name: drafts, namespace: blog, uid: u}, spec: {ports: [{port: 80}]}}\n" +
		"- {kind: Endpoints, metadata: {name: drafts, namespace: blog, uid: u}, subsets: [{addresses: [{ip: 10.1.1.9}], ports: [{port: 80}]}]}\n"
)

// withCRD turns the CRD provider on, and makes further edits. instead also takes the Ingress out of the way.
func withCRD(edits ...string) []string { return append(args("--providers.kubernetescrd"), edits...) }

func instead(edits ...string) []string {
	return withCRD(append(edits, "host: blog.test", "host: elsewhere.example")...)
}

func traefikObject(kind, name, spec string) string {
	return fmt.Sprintf("- {apiVersion: traefik.io/v1alpha1, kind: %s, metadata: {name: %s, namespace: blog, uid: u}, spec: {%s}}\n", kind, name, spec)
}

// ingressRoute has one rule, with the fields in rest, and more of its spec in spec.
func ingressRoute(match, rest string, spec ...string) string {
	return traefikObject("IngressRoute", "r", strings.Join(append(spec, fmt.Sprintf("routes: [{kind: Rule, match: %q, %s}]", match, rest)), ", "))
}

func viaMiddleware(middleware string) string {
	return ingressRoute(blogRule, toPosts+", middlewares: [{name: m}]") + traefikObject("Middleware", "m", middleware)
}

// askPod is a transcript of a request through a port-forward to the application's pod.
func askPod(path, result string) string {
	return "$ kubectl -n blog port-forward pod/posts-1 18080:3000 &\n" + curl("http://localhost:18080"+path, result)
}

func TestIngressRoute(t *testing.T) {
	const twoHosts, template = "Host(`blog.test`, `www.blog.test`)", "HostRegexp(`{name:[a-z]+}.test`)"
	version2 := instead("v3.3.0", "v2.11.0")
	oldGroup := strings.Replace(ingressRoute(blogRule, toPosts), "traefik.io", "traefik.containo.us", 1)
	missing, served := saw("go 404"), saw("200")
	farService := ingressRoute(blogRule, "services: [{name: gate, namespace: edge, port: 80}]")
	split := func(second string) string {
		return ingressRoute(blogRule, "services: [{name: split, kind: TraefikService}]") + drafts +
			traefikObject("TraefikService", "split", "weighted: {services: [{name: posts, port: 80, weight: 3}, {name: "+second+", port: 80}]}")
	}
	run(t, []scenario{
		{name: "healthy", edits: instead(), more: ingressRoute(blogRule, toPosts), terminal: served},
		{name: "a fault behind it", edits: instead("selector: {app: posts}", "selector: {app: post}"), more: ingressRoute(blogRule, toPosts), terminal: missing, want: confirmed(diagnosis.ServiceSelectorMismatch)},
		{name: "old syntax on 3", edits: instead(), more: ingressRoute(twoHosts, toPosts), terminal: missing, want: confirmed(diagnosis.IngressRuleInvalid, "Host(`blog.test`) || Host(`www.blog.test`)")},
		{name: "old syntax on 2", edits: version2, more: ingressRoute(twoHosts, toPosts)},
		{name: "old syntax by the rule's wish", edits: instead(), more: ingressRoute(twoHosts, toPosts+", syntax: v2")},
		{name: "old syntax by default", edits: instead("kubernetescrd]", "kubernetescrd, --core.defaultRuleSyntax=v2]"), more: ingressRoute(twoHosts, toPosts)},
		{name: "old syntax on an unknown version", edits: instead("v3.3.0", "latest"), more: ingressRoute(twoHosts, toPosts), terminal: missing, want: undetermined()},
		{name: "a template that 3 takes for a pattern", edits: instead(), more: ingressRoute(template, toPosts), terminal: missing, want: confirmed(diagnosis.IngressRuleInvalid, "^(?:[a-z]+)")},
		{name: "a template on 2", edits: version2, more: ingressRoute(template, toPosts)},
		{name: "single quotes", edits: instead(), more: ingressRoute("Host('blog.test')", toPosts), terminal: missing, want: confirmed(diagnosis.IngressRuleInvalid, "backticks")},
		{name: "a broken rule for another host", edits: withCRD(), more: ingressRoute("Host('shop.test')", toPosts)},
		{name: "old group on 3", edits: instead(), more: oldGroup, terminal: missing, want: confirmed(diagnosis.IngressNotWatched, "traefik.containo.us")},
		{name: "old group on 2", edits: version2, more: oldGroup},
		{name: "both groups on 3", edits: instead(), more: ingressRoute(blogRule, toPosts) + oldGroup},
		{name: "provider off", edits: []string{"host: blog.test", "host: elsewhere.example"}, more: ingressRoute(blogRule, toPosts), terminal: missing, want: confirmed(diagnosis.IngressNotWatched, "kubernetesCRD")},
		{name: "class wanted", edits: instead("kubernetescrd]", "kubernetescrd.ingressclass=inner]"), more: ingressRoute(blogRule, toPosts), terminal: missing, want: confirmed(diagnosis.IngressClassMismatch, "inner")},
		{name: "entry point misspelt", edits: instead(), more: ingressRoute(blogRule, toPosts, "entryPoints: [wbe]"), terminal: missing, want: confirmed(diagnosis.IngressEntrypointMismatch, "nearest name is web")},
		{name: "entry point right", edits: instead(), more: ingressRoute(blogRule, toPosts, "entryPoints: [web]")},
		{name: "a tls section", edits: instead(), more: ingressRoute(blogRule, toPosts, "tls: {}"), terminal: missing, want: confirmed(diagnosis.IngressTLSMismatch, "second IngressRoute")},
		{name: "another method", edits: instead(), more: ingressRoute(blogRule+" && Method(`POST`)", toPosts), terminal: missing, want: is(diagnosis.IngressNoRoute, "does not meet Method")},
		{name: "another method on 2", edits: version2, more: ingressRoute(blogRule+" && Method(`POST`)", toPosts), terminal: saw("405"), want: is(diagnosis.IngressNoRoute)},
		{name: "host misspelt", edits: instead(), more: ingressRoute("Host(`blgo.test`)", toPosts), terminal: missing, want: is(diagnosis.IngressNoRoute, "nearest is blgo.test")},
		{name: "the dashboard's route is not meant", edits: instead(), more: ingressRoute("PathPrefix(`/`)", "services: [{name: api@internal, kind: TraefikService}]", "entryPoints: [secure]"), terminal: missing, want: is(diagnosis.IngressNoRoute)},
		{name: "the client's address is not known", edits: instead(), more: ingressRoute(blogRule+" && ClientIP(`10.0.0.0/8`)", toPosts), terminal: missing, want: undetermined()},
		{name: "Service misspelt", edits: instead(), more: ingressRoute(blogRule, "services: [{name: post, port: 80}]"), terminal: missing, want: confirmed(diagnosis.IngressBackendMissing, "/spec/routes/0/services/0/name")},
		{name: "Service in another namespace", edits: instead(), more: farService, terminal: missing, want: confirmed(diagnosis.IngressBackendMissing, "allowCrossNamespace")},
		{name: "another namespace allowed", edits: instead("kubernetescrd]", "kubernetescrd.allowCrossNamespace]"), more: farService},
		{name: "weighted", edits: instead(), more: split("drafts"), terminal: served},
		{name: "one of the weighted is absent", edits: instead(), more: split("gone"), terminal: missing, want: confirmed(diagnosis.IngressBackendMissing, "TraefikService blog/split")},
		{name: "TLS to plain pods", edits: instead(), more: ingressRoute(blogRule, "services: [{name: posts, port: 80, scheme: https}]"),
			terminal: saw("500") + "$ kubectl -n blog port-forward pod/posts-1 18443:3000 &\n" + curl("-k https://localhost:18443/", "not tls"), want: confirmed(diagnosis.IngressBackendScheme, "/scheme")},
		{name: "plain to plain pods", edits: instead(), more: ingressRoute(blogRule, "services: [{name: posts, port: 80, scheme: http}]"), terminal: served + askPod("/", "200")},
		{name: "no Traefik", edits: instead("mirror.test/library/traefik:v3.3.0", "other", "--providers.kubernetesingress, --providers.kubernetescrd", "x"), more: ingressRoute(blogRule, toPosts),
			target: "http://blog.test/", want: is(diagnosis.IngressNoController)},
		{name: "manifests alone", files: strings.ReplaceAll(ingressRoute(blogRule, toPosts, "tls: {}")[2:], ", uid: u", ""), target: "http://blog.test/", want: is(diagnosis.IngressTLSMismatch)},
	})
}

func TestIngressContest(t *testing.T) {
	site := evidence.Ref{Kind: evidence.KindIngress, Namespace: "blog", Name: "site"}
	rival := func(rest string) string {
		return drafts + ingressRoute(blogRule, "services: [{name: drafts, port: 80}]"+rest)
	}
	tcp := func(match, spec string) string {
		return drafts + traefikObject("IngressRouteTCP", "t", fmt.Sprintf("routes: [{match: %q, services: [{name: drafts, port: 80}]}], %s", match, spec))
	}
	longer := drafts + ingressRoute("Host(`blog.test`) || Host(`www.blog.test`) || Host(`old.blog.test`)", "services: [{name: drafts, port: 80}]")
	run(t, []scenario{
		{name: "outranked", edits: withCRD(), more: rival(", priority: 100"), object: site, want: is(diagnosis.IngressRouteShadowed, "router.priority=101")},
		{name: "not outranked", edits: withCRD(), more: rival(""), object: site},
		{name: "a longer rule takes a narrower one's path", edits: withCRD(), more: longer, terminal: saw("own 404"), want: is(diagnosis.IngressRouteShadowed, "length of its rule")},
		{name: "and serves it", edits: withCRD(), more: longer, terminal: saw("200"), warning: diagnosis.IngressRouteShadowed},
		{name: "a tie", edits: withCRD(), more: rival(", priority: 36"), terminal: saw("200"), warning: diagnosis.IngressRouteShadowed},
		{name: "a TCP route takes every plain connection", edits: withCRD(), more: tcp("HostSNI(`*`)", "entryPoints: [web]"), terminal: saw("empty"), want: is(diagnosis.IngressRouteShadowed, "IngressRouteTCP blog/t")},
		{name: "a TCP route on another entry point", edits: withCRD(), more: tcp("HostSNI(`*`)", "entryPoints: [secure]"), terminal: saw("200")},
		{name: "passthrough", edits: instead(), more: tcp("HostSNI(`blog.test`)", "tls: {passthrough: true}"), target: secureBlog},
		{name: "HostSNI without TLS", edits: instead(), more: tcp("HostSNI(`blog.test`)", "entryPoints: [secure]"), target: secureBlog, want: is(diagnosis.IngressRuleInvalid, "tls section")},
	})
}

func TestIngressMiddleware(t *testing.T) {
	const app = blogURL + "app/list"
	underApp := func(rest string) string { return ingressRoute(blogRule+" && PathPrefix(`/app`)", toPosts+rest) }
	strip := underApp(", middlewares: [{name: m}]") + traefikObject("Middleware", "m", "stripPrefix: {prefixes: [/app]}")
	notFound := hosts + curl(app, "own 404")
	const toTLS, toPlain = "redirectScheme: {scheme: https}", "redirectScheme: {scheme: http}"
	second := func(middleware string) string {
		return traefikObject("IngressRoute", "s", "entryPoints: [secure], routes: [{kind: Rule, match: '"+blogRule+"', "+toPosts+", middlewares: [{name: n}]}]") + traefikObject("Middleware", "n", middleware)
	}
	onWeb := strings.Replace(viaMiddleware(toTLS), "routes:", "entryPoints: [web], routes:", 1)
	balanced := instead("type: NodePort", "type: LoadBalancer", "port: 443, targetPort: 8443", "port: 443, targetPort: 8000", "metadata: {name: gate, namespace: edge, uid: u}",
		"metadata: {name: gate, namespace: edge, uid: u, annotations: {service.beta.kubernetes.io/aws-load-balancer-ssl-cert: c}}\n  status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}")
	const viaBalancer = "$ cat /etc/hosts\n192.0.2.1 blog.test\n$ curl -i https://blog.test/\n"
	run(t, []scenario{
		{name: "redirects what the load balancer has decrypted", edits: balanced, more: viaMiddleware(toTLS), target: "https://blog.test/",
			terminal: viaBalancer + "HTTP/1.1 302 Found\nLocation: https://blog.test/\n\n", want: confirmed(diagnosis.IngressRedirectLoop, "load balancer ends TLS")},
		{name: "trusts the load balancer", edits: balanced, more: viaMiddleware(toTLS), target: "https://blog.test/", terminal: viaBalancer + "HTTP/1.1 200 OK\n\n"},
		{name: "misspelt", edits: instead(), more: strings.Replace(viaMiddleware("compress: {}"), "[{name: m}]", "[{name: mm}]", 1), terminal: saw("go 404"), want: is(diagnosis.IngressMiddlewareMissing, "Call it m.")},
		{name: "harmless", edits: instead(), more: viaMiddleware("compress: {}"), terminal: saw("own 404")},
		{name: "two types", edits: instead(), more: viaMiddleware("compress: {}, addPrefix: {prefix: /a}"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressMiddlewareMissing, "only one")},
		{name: "a chain of itself", edits: instead(), more: viaMiddleware("chain: {middlewares: [{name: m}]}"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressMiddlewareMissing, "own chain")},
		{name: "a plugin may have refused", edits: instead(), more: viaMiddleware("plugin: {guard: {}}"), terminal: saw("403"), want: undetermined("middlewares")},
		{name: "forwardAuth or the application", edits: instead(), more: viaMiddleware("forwardAuth: {address: 'http://auth'}"), terminal: saw("401"), want: undetermined("port-forward")},
		{name: "prefix not stripped", edits: instead(), more: underApp(""), target: app, terminal: notFound + askPod("/app/list", "own 404") + askPod("/list", "200"), want: confirmed(diagnosis.IngressPathNotRewritten, "stripPrefix")},
		{name: "the page exists under neither path", edits: instead(), more: underApp(""), target: app, terminal: notFound + askPod("/app/list", "own 404") + askPod("/list", "own 404")},
		{name: "prefix stripped", edits: instead(), more: strip, target: app, terminal: hosts + curl(app, "200") + askPod("/list", "200")},
		{name: "prefix stripped in error", edits: instead(), more: strip, target: app, terminal: notFound + askPod("/app/list", "200") + askPod("/list", "own 404"), want: confirmed(diagnosis.IngressPathNotRewritten, "Take the rewrite off")},
		{name: "redirects to and fro", edits: instead(), more: onWeb + second(toPlain), target: "http://blog.test/", want: is(diagnosis.IngressRedirectLoop, "Middleware blog/n")},
		{name: "redirects once", edits: instead(), more: onWeb + second(toTLS), target: "http://blog.test/"},
		{name: "redirects to a route that is not there", edits: instead(), more: onWeb, terminal: hosts + "$ curl -i " + blogURL + "\nHTTP/1.1 302 Found\nLocation: https://blog.test/\n\n", want: is(diagnosis.IngressEntrypointMismatch)},
	})
}

func reportText(t *testing.T, report diagnosis.Report) string {
	t.Helper()
	var text strings.Builder
	if err := render.Text(&text, report, render.Style{}); err != nil {
		t.Fatal(err)
	}
	return strings.Join(strings.Fields(text.String()), " ")
}

func TestIngressSaysWhoAnswersAndWhoLost(t *testing.T) {
	for _, c := range []struct {
		scenario
		says []string
	}{
		{scenario{edits: instead(), more: viaMiddleware("basicAuth: {secret: users}"), terminal: saw("401")}, []string{"Middleware blog/m itself answers 401"}},
		{scenario{edits: instead(), more: viaMiddleware("forwardAuth: {address: 'http://auth'}"), terminal: saw("401") + askPod("/", "200")}, []string{"Middleware blog/m itself answers 401"}},
		{scenario{edits: instead(), more: viaMiddleware("forwardAuth: {address: 'http://auth'}"), terminal: saw("401") + askPod("/", "401")}, []string{"Service blog/posts itself answers 401"}},
		{scenario{edits: instead(), more: viaMiddleware("ipAllowList: {sourceRange: [192.0.2.0/24]}"), terminal: saw("Forbidden\n403")}, []string{"Middleware blog/m itself answers 403", "externalTrafficPolicy Local"}},
		{scenario{edits: instead(), more: viaMiddleware("redirectRegex: {regex: '^.*$', replacement: 'https://new.example/'}"), terminal: saw("302")}, []string{"Middleware blog/m answers 302", "https://new.example/"}},
		{scenario{edits: instead(), more: viaMiddleware("addPrefix: {prefix: /v2}"), terminal: saw("502")}, []string{"posts:80 as /v2/", "18080/v2/"}},
		{scenario{edits: instead(), more: viaMiddleware("plugin: {guard: {}}"), terminal: saw("200")}, []string{"? ingress", "plugin, which is not evaluated"}},
		{scenario{edits: withCRD(), more: ingressRoute(blogRule, toPosts)}, []string{"of IngressRoute blog/r: it matches too, with priority 17 against 36"}},
		{scenario{edits: withCRD(), more: ingressRoute(blogRule+" && Header(`X-Version`, `2`)", toPosts)}, []string{"does not meet Header(`X-Version`, `2`)"}},
		{scenario{edits: []string{"v3.3.0", "latest"}}, []string{"version of Traefik is not known"}},
		{scenario{edits: args("--providers.file.directory=/d")}, []string{"? ingress", "provider file are not read"}},
		{scenario{edits: args("--entrypoints.web.http.redirections.entrypoint.to=secure")}, []string{"port 8443, which Service edge/gate does not have"}},
	} {
		text := reportText(t, c.report(t))
		for _, words := range c.says {
			if !strings.Contains(text, words) {
				t.Errorf("%q is not in: %s", words, text)
			}
		}
	}
}

func TestIngressKeepsSecretsOutAndStillMatchesThem(t *testing.T) {
	const secret = "hunter2222"
	s := scenario{edits: instead(), more: ingressRoute(blogRule+" && (Header(`X-Key`, `"+secret+"`) || Query(`t`, `"+secret+"`) || HeaderRegexp(`Cookie`, `s="+secret+"`))", toPosts+", middlewares: [{name: a}]") +
		traefikObject("IngressRoute", "broken", "routes: [{match: 'Host(`blog.test`) && Header(`X-Key`, `"+secret+")'}, {match: 'Query(`t="+secret+"`) && Heder(`K`, `"+secret+"`)'}], entryPoints: [secure]") +
		traefikObject("Middleware", "a", "forwardAuth: {address: 'http://me:"+secret+"@auth/?key="+secret+"'}") +
		traefikObject("Middleware", "b", "headers: {customRequestHeaders: {Authorization: "+secret+"}}") + traefikObject("Middleware", "c", "plugin: {guard: {key: "+secret+"}}") +
		traefikObject("Middleware", "d", "redirectRegex: {regex: 'key="+secret+"', replacement: 'https://me:"+secret+"@b/?key="+secret+"'}")}
	facts, target := s.evidence(t)
	saved, err := json.Marshal(facts)
	replayed := &evidence.Evidence{}
	if err != nil || json.Unmarshal(saved, replayed) != nil || bytes.Contains(saved, []byte(secret)) {
		t.Fatalf("%v: %s", err, saved)
	}
	for value, served := range map[string]bool{secret: true, "guess": false} {
		target.Header = map[string][]string{"X-Key": {value}}
		report := trace.Trace(facts, target).Report
		text := reportText(t, report)
		reaches := slices.ContainsFunc(report.Path, func(hop diagnosis.Hop) bool { return hop.Subject == "blog/posts:80" })
		if reaches != served || strings.Contains(text, secret) || text != reportText(t, trace.Trace(replayed, target).Report) {
			t.Errorf("with the key %s: %s", value, text)
		}
	}
}
