package routing

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// maxReferences bounds the backends and the middlewares of one route, which references can multiply without end.
const maxReferences = 200

// crossesNamespaces says whether an object may refer to one in another namespace, which has needed an option since 2.5.
func (t Traefik) crossesNamespaces() evidence.Truth {
	const option = CRDProvider + ".allowcrossnamespace"
	if _, set := t.Settings[option]; !t.since(2, 5) && !set {
		if t.since(2, 4) { // it changed within that release
			return evidence.Unknown
		}
		return evidence.Yes
	}
	return t.Setting(option)
}

// CrossNamespace is the Why of an obstacle that allowCrossNamespace would lift.
const CrossNamespace = "it is in another namespace, and allowCrossNamespace is off"

// mayCross reports whether a reference to another namespace is allowed, and stops the route with the obstacle if not.
func (t Traefik) mayCross(route *Route, obstacle Obstacle) bool {
	switch t.crossesNamespaces() {
	case evidence.No:
		obstacle.Why, obstacle.Early = cmp.Or(obstacle.Why, CrossNamespace), obstacle.Holder == route.Owner()
		route.stop(&obstacle)
		return false
	case evidence.Unknown:
		route.Opaque = append(route.Opaque, "its reference to "+obstacle.Detail+" needs allowCrossNamespace")
	}
	return true
}

// spread follows a list of backends down to their Services. above are the TraefikServices that lead to it.
func (t Traefik) spread(route *Route, backends []evidence.TraefikBackend, holder *evidence.Meta, share float64, above []evidence.Ref) {
	total := 0.0
	for _, backend := range backends {
		total += float64(max(backend.Weight, 0))
	}
	if total == 0 && share > 0 {
		route.Opaque = append(route.Opaque, "every service of "+holder.Title()+" has the weight 0")
	}
	for _, backend := range backends {
		if route.followed++; route.followed > maxReferences {
			route.Opaque = append(route.Opaque[:0:0], "it has too many services to follow")
			return
		}
		name, provider, _ := strings.Cut(backend.Name, "@")
		ref := evidence.Ref{Kind: cmp.Or(backend.Kind, evidence.KindService), Namespace: cmp.Or(backend.Namespace, holder.Namespace), Name: name}
		missing := Obstacle{Kind: ServiceMissing, Detail: ref.Title(), Holder: holder, Pointer: backend.Pointer}
		own := share * float64(max(backend.Weight, 0)) / max(total, 1)
		for _, option := range backend.Unread {
			route.Opaque = append(route.Opaque, fmt.Sprintf("the option %s of %s is not evaluated", option, ref.Title()))
		}
		switch foreign := provider != "" && provider != crdName; {
		case foreign && ref.Kind != evidence.KindTraefikService:
			missing.Detail, missing.Why, missing.Early = backend.Name, "without kind: TraefikService, that names a Service", holder == route.Owner()
			missing.Pointer, missing.Near = backend.Pointer+"/kind", string(evidence.KindTraefikService)
			route.stop(&missing)
		case provider == "internal":
			route.Own = backend.Name
		case foreign:
			route.Opaque = append(route.Opaque, fmt.Sprintf("the service %s is not read", backend.Name))
		case ref.Namespace != holder.Namespace && !t.mayCross(route, missing):
		case ref.Kind == evidence.KindTraefikService:
			t.spreadOver(route, ref, missing, own, above)
		case ref.Kind != evidence.KindService:
			route.stop(&Obstacle{Kind: RuleInvalid, Why: fmt.Sprintf("a service cannot be of the kind %s", ref.Kind), Early: true})
		default:
			target := Target{Service: ref, Port: backend.Port, Owner: holder, Pointer: backend.Pointer, Share: own, Scheme: backend.Scheme, Transport: backend.Transport}
			if !route.TCP() && target.Transport != "" && !strings.Contains(target.Transport, "@") {
				target.Transport = TraefikName(evidence.Ref{Namespace: ref.Namespace, Name: target.Transport})
			}
			if !route.TCP() {
				t.checkTransport(route, target.Transport, holder)
			}
			t.lead(route, target)
		}
	}
}

func (t Traefik) spreadOver(route *Route, ref evidence.Ref, missing Obstacle, share float64, above []evidence.Ref) {
	facts := t.facts()
	service := facts.TraefikServices.Get(ref)
	switch {
	case service == nil && facts.Services.Get(evidence.Ref{Kind: evidence.KindService, Namespace: ref.Namespace, Name: ref.Name}) != nil:
		missing.Why, missing.Unsure = "there is only a Service of that name", !facts.Listed(evidence.Just(ref))
		missing.Pointer, missing.Near = missing.Pointer+"/kind", string(evidence.KindService)
		route.Unseen = append(route.Unseen, evidence.Listing{Kind: ref.Kind, Namespace: ref.Namespace})
	case service == nil && !facts.Listed(evidence.Just(ref)):
		route.unseen(ref.Title(), evidence.Listing{Kind: ref.Kind, Namespace: ref.Namespace})
		return
	case service == nil:
		var names []string
		for _, other := range facts.TraefikServices.In(ref.Namespace) {
			names = append(names, other.Name)
		}
		missing.Why, missing.Pointer, missing.Near = "it does not exist", missing.Pointer+"/name", Nearest(ref.Name, names)
	case t.Reads(&service.TraefikMeta) != nil:
		missing.Why = unreadBecause(*t.Reads(&service.TraefikMeta))
	case slices.Contains(above, ref):
		missing.Why = "it leads back to itself"
	case len(service.Services) == 0:
		route.Opaque = append(route.Opaque, "what "+ref.Title()+" does is not evaluated")
		return
	default:
		t.spread(route, service.Services, &service.Meta, share, append(above, ref))
		return
	}
	route.stop(&missing)
}

func (r *Route) unseen(what string, scope evidence.Listing) {
	r.Opaque, r.Unseen = append(r.Opaque, what+" was not seen"), append(r.Unseen, scope)
}

// unreadBecause is a clause about an object that Traefik does not read.
func unreadBecause(obstacle Obstacle) string {
	switch obstacle.Kind {
	case GroupUnread:
		return "it is of the API group " + obstacle.Detail + ", and this version reads only " + obstacle.Near
	case NamespaceUnwatched:
		return "Traefik watches only the namespaces " + obstacle.Detail
	case LabelsUnwatched:
		return "Traefik reads only objects labelled " + obstacle.Detail
	default:
		return CRDProviderOff
	}
}

// CRDProviderOff is the Why of an obstacle that turning that provider on would lift.
const CRDProviderOff = "the kubernetesCRD provider is off"

// Distrusts reports whether Traefik is known to check a backend's certificate against the public roots alone.
func (t Traefik) Distrusts(target Target) bool {
	if target.Transport == "" {
		return t.Setting("serverstransport.insecureskipverify") == evidence.No && t.Settings["serverstransport.rootcas"] == ""
	}
	transport := t.transport(target.Transport)
	return transport != nil && transport.Trusts == evidence.No
}

func (t Traefik) transport(name string) *evidence.ServersTransport {
	for _, transport := range t.facts().Transports.All() {
		if TraefikName(transport.Ref) == name && t.Reads(&transport.TraefikMeta) == nil {
			return transport
		}
	}
	return nil
}

func (t Traefik) checkTransport(route *Route, name string, holder *evidence.Meta) {
	scope := evidence.Listing{Kind: evidence.KindServersTransport}
	switch _, provider, _ := strings.Cut(name, "@"); {
	case name == "" || provider == "internal" || t.transport(name) != nil:
	case provider != "" && provider != crdName:
		route.Opaque = append(route.Opaque, "the ServersTransport "+name+" is not read")
	case provider != "" && !t.facts().Listed(scope):
		route.unseen("the ServersTransport "+name, scope)
	default:
		missing := &Obstacle{Kind: ServiceMissing, Detail: "the ServersTransport " + name, Holder: holder, Why: "it does not exist"}
		if provider == "" {
			missing.Why = "an annotation must call it NAMESPACE-NAME@" + crdName
		}
		route.stop(missing)
	}
}

// lead adds a Service to the route, and notes whether Traefik can use it.
func (t Traefik) lead(route *Route, target Target) {
	facts, kind := t.facts(), route.Owner().Kind
	service := facts.Services.Get(target.Service)
	namespaces := splitList(t.Settings[ProviderOf(kind)+".namespaces"])
	switch {
	case len(namespaces) > 0 && !slices.Contains(namespaces, target.Service.Namespace) && target.Service.Namespace != route.Owner().Namespace:
		why := unreadBecause(Obstacle{Kind: NamespaceUnwatched, Detail: strings.Join(namespaces, ",")})
		route.stop(&Obstacle{Kind: ServiceMissing, Detail: target.Service.Title(), Holder: target.Owner, Why: why, Early: target.Owner == route.Owner()})
	case service == nil:
		target.Unusable = facts.Listed(evidence.Just(target.Service))
	case !service.Whole():
	case service.Type == evidence.TypeExternalName:
		target.Unusable = t.RefusesExternalNames(kind)
	case !slices.ContainsFunc(service.Ports.Value, func(p evidence.ServicePort) bool {
		return p.Port == target.Port.Number || p.Name != "" && p.Name == target.Port.Name
	}):
		target.Unusable = true
	default:
		target.Unusable = t.DropsEmptyServices(kind) && t.empty(service)
	}
	route.Targets = append(route.Targets, target)
}

// empty reports whether a Service is known to have no endpoint that takes requests.
func (t Traefik) empty(service *evidence.Service) bool {
	known := t.facts().Listed(evidence.Listing{Kind: evidence.KindEndpointSlice, Namespace: service.Namespace, Selector: evidence.Labels{evidence.ServiceNameLabel: service.Name}})
	for _, set := range t.facts().Endpoints.In(service.Namespace) {
		if set.Service != service.Name {
			continue
		}
		if set.Cut || slices.ContainsFunc(set.Members, func(e evidence.Endpoint) bool { return e.Ready != evidence.No }) {
			return false
		}
		known = known || set.Kind == evidence.KindEndpoints
	}
	return known && service.Form != evidence.Manifest
}
