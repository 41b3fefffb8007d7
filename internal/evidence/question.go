package evidence

import (
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Question is something that a trace wants to know. Live, it is answered; offline, it is printed as a command.
type Question interface {
	// Key is the same for equal questions. It is stored in bundles, so its form must not change.
	Key() string
	// Topic says in a few words what the answer would show.
	Topic() string
}

// Listing is a scope of objects: as a question it asks for them all, and as a fact it says that all are here.
type Listing struct {
	Kind Kind `json:"kind"`
	// Namespace is empty for all namespaces.
	Namespace string `json:"namespace,omitempty"`
	Name      string `json:"name,omitempty"`
	Selector  Labels `json:"selector,omitempty"`
	// Field is a field selector.
	Field string `json:"field,omitempty"`
}

// ServiceNameLabel ties an EndpointSlice to its Service.
const ServiceNameLabel = "kubernetes.io/service-name"

// Just is the scope of a single object.
func Just(ref Ref) Listing { return Listing{Kind: ref.Kind, Namespace: ref.Namespace, Name: ref.Name} }

// Covers reports whether the scope holds all of inner.
func (l Listing) Covers(inner Listing) bool {
	within := func(outer, inner string) bool { return outer == "" || outer == inner }
	return l.Kind == inner.Kind && within(l.Namespace, inner.Namespace) && within(l.Name, inner.Name) &&
		within(l.Field, inner.Field) && l.Selector.Selects(inner.Selector, true) == Yes
}

// Key implements Question.
func (l Listing) Key() string {
	return key("list", string(l.Kind), l.Namespace, l.Name, l.Selector.String(), l.Field)
}

// Topic implements Question.
func (l Listing) Topic() string {
	switch {
	case l.Name != "":
		return Ref{l.Kind, l.Namespace, l.Name}.Title()
	case l.Namespace != "":
		return l.Kind.Plural() + " in " + l.Namespace
	case l.Kind.Namespaced():
		return l.Kind.Plural() + " in all namespaces"
	default:
		return l.Kind.Plural()
	}
}

// Probe asks for a request to be made.
type Probe struct {
	Aim
	// From is where a Direct or proxied request starts.
	From  Vantage
	Tries int
	// Round tells a further batch of tries from the first.
	Round int
	// Pause is how long to wait first. The attempts are then marked as Again.
	Pause time.Duration
}

// Key implements Question.
func (p Probe) Key() string {
	way := string(p.Way)
	if p.From.Name != "" {
		way += " from " + p.From.HostName()
	}
	return key("probe", way, p.destination(), p.Scheme, p.Name, p.Host, p.Path, strconv.Itoa(p.Tries), strconv.Itoa(p.Round))
}

// Topic implements Question.
func (p Probe) Topic() string {
	switch p.Way {
	case ViaForward:
		return "the answer of " + p.destination() + " through a port-forward"
	case ViaAPIServer:
		return "a connection from the API server to " + p.destination()
	}
	if p.From.Name != "" {
		return "the answer that " + p.From.Path() + " gets at " + p.destination()
	}
	return "the answer at " + p.destination()
}

func (a Aim) destination() string {
	switch {
	case a.Into.Name != "":
		return fmt.Sprintf("%s:%d", a.Into.Path(), a.Port)
	case a.Address.Is6():
		return fmt.Sprintf("[%s]:%d", a.Address, a.Port)
	case a.Address.IsValid():
		return fmt.Sprintf("%s:%d", a.Address, a.Port)
	default:
		return fmt.Sprintf("%s:%d", a.Name, a.Port)
	}
}

// Resolve asks what the client resolves a name to, and what its hosts file says of it.
type Resolve struct{ Name string }

// Key implements Question.
func (r Resolve) Key() string { return key("resolve", r.Name) }

// Topic implements Question.
func (r Resolve) Topic() string { return "the address of " + r.Name }

// Surroundings asks for the client's own addresses and proxy variables.
type Surroundings struct{}

// Key implements Question.
func (Surroundings) Key() string { return "surroundings" }

// Topic implements Question.
func (Surroundings) Topic() string { return "the client's addresses and proxy variables" }

// PortOwner asks which process listens on a port of the client.
type PortOwner struct{ Port int }

// Key implements Question.
func (p PortOwner) Key() string { return key("port-owner", strconv.Itoa(p.Port)) }

// Topic implements Question.
func (p PortOwner) Topic() string { return fmt.Sprintf("the process on port %d", p.Port) }

// PortMaps asks which ports the client's container engine publishes.
type PortMaps struct{}

// Key implements Question.
func (PortMaps) Key() string { return "port-maps" }

// Topic implements Question.
func (PortMaps) Topic() string { return "the containers' published ports" }

// Sockets asks what listens inside a pod.
type Sockets struct {
	Pod       Ref
	Container string
}

// Key implements Question.
func (s Sockets) Key() string { return key("sockets", s.Pod.Path()) }

// Topic implements Question.
func (s Sockets) Topic() string { return "the listening sockets of " + s.Pod.Path() }

// Logs asks for the recent log of a container.
type Logs struct {
	Pod       Ref
	Container string
	// Previous asks for the log of the container's last run, which says why it ended.
	Previous bool
}

// Key implements Question.
func (l Logs) Key() string {
	if l.Previous {
		return key("previous-logs", l.Pod.Path(), l.Container)
	}
	return key("logs", l.Pod.Path(), l.Container)
}

// Topic implements Question.
func (l Logs) Topic() string { return "the log of " + l.Pod.Path() }

// Access asks whether a ServiceAccount may do something.
type Access struct {
	Account  Ref    `json:"account"`
	Verb     string `json:"verb"`
	Group    string `json:"group,omitempty"`
	Resource string `json:"resource"`
	// Namespace is empty for the whole cluster.
	Namespace string `json:"namespace,omitempty"`
}

// Key implements Question.
func (a Access) Key() string {
	return key("access", a.Account.Path(), a.Verb, a.Group, a.Resource, a.Namespace)
}

// Topic implements Question.
func (a Access) Topic() string { return "the rights of ServiceAccount " + a.Account.Path() }

// QualifiedResource is RESOURCE.GROUP, as kubectl takes it.
func (a Access) QualifiedResource() string { return strings.TrimSuffix(a.Resource+"."+a.Group, ".") }

// KindServiceAccount is the kind of an Access's account. No such object is read.
const KindServiceAccount Kind = "ServiceAccount"

func key(parts ...string) string { return strings.Join(parts, "|") }
