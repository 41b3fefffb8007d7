package manifest

import (
	"encoding/json"
	"fmt"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/traefikrule"
)

// putTraefik adds an object of either API group. Of twins it keeps the newer group's, as Traefik does.
func putTraefik[T interface {
	comparable
	evidence.Object
	Traefik() *evidence.TraefikMeta
}](table *evidence.Table[T], object T, meta evidence.Meta, version header) {
	var none T
	own := object.Traefik()
	*own = evidence.TraefikMeta{Meta: meta, Group: groupOf(version.APIVersion)}
	// A manifest in the other group is meant to replace what is stored.
	if twin := table.Get(meta.Ref); twin != none && twin.Metadata().Form == meta.Form && twin.Traefik().Group != own.Group && own.Group != "" {
		if own.Group == evidence.OldTraefikGroup && twin.Traefik().Group != "" {
			object = twin
		}
		object.Traefik().Group = ""
	}
	table.Put(object)
}

// traefikPort decodes a Service's port as Traefik does: a string is a name, even one of digits.
type traefikPort evidence.PortRef

func (p *traefikPort) UnmarshalJSON(data []byte) error {
	if len(data) > 0 && data[0] == '"' {
		return json.Unmarshal(data, &p.Name)
	}
	return json.Unmarshal(data, &p.Number)
}

type traefikBackend struct {
	evidence.TraefikRef
	Kind             evidence.Kind
	Port             traefikPort
	Scheme           string
	ServersTransport string
	Weight           *int
	Middlewares      []json.RawMessage
	HealthCheck      json.RawMessage
}

func (b traefikBackend) project(pointer string) evidence.TraefikBackend {
	backend := evidence.TraefikBackend{
		TraefikRef: b.TraefikRef, Kind: b.Kind, Port: evidence.PortRef(b.Port), Scheme: b.Scheme, Transport: b.ServersTransport, Weight: 1, Pointer: pointer,
	}
	if b.Weight != nil {
		backend.Weight = *b.Weight
	}
	if len(b.Middlewares) > 0 {
		backend.Unread = append(backend.Unread, "middlewares")
	}
	if b.HealthCheck != nil {
		backend.Unread = append(backend.Unread, "healthCheck")
	}
	return backend
}

func projectBackends(backends []traefikBackend, pointer string) []evidence.TraefikBackend {
	var slim []evidence.TraefikBackend
	for i, backend := range backends {
		slim = append(slim, backend.project(fmt.Sprintf("%s/%d", pointer, i)))
	}
	if len(slim) == 1 { // it has nothing to be weighed against
		slim[0].Weight = 1
	}
	return slim
}

type ingressRouteBody struct {
	header
	Spec struct {
		IngressClassName string
		EntryPoints      []string
		ParentRefs       []struct{}
		TLS              *struct {
			SecretName, CertResolver string
			Options                  struct{ Name string }
			Passthrough              bool
		}
		Routes []struct {
			Kind, Match, Syntax string
			Priority            int
			Middlewares         []evidence.TraefikRef
			Services            []traefikBackend
		}
	} `json:"spec"`
}

func readIngressRoute(into *evidence.Evidence, meta evidence.Meta, body *ingressRouteBody) {
	spec := &body.Spec
	route := &evidence.TraefikRoute{ClassName: spec.IngressClassName, EntryPoints: spec.EntryPoints, Nested: len(spec.ParentRefs) > 0}
	if tls := spec.TLS; tls != nil {
		route.TLS = &evidence.TraefikTLS{Secret: tls.SecretName, Options: tls.Options.Name, Resolver: tls.CertResolver, Passthrough: tls.Passthrough}
	}
	for i, raw := range spec.Routes {
		rule := evidence.TraefikRule{
			Kind: raw.Kind, Length: len(raw.Match), Priority: raw.Priority, Syntax: raw.Syntax, Middlewares: raw.Middlewares,
			Services: projectBackends(raw.Services, fmt.Sprintf("/spec/routes/%d/services", i)),
		}
		var err error
		if rule.Match, err = traefikrule.Parse(raw.Match); err != nil {
			rule.Defect = err.Error()
		}
		route.Rules = append(route.Rules, rule)
	}
	putTraefik(&into.TraefikRoutes, route, meta, body.header)
}

type traefikServiceBody struct {
	header
	Spec struct {
		Weighted, HighestRandomWeight struct{ Services []traefikBackend }
		Mirroring                     *struct {
			traefikBackend
			Mirrors []traefikBackend
		}
	} `json:"spec"`
}

func readTraefikService(into *evidence.Evidence, meta evidence.Meta, body *traefikServiceBody) {
	spec := &body.Spec
	service := &evidence.TraefikService{Services: projectBackends(spec.Weighted.Services, "/spec/weighted/services")}
	switch {
	case len(service.Services) > 0:
	case spec.Mirroring != nil:
		service.Services = append(service.Services, spec.Mirroring.project("/spec/mirroring"))
		service.Services[0].Weight = 1
		for _, mirror := range projectBackends(spec.Mirroring.Mirrors, "/spec/mirroring/mirrors") {
			mirror.Weight = 0
			service.Services = append(service.Services, mirror)
		}
	default:
		service.Services = projectBackends(spec.HighestRandomWeight.Services, "/spec/highestRandomWeight/services")
	}
	putTraefik(&into.TraefikServices, service, meta, body.header)
}

type serversTransportBody struct {
	header
	Spec struct {
		InsecureSkipVerify      bool
		RootCAs, RootCAsSecrets []json.RawMessage
		Spiffe                  *struct{}
	} `json:"spec"`
}

func readServersTransport(into *evidence.Evidence, meta evidence.Meta, body *serversTransportBody) {
	spec := &body.Spec
	trusts := spec.InsecureSkipVerify || len(spec.RootCAs)+len(spec.RootCAsSecrets) > 0 || spec.Spiffe != nil
	putTraefik(&into.Transports, &evidence.ServersTransport{Trusts: evidence.TruthOf(trusts)}, meta, body.header)
}

type tlsStoreBody struct {
	header
	Spec struct {
		DefaultCertificate struct{ SecretName string }
		Certificates       []struct{ SecretName string }
	} `json:"spec"`
}

func readTLSStore(into *evidence.Evidence, meta evidence.Meta, body *tlsStoreBody) {
	store := &evidence.TLSStore{Default: body.Spec.DefaultCertificate.SecretName}
	for _, certificate := range body.Spec.Certificates {
		store.Secrets = append(store.Secrets, certificate.SecretName)
	}
	putTraefik(&into.TLSStores, store, meta, body.header)
}
