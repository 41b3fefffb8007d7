package trace_test

import (
	"slices"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

const traefikArguments = "--entrypoints.web.address=:8000, --entrypoints.secure.address=:8443, --entrypoints.secure.http.tls, --providers.kubernetesingress"

func withEdits(scenarios []scenario, edits ...string) []scenario {
	for i := range scenarios {
		scenarios[i].edits = slices.Concat(edits, scenarios[i].edits)
	}
	return scenarios
}

func withAnnotation(annotations string) []string {
	return []string{"annotations: {}", "annotations: {" + annotations + "}"}
}

func TestIngressNginx(t *testing.T) {
	const prefix, flag = "nginx.ingress.kubernetes.io/", "--configmap=$(POD_NAMESPACE)/options"
	classless := []string{"    ingressClassName: public\n", ""}
	options := func(data string) string {
		return "- {kind: ConfigMap, metadata: {name: options, namespace: edge, uid: u}, data: {" + data + "}}"
	}
	offloaded := append(withAnnotation(prefix+"force-ssl-redirect: 'true'"), "type: NodePort", "type: LoadBalancer", "targetPort: 8443", "targetPort: 80",
		"{name: gate, namespace: edge, uid: u}", "{name: gate, namespace: edge, uid: u, annotations: {service.beta.kubernetes.io/aws-load-balancer-ssl-cert: c}}\n  status: {loadBalancer: {ingress: [{ip: 10.9.9.9}]}}")
	run(t, withEdits([]scenario{
		{name: "healthy", terminal: saw("200")},
		{name: "no class", edits: classless, terminal: saw("go 404"), want: confirmed(diagnosis.IngressClassMismatch, "--watch-ingress-without-class", "the class public")},
		{name: "no class, and watched", edits: append(classless, flag, "--watch-ingress-without-class")},
		{name: "no class, before 1.0", edits: append(classless, "v1.12.0", "v0.49.0")},
		{name: "no class, and no version", edits: append(classless, "v1.12.0", "custom"), terminal: saw("go 404"), want: undetermined()},
		{name: "another controller class", edits: []string{flag, "--controller-class=k8s.io/inner"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressClassMismatch, "k8s.io/inner")},
		{name: "its own namespace only", edits: []string{flag, "--watch-namespace=$(POD_NAMESPACE)"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressNotWatched, "--watch-namespace is edge")},
		{name: "the Ingress's namespace only", edits: []string{flag, "--watch-namespace=blog"}},
		{name: "a canary on its own", edits: withAnnotation(prefix + "canary: 'true'"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressRuleInvalid, "canary")},
		{name: "no path", edits: []string{"path: /,", "path: /api,"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressNoRoute)},
		{name: "a password is asked for", edits: withAnnotation(prefix + "auth-type: basic"), terminal: saw("401")},
		{name: "a snippet may be why", edits: withAnnotation(prefix + "configuration-snippet: deny all;"), terminal: saw("403"), want: undetermined()},
		{name: "a redirect behind a balancer that ends TLS", edits: offloaded, more: options(""), terminal: "$ cat /etc/hosts\n10.9.9.9 blog.test\n", target: "https://blog.test/", want: is(diagnosis.IngressRedirectLoop)},
		{name: "a redirect that trusts the balancer, which may not tell", edits: offloaded, more: options("use-forwarded-headers: 'true'"), terminal: "$ cat /etc/hosts\n10.9.9.9 blog.test\n", target: "https://blog.test/", want: undetermined()},
	}, "mirror.test/library/traefik:v3.3.0", "mirror.test/ingress-nginx/controller:v1.12.0", "traefik.io/ingress-controller", "k8s.io/ingress-nginx", traefikArguments, flag))
}

func TestTraefik1(t *testing.T) {
	const secure, secret = "https://blog.test:31443/", "- {kind: Secret, metadata: {name: cert, namespace: blog, uid: u}}"
	namesSecret := func(name string) []string {
		return []string{"    ingressClassName: public", "    tls: [{secretName: " + name + "}]"}
	}
	run(t, withEdits([]scenario{
		{name: "healthy", terminal: saw("200")},
		{name: "provider off", edits: []string{"--kubernetes,", "--api,"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressNotWatched, "--kubernetes")},
		{name: "other namespaces", edits: []string{"--kubernetes,", "--kubernetes.namespaces=edge,"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressNotWatched)},
		{name: "other labels", edits: []string{"--kubernetes,", "--kubernetes.labelselector=edge,"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressNotWatched, "labelled edge")},
		{name: "ingressClassName is not read", edits: []string{"--kubernetes,", "--kubernetes.ingressclass=public,"}, terminal: saw("go 404"), want: confirmed(diagnosis.IngressClassMismatch, "annotate")},
		{name: "the class as an annotation", edits: append(withAnnotation("kubernetes.io/ingress.class: public"), "--kubernetes,", "--kubernetes.ingressclass=public,")},
		{name: "https is no default entry point", target: secure, want: is(diagnosis.IngressEntrypointMismatch, "defaultEntryPoints to http,https")},
		{name: "https is a default entry point", edits: []string{"--kubernetes,", "--kubernetes, '--defaultentrypoints=http,https',"}, target: secure},
		{name: "entry point that does not exist", edits: withAnnotation("traefik.ingress.kubernetes.io/frontend-entry-points: web"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressEntrypointMismatch, "frontend-entry-points=http")},
		{name: "an entry point that redirects", edits: []string{"Address::8000", "Address::8000 Redirect.EntryPoint:https", "--kubernetes,", "--kubernetes, '--defaultentrypoints=http,https',"}, terminal: saw("302")},
		{name: "rule type", edits: withAnnotation("traefik.frontend.rule.type: Prefix"), terminal: saw("go 404"), want: confirmed(diagnosis.IngressRuleInvalid, "PathPrefixStrip")},
		{name: "a missing Secret stops plain HTTP", edits: namesSecret("gone"), more: secret, terminal: saw("go 404"), want: confirmed(diagnosis.TLSSecretMissing, "plain HTTP too")},
		{name: "a Secret that exists", edits: namesSecret("cert"), more: secret},
	}, "traefik:v3.3.0", "traefik:v1.7.34", traefikArguments, "--kubernetes, '--entrypoints=Name:http Address::8000', '--entrypoints=Name:https Address::8443 TLS'"))
}
