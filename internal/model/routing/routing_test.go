package routing

import (
	"slices"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
)

func TestTraefikTakesItsSettingsFromOnePlace(t *testing.T) {
	from := func(place string) evidence.Settings { return evidence.Settings{"from": place} }
	configMaps := map[string]*evidence.ConfigMap{
		"static":  {Meta: evidence.Meta{Form: evidence.Stored}, Files: map[string]evidence.Settings{"traefik.yaml": from("file")}, Env: from("envFrom")},
		"dynamic": {Meta: evidence.Meta{Form: evidence.Stored}, Files: map[string]evidence.Settings{"routes.yaml": nil}},
	}
	flags, none := evidence.Known(from("flags")), evidence.Known[evidence.Settings](nil)
	mount := func(path, configMap, key string) []evidence.Mount {
		return []evidence.Mount{{Path: path, ConfigMap: configMap, Key: key}}
	}
	for i, c := range []struct {
		program evidence.Program
		want    string
	}{
		{evidence.Program{Flags: flags, Env: from("env")}, "flags"},
		{evidence.Program{Flags: none, Env: from("env")}, "env"},
		{evidence.Program{Flags: none, EnvFrom: []string{"static"}}, "envFrom"},
		{evidence.Program{Flags: flags, Mounts: mount("/etc/traefik/", "static", "")}, "file"},
		{evidence.Program{Flags: flags, Mounts: mount("/etc/traefik", "dynamic", "")}, "flags"},
		{evidence.Program{Flags: flags, Mounts: mount("/config", "static", "")}, "flags"},
		{evidence.Program{Flags: evidence.Known(evidence.Settings{"configfile": "/c/t.yml"}), Mounts: mount("/c/t.yml", "static", "traefik.yaml")}, "file"},
		{evidence.Program{Flags: flags, Mounts: mount("/etc/traefik", "", "")}, ""},
		{evidence.Program{Flags: flags, Mounts: mount("/etc/traefik", "unseen", "")}, ""},
		{evidence.Program{Flags: none, Env: from("env"), HiddenEnv: true}, ""},
		{evidence.Program{Flags: none}, ""},
		{evidence.Program{Env: from("env")}, ""},
	} {
		settings, origin := TraefikSettings(&c.program, func(name string) *evidence.ConfigMap { return configMaps[name] })
		if settings["from"] != c.want || (origin == "") != (c.want == "") {
			t.Errorf("case %d: got %v from %q, want %q", i, settings, origin, c.want)
		}
	}
}

func TestWhichRuleWins(t *testing.T) {
	ingress := &evidence.Ingress{Meta: evidence.Meta{Ref: evidence.Ref{Kind: evidence.KindIngress}, Form: evidence.Stored}}
	for _, rule := range [][4]string{
		{"a.test", "/", "Prefix", "root"}, {"a.test", "/api", "Prefix", "api"}, {"a.test", "/api/v1", "Exact", "exact"},
		{"*.test", "/", "Prefix", "wild"}, {"", "/", "Prefix", "any"}, {"c.example", "/{id:[0-9]+}", "ImplementationSpecific", "template"},
	} {
		ingress.Rules = append(ingress.Rules, evidence.IngressRule{Host: rule[0], Path: rule[1], PathType: rule[2], Backend: evidence.Backend{Service: rule[3]}})
	}
	traefik := func(version string, options ...string) Router {
		settings := evidence.Settings{ingressProvider: "true"}
		for _, option := range options {
			settings[ingressProvider+"."+option] = "true"
		}
		return Traefik{Version: version, Settings: settings}
	}
	for _, c := range []struct {
		router           Router
		host, path, want string
	}{
		{Specification{}, "a.test", "/apis", "root"},
		{traefik("3.7"), "a.test", "/apis", "api"},
		{traefik("3.7", "strictprefixmatching"), "a.test", "/apis", "root"},
		{Specification{}, "a.test", "/api/v1", "exact"},
		// Traefik ranks by the length of the rule's text, in which PathPrefix outweighs Path, and a pattern a name.
		{traefik("3.7"), "a.test", "/api/v1", "api"},
		{traefik("2.11"), "a.test", "/", "wild"},
		{traefik("3.7"), "b.test", "/", "wild"},
		{traefik("3.7"), "x.b.test", "/", "any"},
		{traefik("2.11"), "c.example", "/12", "template"},
		{traefik("3.7"), "c.example", "/12", "any"},
	} {
		if got := slices.DeleteFunc(Match(c.router, []*evidence.Ingress{ingress}, Request{Host: c.host, Path: c.path}), func(r Route) bool { return !r.Open() })[0].Rule.Backend.Service; got != c.want {
			t.Errorf("%s sends %s%s to %s, want %s", c.router.Name(), c.host, c.path, got, c.want)
		}
	}
}
