package gateway

import (
	"cmp"
	"maps"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
)

// The reasons for which a listener does not take a route, as a status gives them.
const (
	NoMatchingParent           = "NoMatchingParent"
	NotAllowedByListeners      = "NotAllowedByListeners"
	NoMatchingListenerHostname = "NoMatchingListenerHostname"
)

// Binding is one way from a listener to a route.
type Binding struct {
	Route *evidence.HTTPRoute
	// Parent is the parentRef, which has this index in the route.
	Parent      evidence.RouteParent
	ParentIndex int
	// Gateway is nil if it was not seen, and Listener if the parentRef names none of its listeners.
	Gateway  *evidence.Gateway
	Listener *Listener
	// Hosts are those that the route and the listener share. An empty one stands for all.
	Hosts []string
	// Obstacle is nil if the request gets to the route this way.
	Obstacle *Obstacle
}

func isGateway(parent evidence.RouteParent) bool {
	return parent.Is(evidence.GatewayGroup, evidence.KindGateway)
}

// Selects reports whether a parentRef names the listener.
func Selects(parent evidence.RouteParent, l Listener) bool {
	return isGateway(parent) && parent.Ref == l.Gateway.Ref && (parent.Section == "" || parent.Section == l.Name) && (parent.Port == 0 || parent.Port == l.Port)
}

// Admits says whether a listener takes routes from a namespace.
func (m Model) Admits(l Listener, namespace string) evidence.Truth {
	switch l.From {
	case "All":
		return evidence.Yes
	case "Same":
		return evidence.TruthOf(namespace == l.Gateway.Namespace)
	case "Selector":
		labels, all := evidence.Labels{"kubernetes.io/metadata.name": namespace}, false
		if object := m.Facts.Namespaces.Get(evidence.Ref{Kind: evidence.KindNamespace, Name: namespace}); object != nil {
			maps.Copy(labels, object.Labels)
			all = object.AllLabels
		}
		return l.Namespaces.Selects(labels, all)
	default:
		return evidence.Unknown
	}
}

func (l Listener) carriesHTTPRoutes() bool {
	return (l.Protocol == HTTP || l.Protocol == HTTPS) && (len(l.Kinds) == 0 || slices.Contains(l.Kinds, string(evidence.KindHTTPRoute)))
}

// refusal is why a listener that a route names does not take it, or "".
func (m Model) refusal(route *evidence.HTTPRoute, l Listener) string {
	switch {
	case !l.carriesHTTPRoutes(), m.Admits(l, route.Namespace) == evidence.No:
		return NotAllowedByListeners
	case len(intersection(l.Hostname, route.Hosts)) == 0:
		return NoMatchingListenerHostname
	default:
		return ""
	}
}

// Refusal is why no listener of the Gateway takes the route by this parentRef, or "" if one does.
func (m Model) Refusal(route *evidence.HTTPRoute, parent evidence.RouteParent, gateway *evidence.Gateway) string {
	reason := NoMatchingParent
	for _, l := range Listeners(gateway) {
		if !Selects(parent, l) {
			continue
		}
		if reason = m.refusal(route, l); reason == "" {
			break
		}
	}
	return reason
}

// Attached returns the listeners that are in order and take the route, whatever the request.
func (m Model) Attached(route *evidence.HTTPRoute) []Listener {
	var attached []Listener
	for _, parent := range route.Parents {
		gateway := m.Facts.Gateways.Get(parent.Ref)
		if gateway == nil || m.Unserved(gateway) != nil || parent.Status.Says(Accepted, evidence.No) != nil {
			continue
		}
		// Another controller's Gateway is not held to Traefik's rules.
		judge := m
		if !m.OfTraefik(gateway) {
			judge.Traefik = nil
		}
		for _, l := range Listeners(gateway) {
			if Selects(parent, l) && m.refusal(route, l) == "" && judge.Defect(l) == nil {
				attached = append(attached, l)
			}
		}
	}
	return attached
}

// Count is the most that a controller would report as a listener's attached routes, for the HTTPRoutes that were seen.
func (m Model) Count(l Listener, routes []*evidence.HTTPRoute) int {
	total := 0
	for _, route := range routes {
		for _, parent := range route.Parents {
			if Selects(parent, l) && m.refusal(route, l) == "" {
				total++
			}
		}
	}
	return total
}

// Bindings returns the ways by which the request gets to a route or, if there is none, the one that comes nearest.
// It is empty for a route that has only parents of other kinds, such as the Services of a mesh.
func (m Model) Bindings(route *evidence.HTTPRoute, request Request) []Binding {
	if len(route.Parents) == 0 {
		return []Binding{{Route: route, Hosts: route.Hosts, Obstacle: &Obstacle{Kind: NoParent}}}
	}
	var open, stopped []Binding
	for i, parent := range route.Parents {
		if !isGateway(parent) {
			continue
		}
		for _, binding := range m.bind(Binding{Route: route, Parent: parent, ParentIndex: i, Hosts: route.Hosts}, request) {
			if binding.Obstacle == nil {
				open = append(open, binding)
			} else {
				stopped = append(stopped, binding)
			}
		}
	}
	if len(open) > 0 || len(stopped) == 0 {
		return open
	}
	return []Binding{slices.MaxFunc(stopped, func(a, b Binding) int { return cmp.Compare(a.Obstacle.Kind, b.Obstacle.Kind) })}
}

func (m Model) bind(b Binding, request Request) []Binding {
	if b.Gateway = m.Facts.Gateways.Get(b.Parent.Ref); b.Gateway == nil || len(b.Gateway.Listeners) == 0 {
		b.Obstacle = &Obstacle{Kind: ParentAbsent, Unsure: b.Gateway != nil || !m.Facts.Listed(evidence.Just(b.Parent.Ref))}
		if condition := b.Parent.Status.Says(Accepted, evidence.No); condition != nil && b.Obstacle.Unsure {
			b.Obstacle = &Obstacle{Kind: Rejected, Condition: condition}
		}
		b.Gateway = nil
		return []Binding{b}
	}
	var bindings []Binding
	for _, l := range Listeners(b.Gateway) {
		if Selects(b.Parent, l) {
			one := b
			if one.Listener = &l; Covers(l.Hostname, request.Host) {
				one.Hosts = intersection(l.Hostname, b.Route.Hosts)
			}
			one.Obstacle = m.weigh(one, m.obstacle(one, request))
			bindings = append(bindings, one)
		}
	}
	if len(bindings) == 0 {
		b.Obstacle = m.weigh(b, &Obstacle{Kind: NoSuchListener})
		return []Binding{b}
	}
	return bindings
}

func (m Model) obstacle(b Binding, request Request) *Obstacle {
	l := *b.Listener
	unserved := m.Unserved(b.Gateway)
	if unserved == nil && !slices.Contains(request.Gateways, b.Gateway) {
		return &Obstacle{Kind: OtherGateway}
	}
	defect := m.Defect(l)
	// A listener that has no entry point, like a Gateway that has no controller, is on no port at all.
	portless := unserved != nil || defect != nil && defect.Kind == NoEntryPoint
	switch {
	case !l.carriesHTTPRoutes() && l.onPortOf(request):
		return &Obstacle{Kind: KindRefused}
	case !l.Speaks(request.TLS) && (!portless || l.Port != request.Port), !l.onPortOf(request) && !portless:
		return &Obstacle{Kind: OtherPort}
	case !Covers(l.Hostname, request.Host):
		return &Obstacle{Kind: OtherHost}
	}
	if obstacle := cmp.Or(unserved, m.unwatched(&b.Route.Meta, nil), m.isolated(l, request), defect); obstacle != nil {
		return obstacle
	}
	if m.Admits(l, b.Route.Namespace) == evidence.No {
		return &Obstacle{Kind: NamespaceRefused}
	}
	return nil
}

// The specification gives a request to the one listener whose host name fits best, but only recommends that
// the others' routes be kept from it. Traefik pools them all.
func (m Model) isolated(l Listener, request Request) *Obstacle {
	best := l
	for _, other := range Listeners(l.Gateway) {
		if other.Port == l.Port && other.Takes(request) && narrowness(other.Hostname) > narrowness(best.Hostname) {
			best = other
		}
	}
	if m.Traefik != nil || best.Index == l.Index {
		return nil
	}
	return &Obstacle{Kind: Isolated, Detail: best.Name, Unsure: true}
}

// weigh holds what the model finds against what the controller has said of the parentRef.
func (m Model) weigh(b Binding, obstacle *Obstacle) *Obstacle {
	refused := b.Parent.Status.Says(Accepted, evidence.No)
	switch {
	case obstacle == nil && refused != nil:
		// Where the Gateway's status is behind, so may the route's be.
		return &Obstacle{Kind: Rejected, Condition: refused, Unsure: b.Gateway.Status.Stale()}
	case obstacle == nil || m.Refusal(b.Route, b.Parent, b.Gateway) == "":
	case !slices.Contains([]ObstacleKind{NoSuchListener, OtherHost, KindRefused, NamespaceRefused}, obstacle.Kind):
	case refused != nil:
		obstacle.Condition = refused
	case b.Parent.Status.Says(Accepted, evidence.Yes) != nil && b.Gateway.Form == evidence.Stored:
		obstacle.Unsure = true
	}
	return obstacle
}
