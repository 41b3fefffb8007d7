package routing

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/traefikrule"
)

// Route is a rule that matches a request.
type Route struct {
	// Either Ingress is set, or Custom and the Index of its rule.
	Ingress *evidence.Ingress
	Custom  *evidence.TraefikRoute
	Index   int
	// Rule is zero but for its Backend when Default is set. For Custom, it has the host and path that the rule is written for.
	Rule    evidence.IngressRule
	Default bool
	// Priority decides between routes; the highest wins. Precedence settles a tie. Chosen says that the user set the priority.
	Priority, Precedence int
	Chosen               bool
	// Unsure is the condition of a rule that may or may not match.
	Unsure      string
	Obstacles   []Obstacle
	Middlewares []string
	// Doubts are the things on this route that the model does not evaluate.
	Doubts []string
	// Answer is set if the controller answers the request itself. Otherwise the backend gets Path, if that is set.
	Answer *Answer
	Path   string
	// Gates are the answers that may come before those.
	Gates []Answer
	// Opaque are the things behind the rule that are not evaluated. Unlike Doubts, they do not bear on which rule wins.
	Opaque []string
	// Unseen are the objects that the route refers to and that were not seen.
	Unseen []evidence.Listing
	// Targets are filled in by Traefik alone: see Backends. Own names a service of the controller itself.
	Targets []Target
	Own     string
	// Secrets are those that its middlewares cannot do without.
	Secrets []evidence.Ref

	// followed counts the references that were looked up.
	followed int
}

// Target is a Service's port to which a route leads.
type Target struct {
	Service evidence.Ref
	Port    evidence.PortRef
	// Owner names the Service, at Pointer if that is known.
	Owner   *evidence.Meta
	Pointer string
	// Share is its part of the route's requests.
	Share float64
	// Scheme is empty unless the route sets one. Transport is empty for the default.
	Scheme, Transport string
	// Unusable says that the controller drops the whole route for its sake: it is absent, refused or without endpoints.
	Unusable bool
}

// Owner is the object that holds the rule, or nil for the zero Route.
func (r Route) Owner() *evidence.Meta {
	switch {
	case r.Custom != nil:
		return &r.Custom.Meta
	case r.Ingress != nil:
		return &r.Ingress.Meta
	default:
		return nil
	}
}

// TCP reports whether the route takes whole connections.
func (r Route) TCP() bool { return r.Custom != nil && r.Custom.Kind == evidence.KindIngressRouteTCP }

// Conditional reports whether the rule may ask more of a request than the host and the path that Rule has.
func (r Route) Conditional() bool { return r.Custom != nil && asksMore(r.Custom.Rules[r.Index].Match) }

func asksMore(c evidence.Condition) bool {
	plain := []string{traefikrule.And, traefikrule.Or, "host", "hostregexp", "path", "pathprefix"}
	return !slices.Contains(plain, strings.ToLower(c.Name)) || slices.ContainsFunc(c.Terms, asksMore)
}

// Backends are the Services behind the rule.
func (r Route) Backends() []Target {
	if backend := r.Rule.Backend; r.Targets == nil && backend.Service != "" {
		ref := evidence.Ref{Kind: evidence.KindService, Namespace: r.Owner().Namespace, Name: backend.Service}
		return []Target{{Service: ref, Port: backend.Port, Owner: r.Owner(), Pointer: r.Rule.Pointer, Share: 1}}
	}
	return r.Targets
}

// Serves reports whether the route is open, and its backends do not make the controller drop it.
func (r Route) Serves() bool {
	return r.Open() && !slices.ContainsFunc(r.Targets, func(t Target) bool { return t.Unusable })
}

// Compare is negative if r is tried before the other route, and 0 for a tie.
func (r Route) Compare(other Route) int {
	if r.TCP() != other.TCP() {
		if r.TCP() {
			return -1
		}
		return 1
	}
	return cmp.Or(cmp.Compare(other.Priority, r.Priority), cmp.Compare(other.Precedence, r.Precedence))
}

// Answer is a reply that a controller gives in place of the backend.
type Answer struct {
	// By names what gives it, for prose: "Middleware shop/auth", "the annotation ssl-redirect".
	By     string
	Status int
	// Location is a redirect's target, without its query.
	Location string
	// Why is a clause that says when it is given. Unsure says that the request may pass instead.
	Why string
	// BySource says that it depends on the address from which the request seems to come.
	BySource bool
	Unsure   bool
}

// Obstacle is why a controller does not use a rule for a request.
type Obstacle struct {
	Kind ObstacleKind
	// Detail is the value at fault: a class, a namespace list, a label selector or entry points.
	Detail string
	// Unsure is set when it rests on something that was not seen.
	Unsure bool
	// Holder is the object that has the value, at Pointer. It is nil for the route's own.
	Holder  *evidence.Meta
	Pointer string
	// Why is a clause that says more, and Near the value that was probably meant.
	Why, Near string
	// Meant is the object that Near names. OnEntryPoint says that the value is in the controller's settings.
	Meant        *evidence.Meta
	OnEntryPoint bool
	// Early says that the rule is dropped before it becomes a router.
	Early bool
}

// ObstacleKind is the sort of an Obstacle.
type ObstacleKind int

// The obstacles, in the order in which a controller meets them.
const (
	ProviderOff ObstacleKind = iota + 1
	GroupUnread
	NamespaceUnwatched
	LabelsUnwatched
	ClassAbsent
	ClassOfAnother
	ClassFiltered
	ClassLookupOff
	AnnotationInvalid
	RuleInvalid
	// RuleMisread is a valid rule that would match in the other syntax.
	RuleMisread
	MiddlewareMissing
	// ServiceMissing is about a TraefikService, a ServersTransport, or a Service that may not be referred to.
	ServiceMissing
	EntryPointAbsent
	OtherEntryPoint
	WantsTLS
	WantsPlain
	// HTTPSFirst keeps a TCP route from a connection that an HTTP route has the better claim to.
	HTTPSFirst
)

// Open reports whether nothing stops the route.
func (r Route) Open() bool { return len(r.Obstacles) == 0 }

// Specificity grows with how narrowly the rule's host, and then its path, were written.
func (r Route) Specificity() int {
	const hostWeight = 1 << 20
	switch {
	case r.Default:
		return -1
	case r.Rule.Host == "":
		return len(r.Rule.Path)
	case strings.HasPrefix(r.Rule.Host, "*"):
		return hostWeight + len(r.Rule.Path)
	default:
		return 2*hostWeight + len(r.Rule.Path)
	}
}
