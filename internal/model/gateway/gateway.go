// Package gateway works out which rule of which HTTPRoute takes a request, and what stops the others.
package gateway

import (
	"net/url"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// TraefikController is the controller of Traefik's GatewayClasses.
const TraefikController = "traefik.io/gateway-controller"

// The types of the conditions that are read.
const (
	Accepted     = "Accepted"
	Programmed   = "Programmed"
	ResolvedRefs = "ResolvedRefs"
	Conflicted   = "Conflicted"
)

// Model routes as the Gateway API specification says, or as Traefik does.
type Model struct {
	Facts *evidence.Evidence
	// Traefik is nil for any other controller.
	Traefik *routing.Traefik
}

// Request is a request as it arrives at a controller.
type Request struct {
	// Gateways are those that the controller serves at the request's address.
	Gateways []*evidence.Gateway
	// Port is the number that a listener must have, or 0 if that is unknown.
	Port int
	TLS  bool

	Host, Path, Method string
	Header             map[string][]string
	Query              url.Values
	// Withheld says that it had headers or a query that are no longer known.
	Withheld bool
	// Like is a match whose every part the request is taken to meet. It stands in for values that are never kept.
	Like *evidence.HTTPMatch
}

// Obstacle is why a route does not get a request.
type Obstacle struct {
	Kind ObstacleKind
	// Object and Detail are the thing at fault, for the kinds that say so.
	Object evidence.Ref
	Detail string
	// Condition is the controller's own word on it, or nil.
	Condition *evidence.GatewayCondition
	// Unsure is set when it rests on something that was not seen, or on which controllers differ.
	Unsure bool
}

// ObstacleKind is the sort of an Obstacle.
type ObstacleKind int

// The obstacles. The later in this list, the nearer a route has come to the request.
const (
	// NoParent is a route that names no Gateway at all.
	NoParent ObstacleKind = iota + 1
	ParentAbsent
	OtherGateway
	NoSuchListener
	OtherPort
	OtherHost
	// Isolated has in Detail the listener whose host name fits better.
	Isolated

	ProviderOff
	// Unwatched has the Object, and in Detail the setting that leaves it out.
	Unwatched
	ClassAbsent
	ClassUnaccepted

	// NoEntryPoint has in Detail the entry point that has the port but takes only TLS, if there is one.
	NoEntryPoint
	// Conflict has in Detail the other listener.
	Conflict
	// ListenerInvalid says in Detail how, unless it has a Condition.
	ListenerInvalid
	// SecretNotGranted and SecretUnusable have the Secret as Object.
	SecretNotGranted
	SecretUnusable

	KindRefused
	NamespaceRefused
	// Rejected is known only from the route's status.
	Rejected
)

// Elsewhere reports whether the route only takes other requests than this one, which may well be meant.
func (k ObstacleKind) Elsewhere() bool {
	return k == OtherGateway || k == OtherPort || k == OtherHost || k == Isolated
}

// Covers applies a Gateway API host name, whose "*" stands for one label or more. An empty one takes all.
func Covers(pattern, host string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*"); wild {
		return len(host) > len(suffix) && strings.HasSuffix(host, suffix) || pattern == host
	}
	return pattern == "" || strings.EqualFold(pattern, host)
}

// Names reports whether a route names a host, and does not merely take any.
func Names(route *evidence.HTTPRoute, host string) bool {
	return slices.ContainsFunc(route.Hosts, func(pattern string) bool { return pattern != "" && Covers(pattern, host) })
}

// intersection is the host names that a route has on a listener. An empty one stands for all.
func intersection(listener string, route []string) []string {
	if len(route) == 0 {
		return []string{listener}
	}
	var shared []string
	for _, host := range route {
		switch {
		case Covers(listener, host):
			shared = append(shared, host)
		case listener != "" && Covers(host, listener):
			shared = append(shared, listener)
		}
	}
	return shared
}

// narrowness grows with how few hosts a name takes.
func narrowness(pattern string) int {
	const exact = 1 << 10
	if pattern == "" || strings.HasPrefix(pattern, "*") {
		return len(pattern)
	}
	return exact + len(pattern)
}

// Granted says whether an object may refer to another. Without a grant, it is unknown unless all grants were seen.
func (m Model) Granted(from evidence.Ref, to evidence.Reference) evidence.Truth {
	if from.Namespace == to.Namespace {
		return evidence.Yes
	}
	complete := m.Facts.Listed(evidence.Listing{Kind: evidence.KindReferenceGrant, Namespace: to.Namespace})
	for _, grant := range m.Facts.Grants.In(to.Namespace) {
		admits := slices.ContainsFunc(grant.From, func(r evidence.Reference) bool {
			return r.Is(evidence.GatewayGroup, from.Kind) && r.Namespace == from.Namespace
		})
		offers := slices.ContainsFunc(grant.To, func(r evidence.Reference) bool {
			return r.Is(to.Group, to.Kind) && (r.Name == "" || r.Name == to.Name)
		})
		if admits && offers {
			return evidence.Yes
		}
		complete = complete && len(grant.From) > 0 // only the name of this one was seen
	}
	if complete {
		return evidence.No
	}
	return evidence.Unknown
}
