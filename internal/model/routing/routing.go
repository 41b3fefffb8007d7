// Package routing works out which rule a controller picks for a request, and what stops the others.
package routing

import (
	"cmp"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// ClassAnnotation is the older way to give an Ingress a class.
const ClassAnnotation = "kubernetes.io/ingress.class"

// Request is a request as it arrives at a controller.
type Request struct {
	Host, Path string
	TLS        bool
	// Port is the container's port, or 0 if unknown.
	Port int
	// Method is empty for GET. Withheld says that Header and Query are not all that the request had.
	Method   string
	Header   map[string][]string
	Query    url.Values
	Withheld bool
	// Client is the source address that the controller sees, if that is known.
	Client netip.Addr
	// Authority is the Host header with its port, and ServerName the name in the TLS handshake. Both default to Host.
	Authority, ServerName string
	// Offloaded says that the client's TLS was ended before the controller.
	Offloaded bool
}

// Router is a model of one running controller.
type Router interface {
	// Name is the product and its version, for prose.
	Name() string
	// Exact says that the model follows the controller's own code and its settings are known.
	Exact() bool
	// EntryPoints are sorted by port, and empty if unknown.
	EntryPoints() []EntryPoint
	// Routes returns the rules of an Ingress whose host and path match, each with what stops it.
	Routes(ingress *evidence.Ingress, request Request) []Route
	// Claims says whether the controller takes an Ingress of this class, and if not, why.
	Claims(ingress *evidence.Ingress) *Obstacle
	// BackendTLS says whether the controller speaks TLS to a Service's port.
	BackendTLS(route Route, service *evidence.Service, port evidence.ServicePort) bool
}

// EntryPoint is a port on which a controller takes requests.
type EntryPoint struct {
	Name string
	Port int
	// TLS says that its routes take only TLS requests.
	TLS bool
	// RedirectsTo is the entry point to which it sends all plain requests.
	RedirectsTo string
	// Internal marks one that is meant for a dashboard or for metrics.
	Internal bool
}

// Match returns every rule that matches the request, best first.
func Match(router Router, ingresses []*evidence.Ingress, request Request) []Route {
	var routes []Route
	for _, ingress := range ingresses {
		routes = append(routes, router.Routes(ingress, request)...)
	}
	if traefik, is := router.(Traefik); is {
		routes = append(routes, traefik.customRoutes(ingresses, request)...)
	}
	slices.SortStableFunc(routes, Route.Compare)
	return routes
}

// HostMatches applies an Ingress's or a certificate's host, whose "*" stands for one label. An empty one takes all.
func HostMatches(pattern, host string) bool {
	if suffix, wild := strings.CutPrefix(pattern, "*."); wild {
		_, rest, found := strings.Cut(host, ".")
		return found && strings.EqualFold(rest, suffix)
	}
	return pattern == "" || strings.EqualFold(strings.TrimSuffix(pattern, "."), host)
}

func elementPrefix(prefix, path string) bool {
	prefix = strings.TrimSuffix(prefix, "/")
	return path == prefix || strings.HasPrefix(path, prefix+"/")
}

// Classes is what is known of the cluster's IngressClasses.
type Classes struct {
	Known []*evidence.IngressClass
	// Complete says that there are no others.
	Complete bool
}

// Named returns a class, or nil.
func (c Classes) Named(name string) *evidence.IngressClass {
	if at := slices.IndexFunc(c.Known, func(class *evidence.IngressClass) bool { return class.Name == name }); at >= 0 {
		return c.Known[at]
	}
	return nil
}

// ClassOf is the class that an Ingress asks for, in either way, or "".
func ClassOf(ingress *evidence.Ingress) string {
	return cmp.Or(ingress.ClassName.Value, ingress.Annotations[ClassAnnotation])
}
