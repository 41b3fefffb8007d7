package evidence

import (
	"net/netip"
	"strconv"
	"time"
)

// The types of a Service.
const (
	TypeClusterIP    = "ClusterIP"
	TypeNodePort     = "NodePort"
	TypeLoadBalancer = "LoadBalancer"
	TypeExternalName = "ExternalName"
)

// The protocols, as Kubernetes spells them.
const (
	TCP  = "TCP"
	UDP  = "UDP"
	ICMP = "ICMP"
)

// Service is a Service.
type Service struct {
	Meta
	Type       string               `json:"type,omitempty"`
	Selector   Maybe[Labels]        `json:"selector,omitzero"`
	Ports      Maybe[[]ServicePort] `json:"ports,omitzero"`
	ClusterIPs []netip.Addr         `json:"clusterIPs,omitempty"`
	Headless   bool                 `json:"headless,omitempty"`
	// Balancer holds the addresses and host names that a load balancer was given.
	Balancer     Maybe[[]string] `json:"balancer,omitzero"`
	ExternalIPs  []netip.Addr    `json:"externalIPs,omitempty"`
	ExternalName string          `json:"externalName,omitempty"`
	SourceRanges []string        `json:"sourceRanges,omitempty"`
	LocalTraffic Truth           `json:"localTraffic,omitempty"`
	// LocalInternalTraffic says that internalTrafficPolicy is Local.
	LocalInternalTraffic bool `json:"localInternalTraffic,omitempty"`
	// EndsTLS says that an annotation gives its load balancer a certificate.
	EndsTLS         bool `json:"endsTLS,omitempty"`
	PublishNotReady bool `json:"publishNotReady,omitempty"`
}

// ServicePort is a port of a Service. A table shows neither Name nor Target.
type ServicePort struct {
	Name        string  `json:"name,omitempty"`
	Port        int     `json:"port"`
	NodePort    int     `json:"nodePort,omitempty"`
	Target      PortRef `json:"target,omitzero"`
	Protocol    string  `json:"protocol"`
	AppProtocol string  `json:"appProtocol,omitempty"`
}

// PortRef is a port by number or by name. The zero value is unknown.
type PortRef struct {
	Number int    `json:"number,omitempty"`
	Name   string `json:"name,omitempty"`
}

// ParsePortRef reads a number or a name.
func ParsePortRef(text string) PortRef {
	if number, err := strconv.Atoi(text); err == nil {
		return PortRef{Number: number}
	}
	return PortRef{Name: text}
}

// IsZero reports whether no port is named.
func (p PortRef) IsZero() bool { return p == PortRef{} }

func (p PortRef) String() string {
	if p.Name != "" {
		return p.Name
	}
	return strconv.Itoa(p.Number)
}

// Endpoints is an EndpointSlice or an Endpoints object.
type Endpoints struct {
	Meta
	Service string     `json:"service"`
	Members []Endpoint `json:"members,omitempty"`
	// Cut says that a table showed only the first members.
	Cut bool `json:"cut,omitempty"`
}

// Endpoint is one address behind a Service.
type Endpoint struct {
	Address netip.Addr     `json:"address"`
	Ports   []EndpointPort `json:"ports,omitempty"`
	Ready   Truth          `json:"ready,omitempty"`
	Pod     string         `json:"pod,omitempty"`
	Node    string         `json:"node,omitempty"`
}

// EndpointPort is a resolved target port, under the name of the Service's port.
type EndpointPort struct {
	Name string `json:"name,omitempty"`
	Port int    `json:"port"`
}

// Ingress is an Ingress of any API version.
type Ingress struct {
	Meta
	// ClassName is spec.ingressClassName; the older annotation is in Annotations.
	ClassName Maybe[string] `json:"className,omitzero"`
	// Rules has a host and nothing else for a table's row.
	Rules     []IngressRule   `json:"rules,omitempty"`
	Default   *Backend        `json:"default,omitempty"`
	TLS       []IngressTLS    `json:"tls,omitempty"`
	Addresses Maybe[[]string] `json:"addresses,omitzero"`
	// Cut says that a table showed only the first hosts.
	Cut bool `json:"cut,omitempty"`
}

// IngressRule is one path of one host.
type IngressRule struct {
	Host     string  `json:"host,omitempty"`
	Path     string  `json:"path,omitempty"`
	PathType string  `json:"pathType,omitempty"`
	Backend  Backend `json:"backend,omitzero"`
	// Pointer is the JSON pointer of the backend's Service, for a patch. It is empty for the beta versions.
	Pointer string `json:"pointer,omitempty"`
}

// Backend is a port of a Service in the route's namespace. Service is empty if it is unknown or no Service.
type Backend struct {
	Service string  `json:"service,omitempty"`
	Port    PortRef `json:"port,omitzero"`
}

// IngressTLS pairs hosts with the Secret of their certificate.
type IngressTLS struct {
	Hosts  []string `json:"hosts,omitempty"`
	Secret string   `json:"secret,omitempty"`
}

// IngressClass is an IngressClass.
type IngressClass struct {
	Meta
	Controller string `json:"controller"`
}

// CustomRoute is a route of a kind that is not evaluated. It tells where an Ingress may not have the last word.
type CustomRoute struct {
	Meta
	// Hosts is empty if the route may take any host.
	Hosts []string `json:"hosts,omitempty"`
	// Internal says that it leads only to the controller's own services, such as its dashboard.
	Internal bool `json:"internal,omitempty"`
}

// Middleware is a Traefik Middleware.
type Middleware struct{ Meta }

// Secret holds the public half of a TLS Secret, and nothing of any other.
type Secret struct {
	Meta
	Certificate *Certificate `json:"certificate,omitempty"`
	// Defect says why the Secret cannot serve TLS.
	Defect string `json:"defect,omitempty"`
}

// Certificate is a server's own certificate.
type Certificate struct {
	Subject string `json:"subject,omitempty"`
	Issuer  string `json:"issuer,omitempty"`
	// Names is empty where a transcript does not show them.
	Names     []string  `json:"names,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	// Placeholder marks the certificate that a controller makes up when it has none for the host.
	Placeholder bool `json:"placeholder,omitempty"`
}
