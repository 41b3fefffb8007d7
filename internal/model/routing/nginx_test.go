package routing_test

import (
	"cmp"
	"fmt"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
	"github.com/lasthop/lasthop/internal/read"
)

// site is an Ingress that routes to the Service of its own name. Each path is TYPE:PATH.
func site(name, annotations, host string, paths ...string) string {
	for i, path := range paths {
		kind, path, _ := strings.Cut(path, ":")
		paths[i] = fmt.Sprintf("{pathType: %q, path: '%s', backend: {service: {name: %s, port: {number: 80}}}}", kind, path, name)
	}
	return fmt.Sprintf("---\n{kind: Ingress, metadata: {name: %s, uid: u, annotations: {%s}}, spec: {rules: [{host: %q, http: {paths: [%s]}}]}}\n", name, annotations, host, strings.Join(paths, ", "))
}

func factsOf(t *testing.T, manifests string) *evidence.Evidence {
	t.Helper()
	reader := read.Reader{Namespace: "default"}
	if err := reader.Stream("manifests", strings.NewReader(manifests)); err != nil {
		t.Fatal(err)
	}
	return &reader.Evidence
}

// ending says in a few words what a router does with a request.
func ending(t *testing.T, router routing.Router, facts *evidence.Evidence, target string) string {
	t.Helper()
	parsed, err := url.Parse(target)
	if err != nil {
		t.Fatal(err)
	}
	asked := evidence.URLOf(parsed)
	request := routing.Request{Host: asked.Host, Path: asked.Path, TLS: asked.Scheme == evidence.HTTPS, Port: asked.Port, Client: netip.MustParseAddr("192.0.2.7"), Header: parsed.Query()}
	routes := routing.Match(router, facts.Ingresses.All(), request)
	at := slices.IndexFunc(routes, routing.Route.Open)
	if at < 0 {
		return "404"
	}
	route := routes[at]
	if answer := route.Answer; answer != nil {
		return strings.TrimSpace(fmt.Sprint(answer.Status, " ", answer.Location))
	}
	var names []string
	for _, backend := range route.Backends() {
		names = append(names, backend.Service.Name)
	}
	text := strings.Join(names, "+") + cmp.Or(route.Path, asked.Path)
	if route.Unsure != "" || len(route.Opaque)+len(route.Doubts)+len(route.Gates) > 0 {
		text += "?"
	}
	return text
}

func TestNginxRoutes(t *testing.T) {
	with := func(pairs ...string) string {
		return "nginx.ingress.kubernetes.io/" + strings.Join(pairs, ", nginx.ingress.kubernetes.io/")
	}
	root := site("root", "", "a.test", "Prefix:/")
	secured := strings.Replace(site("tls", "", "a.test", "Prefix:/tls"), "spec: {", "spec: {tls: [{hosts: [a.test]}], ", 1)
	// A query stands for the request's headers.
	for name, c := range map[string]struct {
		manifests string
		want      map[string]string
	}{
		"the order of locations": {root + site("api", "", "a.test", "Prefix:/api") + site("one", "", "a.test", "Exact:/api") + site("loose", "", "a.test", "ImplementationSpecific:/img"),
			map[string]string{"http://a.test/api": "one/api", "http://a.test/api/x": "api/api/x", "http://a.test/apis": "root/apis", "http://a.test/imgs": "loose/imgs", "http://a.test/API": "root/API"}},
		"a host never falls back on a wider one": {site("api", "", "a.test", "Prefix:/api") + site("wild", "", "*.test", "Prefix:/w") + site("any", "", "", "Prefix:/"),
			map[string]string{"http://a.test/w": "404", "http://b.test/w": "wild/w", "http://b.test/": "404", "http://c.b.test/w": "any/w"}},
		"one rewrite makes patterns of all the host's paths": {site("app", with("rewrite-target: /$2"), "a.test", "ImplementationSpecific:/app(/|$)(.*)") + site("one", "", "a.test", "Exact:/one") + site("other", "", "b.test", "Exact:/one"),
			map[string]string{"http://a.test/app/x": "app/x", "http://a.test/app": "app/", "http://a.test/apps": "404", "http://a.test/ONEs": "one/ONEs", "http://b.test/ones": "404"}},
		"a rewrite with no group replaces the whole path": {site("app", with("rewrite-target: /"), "a.test", "Prefix:/app"), map[string]string{"http://a.test/app/main.js": "app/"}},
		"a pattern needs use-regex":                       {site("app", "", "a.test", "ImplementationSpecific:/v[0-9]"), map[string]string{"http://a.test/v1": "404"}},
		"a pattern that Go cannot read":                   {site("app", with("use-regex: 'true'"), "a.test", "ImplementationSpecific:/v(?!0)"), map[string]string{"http://a.test/v1": "app/v1?", "http://a.test/x": "404"}},
		"a certificate redirects the whole host": {root + secured + site("plain", with("ssl-redirect: 'false'"), "a.test", "Prefix:/plain") + site("acme", "", "a.test", "Prefix:/.well-known/acme-challenge"),
			map[string]string{"http://a.test/x": "308 https://a.test/x", "https://a.test/x": "root/x", "http://a.test/plain": "plain/plain", "http://a.test/.well-known/acme-challenge/t": "acme/.well-known/acme-challenge/t"}},
		"forced redirect":    {site("app", with("force-ssl-redirect: 'true'"), "a.test", "Prefix:/"), map[string]string{"http://a.test/x": "308 https://a.test/x"}},
		"permanent redirect": {site("app", with("permanent-redirect: 'https://user:pw@b.test/?k=v'"), "a.test", "Prefix:/"), map[string]string{"http://a.test/x": "301 https://b.test/"}},
		"app-root":           {site("app", with("app-root: /app"), "a.test", "Prefix:/app"), map[string]string{"http://a.test/": "302 http://a.test/app", "http://a.test/app": "app/app", "http://a.test/x": "404"}},
		"alias and www":      {root + site("app", with("server-alias: b.test", "from-to-www-redirect: 'true'"), "a.test", "Prefix:/app"), map[string]string{"http://b.test/app": "app/app", "http://b.test/": "root/", "http://www.a.test/app": "308 http://a.test/app"}},
		"default backends": {strings.Replace(site("app", "", "a.test", "Prefix:/app"), "spec: {", "spec: {defaultBackend: {service: {name: own}}, ", 1) + "---\n{kind: Ingress, metadata: {name: all}, spec: {defaultBackend: {service: {name: all}}}}\n" + site("b", "", "b.test", "Prefix:/b"),
			map[string]string{"http://a.test/x": "own/x", "http://c.test/x": "all/x", "http://b.test/x": "404"}},
		"canary": {root + site("new", with("canary: 'true'", "canary-by-header: Try", "canary-weight: '10'"), "a.test", "Prefix:/") + site("lone", with("canary: 'true'"), "b.test", "Prefix:/"),
			map[string]string{"http://a.test/": "root+new/", "http://a.test/?Try=always": "new/", "http://a.test/?Try=never": "root/", "http://b.test/": "404"}},
		"guards": {site("in", with("whitelist-source-range: 192.0.2.0/24"), "a.test", "Prefix:/in") + site("out", with("allowlist-source-range: 10.0.0.0/8"), "a.test", "Prefix:/out") + site("basic", with("auth-type: basic"), "a.test", "Prefix:/basic") + site("sso", with("auth-url: 'https://sso.test'"), "a.test", "Prefix:/sso"),
			map[string]string{"http://a.test/in": "in/in", "http://a.test/out": "403", "http://a.test/basic": "401", "http://a.test/basic?Authorization=x": "basic/basic?", "http://a.test/sso": "sso/sso?"}},
		"snippets": {root + site("own", with("configuration-snippet: x"), "b.test", "Prefix:/") + site("host", with("server-snippet: x"), "a.test", "Prefix:/h") + site("idle", with("proxy-body-size: 1m"), "c.test", "Prefix:/"),
			map[string]string{"http://b.test/": "own/?", "http://a.test/": "root/?", "http://c.test/": "idle/"}},
	} {
		t.Run(name, func(t *testing.T) {
			facts := factsOf(t, c.manifests)
			router := routing.NewNginx(facts, evidence.Settings{"watch-ingress-without-class": "true"})
			for target, want := range c.want {
				if got := ending(t, router, facts, target); got != want {
					t.Errorf("%s ends in %s, want %s", target, got, want)
				}
			}
		})
	}
}

func TestNginxKeepsNoSecret(t *testing.T) {
	facts := factsOf(t, site("app", "nginx.ingress.kubernetes.io/configuration-snippet: hunter2, nginx.ingress.kubernetes.io/auth-url: 'https://sso.test/hunter2', "+
		"nginx.ingress.kubernetes.io/canary-by-header-value: hunter2, ingress.kubernetes.io/custom-request-headers: 'k:hunter2'", "a.test", "Prefix:/")+
		"---\n{kind: ConfigMap, metadata: {name: c}, data: {server-snippet: hunter2, global-auth-url: hunter2, other: hunter2, t.toml: \"[entryPoints.http.auth.basic]\\nusers = ['hunter2']\"}}\n")
	ingress, configMap := facts.Ingresses.All()[0], facts.ConfigMaps.All()[0]
	if kept := fmt.Sprint(*ingress, *configMap); strings.Contains(kept, "hunter2") || len(ingress.Annotations) != 4 || len(configMap.Options) != 2 {
		t.Errorf("want the names without their values: %s", kept)
	}
}
