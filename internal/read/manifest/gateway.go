package manifest

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/redact"
)

type gatewayGeneration struct {
	Metadata struct{ Generation int64 }
}

type gatewayConditions []struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int64
}

func (conditions gatewayConditions) project(object gatewayGeneration) evidence.GatewayStatus {
	var status evidence.GatewayStatus
	for _, raw := range conditions {
		condition := evidence.GatewayCondition{
			Type: raw.Type, Reason: raw.Reason, Message: redact.Text(raw.Message),
			Stale: raw.ObservedGeneration != 0 && raw.ObservedGeneration < object.Metadata.Generation,
		}
		if raw.Status == "True" || raw.Status == "False" {
			condition.Holds = evidence.TruthOf(raw.Status == "True")
		}
		status = append(status, condition)
	}
	return status
}

type gatewayReference struct {
	Group           *string
	Kind            evidence.Kind
	Namespace, Name string
}

// project fills in what the reference leaves to defaults.
func (r gatewayReference) project(group string, kind evidence.Kind, namespace string) evidence.Reference {
	if r.Group != nil {
		group = *r.Group
	}
	if group == "core" {
		group = ""
	}
	return evidence.Reference{Group: group, Ref: evidence.Ref{Kind: cmp.Or(r.Kind, kind), Namespace: cmp.Or(r.Namespace, namespace), Name: r.Name}}
}

type gatewayClassBody struct {
	gatewayGeneration
	Spec   struct{ ControllerName string }
	Status struct{ Conditions gatewayConditions }
}

func readGatewayClass(into *evidence.Evidence, meta evidence.Meta, body *gatewayClassBody) {
	into.GatewayClasses.Put(&evidence.GatewayClass{Meta: meta, Controller: body.Spec.ControllerName, Status: body.Status.Conditions.project(body.gatewayGeneration)})
}

type gatewayListener struct {
	Name, Protocol, Hostname string
	Port                     int
	TLS                      *struct {
		Mode            string
		CertificateRefs []gatewayReference
	}
	AllowedRoutes struct {
		Namespaces struct {
			From     string
			Selector evidence.Selector
		}
		Kinds []gatewayReference
	}
}

func (l gatewayListener) project(namespace string) evidence.GatewayListener {
	allowed := l.AllowedRoutes
	listener := evidence.GatewayListener{
		Name: l.Name, Port: l.Port, Protocol: l.Protocol, Hostname: l.Hostname,
		From: cmp.Or(allowed.Namespaces.From, "Same"), Namespaces: allowed.Namespaces.Selector,
	}
	for _, raw := range allowed.Kinds {
		kind := raw.project(evidence.GatewayGroup, "", "")
		listener.Kinds = append(listener.Kinds, strings.TrimSuffix(string(kind.Kind)+"."+kind.Group, "."+evidence.GatewayGroup))
	}
	if l.TLS != nil {
		listener.TLS = &evidence.ListenerTLS{Passthrough: l.TLS.Mode == "Passthrough"}
		for _, raw := range l.TLS.CertificateRefs {
			listener.TLS.Certificates = append(listener.TLS.Certificates, raw.project("", evidence.KindSecret, namespace))
		}
	}
	return listener
}

type gatewayBody struct {
	gatewayGeneration
	Spec struct {
		GatewayClassName string
		Listeners        []gatewayListener
		Addresses        []struct{ Value string }
	}
	Status struct {
		Addresses  []struct{ Value string }
		Conditions gatewayConditions
		Listeners  []struct {
			Name           string
			AttachedRoutes int
			Conditions     gatewayConditions
		}
	}
}

func readGateway(into *evidence.Evidence, meta evidence.Meta, body *gatewayBody) {
	object := &evidence.Gateway{Meta: meta, Class: body.Spec.GatewayClassName, Status: body.Status.Conditions.project(body.gatewayGeneration)}
	addresses := body.Status.Addresses
	if len(addresses) == 0 {
		addresses = body.Spec.Addresses
	}
	for _, address := range addresses {
		object.Addresses = append(object.Addresses, address.Value)
	}
	for _, raw := range body.Spec.Listeners {
		listener := raw.project(meta.Namespace)
		for _, status := range body.Status.Listeners {
			if status.Name == listener.Name {
				listener.Status, listener.Attached = status.Conditions.project(body.gatewayGeneration), status.AttachedRoutes
			}
		}
		object.Listeners = append(object.Listeners, listener)
	}
	into.Gateways.Put(object)
}

type referenceGrantBody struct {
	Spec struct{ From, To []gatewayReference }
}

func readReferenceGrant(into *evidence.Evidence, meta evidence.Meta, body *referenceGrantBody) {
	grant := &evidence.ReferenceGrant{Meta: meta}
	for _, from := range body.Spec.From {
		grant.From = append(grant.From, from.project("", "", ""))
	}
	for _, to := range body.Spec.To {
		grant.To = append(grant.To, to.project("", "", ""))
	}
	into.Grants.Put(grant)
}

type httpRouteParent struct {
	gatewayReference
	SectionName string
	Port        int
}

func (p httpRouteParent) parent(namespace string) evidence.RouteParent {
	return evidence.RouteParent{Reference: p.project(evidence.GatewayGroup, evidence.KindGateway, namespace), Section: p.SectionName, Port: p.Port}
}

type httpValueMatches []struct{ Type, Name, Value string }

func (matches httpValueMatches) project() []evidence.ValueMatch {
	var kept []evidence.ValueMatch
	for _, raw := range matches {
		match := evidence.ValueMatch{Name: raw.Name}
		switch raw.Type {
		case "", "Exact":
			match.Digest = evidence.ValueDigest(raw.Value)
		case "RegularExpression":
			match.Pattern = raw.Value
		}
		kept = append(kept, match)
	}
	return kept
}

type httpURLChange struct {
	Scheme, Hostname string
	Port, StatusCode int
	Path             *struct{ Type, ReplaceFullPath, ReplacePrefixMatch string }
}

type httpFilters []struct {
	Type                        string
	RequestRedirect, URLRewrite *httpURLChange
	ExtensionRef                *gatewayReference
}

func (filters httpFilters) project(namespace string) []evidence.HTTPFilter {
	var kept []evidence.HTTPFilter
	for _, raw := range filters {
		change := cmp.Or(raw.RequestRedirect, raw.URLRewrite, &httpURLChange{})
		filter := evidence.HTTPFilter{Type: raw.Type, Scheme: change.Scheme, Host: change.Hostname, Port: change.Port, Code: change.StatusCode}
		if change.Path != nil {
			path, _, _ := strings.Cut(cmp.Or(change.Path.ReplaceFullPath, change.Path.ReplacePrefixMatch), "?")
			filter.Path, filter.PrefixOnly = evidence.Known(path), change.Path.Type == "ReplacePrefixMatch"
		}
		if raw.ExtensionRef != nil {
			filter.Extension = raw.ExtensionRef.project("", "", namespace)
		}
		kept = append(kept, filter)
	}
	return kept
}

type httpRouteRule struct {
	Matches []struct {
		Path                 struct{ Type, Value string }
		Method               string
		Headers, QueryParams httpValueMatches
	}
	Filters     httpFilters
	BackendRefs []struct {
		gatewayReference
		Port    int
		Weight  *int32
		Filters httpFilters
	}
}

func (r httpRouteRule) project(namespace string) evidence.HTTPRule {
	rule := evidence.HTTPRule{Filters: r.Filters.project(namespace)}
	for _, raw := range r.Matches {
		rule.Matches = append(rule.Matches, evidence.HTTPMatch{
			PathType: cmp.Or(raw.Path.Type, evidence.PathPrefix), Path: cmp.Or(raw.Path.Value, "/"),
			Method: raw.Method, Headers: raw.Headers.project(), Query: raw.QueryParams.project(),
		})
	}
	if len(rule.Matches) == 0 {
		rule.Matches = []evidence.HTTPMatch{{PathType: evidence.PathPrefix, Path: "/"}}
	}
	for _, raw := range r.BackendRefs {
		backend := evidence.HTTPBackend{Reference: raw.project("", evidence.KindService, namespace), Port: raw.Port, Weight: 1, Filters: raw.Filters.project(namespace)}
		if raw.Weight != nil {
			backend.Weight = int(*raw.Weight)
		}
		rule.Backends = append(rule.Backends, backend)
	}
	return rule
}

type httpRouteBody struct {
	gatewayGeneration
	Spec struct {
		ParentRefs []httpRouteParent
		Hostnames  []string
		Rules      []httpRouteRule
	}
	Status struct {
		Parents []struct {
			ParentRef  httpRouteParent
			Conditions gatewayConditions
		}
	}
}

func readHTTPRoute(into *evidence.Evidence, meta evidence.Meta, body *httpRouteBody) {
	route := &evidence.HTTPRoute{Meta: meta, Hosts: body.Spec.Hostnames}
	for _, raw := range body.Spec.ParentRefs {
		route.Parents = append(route.Parents, raw.parent(meta.Namespace))
	}
	for _, status := range body.Status.Parents {
		about := status.ParentRef.parent(meta.Namespace)
		at := slices.IndexFunc(route.Parents, func(p evidence.RouteParent) bool {
			return p.Reference == about.Reference && p.Section == about.Section && p.Port == about.Port
		})
		// An earlier controller's entry may have been left beside the present one's.
		if at >= 0 && (route.Parents[at].Status == nil || route.Parents[at].Status.Stale()) {
			route.Parents[at].Status = status.Conditions.project(body.gatewayGeneration)
		}
	}
	rules := body.Spec.Rules
	if len(rules) == 0 {
		rules = []httpRouteRule{{}}
	}
	for _, raw := range rules {
		route.Rules = append(route.Rules, raw.project(meta.Namespace))
	}
	into.HTTPRoutes.Put(route)
}
