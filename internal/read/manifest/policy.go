package manifest

import "github.com/lasthop/lasthop/internal/evidence"

type networkPolicyBody struct {
	Spec struct {
		PodSelector struct {
			MatchLabels map[string]string `json:"matchLabels"`
		} `json:"podSelector"`
	} `json:"spec"`
}

func readNetworkPolicy(into *evidence.Evidence, meta evidence.Meta, body *networkPolicyBody) {
	into.Policies.Put(&evidence.NetworkPolicy{Meta: meta, Pods: body.Spec.PodSelector.MatchLabels})
}

func readNamespace(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Namespaces.Put(&evidence.Namespace{Meta: meta})
}
