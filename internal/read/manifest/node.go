package manifest

import (
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/redact"
)

type nodeBody struct {
	Spec struct {
		ProviderID string `json:"providerID"`
	} `json:"spec"`
	Status struct {
		Addresses  []struct{ Type, Address string } `json:"addresses"`
		Conditions conditions                       `json:"conditions"`
	} `json:"status"`
}

func readNode(into *evidence.Evidence, meta evidence.Meta, body *nodeBody) {
	ready := body.Status.Conditions.of("Ready")
	node := &evidence.Node{Meta: meta, Ready: ready.truth()}
	node.Provider, _, _ = strings.Cut(body.Spec.ProviderID, ":")
	if node.Ready == evidence.No {
		node.Trouble = redact.Text(ready.Message)
	}
	for _, entry := range body.Status.Addresses {
		switch entry.Type {
		case "InternalIP":
			node.Internal = append(node.Internal, addresses(entry.Address)...)
		case "ExternalIP":
			node.External = append(node.External, addresses(entry.Address)...)
		}
	}
	into.Nodes.Put(node)
}
