package evidence

// The API groups of Traefik's kinds.
const (
	TraefikGroup    = "traefik.io"
	OldTraefikGroup = "traefik.containo.us"
)

// TraefikMeta is what Traefik's own kinds have.
type TraefikMeta struct {
	Meta
	// Group is empty if it is unknown, or if the object exists in both.
	Group string `json:"group,omitempty"`
}

// Traefik gives generic code access to the embedded TraefikMeta.
func (m *TraefikMeta) Traefik() *TraefikMeta { return m }

// TraefikRoute is an IngressRoute or an IngressRouteTCP.
type TraefikRoute struct {
	TraefikMeta
	// ClassName is spec.ingressClassName; the older annotation is in Annotations.
	ClassName   string        `json:"className,omitempty"`
	EntryPoints []string      `json:"entryPoints,omitempty"`
	TLS         *TraefikTLS   `json:"tls,omitempty"`
	Rules       []TraefikRule `json:"rules,omitempty"`
	// Nested says that its rules hang under those of another route.
	Nested bool `json:"nested,omitempty"`
}

// TraefikTLS is the tls section of a route, which makes it take TLS only.
type TraefikTLS struct {
	Secret      string `json:"secret,omitempty"`
	Options     string `json:"options,omitempty"`
	Resolver    string `json:"resolver,omitempty"`
	Passthrough bool   `json:"passthrough,omitempty"`
}

// TraefikRule is one item of a route's routes.
type TraefikRule struct {
	Kind  string    `json:"kind,omitempty"`
	Match Condition `json:"match,omitzero"`
	// Defect says why the rule's text cannot be parsed. Match then holds only the hosts that it seems to name.
	Defect string `json:"defect,omitempty"`
	// Length is that of the rule's text, which is its priority unless it has another.
	Length      int              `json:"length"`
	Priority    int              `json:"priority,omitempty"`
	Syntax      string           `json:"syntax,omitempty"`
	Middlewares []TraefikRef     `json:"middlewares,omitempty"`
	Services    []TraefikBackend `json:"services,omitempty"`
}

// Condition is a rule in Traefik's language: a matcher with its values, or an operator with its terms.
// A value that may be a secret is replaced by a digest or a mark.
type Condition struct {
	Name   string      `json:"name"`
	Values []string    `json:"values,omitempty"`
	Terms  []Condition `json:"terms,omitempty"`
}

// TraefikRef names an object, in the referrer's namespace by default, or something of a provider as NAME@PROVIDER.
type TraefikRef struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// TraefikBackend is a Service's port, or a TraefikService.
type TraefikBackend struct {
	TraefikRef
	Kind      Kind    `json:"kind,omitempty"`
	Port      PortRef `json:"port,omitzero"`
	Scheme    string  `json:"scheme,omitempty"`
	Transport string  `json:"transport,omitempty"`
	// Weight is 0 for one that answers no request, such as a mirror.
	Weight int `json:"weight"`
	// Pointer is its JSON pointer, for a patch.
	Pointer string `json:"pointer,omitempty"`
	// Unread names the options that bear on a request and were not kept.
	Unread []string `json:"unread,omitempty"`
}

// TraefikService spreads requests over other services.
type TraefikService struct {
	TraefikMeta
	// Services is empty for a type that is not known.
	Services []TraefikBackend `json:"services,omitempty"`
}

// ServersTransport says how Traefik checks a backend's certificate.
type ServersTransport struct {
	TraefikMeta
	// Trusts says that it skips the check or names a CA.
	Trusts Truth `json:"trusts,omitempty"`
}

// TLSStore names the Secrets of certificates that belong to no route.
type TLSStore struct {
	TraefikMeta
	Default string   `json:"default,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
}

// Middleware is a Traefik Middleware. It holds no user, password, header value or query.
type Middleware struct {
	TraefikMeta
	// Types are the keys of its spec, such as stripPrefix, and are empty if unknown. Traefik wants exactly one.
	Types []string `json:"types,omitempty"`
	// Values are its prefixes, its path, its patterns or its address ranges, as the type has them.
	Values []string `json:"values,omitempty"`
	// Replacement goes with a pattern. Scheme and Port are those of a redirect.
	Replacement string `json:"replacement,omitempty"`
	Scheme      string `json:"scheme,omitempty"`
	Port        string `json:"port,omitempty"`
	Permanent   bool   `json:"permanent,omitempty"`
	ForceSlash  Truth  `json:"forceSlash,omitempty"`
	// Status replaces an allow list's 403. ByHeader says that the list goes by X-Forwarded-For.
	Status   int  `json:"status,omitempty"`
	ByHeader bool `json:"byHeader,omitempty"`
	// Secret holds the users, and Address is the server that forwardAuth asks.
	Secret  string       `json:"secret,omitempty"`
	Address string       `json:"address,omitempty"`
	Chain   []TraefikRef `json:"chain,omitempty"`
	// Unread names the options that bear on a request and were not kept.
	Unread []string `json:"unread,omitempty"`
}
