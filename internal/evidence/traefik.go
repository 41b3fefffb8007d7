package evidence

// TraefikService is an object of the kind TraefikService.
type TraefikService struct{ Meta }

// ServersTransport is an object of the kind ServersTransport.
type ServersTransport struct{ Meta }

// TLSStore is an object of the kind TLSStore.
type TLSStore struct{ Meta }

// TraefikRoute is an IngressRoute or an IngressRouteTCP.
type TraefikRoute struct{ Meta }

// Middleware is a Traefik Middleware.
type Middleware struct{ Meta }
