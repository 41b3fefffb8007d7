package trace

import (
	"cmp"
	"encoding/json"
	"fmt"
	"net/netip"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/netpol"
)

type jsonObject = map[string]any

// admit gives the ways to let a connection through. Policies only add up, so a further one changes no other.
func (w *walk) admit(connection netpol.Connection, verdicts []netpol.Verdict) []diagnosis.Fix {
	nearest := verdicts[0].Nearest.Policy
	edit := change(&nearest.Meta, w.on(nearest.Ref, "edit"), "Add a rule for it to %s.", nearest.Title())
	var commands []string
	for _, verdict := range verdicts {
		policy, possible := admittingPolicy(connection, verdict.Direction)
		if !possible {
			return []diagnosis.Fix{edit}
		}
		encoded, _ := json.Marshal(policy) // it holds only strings and numbers
		commands = append(commands, w.create(string(encoded)))
	}
	text := "If the connection is meant to work, add a policy that admits just it."
	if len(commands) > 1 {
		text = "Both ends deny it. If the connection is meant to work, add a policy for each that admits just it."
	}
	fixes := []diagnosis.Fix{advice(strings.Join(commands, " && "), "%s", text), edit}
	if connection.MaskedBy != "" && verdicts[0].Direction == netpol.Ingress {
		fixes[0].Text = "Admit that address. This admits everyone who comes through node " + connection.MaskedBy + "."
	}
	if missesByNAT(connection, verdicts[0]) {
		fixes = append([]diagnosis.Fix{advice("", "Keep the sender's own address: set externalTrafficPolicy to Local on the Service.")}, fixes...)
	}
	return fixes
}

// admittingPolicy is the narrowest policy for a connection. There is none if an end cannot be told from other pods.
func admittingPolicy(connection netpol.Connection, direction netpol.Direction) (jsonObject, bool) {
	guarded, other := connection.Ends(direction)
	pods, peer := lastingLabels(guarded.Pod), jsonObject{}
	otherName := strings.NewReplacer(".", "-", ":", "-").Replace(other.Address.StringExpanded())
	switch byAddress := other.Pod == nil || other.Pod.Spec.Value.HostNetwork || direction == netpol.Ingress && connection.MaskedBy != ""; {
	case byAddress && other.Address.IsValid():
		peer["ipBlock"] = jsonObject{"cidr": netip.PrefixFrom(other.Address, other.Address.BitLen())}
	case !byAddress && len(lastingLabels(other.Pod)) > 0:
		peer["namespaceSelector"] = evidence.Selector{Labels: evidence.Labels{netpol.NameLabel: other.Pod.Namespace}}
		peer["podSelector"] = evidence.Selector{Labels: lastingLabels(other.Pod)}
		otherName = cmp.Or(other.Pod.Owner.Name, other.Pod.Name)
	default:
		return nil, false
	}
	ports := []jsonObject{{"protocol": connection.Protocol, "port": connection.Port}}
	if isNameLookUp(connection) { // a long answer comes by TCP
		ports = []jsonObject{{"protocol": evidence.UDP, "port": connection.Port}, {"protocol": evidence.TCP, "port": connection.Port}}
	}
	side := map[netpol.Direction]string{netpol.Ingress: "from", netpol.Egress: "to"}[direction]
	name := fmt.Sprintf("%s-%s-%s-%d", cmp.Or(guarded.Pod.Owner.Name, guarded.Pod.Name), side, otherName, connection.Port)
	return jsonObject{
		"apiVersion": "networking.k8s.io/v1", "kind": evidence.KindNetworkPolicy,
		"metadata": jsonObject{"name": name, "namespace": guarded.Pod.Namespace},
		"spec": jsonObject{
			"podSelector": evidence.Selector{Labels: pods}, "policyTypes": []netpol.Direction{direction},
			strings.ToLower(string(direction)): []jsonObject{{side: []jsonObject{peer}, "ports": ports}},
		},
	}, len(pods) > 0 && connection.Port != 0
}
