package manifest

import "github.com/lasthop/lasthop/internal/evidence"

func readGatewayClass(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.GatewayClasses.Put(&evidence.GatewayClass{Meta: meta})
}

func readGateway(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Gateways.Put(&evidence.Gateway{Meta: meta})
}

func readReferenceGrant(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Grants.Put(&evidence.ReferenceGrant{Meta: meta})
}

type httpRouteBody struct {
	Spec struct{ Hostnames []string } `json:"spec"`
}

func readHTTPRoute(into *evidence.Evidence, meta evidence.Meta, body *httpRouteBody) {
	into.CustomRoutes.Put(&evidence.CustomRoute{Meta: meta, Hosts: body.Spec.Hostnames})
}
