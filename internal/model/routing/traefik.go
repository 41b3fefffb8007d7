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
	TLSAnnotation         = routerPrefix + "tls"
	SchemeAnnotation      = "traefik.ingress.kubernetes.io/service.serversscheme"
	TransportAnnotation   = "traefik.ingress.kubernetes.io/service.serverstransport"
)

const ingressProvider = "providers.kubernetesingress"

// Traefik models the Ingress provider of Traefik 2 and 3.
type Traefik struct {
	// Version is empty if unknown, and is then taken to be recent.
	Version string
	// Settings is nil if unknown. Origin says where they were found.
	Settings evidence.Settings
	Origin   string
	Classes  Classes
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

// Needs lists what Traefik must be allowed to list before it serves any Ingress of a namespace.
func (t Traefik) Needs(account evidence.Ref, namespace string) []evidence.Access {
	if t.Settings[ingressProvider+".namespaces"] == "" {
		namespace = ""
	}
	var needs []evidence.Access
	add := func(group, resource, namespace string) {
		needs = append(needs, evidence.Access{Account: account, Verb: "list", Group: group, Resource: resource, Namespace: namespace})
	}
	if t.since(2, 3) {
		add("networking.k8s.io", "ingresses", namespace)
	}
	add("", "services", namespace)
	add("", "secrets", namespace)
	if t.since(3, 1) {
		add("discovery.k8s.io", "endpointslices", namespace)
	} else {
		add("", "endpoints", namespace)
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
func (t Traefik) RefusesExternalNames() bool {
	return t.since(2, 5) && t.Option("allowexternalnameservices") == evidence.No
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

func (t Traefik) watches(ingress *evidence.Ingress) *Obstacle {
	if t.Setting(ingressProvider) == evidence.No {
		return &Obstacle{Kind: ProviderOff}
	}
	if namespaces := t.Settings[ingressProvider+".namespaces"]; namespaces != "" && !slices.Contains(splitList(namespaces), ingress.Namespace) {
		return &Obstacle{Kind: NamespaceUnwatched, Detail: namespaces}
	}
	text := t.Settings[ingressProvider+".labelselector"]
	if selector, err := labels.Parse(text); err == nil && ingress.AllLabels && !selector.Matches(labels.Set(ingress.Labels)) {
		return &Obstacle{Kind: LabelsUnwatched, Detail: text}
	}
	return nil
}

// Routes implements Router.
func (t Traefik) Routes(ingress *evidence.Ingress, request Request) []Route {
	var routes []Route
	for _, rule := range ingress.Rules {
		if HostMatches(rule.Host, request.Host) && t.pathMatches(ingress, rule, request.Path) {
			routes = append(routes, Route{Rule: rule, Priority: len(t.ruleText(ingress, rule))})
		}
	}
	if ingress.Default != nil && len(ingress.Rules) == 0 { // beside rules, Traefik ignores it
		routes = append(routes, Route{Rule: evidence.IngressRule{Backend: *ingress.Default}, Default: true, Priority: math.MinInt32})
	}
	if len(routes) == 0 {
		return nil
	}
	shared := t.judge(ingress, request)
	for i, route := range routes {
		routes[i] = shared
		routes[i].Rule, routes[i].Default = route.Rule, route.Default
		if shared.Priority == 0 || route.Default {
			routes[i].Priority = route.Priority
		}
	}
	return routes
}

// judge works out what all rules of an Ingress have in common.
func (t Traefik) judge(ingress *evidence.Ingress, request Request) Route {
	route := Route{Ingress: ingress, Middlewares: splitList(ingress.Annotations[MiddlewaresAnnotation])}
	priority, err := strconv.Atoi(ingress.Annotations[routerPrefix+"priority"])
	route.Priority = priority
	var invalid *Obstacle
	if err != nil && ingress.Annotations[routerPrefix+"priority"] != "" {
		invalid = &Obstacle{Kind: AnnotationInvalid, Detail: routerPrefix + "priority"}
	}
	for key := range ingress.Annotations {
		option, isRouter := strings.CutPrefix(key, routerPrefix)
		option, _, _ = strings.Cut(strings.ToLower(option), ".")
		if isRouter && !slices.Contains([]string{"entrypoints", "middlewares", "priority", "pathmatcher", "rulesyntax", "tls", "observability"}, option) &&
			(invalid == nil || key < invalid.Detail) {
			invalid = &Obstacle{Kind: AnnotationInvalid, Detail: key}
		}
	}
	point, obstacle := t.entryPoint(ingress, request)
	route.Middlewares = slices.Concat(point.middlewares, route.Middlewares)
	for _, obstacle := range []*Obstacle{t.watches(ingress), t.Claims(ingress), invalid, obstacle} {
		if obstacle != nil {
			route.Obstacles = append(route.Obstacles, *obstacle)
		}
	}
	return route
}

func (t Traefik) entryPoint(ingress *evidence.Ingress, request Request) (traefikEntryPoint, *Obstacle) {
	routeTLS := t.routeTLS(ingress)
	bound := splitList(ingress.Annotations[EntryPointsAnnotation])
	if t.Settings == nil {
		if routeTLS && !request.TLS {
			return traefikEntryPoint{}, &Obstacle{Kind: WantsTLS}
		}
		return traefikEntryPoint{}, nil
	}
	points := traefikEntryPoints(t.Settings)
	if len(bound) > 0 && !slices.ContainsFunc(points, func(p traefikEntryPoint) bool { return slices.Contains(bound, p.Name) }) {
		return traefikEntryPoint{}, &Obstacle{Kind: EntryPointAbsent, Detail: strings.Join(bound, ",")}
	}
	at := slices.IndexFunc(points, func(p traefikEntryPoint) bool { return p.Port == request.Port })
	if at < 0 {
		return traefikEntryPoint{}, nil
	}
	point := points[at]
	if len(bound) == 0 {
		someDefault := slices.ContainsFunc(points, func(p traefikEntryPoint) bool { return p.asDefault })
		for _, p := range points {
			if p.asDefault == someDefault && (p.Name != "traefik" || !t.since(3, 0)) {
				bound = append(bound, p.Name)
			}
		}
	}
	switch secure := routeTLS || point.TLS; {
	case !slices.Contains(bound, point.Name):
		return point, &Obstacle{Kind: OtherEntryPoint, Detail: strings.Join(bound, ","), Unsure: !ingress.Whole()}
	case secure && !request.TLS:
		return point, &Obstacle{Kind: WantsTLS}
	case !secure && request.TLS:
		return point, &Obstacle{Kind: WantsPlain, Unsure: !ingress.Whole()}
	default:
		return point, nil
	}
}

// spec.tls only loads certificates. It takes an annotation, or the entry point, to make a route TLS.
func (t Traefik) routeTLS(ingress *evidence.Ingress) bool {
	for key, value := range ingress.Annotations {
		if key == TLSAnnotation && !strings.EqualFold(value, "false") || strings.HasPrefix(key, TLSAnnotation+".") {
			return true
		}
	}
	return false
}

// BackendTLS implements Router.
func (t Traefik) BackendTLS(_ Route, service *evidence.Service, port evidence.ServicePort) bool {
	if scheme := service.Annotations[SchemeAnnotation]; scheme != "" {
		return scheme == evidence.HTTPS
	}
	return port.Port == 443 || strings.HasPrefix(port.Name, evidence.HTTPS)
}

// MiddlewareName is the name under which Traefik knows a Middleware object.
func MiddlewareName(middleware evidence.Ref) string {
	notAlphanumeric := func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }
	return strings.Join(strings.FieldsFunc(middleware.Namespace+"-"+middleware.Name, notAlphanumeric), "-") + "@kubernetescrd"
}
