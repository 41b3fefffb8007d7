package manifest

import (
	"cmp"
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

type httpRouteBody struct {
	Spec struct{ Hostnames []string } `json:"spec"`
}

func readHTTPRoute(into *evidence.Evidence, meta evidence.Meta, body *httpRouteBody) {
	into.CustomRoutes.Put(&evidence.CustomRoute{Meta: meta, Hosts: body.Spec.Hostnames})
}
