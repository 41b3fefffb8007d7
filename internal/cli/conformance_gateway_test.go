package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/gateway"
	"github.com/lasthop/lasthop/internal/read"
)

type upstreamRequest struct {
	Gateway, Scheme, Host, Path, Method, Backend string
	Headers, Query                               map[string]string
	Status                                       int
}

type upstreamCondition struct{ Type, Status, Reason string }

type upstreamCase struct {
	Manifest string
	Requests []upstreamRequest
	Routes   []struct {
		Route, Gateway string
		Conditions     []upstreamCondition
	}
	Listeners []struct {
		Gateway, Listener string
		Conditions        []upstreamCondition
		AttachedRoutes    int
	}
	GatewaysWithNoRoutes []string
	AfterDeleting        struct {
		Kind, Name string
		Requests   []upstreamRequest
	}
}

// causesOfStatus are the causes that stand for each status that a Gateway gives itself.
var causesOfStatus = map[int][]diagnosis.Code{
	404: {diagnosis.IngressNoRoute, diagnosis.GatewayRouteNotAttached},
	500: {diagnosis.IngressBackendMissing, diagnosis.GatewayRefNotPermitted},
}

func TestGatewayConformance(t *testing.T) {
	var suite struct {
		Base              string
		AssumedTLSSecrets []struct{ Name string }
		Cases             []upstreamCase
	}
	if err := json.Unmarshal([]byte(upstream(t, "gateway-conformance/expected.json")), &suite); err != nil || len(suite.Cases) == 0 {
		t.Fatal("no cases:", err)
	}
	base := upstream(t, "gateway-conformance/"+suite.Base) + "\n---\n{kind: GatewayClass, metadata: {name: tested}, spec: {controllerName: example.test/gateway}}"
	for _, secret := range suite.AssumedTLSSecrets {
		base += fmt.Sprintf("\n---\n{kind: Secret, metadata: {namespace: %s, name: %s}}", path.Dir(secret.Name), path.Base(secret.Name))
	}
	for _, c := range suite.Cases {
		t.Run(path.Base(c.Manifest), func(t *testing.T) {
			objects := objectsIn(t, strings.ReplaceAll(base+"\n---\n"+upstream(t, "gateway-conformance/"+c.Manifest), "{GATEWAY_CLASS_NAME}", "tested"))
			addresses := map[string]string{}
			for _, object := range objects {
				if object["kind"] == "Gateway" {
					addresses[object.path()] = fmt.Sprint("192.0.2.", len(addresses)+1)
					object["status"] = map[string]any{"addresses": []any{map[string]any{"value": addresses[object.path()]}}}
				}
			}
			const kinds = "gatewayclasses,gateways,httproutes,referencegrants,services,deployments,namespaces,secrets"
			file := listingOf(t, kinds, objects)
			for _, request := range c.Requests {
				request.check(t, file, addresses[request.Gateway])
			}
			c.checkConditions(t, file)

			gone := c.AfterDeleting
			file = listingOf(t, kinds, slices.DeleteFunc(objects, func(o upstreamObject) bool { return o["kind"] == gone.Kind && o.path() == gone.Name }))
			for _, request := range gone.Requests {
				request.check(t, file, addresses[request.Gateway])
			}
		})
	}
}

func (r upstreamRequest) check(t *testing.T, file, address string) {
	query := url.Values{}
	for name, value := range r.Query {
		query.Set(name, value)
	}
	target := url.URL{Scheme: r.Scheme, Host: address, Path: r.Path, RawQuery: query.Encode()}
	args := []string{"-X", r.Method, "-f", file}
	if r.Scheme == evidence.HTTPS {
		target.Host, args = r.Host, append(args, "--resolve", r.Host+":443:"+address)
	} else if r.Host != "" {
		args = append(args, "-H", "Host: "+r.Host)
	}
	for name, value := range r.Headers {
		args = append(args, "-H", name+": "+value)
	}
	t.Run(fmt.Sprint(r.Method, " ", r.Host, r.Path), func(t *testing.T) {
		report := reportOf(t, append(args, target.String())...)
		if r.Status == 200 {
			wantServedBy(t, report, r.Backend)
		} else {
			wantStoppedBy(t, report, causesOfStatus[r.Status]...)
		}
	})
}

func refOf(kind evidence.Kind, name string) evidence.Ref {
	return evidence.Ref{Kind: kind, Namespace: path.Dir(name), Name: path.Base(name)}
}

// checkConditions holds the status that a controller must write against the report on each route, and against the model.
func (c upstreamCase) checkConditions(t *testing.T, file string) {
	reader := read.Reader{}
	if err := reader.Path(file); err != nil {
		t.Fatal(err)
	}
	facts := &reader.Evidence
	model := gateway.Model{Facts: facts}
	for _, want := range c.Routes {
		route, parent := facts.HTTPRoutes.Get(refOf(evidence.KindHTTPRoute, want.Route)), facts.Gateways.Get(refOf(evidence.KindGateway, want.Gateway))
		refusal := model.Refusal(route, route.Parents[0], parent)
		for _, condition := range want.Conditions {
			if condition.Type == gateway.Accepted && (condition.Status == "True") != (refusal == "") || condition.Type == gateway.Accepted && refusal != "" && refusal != condition.Reason {
				t.Errorf("%s is refused for %q, want %v", want.Route, refusal, condition)
			}
			if condition.Status == "True" {
				continue
			}
			codes := map[string]diagnosis.Code{"": diagnosis.IngressBackendMissing, "BackendNotFound": diagnosis.IngressBackendMissing, "InvalidKind": diagnosis.IngressBackendMissing, "RefNotPermitted": diagnosis.GatewayRefNotPermitted}
			report := reportOf(t, "httproute/"+route.Name, "-n", route.Namespace, "-f", file)
			code := cmp.Or(codes[condition.Reason], diagnosis.GatewayRouteNotAttached)
			if !slices.ContainsFunc(slices.Concat(report.Causes, report.Warnings), func(cause diagnosis.Cause) bool { return cause.Code == code }) {
				t.Errorf("the report on %s lacks %s: %+v", want.Route, code, report)
			}
		}
	}
	for _, want := range c.Listeners {
		listeners := gateway.Listeners(facts.Gateways.Get(refOf(evidence.KindGateway, want.Gateway)))
		l := listeners[slices.IndexFunc(listeners, func(l gateway.Listener) bool { return l.Name == want.Listener })]
		// A kind that does not exist leaves the listener to the other kinds.
		broken := slices.ContainsFunc(want.Conditions, func(c upstreamCondition) bool { return c.Status == "False" && c.Reason != "InvalidRouteKinds" })
		if defect, attached := model.Defect(l), model.Count(l, facts.HTTPRoutes.All()); (defect != nil) != broken || attached != want.AttachedRoutes {
			t.Errorf("listener %s has the defect %+v and %d routes, want %+v", l.Name, defect, attached, want)
		}
	}
	for _, name := range c.GatewaysWithNoRoutes {
		for _, l := range gateway.Listeners(facts.Gateways.Get(refOf(evidence.KindGateway, name))) {
			if attached := model.Count(l, facts.HTTPRoutes.All()); attached != 0 {
				t.Errorf("%s has %d routes, want none", name, attached)
			}
		}
	}
}
