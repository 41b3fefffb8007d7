package evidence

import (
	"net/netip"
	"slices"
	"strings"
)

// Namespace is a Namespace, of which only the labels matter.
type Namespace struct{ Meta }

// NetworkPolicy is a NetworkPolicy.
type NetworkPolicy struct {
	Meta
	// Pods is the selector's matchLabels; its expressions may narrow that further.
	Pods Labels `json:"pods,omitempty"`
	// Spec is nil if the rules were not seen, as for a table's row.
	Spec *PolicySpec `json:"spec,omitempty"`
}

// PolicySpec is what a policy says, with the defaults of policyTypes applied.
type PolicySpec struct {
	Pods Selector `json:"pods"`
	// Ingress and Egress are nil for a direction that the policy leaves alone.
	Ingress *Isolation `json:"ingress,omitempty"`
	Egress  *Isolation `json:"egress,omitempty"`
}

// Isolation closes one direction to all that no rule, of this policy or another, admits.
type Isolation struct {
	Rules []TrafficRule `json:"rules,omitempty"`
}

// TrafficRule admits any of its peers on any of its ports. An empty list stands for all.
type TrafficRule struct {
	Peers []PolicyPeer `json:"peers,omitempty"`
	Ports []PortRange  `json:"ports,omitempty"`
}

// PolicyPeer is a block of addresses, or else pods. With no Namespaces, those are in the policy's own namespace.
type PolicyPeer struct {
	Pods       *Selector      `json:"pods,omitempty"`
	Namespaces *Selector      `json:"namespaces,omitempty"`
	Block      netip.Prefix   `json:"block,omitzero"`
	Except     []netip.Prefix `json:"except,omitempty"`
}

// PortRange is one port, the ports from Port to End, or all ports of the protocol if Port is zero.
type PortRange struct {
	Protocol string  `json:"protocol"`
	Port     PortRef `json:"port,omitzero"`
	End      int     `json:"end,omitempty"`
}

// Selector is a label selector with expressions. An empty one selects everything.
type Selector struct {
	Labels      Labels        `json:"matchLabels,omitempty"`
	Expressions []Requirement `json:"matchExpressions,omitempty"`
}

// Requirement is one expression of a selector.
type Requirement struct {
	Key      string   `json:"key"`
	Operator string   `json:"operator"`
	Values   []string `json:"values,omitempty"`
}

// Selects reports whether labels satisfy the selector. all says that there are no further labels.
func (s Selector) Selects(labels Labels, all bool) Truth {
	result := s.Labels.Selects(labels, all)
	for _, requirement := range s.Expressions {
		if met := requirement.metBy(labels, all); met == No || result == Yes {
			result = met
		}
	}
	return result
}

func (r Requirement) metBy(labels Labels, all bool) Truth {
	value, has := labels[r.Key]
	if !has && !all {
		return Unknown
	}
	switch listed := has && slices.Contains(r.Values, value); r.Operator {
	case "In":
		return TruthOf(listed)
	case "NotIn":
		return TruthOf(!listed)
	case "Exists":
		return TruthOf(has)
	case "DoesNotExist":
		return TruthOf(!has)
	default:
		return Unknown
	}
}

// String gives the form that kubectl's -l takes.
func (s Selector) String() string {
	terms := []string{s.Labels.String()}
	for _, r := range s.Expressions {
		switch r.Operator {
		case "Exists":
			terms = append(terms, r.Key)
		case "DoesNotExist":
			terms = append(terms, "!"+r.Key)
		default:
			terms = append(terms, r.Key+" "+strings.ToLower(r.Operator)+" ("+strings.Join(r.Values, ",")+")")
		}
	}
	return strings.TrimPrefix(strings.Join(terms, ","), ",")
}
