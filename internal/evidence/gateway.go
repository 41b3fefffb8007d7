package evidence

import (
	"crypto/sha256"
	"encoding/hex"
)

// GatewayGroup is the API group of the Gateway API.
const GatewayGroup = "gateway.networking.k8s.io"

// GatewayClass is a GatewayClass.
type GatewayClass struct {
	Meta
	Controller string        `json:"controller,omitempty"`
	Status     GatewayStatus `json:"status,omitempty"`
}

// Gateway is a Gateway.
type Gateway struct {
	Meta
	Class     string            `json:"class,omitempty"`
	Listeners []GatewayListener `json:"listeners,omitempty"`
	// Addresses are the addresses and host names that it was given, or else those that it asks for.
	Addresses []string      `json:"addresses,omitempty"`
	Status    GatewayStatus `json:"status,omitempty"`
}

// GatewayListener is a listener of a Gateway, with the API's defaults applied.
type GatewayListener struct {
	Name     string `json:"name"`
	Port     int    `json:"port"`
	Protocol string `json:"protocol"`
	// Hostname is empty if it takes any.
	Hostname string       `json:"hostname,omitempty"`
	TLS      *ListenerTLS `json:"tls,omitempty"`
	// From is Same, All, or Selector for the Namespaces whose routes it admits.
	From       string   `json:"from"`
	Namespaces Selector `json:"namespaces,omitzero"`
	// Kinds is empty if it admits all that fit its protocol. One of another API group is KIND.GROUP.
	Kinds  []string      `json:"kinds,omitempty"`
	Status GatewayStatus `json:"status,omitempty"`
	// Attached counts the routes of all kinds, as the controller reports them.
	Attached int `json:"attached,omitempty"`
}

// ListenerTLS says how a listener treats TLS.
type ListenerTLS struct {
	Passthrough  bool        `json:"passthrough,omitempty"`
	Certificates []Reference `json:"certificates,omitempty"`
}

// Reference names an object of any API group. The core group is empty.
type Reference struct {
	Ref
	Group string `json:"group,omitempty"`
}

// Is reports whether the reference is to this kind of this group.
func (r Reference) Is(group string, kind Kind) bool { return r.Group == group && r.Kind == kind }

// ReferenceGrant lets objects of other namespaces refer to those of its own.
type ReferenceGrant struct {
	Meta
	// From has no names. To has no namespaces, and an empty name stands for all.
	From []Reference `json:"from,omitempty"`
	To   []Reference `json:"to,omitempty"`
}

// HTTPRoute is an HTTPRoute, with the API's defaults applied.
type HTTPRoute struct {
	Meta
	Parents []RouteParent `json:"parents,omitempty"`
	// Hosts is empty if it takes all that its listeners do.
	Hosts []string   `json:"hosts,omitempty"`
	Rules []HTTPRule `json:"rules,omitempty"`
}

// RouteParent is a parentRef, with what its controller says of it.
type RouteParent struct {
	Reference
	Section string        `json:"section,omitempty"`
	Port    int           `json:"port,omitempty"`
	Status  GatewayStatus `json:"status,omitempty"`
}

// HTTPRule takes the requests that meet any of its matches.
type HTTPRule struct {
	Matches  []HTTPMatch   `json:"matches,omitempty"`
	Filters  []HTTPFilter  `json:"filters,omitempty"`
	Backends []HTTPBackend `json:"backends,omitempty"`
}

// The types of a path in an HTTPMatch.
const (
	PathExact   = "Exact"
	PathPrefix  = "PathPrefix"
	PathPattern = "RegularExpression"
)

// HTTPMatch is met by a request that meets all its parts.
type HTTPMatch struct {
	PathType string       `json:"pathType"`
	Path     string       `json:"path"`
	Method   string       `json:"method,omitempty"`
	Headers  []ValueMatch `json:"headers,omitempty"`
	Query    []ValueMatch `json:"query,omitempty"`
}

// ValueMatch is a condition on a header or a query parameter, whose value may be a secret.
type ValueMatch struct {
	Name string `json:"name"`
	// Digest is the ValueDigest of an exact value. Pattern is never printed or saved. With neither, the value is unknown.
	Digest  string `json:"digest,omitempty"`
	Pattern string `json:"-"`
}

// ValueDigest tells two values apart. It is so short that countless long values share it.
func ValueDigest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hex.EncodeToString(sum[:4])
}

// HTTPFilter is a filter of a rule or of a backend. The headers that it sets are not kept.
type HTTPFilter struct {
	Type string `json:"type"`
	// Scheme, Host, Port and Path are the parts that a redirect or a rewrite replaces. Path has no query.
	Scheme string        `json:"scheme,omitempty"`
	Host   string        `json:"host,omitempty"`
	Port   int           `json:"port,omitempty"`
	Path   Maybe[string] `json:"path,omitzero"`
	// PrefixOnly says that Path replaces only the prefix that was matched.
	PrefixOnly bool `json:"prefixOnly,omitempty"`
	// Code is a redirect's status.
	Code int `json:"code,omitempty"`
	// Extension is the object of an ExtensionRef.
	Extension Reference `json:"extension,omitzero"`
}

// HTTPBackend is a backendRef. One with no weight gets no requests.
type HTTPBackend struct {
	Reference
	Port    int          `json:"port,omitempty"`
	Weight  int          `json:"weight"`
	Filters []HTTPFilter `json:"filters,omitempty"`
}

// GatewayStatus is what a controller says of an object of the Gateway API, or of a part of one.
type GatewayStatus []GatewayCondition

// GatewayCondition is one condition of a status.
type GatewayCondition struct {
	Type    string `json:"type"`
	Holds   Truth  `json:"holds,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// Stale says that the object was changed after the controller wrote this.
	Stale bool `json:"stale,omitempty"`
}

// Says returns the condition of a type if it has this value and is not stale, or else nil.
func (s GatewayStatus) Says(conditionType string, holds Truth) *GatewayCondition {
	for i, condition := range s {
		if condition.Type == conditionType && condition.Holds == holds && !condition.Stale {
			return &s[i]
		}
	}
	return nil
}

// Stale reports whether there is a status, and all of it is about an earlier generation.
func (s GatewayStatus) Stale() bool {
	for _, condition := range s {
		if !condition.Stale {
			return false
		}
	}
	return len(s) > 0
}
