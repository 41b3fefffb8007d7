package e2e

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read"
	"github.com/lasthop/lasthop/internal/render"
	"github.com/lasthop/lasthop/internal/trace"
)

var (
	routeSeed = flag.Uint64("route-seed", 1, "the seed of TestDifferential")
	routeSets = flag.Int("route-sets", 12, "how many Traefiks TestDifferential runs")
	insideLab = flag.Bool("inside-lab", false, "set by TestDifferential, for the copy of itself that runs in its own network namespace")
)

const requestsPerSet = 450

var traefiks = []struct{ version, folder string }{{"2.11.2", "traefik2"}, {"3.7.1", "env"}}

// TestDifferential sends random requests through real Traefiks with random routes, and holds each answer against the report.
func TestDifferential(t *testing.T) {
	if !*insideLab {
		enterLab(t)
		return
	}
	l := newLab(t)
	for i, name := range backendNames {
		serveBackend(t, name, backendPort+i)
	}
	shared := &routeSet{}
	shared.add("networking.k8s.io/v1", "IngressClass", "", "traefik", "spec", object{"controller": "traefik.io/ingress-controller"})
	shared.add("gateway.networking.k8s.io/v1", "GatewayClass", "", "traefik", "spec", object{"controllerName": "traefik.io/gateway-controller"})
	classes := []any{l.create(t, shared.objects[0]), l.create(t, shared.objects[1])}
	var comparisons []func()
	tally := map[string]int{}
	for number := range *routeSets {
		traefik := traefiks[number%len(traefiks)]
		s, stored := newRouteSet(*routeSeed, number, traefik.version), slices.Clone(classes)
		for _, item := range s.objects {
			stored = append(stored, l.create(t, item))
		}
		log := l.start(t, append([]string{rigProgram(traefik.folder, "traefik")}, s.flags...)...)
		comparisons = append(comparisons, func() {
			ready := []string{"ingress-ready", "crd-ready", "api@internal"}
			if s.has("kubernetesgateway") {
				ready = append(ready, "gateway-ready")
			}
			l.await(t, log, fmt.Sprintf("http://127.0.0.1:%d/api/rawdata", s.ports[3]), ready...)
			s.compare(t, s.evidence(t, stored), tally)
		})
	}
	for _, compare := range comparisons {
		compare()
	}
	t.Logf("%d requests: %v", *routeSets*requestsPerSet, tally)
	for _, kind := range []string{"served", "rewritten", "redirected", "401", "403", "404"} {
		if tally[kind] == 0 {
			t.Errorf("no request was %s, so that went untested", kind)
		}
	}
}

// enterLab runs this test again in namespaces of its own, with which all that it starts comes to an end.
func enterLab(t *testing.T) {
	if binary == "" {
		t.Skip("needs root, Traefik and an API server: run e2e/run")
	}
	if _, err := os.Stat(crdFolder()); err != nil {
		t.Skip("needs the CRDs of Traefik and the Gateway API in", crdFolder())
	}
	command := exec.CommandContext(t.Context(), "unshare", "--net", "--pid", "--kill-child", os.Args[0], "-test.run=^TestDifferential$", "-test.v",
		"-inside-lab", fmt.Sprint("-route-seed=", *routeSeed), fmt.Sprint("-route-sets=", *routeSets))
	command.Env = append(os.Environ(), "LASTHOP_E2E=")
	output, err := command.CombinedOutput()
	if t.Logf("%s", output); err != nil {
		t.Error(err)
	}
}

// evidence reads the stored objects as -f does, with a node and a pod that stand for the Traefik.
func (s *routeSet) evidence(t *testing.T, stored []any) *evidence.Evidence {
	var ports []any
	for _, port := range s.ports {
		ports = append(ports, object{"containerPort": port})
	}
	ready := []any{object{"type": "Ready", "status": "True"}}
	list, _ := json.Marshal(object{"kind": "List", "items": append(stored,
		object{"kind": "Node", "metadata": object{"name": "lab", "uid": "u"}, "status": object{"conditions": ready, "addresses": []any{object{"type": "InternalIP", "address": labAddress}}}},
		object{"kind": "Pod", "metadata": object{"name": "traefik", "namespace": "edge", "uid": "u"}, "status": object{"phase": "Running", "podIP": labAddress, "conditions": ready},
			"spec": object{"nodeName": "lab", "hostNetwork": true, "containers": []any{object{"name": "traefik", "image": "traefik:v" + s.version, "args": s.flags, "ports": ports}}}},
	)})
	reader := &read.Reader{Namespace: "default"}
	if err := reader.Stream("cluster", bytes.NewReader(list)); err != nil {
		t.Fatal(err)
	}
	return &reader.Evidence
}

func (s *routeSet) request() *http.Request {
	at, scheme := pick(s, 0, 0, 1, 1, 2), "http"
	if (at == 1) != s.oneIn(8) {
		scheme = "https"
	}
	url := fmt.Sprintf("%s://%s:%d%s%s", scheme, pick(s, append([]string{"other.test", "a.b.example.test"}, labHosts...)...), s.ports[at],
		pick(s, append([]string{"/api/v1/users", "/app/x", "/other"}, labPaths...)...), pick(s, "", "", "", "?token=sesame", "?token=wrong", "?v=2&lang=en", "?lang"))
	request, _ := http.NewRequest(pick(s, "GET", "GET", "POST"), url, nil)
	if s.oneIn(2) {
		request.Header.Set(pick(s, "X-Version", "X-Key"), pick(s, "2", "2", "3", "sesame", "sesame"))
	}
	return request
}

func (s *routeSet) compare(t *testing.T, facts *evidence.Evidence, tally map[string]int) {
	const mostShown = 3
	dialer := net.Dialer{LocalAddr: &net.TCPAddr{IP: net.ParseIP(labClient)}}
	transport := &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}, ResponseHeaderTimeout: 20 * time.Second}
	transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
		return dialer.DialContext(ctx, network, labAddress+address[strings.LastIndex(address, ":"):])
	}
	defer transport.CloseIdleConnections()
	wrong := 0
	for range requestsPerSet {
		request := s.request()
		got := send(transport, request)
		result := trace.Trace(facts, evidence.Target{
			URL: evidence.URLOf(request.URL), Method: request.Method, Header: request.Header, Query: request.URL.Query(), Insecure: true,
			Pinned: []netip.Addr{netip.MustParseAddr(labAddress)}, FromAddress: netip.MustParseAddr(labClient),
		})
		ends, tie := s.foretold(result.Report, request.URL.Path)
		if tally[got.kind(request.URL.Path)]++; tie {
			tally["tie"]++
		}
		// Whether Traefik 2 gives 404 or 405 to a request that no rule takes depends on the order of its matchers.
		if got.status == http.StatusMethodNotAllowed && s.old() {
			got.status = http.StatusNotFound
		}
		if slices.ContainsFunc(ends, got.fits) {
			continue
		}
		if wrong++; wrong <= mostShown {
			var text strings.Builder
			_ = render.Text(&text, result.Report, render.Style{})
			t.Errorf("set %d, Traefik %s %v\n%s %s %v\ngot %+v, foretold %+v\n%s", s.number, s.version, s.flags[9:], request.Method, request.URL, request.Header, got, ends, text.String())
		}
	}
	if wrong > 0 {
		t.Errorf("set %d: %d of %d requests differ", s.number, wrong, requestsPerSet)
	}
}

// end is how a request ends. In a forecast, an empty field stands for any value.
type end struct {
	status                             int
	backend, path, location, httpRoute string
}

func send(transport *http.Transport, request *http.Request) end {
	response, err := transport.RoundTrip(request)
	if err != nil {
		return end{location: err.Error()}
	}
	defer func() { _ = response.Body.Close() }()
	_, _ = io.Copy(io.Discard, response.Body)
	location, _, _ := strings.Cut(response.Header.Get("Location"), "?")
	return end{response.StatusCode, response.Header.Get("X-Backend"), response.Header.Get("X-Path"), location, cmp.Or(response.Header.Get("X-Route"), "none")}
}

func (got end) fits(want end) bool {
	return got == end{want.status, cmp.Or(want.backend, got.backend), cmp.Or(want.path, got.path), cmp.Or(want.location, got.location), cmp.Or(want.httpRoute, got.httpRoute)}
}

func (got end) kind(asked string) string {
	switch {
	case got.status == http.StatusOK && got.httpRoute != "none":
		return "by an HTTPRoute"
	case got.status == http.StatusOK && got.path != asked:
		return "rewritten"
	case got.status == http.StatusOK:
		return "served"
	case got.status/100 == 3:
		return "redirected"
	default:
		return strconv.Itoa(got.status)
	}
}

var (
	answerWords    = regexp.MustCompile(`answers (\d+)(?: with a redirect to ([^\s,;]*[^\s,;.]))?`)
	backendWords   = regexp.MustCompile(`\b([ab]-\w+):\w+`)
	pathWords      = regexp.MustCompile(` as (/[\w/-]*)`)
	httpRouteWords = regexp.MustCompile(`HTTPRoute \S+/(\w+)`)
)

// foretold reads from a report, in the words that a user reads, each way in which the request may end.
func (s *routeSet) foretold(report diagnosis.Report, asked string) (ends []end, tie bool) {
	hops := slices.DeleteFunc(slices.Clone(report.Path), func(hop diagnosis.Hop) bool { return hop.Hop != "ingress" && hop.Hop != "gateway" })
	findings := slices.Concat(report.Causes, report.Warnings)
	for _, finding := range findings {
		if strings.HasPrefix(finding.Summary, "Either of") {
			for _, seen := range finding.Evidence {
				ends, tie = append(ends, s.endsIn(seen.Text, asked)...), true
			}
		} else if strings.Contains(finding.Summary, "either may take") {
			for _, match := range httpRouteWords.FindAllStringSubmatch(finding.Summary, -1) {
				ends, tie = append(ends, end{status: 200, httpRoute: match[1]}), true
			}
		}
	}
	if tie && len(hops) == 1 || len(hops) == 0 {
		return ends, tie
	}
	for _, finding := range findings {
		if _, rest, found := strings.Cut(finding.Summary, "falls through to"); found && len(hops) == 1 {
			return s.endsIn(rest, asked), false
		}
	}
	switch hop := hops[0]; {
	case strings.Contains(hop.Detail, "redirects all of entry point"), strings.Contains(hop.Detail, "starts a redirect"):
		return []end{{status: 301}, {status: 308}}, false
	case hop.Status == diagnosis.StatusBroken, !strings.Contains(hop.Detail, " routes "):
		return []end{{status: 404}}, false
	case slices.ContainsFunc(findings, func(c diagnosis.Cause) bool { return c.Code == diagnosis.IngressBackendMissing }) && len(hops) == 1,
		strings.Contains(hop.Detail, "a-empty") && !s.has("allowemptyservices"):
		return []end{{status: 404}}, false
	default:
		return append(ends, s.endsIn(hop.Detail, asked)...), tie
	}
}

func (s *routeSet) endsIn(text, asked string) []end {
	text, _, _ = strings.Cut(text, ";")
	if match := answerWords.FindStringSubmatch(text); match != nil {
		status, _ := strconv.Atoi(match[1])
		return []end{{status: status, location: match[2]}}
	}
	want := end{status: 200, path: asked, httpRoute: "none"}
	if match := pathWords.FindStringSubmatch(text); match != nil {
		want.path = match[1]
	}
	if match := httpRouteWords.FindStringSubmatch(text); match != nil {
		if want.httpRoute = match[1]; !backendWords.MatchString(text) {
			return []end{want}
		}
	}
	var ends []end
	for _, match := range backendWords.FindAllStringSubmatch(text, -1) {
		if want.backend = match[1]; want.backend == "a-empty" {
			ends = append(ends, end{status: 503})
		} else {
			ends = append(ends, want)
		}
	}
	return ends
}
