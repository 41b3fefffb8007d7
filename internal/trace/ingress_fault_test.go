package trace_test

import (
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

func TestChosenPriority(t *testing.T) {
	const shell = "- {kind: Service, metadata: {name: shell, namespace: blog, uid: u}, spec: {ports: [{port: 80}]}}\n" +
		"- {kind: Endpoints, metadata: {name: shell, namespace: blog, uid: u}, subsets: [{addresses: [{ip: 10.1.1.9}], ports: [{port: 80}]}]}\n"
	above := func(match string) string {
		return shell + ingressRoute(match, "priority: 500, services: [{name: shell, port: 80}]")
	}
	anyHost, notFound := above("PathPrefix(`/`)"), saw("own 404")
	twin := above(blogRule + " && PathPrefix(`/`)")
	run(t, []scenario{
		{name: "takes every host, and fails", edits: withCRD(), more: anyHost, terminal: notFound, want: is(diagnosis.IngressRouteShadowed, "router.priority=501")},
		{name: "takes every host, and serves", edits: withCRD(), more: anyHost, terminal: saw("200")},
		{name: "the loser's pods fail too", edits: withCRD(), more: anyHost, terminal: notFound + askPod("/", "own 404"), warning: diagnosis.IngressRouteShadowed},
		{name: "the same rule twice", edits: withCRD(), more: twin, terminal: notFound, warning: diagnosis.IngressRouteShadowed},
		{name: "the same rule twice, and the loser's pods serve", edits: withCRD(), more: twin, terminal: notFound + askPod("/", "200"), want: is(diagnosis.IngressRouteShadowed)},
		{name: "a condition makes it the narrower", edits: withCRD(), more: above(blogRule + " && Method(`GET`)"), terminal: notFound},
		{name: "leads to nothing", edits: withCRD(), more: ingressRoute(blogRule, "priority: 500, services: [{name: noop@internal, kind: TraefikService}]"), terminal: saw("418"), want: is(diagnosis.IngressRouteShadowed)},
	})
	run(t, byGateway([]scenario{
		{name: "above an HTTPRoute", more: anyHost, terminal: notFound, want: is(diagnosis.IngressRouteShadowed, "HTTPRoute blog/site")},
		{name: "below an HTTPRoute", more: strings.Replace(anyHost, "priority: 500", "priority: 1", 1), terminal: notFound},
	}, "--providers.kubernetesgateway", "--providers.kubernetesgateway, --providers.kubernetescrd"))
}

func TestKindWithNoObjects(t *testing.T) {
	logs := func(router string) string {
		return "$ kubectl logs -n edge gate-1\n" + `2026-01-02T03:04:05Z ERR error="middleware \"blog-m@kubernetescrd\" does not exist" entryPointName=web routerName=` + router + "@kubernetescrd\n"
	}
	route := ingressRoute(blogRule, toPosts+", middlewares: [{name: m}]")
	run(t, []scenario{
		{name: "no Middleware", edits: instead(), more: route, terminal: saw("go 404"), want: undetermined(), candidate: diagnosis.IngressMiddlewareMissing},
		{name: "no Middleware, as the log says", edits: instead(), more: route, terminal: saw("go 404") + logs("blog-r-1f"), want: is(diagnosis.IngressMiddlewareMissing, "blog-m@kubernetescrd")},
		{name: "no TraefikService", edits: instead(), more: ingressRoute(blogRule, "services: [{name: split, kind: TraefikService}]"), terminal: saw("go 404"), want: undetermined(), candidate: diagnosis.IngressBackendMissing},
		{name: "only a Service of that name", edits: instead(), more: ingressRoute(blogRule, "services: [{name: posts, kind: TraefikService}]"), terminal: saw("go 404"), want: is(diagnosis.IngressBackendMissing, "only a Service")},
		{name: "the log is about another route", edits: instead(), more: route, terminal: saw("go 404") + logs("shop-r-1f"), want: undetermined()},
		{name: "the log is out of date", edits: instead(), more: route, terminal: saw("200") + logs("blog-r-1f")},
		{name: "the application's own 404", edits: instead(), more: route, terminal: saw("own 404") + logs("blog-r-1f")},
	})
	filter := []string{"backendRefs: [{name: posts", "filters: [{type: ExtensionRef, extensionRef: {group: traefik.io, kind: Middleware, name: m}}], backendRefs: [{name: posts"}
	noGateway := []string{"- kind: Gateway\n", "- kind: Gone\n"}
	run(t, byGateway([]scenario{
		{name: "a filter's Middleware, as the log says", edits: filter, terminal: saw("go 404") + logs("httproute-blog-site-gw-edge-front"), want: is(diagnosis.IngressMiddlewareMissing)},
		{name: "a filter's Middleware is not among the others", edits: filter, more: traefikObject("Middleware", "other", "compress: {}"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressMiddlewareMissing)},
		{name: "no Gateway", edits: noGateway, terminal: saw("go 404"), want: is(diagnosis.GatewayRouteNotAttached, "edge/front")},
		{name: "no Gateway, and the route is accepted", edits: append(routeSays(`{type: Accepted, status: "True"}`), noGateway...), terminal: saw("go 404"), want: undetermined()},
		{name: "no Gateway, and the request is served", edits: noGateway, terminal: saw("200")},
	}))
}

func TestPrefixThatWasMeantToBeStripped(t *testing.T) {
	const list = blogURL + "app/list"
	notFound, underApp := hosts+curl(list, "own 404"), []string{"path: /,", "path: /app,"}
	forNginx := append([]string{"annotations: {}", "annotations: {nginx.ingress.kubernetes.io/rewrite-target: /}"}, underApp...)
	strip := traefikObject("Middleware", "m", "stripPrefix: {prefixes: [/app]}")
	run(t, []scenario{
		{name: "another controller's annotation", edits: forNginx, target: list, terminal: notFound, want: is(diagnosis.IngressPathNotRewritten, "rewrite-target")},
		{name: "which is not needed", edits: forNginx, target: list, terminal: hosts + curl(list, "200")},
		{name: "which would not help", edits: forNginx, target: list, terminal: notFound + askPod("/list", "own 404")},
		{name: "a Middleware that nothing uses", edits: withCRD(underApp...), more: strip, target: list, terminal: notFound, want: is(diagnosis.IngressPathNotRewritten, "Middleware blog/m")},
		{name: "a Middleware for another prefix", edits: instead(), more: traefikObject("Middleware", "m", "stripPrefix: {prefixes: [app]}") + ingressRoute(blogRule+" && PathPrefix(`/app`)", toPosts+", middlewares: [{name: m}]"),
			target: list, terminal: notFound, want: is(diagnosis.IngressPathNotRewritten, "does not start with")},
		{name: "another route's Middleware", edits: withCRD(underApp...), more: strip + ingressRoute("Host(`other.example`)", toPosts+", middlewares: [{name: m}]"), target: list, terminal: notFound},
	})
	prefix := []string{"{value: /}", "{value: /app}"}
	run(t, byGateway([]scenario{
		{name: "an HTTPRoute", edits: prefix, target: list, terminal: notFound + askPod("/list", "200"), want: is(diagnosis.IngressPathNotRewritten, "ReplacePrefixMatch")},
		{name: "an HTTPRoute to pods without that page", edits: prefix, target: list, terminal: notFound + askPod("/list", "own 404")},
	}))
}

func TestBackendSchemeWithoutTryingThePods(t *testing.T) {
	toTLS := ingressRoute(blogRule, "services: [{name: posts, port: 80, scheme: https}]")
	tcp := func(tls string) string {
		return traefikObject("IngressRouteTCP", "t", "routes: [{match: 'HostSNI(`blog.test`)', "+toPosts+"}], tls: {"+tls+"}")
	}
	run(t, []scenario{
		{name: "TLS that cannot be verified", edits: instead(), more: toTLS, terminal: saw("500"), want: is(diagnosis.IngressBackendScheme, "Either")},
		{name: "TLS that is not verified", edits: instead("kubernetescrd]", "kubernetescrd, --serversTransport.insecureSkipVerify]"), more: toTLS, terminal: saw("500"), want: undetermined()},
		{name: "TLS that works", edits: instead(), more: toTLS, terminal: saw("200")},
		{name: "the pods' complaint is not the client's fault", terminal: saw("Client sent an HTTP request to an HTTPS server.\n400"), want: is(diagnosis.IngressBackendScheme, "serversscheme=https")},
		{name: "passthrough to plain pods", edits: instead(), more: tcp("passthrough: true"), target: secureBlog, terminal: hosts + curl(secureBlog, "not tls"), want: is(diagnosis.IngressBackendScheme, "passthrough")},
		{name: "TLS that Traefik ends", edits: instead(), more: tcp(""), target: secureBlog, terminal: hosts + curl(secureBlog, "200")},
	})
}

func TestOddIngressRoutes(t *testing.T) {
	port := func(text string) string { return ingressRoute(blogRule, "services: [{name: posts"+text+"}]") }
	redirect := func(pattern string) string {
		return viaMiddleware("redirectRegex: {regex: '" + pattern + "', replacement: 'http://blog.test:31080/app/${1}'}")
	}
	oldGroup := ingressRoute(blogRule, toPosts+", middlewares: [{name: m}]") + strings.Replace(traefikObject("Middleware", "m", "compress: {}"), "traefik.io", "traefik.containo.us", 1)
	run(t, []scenario{
		{name: "a port in quotes", edits: instead(), more: port(", port: '80'"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressBackendMissing, "in quotes", "own port, 80")},
		{name: "an empty Middleware", edits: instead(), more: viaMiddleware(""), terminal: saw("go 404"), want: is(diagnosis.IngressMiddlewareMissing, "spec is empty")},
		{name: "an old matcher that is not met either", edits: instead(), more: ingressRoute(blogRule+" && Headers(`X-Version`, `2`)", toPosts), terminal: saw("go 404"), want: is(diagnosis.IngressRuleInvalid, "must also meet")},
		{name: "a matcher that is not met", edits: instead(), more: ingressRoute(blogRule+" && Header(`X-Version`, `2`)", toPosts), terminal: saw("go 404"), want: is(diagnosis.IngressNoRoute)},
		{name: "a port by its name", edits: instead(), more: port(", port: http")},
		{name: "no port", edits: instead(), more: port(""), terminal: saw("go 404"), want: confirmed(diagnosis.IngressBackendMissing, "names none of its ports")},
		{name: "a redirect that grows", edits: instead(), more: redirect("^http://[^/]+/(.*)"), terminal: saw("302"), want: is(diagnosis.IngressRedirectLoop, "a new one")},
		{name: "a redirect that ends", edits: instead(), more: redirect("^http://[^/]+/()$"), terminal: saw("302")},
		{name: "a Middleware of the old group", edits: instead(), more: oldGroup, terminal: saw("go 404"), want: confirmed(diagnosis.IngressMiddlewareMissing, "Apply Middleware blog/m again")},
	})
}
