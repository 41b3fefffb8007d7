package routing

import (
	"math"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/lasthop/lasthop/internal/evidence"
)

// TraefikController is the controller of Traefik's IngressClasses.
const TraefikController = "traefik.io/ingress-controller"

// The annotations that Traefik reads from an Ingress and from a Service.
const (
	routerPrefix          = "traefik.ingress.kubernetes.io/router."
	EntryPointsAnnotation = routerPrefix + "entrypoints"
	MiddlewaresAnnotation = routerPrefix + "middlewares"
	PriorityAnnotation    = routerPrefix + "priority"
	TLSAnnotation         = routerPrefix + "tls"
	SchemeAnnotation      = "traefik.ingress.kubernetes.io/service.serversscheme"
	TransportAnnotation   = "traefik.ingress.kubernetes.io/service.serverstransport"
)

// The providers of routes, as Traefik's settings name them.
const (
	ingressProvider = "providers.kubernetesingress"
	CRDProvider     = "providers.kubernetescrd"
	GatewayProvider = "providers.kubernetesgateway"
)

// Traefik models the Ingress and CRD providers of Traefik 2 and 3.
type Traefik struct {
	// Version is empty if unknown, and is then taken to be recent.
	Version string
	// Settings is nil if unknown. Origin says where they were found.
	Settings evidence.Settings
	Origin   string
	Classes  Classes
	// Facts holds Traefik's own objects, and the Services. It is nil if none were seen.
	Facts *evidence.Evidence
}

func (t Traefik) facts() *evidence.Evidence {
	if t.Facts == nil {
		return &evidence.Evidence{}
	}
	return t.Facts
}

// Name implements Router.
func (t Traefik) Name() string { return strings.TrimSpace("Traefik " + t.Version) }

// Exact implements Router.
func (t Traefik) Exact() bool { return t.Settings != nil }

// A tag such as "v2" stands for its latest release.
func (t Traefik) since(major, minor int) bool {
	have := []int{math.MaxInt, math.MaxInt}
	for i, part := range strings.Split(t.Version, ".") {
		if number, err := strconv.Atoi(part); err == nil && i < len(have) {
			have[i] = number
		}
	}
	return slices.Compare(have, []int{major, minor}) >= 0
}

// Option reports whether an option of the Ingress provider is on. It is unknown if the settings are.
func (t Traefik) Option(name string) evidence.Truth { return t.Setting(ingressProvider + "." + name) }

// Setting reports whether a setting or a section is on.
func (t Traefik) Setting(key string) evidence.Truth {
	if t.Settings == nil {
		return evidence.Unknown
	}
	return evidence.TruthOf(isOn(t.Settings, key))
}

// OtherProviders lists the providers, beside those for Ingress, IngressRoute and Gateway API, that may add routes.
func (t Traefik) OtherProviders() []string {
	var names []string
	for key := range t.Settings {
		name, isProvider := strings.CutPrefix(key, "providers.")
		modelled := slices.Contains([]string{"kubernetesingress", "kubernetescrd", "kubernetesgateway", "providersthrottleduration", "precedence"}, name)
		if isProvider && !modelled && !strings.Contains(name, ".") && isOn(t.Settings, key) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return names
}

// EntryPoints implements Router.
func (t Traefik) EntryPoints() []EntryPoint {
	if t.Settings == nil {
		return nil
	}
	var points []EntryPoint
	for _, point := range traefikEntryPoints(t.Settings) {
		points = append(points, point.EntryPoint)
	}
	return points
}

// Needs lists what Traefik must be allowed to list before it serves a route, or any other of its kind and namespace.
func (t Traefik) Needs(account, route evidence.Ref) []evidence.Access {
	namespace, custom := route.Namespace, route.Kind != evidence.KindIngress
	if t.Settings[ProviderOf(route.Kind)+".namespaces"] == "" {
		namespace = ""
	}
	var needs []evidence.Access
	add := func(group, resource, namespace string) {
		needs = append(needs, evidence.Access{Account: account, Verb: "list", Group: group, Resource: resource, Namespace: namespace})
	}
	if custom {
		for _, resource := range []string{"ingressroutes", "ingressroutetcps", "middlewares", "tlsoptions"} {
			add(t.Group(), resource, namespace)
		}
	} else if t.since(2, 3) {
		add("networking.k8s.io", "ingresses", namespace)
	}
	add("", "services", namespace)
	add("", "secrets", namespace)
	if t.since(3, 1) {
		add("discovery.k8s.io", "endpointslices", namespace)
	} else {
		add("", "endpoints", namespace)
	}
	if custom {
		return needs
	}
	if t.since(2, 3) && !t.ignoresClasses() {
		add("networking.k8s.io", "ingressclasses", "")
	}
	if t.since(3, 1) && t.Option("disableclusterscoperesources") != evidence.Yes {
		add("", "nodes", "")
	}
	return needs
}

func (t Traefik) ignoresClasses() bool {
	return t.Option("disableingressclasslookup") == evidence.Yes || t.Option("disableclusterscoperesources") == evidence.Yes
}

// RefusesExternalNames reports whether it is known to drop routes to ExternalName Services, as it does by default since 2.5.
func (t Traefik) RefusesExternalNames(route evidence.Kind) bool {
	return t.since(2, 5) && t.Setting(ProviderOf(route)+".allowexternalnameservices") == evidence.No
}

// DropsEmptyServices reports whether it is known to drop a route whose Service has no endpoint, and not to answer 503.
func (t Traefik) DropsEmptyServices(route evidence.Kind) bool {
	return t.Setting(ProviderOf(route)+".allowemptyservices") == evidence.No
}

// WantedClass is the only class that this Traefik takes, or "" if it takes all of its own.
func (t Traefik) WantedClass() string { return t.Settings[ingressProvider+".ingressclass"] }

// Claims implements Router.
func (t Traefik) Claims(ingress *evidence.Ingress) *Obstacle {
	wanted, name := t.WantedClass(), ingress.ClassName.Value
	if name == "" || !t.since(2, 3) {
		name = ingress.Annotations[ClassAnnotation]
		if name == wanted || wanted == "" && name == "traefik" {
			return nil
		}
		return &Obstacle{Kind: ClassFiltered, Detail: name, Unsure: t.Settings == nil || !ingress.Whole()}
	}
	switch class := t.Classes.Named(name); {
	case t.ignoresClasses():
		return &Obstacle{Kind: ClassLookupOff, Detail: name}
	case class == nil && t.Classes.Complete:
		return &Obstacle{Kind: ClassAbsent, Detail: name}
	case class != nil && class.Controller != TraefikController:
		return &Obstacle{Kind: ClassOfAnother, Detail: name}
	case wanted != "" && wanted != name:
		return &Obstacle{Kind: ClassFiltered, Detail: name}
	case class == nil && name != wanted && !strings.Contains(name, "traefik"):
		return &Obstacle{Kind: ClassOfAnother, Detail: name, Unsure: true}
	default:
		return nil
	}
}

// BackendTLS implements Router.
func (t Traefik) BackendTLS(route Route, service *evidence.Service, port evidence.ServicePort) bool {
	scheme := service.Annotations[SchemeAnnotation]
	if route.Custom != nil { // its provider reads no annotation of a Service
		scheme = ""
		if at := slices.IndexFunc(route.Targets, func(t Target) bool { return t.Service == service.Ref }); at >= 0 {
			scheme = route.Targets[at].Scheme
		}
	}
	if scheme != "" {
		return scheme == evidence.HTTPS
	}
	return port.Port == 443 || strings.HasPrefix(port.Name, evidence.HTTPS)
}

// Precedence settles a tie between the routers of two providers, as Traefik does since 3.7. The higher wins.
// It must be set: the default order that Traefik documents is never applied.
func (t Traefik) Precedence(provider string) int {
	if !t.since(3, 7) {
		return 0
	}
	order := splitList(strings.ToLower(t.Settings["providers.precedence"]))
	slices.Reverse(order)
	return 1 + slices.Index(order, strings.TrimSuffix(strings.TrimPrefix(provider, "providers."), "ingress"))
}

// Group is the API group in which to write objects for this version.
func (t Traefik) Group() string {
	if t.since(2, 10) {
		return evidence.TraefikGroup
	}
	return evidence.OldTraefikGroup
}

// ProviderOf is the provider that reads objects of a kind.
func ProviderOf(kind evidence.Kind) string {
	if kind == evidence.KindIngress {
		return ingressProvider
	}
	return CRDProvider
}

// watches says what keeps a provider from seeing an object.
func (t Traefik) watches(object *evidence.Meta) *Obstacle {
	provider := ProviderOf(object.Kind)
	if t.Setting(provider) == evidence.No {
		return &Obstacle{Kind: ProviderOff}
	}
	if namespaces := t.Settings[provider+".namespaces"]; namespaces != "" && !slices.Contains(splitList(namespaces), object.Namespace) {
		return &Obstacle{Kind: NamespaceUnwatched, Detail: namespaces}
	}
	text := t.Settings[provider+".labelselector"]
	if selector, err := labels.Parse(text); err == nil && object.AllLabels && !selector.Matches(labels.Set(object.Labels)) {
		return &Obstacle{Kind: LabelsUnwatched, Detail: text}
	}
	return nil
}

// Reads says what keeps Traefik from reading one of its own objects, or is nil.
func (t Traefik) Reads(object *evidence.TraefikMeta) *Obstacle {
	if obstacle := t.watches(&object.Meta); obstacle != nil {
		return obstacle
	}
	switch {
	case t.Version == "":
	case object.Group == evidence.OldTraefikGroup && t.since(3, 0):
		return &Obstacle{Kind: GroupUnread, Detail: object.Group, Near: evidence.TraefikGroup}
	case object.Group == evidence.TraefikGroup && !t.since(2, 10):
		return &Obstacle{Kind: GroupUnread, Detail: object.Group, Near: evidence.OldTraefikGroup}
	}
	return nil
}
