package e2e

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
)

// routeSet is a Traefik with random settings, and random routes in namespaces of its own.
type routeSet struct {
	*rand.Rand
	number  int
	version string
	// ports are those of the entry points, in the order of entryPointNames.
	ports   []int
	flags   []string
	objects []object
}

const backendPort = 7000

var (
	entryPointNames = []string{"web", "secure", "extra", "traefik"}
	// A Service's name starts with its namespace's last letter.
	backendNames = []string{"a-one", "a-two", "a-three", "b-one"}
	labHosts     = []string{"a.test", "shop.test", "x.shop.test", "www.example.test", "db.example.test"}
	labPaths     = []string{"/", "/api", "/api/", "/api/v1", "/apis", "/app", "/app/12"}
)

func pick[T any](s *routeSet, items ...T) T { return items[s.IntN(len(items))] }

func (s *routeSet) oneIn(n int) bool { return s.IntN(n) == 0 }

func (s *routeSet) old() bool { return s.version[0] == '2' }

func (s *routeSet) has(flag string) bool {
	return slices.ContainsFunc(s.flags, func(have string) bool { return strings.Contains(have, flag) })
}

func (s *routeSet) namespace(letter string) string { return fmt.Sprintf("set%d-%s", s.number, letter) }

// add makes an object whose other fields are given in pairs, and returns its metadata.
func (s *routeSet) add(version, kind, namespace, name string, fields ...any) object {
	metadata := object{"name": name, "namespace": namespace}
	item := object{"apiVersion": version, "kind": kind, "metadata": metadata}
	for pair := range slices.Chunk(fields, 2) {
		item[pair[0].(string)] = pair[1]
	}
	s.objects = append(s.objects, item)
	return metadata
}

func (s *routeSet) addOwn(kind, letter, name string, spec object) object {
	group := "traefik.io"
	if s.old() && s.oneIn(2) || s.oneIn(15) {
		group = "traefik.containo.us"
	}
	metadata := s.add(group+"/v1alpha1", kind, s.namespace(letter), name, "spec", spec)
	if !s.oneIn(15) {
		metadata["labels"] = object{"tier": "edge"}
	}
	return metadata
}

func newRouteSet(seed uint64, number int, version string) *routeSet {
	s := &routeSet{Rand: rand.New(rand.NewPCG(seed, uint64(number))), number: number, version: version}
	s.rollSettings()
	s.addBackends()
	s.addMiddlewares()
	s.addOwn("TraefikService", "a", "split", object{"weighted": object{"services": []any{s.backend(false), s.backend(false)}}})
	s.addOwn("TraefikService", "a", "mirror", object{"mirroring": object{"name": "a-one", "port": 80, "mirrors": []any{s.backend(false)}}})
	s.addOwn("TraefikService", "a", "nested", object{"weighted": object{"services": []any{s.backend(true), object{"name": "a-two", "port": 80, "weight": 0}}}})
	for i := range 14 {
		s.addIngress(fmt.Sprint("ingress", i))
		s.addIngressRoute(fmt.Sprint("route", i))
	}
	for i := range 1 + s.IntN(3) {
		s.addTCPRoute(fmt.Sprint("tcp", i))
	}
	// Once Traefik has these, it has all the rest.
	s.add("networking.k8s.io/v1", "Ingress", s.namespace("a"), "ready", "spec", object{"rules": []any{object{"host": "ingress-ready.invalid",
		"http": object{"paths": []any{object{"path": "/", "pathType": "Prefix", "backend": ingressBackend("a-one", object{"number": 80})}}}}}})
	s.add("traefik.io/v1alpha1", "IngressRoute", s.namespace("a"), "ready", "spec", object{"routes": []any{object{"kind": "Rule", "match": "Host(`crd-ready.invalid`)",
		"services": []any{object{"name": "a-one", "port": 80}}}}})["labels"] = object{"tier": "edge"}
	if s.has("kubernetesgateway") {
		s.addGateway()
	}
	return s
}

func (s *routeSet) rollSettings() {
	for i, name := range entryPointNames {
		s.ports = append(s.ports, 10000+10*s.number+i)
		s.flags = append(s.flags, fmt.Sprintf("--entrypoints.%s.address=:%d", name, s.ports[i]))
	}
	watched := ".namespaces=" + s.namespace("a") + "," + s.namespace("b")
	s.flags = append(s.flags, "--api.insecure", "--providers.providersthrottleduration=10ms", "--global.checknewversion=false",
		"--providers.kubernetesingress"+watched, "--providers.kubernetescrd"+watched)
	maybe := func(n int, flags ...string) {
		if s.oneIn(n) {
			s.flags = append(s.flags, flags...)
		}
	}
	maybe(2, "--entrypoints.secure.http.tls")
	maybe(2, "--providers.kubernetescrd.allowcrossnamespace")
	maybe(3, "--providers.kubernetescrd.labelselector=tier=edge")
	maybe(3, "--providers.kubernetescrd.allowemptyservices", "--providers.kubernetesingress.allowemptyservices")
	maybe(4, "--entrypoints.extra.http.middlewares="+s.namespace("a")+"-add@kubernetescrd")
	maybe(3, "--entrypoints.extra.http.redirections.entrypoint.to=secure", "--entrypoints.extra.http.redirections.entrypoint.priority="+pick(s, "30", "1000"))
	if !s.old() {
		maybe(4, "--core.defaultrulesyntax=v2")
		maybe(3, "--providers.kubernetesingress.strictprefixmatching")
		maybe(4, "--entrypoints.web.asdefault", "--entrypoints.secure.asdefault")
		maybe(2, "--providers.kubernetesgateway"+watched)
		if s.number%4 == 1 {
			s.flags = append(s.flags, "--providers.precedence=kubernetescrd,kubernetes")
		}
	}
}

func (s *routeSet) addBackends() {
	for _, letter := range []string{"a", "b", "c"} {
		s.add("v1", "Namespace", "", s.namespace(letter))
	}
	s.add("v1", "Secret", s.namespace("a"), "users", "stringData", object{"users": "someone:{SHA}unused"})
	s.add("v1", "Secret", s.namespace("b"), "spare")
	for i, name := range append(slices.Clone(backendNames), "a-empty") {
		namespace, ports := s.namespace(name[:1]), []any{object{"name": "http", "port": backendPort + i}}
		var subsets, endpoints []any
		if i < len(backendNames) {
			subsets = []any{object{"addresses": []any{object{"ip": labAddress}}, "ports": ports}}
			endpoints = []any{object{"addresses": []any{labAddress}, "conditions": object{"ready": true, "serving": true}}}
		}
		s.add("v1", "Service", namespace, name, "spec", object{"ports": []any{object{"name": "http", "port": 80, "targetPort": backendPort + i}}})
		s.add("v1", "Endpoints", namespace, name, "subsets", subsets)
		s.add("discovery.k8s.io/v1", "EndpointSlice", namespace, name, "addressType", "IPv4", "ports", ports, "endpoints", endpoints)["labels"] = object{"kubernetes.io/service-name": name}
	}
}

var labMiddlewares = []struct {
	name string
	spec object
}{
	{"strip", object{"stripPrefix": object{"prefixes": []any{"/api", "/app/"}}}},
	{"stripre", object{"stripPrefixRegex": object{"regex": []any{"/[a-z]+/v[0-9]", "/ap."}}}},
	{"add", object{"addPrefix": object{"prefix": "/base"}}},
	{"replace", object{"replacePath": object{"path": "/fixed"}}},
	{"replacere", object{"replacePathRegex": object{"regex": "^/(api|app)/(.*)", "replacement": "/$2/of-${1}"}}},
	{"tls", object{"redirectScheme": object{"scheme": "https", "permanent": true}}},
	{"moved", object{"redirectRegex": object{"regex": `^(https?)://[^/]*shop[^/]*/api(.*)`, "replacement": "${1}://elsewhere.invalid${2}"}}},
	{"auth", object{"basicAuth": object{"secret": "users"}}},
	{"nousers", object{"basicAuth": object{"secret": "absent"}}},
	{"allow", object{"ipAllowList": object{"sourceRange": []any{"192.0.2.1", labClient + "/31"}}}},
	{"deny", object{"ipWhiteList": object{"sourceRange": []any{"192.0.2.0/24"}}}},
	{"zip", object{"compress": object{}}},
	{"headers", object{"headers": object{"customResponseHeaders": object{"X-Any": "1"}}}},
	{"both", object{"compress": object{}, "addPrefix": object{"prefix": "/x"}}},
	{"badre", object{"replacePathRegex": object{"regex": "(", "replacement": "/"}}},
}

func (s *routeSet) addMiddlewares() {
	for _, middleware := range labMiddlewares {
		s.addOwn("Middleware", "a", middleware.name, middleware.spec)
	}
	s.addOwn("Middleware", "b", "far", object{"addPrefix": object{"prefix": "/far"}})
	s.addOwn("Middleware", "a", "chain", object{"chain": object{"middlewares": []any{s.middleware(), s.middleware()}}})
}

func (s *routeSet) middlewareName() string {
	if s.oneIn(6) {
		return pick(s, "chain", "chain", "absent")
	}
	if s.oneIn(3) {
		return pick(s, "tls", "moved", "auth", "deny")
	}
	return pick(s, labMiddlewares...).name
}

func (s *routeSet) middleware() object {
	switch s.IntN(12) {
	case 0:
		return object{"name": "far", "namespace": s.namespace("b")}
	case 1:
		return object{"name": s.namespace("a") + "-" + s.middlewareName() + "@kubernetescrd"}
	default:
		return object{"name": s.middlewareName()}
	}
}

func (s *routeSet) backend(nested bool) object {
	backend := object{"name": pick(s, backendNames[:3]...), "port": pick[any](s, 80, 80, "http"), "weight": 1 + s.IntN(3)}
	switch s.IntN(20) {
	case 0:
		backend["name"] = pick(s, "a-absent", "a-empty")
	case 1:
		backend["port"] = 81
	case 2, 3:
		backend["name"], backend["namespace"] = "b-one", s.namespace("b")
	case 4, 5, 6, 7:
		if nested {
			return object{"name": pick(s, "split", "split", "mirror", "nested", "absent"), "kind": "TraefikService"}
		}
	}
	return backend
}

func (s *routeSet) entryPoints() []string {
	return pick(s, nil, nil, nil, nil, nil, nil, []string{"web"}, []string{"web", "secure"}, []string{"web", "extra"}, []string{"secure"}, []string{"extra", "absent"}, []string{"wbe"})
}

func ingressBackend(name string, port object) object {
	return object{"service": object{"name": name, "port": port}}
}

func (s *routeSet) addIngress(name string) {
	const prefix = "traefik.ingress.kubernetes.io/router."
	letter, annotations, spec := pick(s, "a", "a", "a", "a", "a", "b", "c"), object{}, object{}
	backend := func() object {
		service := pick(s, slices.Concat(backendNames[:3], backendNames[:3], backendNames[:3], []string{"a-absent", "a-empty"})...)
		if letter == "b" {
			service = "b-one"
		}
		return ingressBackend(service, pick(s, object{"number": 80}, object{"name": "http"}))
	}
	var rules []any
	for _, at := range s.Perm(len(labPaths))[:1+s.IntN(2)] {
		path := object{"path": labPaths[at], "pathType": pick(s, "Prefix", "Prefix", "Exact", "ImplementationSpecific"), "backend": backend()}
		if s.oneIn(10) && len(rules) == 0 {
			path["path"], path["pathType"] = pick(s, "/app/{id:[0-9]+}", `/ap./\w+`), "ImplementationSpecific"
		}
		rules = append(rules, object{"host": pick(s, append([]string{"", "*.test", "*.example.test"}, labHosts...)...), "http": object{"paths": []any{path}}})
	}
	if spec["rules"] = rules; name == "ingress0" && s.oneIn(2) {
		spec = object{"defaultBackend": backend()}
	}
	maybe := func(n int, key, value string) {
		if s.oneIn(n) && value != "" {
			annotations[key] = value
		}
	}
	maybe(1, prefix+"entrypoints", strings.Join(s.entryPoints(), ","))
	maybe(4, prefix+"tls", pick(s, "true", "true", "false"))
	maybe(5, prefix+"priority", pick(s, "1", "40", "100", "-5", "high"))
	maybe(3, prefix+"middlewares", s.namespace("a")+"-"+s.middlewareName()+pick(s, "@kubernetescrd", "@kubernetescrd", "@kubernetescrd, "+s.namespace("b")+"-far@kubernetescrd", ""))
	maybe(5, prefix+"pathmatcher", pick(s, "Path", "PathRegexp"))
	maybe(12, prefix+pick(s, "rulesyntax", "entrypoint"), "v2")
	if maybe(8, "kubernetes.io/ingress.class", pick(s, "traefik", "other")); annotations["kubernetes.io/ingress.class"] == nil && s.oneIn(3) {
		spec["ingressClassName"] = pick(s, "traefik", "traefik", "traefik", "absent")
	}
	s.add("networking.k8s.io/v1", "Ingress", s.namespace(letter), name, "spec", spec)["annotations"] = annotations
}
