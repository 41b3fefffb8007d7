package evidence

// GatewayClass is an object of the kind GatewayClass.
type GatewayClass struct{ Meta }

// Gateway is an object of the kind Gateway.
type Gateway struct{ Meta }

// ReferenceGrant is an object of the kind ReferenceGrant.
type ReferenceGrant struct{ Meta }

// HTTPRoute is an HTTPRoute.
type HTTPRoute struct{ Meta }
