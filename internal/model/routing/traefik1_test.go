package routing_test

import (
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

const traefik1File = `---
kind: ConfigMap
metadata: {name: conf, uid: u}
data:
  traefik.toml: |
    defaultEntryPoints = ["http", "https"]
    [entryPoints.http]
    address = ":80"
    [entryPoints.https]
    address = ":443"
    [entryPoints.https.tls]
    [kubernetes]
`

func traefik1With(t *testing.T, args, manifests string) (routing.Traefik1, *evidence.Evidence) {
	t.Helper()
	facts := factsOf(t, manifests+"---\n{kind: Pod, metadata: {name: t}, spec: {volumes: [{name: v, configMap: {name: conf}}], "+
		"containers: [{name: t, image: 'traefik:1.7.34', volumeMounts: [{name: v, mountPath: /config}], args: ["+args+"]}]}}\n")
	settings, _ := routing.Traefik1Settings(facts.Pods.All()[0].Spec.Value.Containers[0].Program, func(name string) *evidence.ConfigMap {
		return facts.ConfigMaps.Get(evidence.Ref{Kind: evidence.KindConfigMap, Namespace: "default", Name: name})
	})
	return routing.Traefik1{Settings: settings, Facts: facts}, facts
}

func TestTraefik1Routes(t *testing.T) {
	const fromFile = "--configfile=/config/traefik.toml"
	with := func(pair string) string { return "traefik.ingress.kubernetes.io/" + pair }
	root := site("root", "", "a.test", "Prefix:/")
	for name, c := range map[string]struct {
		args, manifests string
		want            map[string]string
	}{
		"the longest rule wins, by characters": {fromFile, root + site("api", "", "a.test", "Exact:/api"), map[string]string{"http://a.test/apis": "api/apis", "https://a.test/x": "root/x"}},
		"a wildcard's rule is the longer one":  {fromFile, root + site("wild", "", "*.test", "Prefix:/"), map[string]string{"http://a.test/": "wild/"}},
		"priority":                             {fromFile, site("low", with("priority: '1'"), "a.test", "Prefix:/api") + root, map[string]string{"http://a.test/api": "root/api"}},
		"rule types": {fromFile, site("strip", "traefik.frontend.rule.type: PathPrefixStrip", "a.test", ":/s") + site("path", with("rule-type: Path"), "a.test", ":/p") + site("bad", with("rule-type: Prefix"), "a.test", ":/b"),
			map[string]string{"http://a.test/s/x": "strip/x", "http://a.test/s": "strip/", "http://a.test/p": "path/p", "http://a.test/p/x": "404", "http://a.test/b": "404"}},
		"rewrite-target keeps the rest": {fromFile, site("app", "ingress.kubernetes.io/rewrite-target: /new/", "a.test", ":/old"), map[string]string{"http://a.test/old/x": "app/new/x"}},
		"redirects": {fromFile, site("app", with("redirect-entry-point: https"), "a.test", ":/") + site("home", with("app-root: /home"), "b.test", ":/"),
			map[string]string{"http://a.test/x": "302 https://a.test/x", "https://a.test/x": "app/x", "http://b.test/": "302 http://b.test/home"}},
		"entry points":                     {fromFile, site("app", with("frontend-entry-points: https"), "a.test", ":/"), map[string]string{"http://a.test/": "404", "https://a.test/": "app/"}},
		"a flag overrules the file":        {"-c, /config/traefik.toml, --defaultentrypoints=https", root, map[string]string{"http://a.test/": "404", "https://a.test/": "root/"}},
		"only http is a default":           {"--kubernetes, '--entryPoints=Name:http Address::80', '--entryPoints=Name:https Address::443 TLS'", root, map[string]string{"http://a.test/": "root/", "https://a.test/": "404"}},
		"provider off":                     {"--api", root, map[string]string{"http://a.test/": "404"}},
		"namespaces":                       {"--kubernetes.namespaces=other", root, map[string]string{"http://a.test/": "404"}},
		"label selector":                   {"--kubernetes.labelselector=edge", root + strings.Replace(site("b", "", "b.test", ":/"), "uid: u", "labels: {edge: x}", 1), map[string]string{"http://a.test/": "404", "http://b.test/": "b/"}},
		"class":                            {"--kubernetes.ingressclass=inner", root + site("b", "kubernetes.io/ingress.class: inner", "b.test", ":/"), map[string]string{"http://a.test/": "404", "http://b.test/": "b/"}},
		"an option that is not evaluated":  {"--kubernetes", site("app", with("redirect-regex: x"), "a.test", ":/"), map[string]string{"http://a.test/": "app/?"}},
		"an option of Traefik 2 is unread": {"--kubernetes", site("app", with("router.entrypoints: x"), "a.test", ":/"), map[string]string{"http://a.test/": "app/"}},
	} {
		t.Run(name, func(t *testing.T) {
			router, facts := traefik1With(t, c.args, traefik1File+c.manifests)
			for target, want := range c.want {
				if got := ending(t, router, facts, target); got != want || router.Settings == nil {
					t.Errorf("%s ends in %s, want %s, with the settings %v", target, got, want, router.Settings)
				}
			}
		})
	}
}

func TestTraefik1SettingsAreUnknownWithoutItsFile(t *testing.T) {
	if router, _ := traefik1With(t, "--kubernetes, --configfile=/config/traefik.toml", ""); router.Settings != nil {
		t.Errorf("got %v", router.Settings)
	}
}
