// Package netpol judges a connection by Kubernetes NetworkPolicies.
//
// An answer is unknown where evidence is missing, and where the specification leaves the matter to the network plugin.
package netpol

import (
	"cmp"
	"net/netip"

	"github.com/lasthop/lasthop/internal/evidence"
)

// End is one end of a connection: a pod, a node, or with neither, something outside the cluster.
type End struct {
	Pod *evidence.Pod
	// Node is the name of the node that it is, or that it runs on.
	Node string
	// Address is the one in the packets, and is zero if that is not known.
	Address netip.Addr
}

// onHost reports whether the end uses its node's own network.
func (e End) onHost() bool {
	return e.Pod == nil && e.Node != "" || e.Pod != nil && e.Pod.Spec.Value.HostNetwork
}

// Connection is one to a pod's or a host's own port, after any Service has been resolved.
type Connection struct {
	From, To End
	Protocol string
	Port     int
	// MaskedBy is the node that put its own address in place of the sender's, or "".
	MaskedBy string
}

// Direction is the side of a pod that a policy guards.
type Direction string

// The directions, as policyTypes spells them.
const (
	Ingress Direction = "Ingress"
	Egress  Direction = "Egress"
)

// Ends returns the end whose policies guard a direction, and the end that their peers must match.
func (c Connection) Ends(direction Direction) (guarded, other End) {
	if direction == Egress {
		return c.From, c.To
	}
	return c.To, c.From
}

// Doubt is why an answer is unknown.
type Doubt int

// The reasons for an unknown answer.
const (
	NoDoubt Doubt = iota
	// UnlistedPolicies is that the namespace may have further policies, and UnseenRules that one was seen by name only.
	UnlistedPolicies
	UnseenRules
	// UnseenPod is a pod's labels or ports, UnseenNamespace a namespace's labels, and UnseenAddress the other end's address.
	UnseenPod
	UnseenNamespace
	UnseenAddress
	// BlockOverPod is an ipBlock that holds a pod's address, which only some plugins let match.
	BlockOverPod
	// HostTraffic is that of a node or a hostNetwork pod, and MaskedSource one that a node has translated.
	HostTraffic
	MaskedSource
)

// Verdict is the answer for one direction.
type Verdict struct {
	Direction Direction
	Allowed   evidence.Truth
	Doubt     Doubt
	// Nearest is the closest that a policy comes to admitting the connection. Its Policy is nil if none isolates the pod.
	Nearest Miss
}

// Miss is a policy that isolates a pod, with the rule that comes closest. Rule is nil if it has none, or none was seen.
type Miss struct {
	Policy *evidence.NetworkPolicy
	Rule   *evidence.TrafficRule
	// Peer and Port say which half of the rule fits.
	Peer, Port evidence.Truth
}

var closenessOf = map[evidence.Truth]int{evidence.No: 0, evidence.Unknown: 2, evidence.Yes: 3}

func (m Miss) closeness() int {
	switch {
	case m.Policy == nil:
		return 0
	case m.Rule == nil:
		return 1
	case m.Peer == evidence.Yes && len(m.Rule.Peers) > 0: // a rule that names this very peer was meant for it
		return 4 + closenessOf[m.Peer] + closenessOf[m.Port]
	default:
		return 2 + closenessOf[m.Peer] + closenessOf[m.Port]
	}
}

// Cluster is what a connection is judged by.
type Cluster struct {
	Facts *evidence.Evidence
	// BlocksMatchPods says whether the network plugin applies an ipBlock to the addresses of pods.
	BlocksMatchPods evidence.Truth
}

// Judge gives the answer for one direction. A connection is made only if both allow it.
func (c Cluster) Judge(connection Connection, direction Direction) Verdict {
	guarded, other := connection.Ends(direction)
	verdict := Verdict{Direction: direction, Allowed: evidence.Yes}
	sameNode := guarded.Node != "" && guarded.Node == other.Node
	if guarded.Pod == nil || guarded.Pod == other.Pod || direction == Ingress && other.onHost() && sameNode {
		return verdict
	}
	isolated, admitted := no, no
	if !c.Facts.Listed(evidence.Listing{Kind: evidence.KindNetworkPolicy, Namespace: guarded.Pod.Namespace}) {
		isolated, admitted = unknown(UnlistedPolicies), unknown(UnlistedPolicies)
	}
	for _, policy := range c.Facts.Policies.In(guarded.Pod.Namespace) {
		applies, rules := isolates(policy, guarded.Pod, direction)
		if applies == no {
			continue
		}
		admits, miss := c.admits(policy, rules, connection, direction)
		if admits == yes { // whether or not this policy selects the pod, it is not what denies it
			miss = Miss{}
		}
		isolated, admitted = applies.or(isolated), applies.and(admits).or(admitted)
		if miss.closeness() > verdict.Nearest.closeness() {
			verdict.Nearest = miss
		}
	}
	allowed := admitted.or(isolated.not())
	if allowed == yes {
		return Verdict{Direction: direction, Allowed: evidence.Yes}
	}
	switch {
	case guarded.onHost(), other.onHost() && (direction == Ingress || sameNode):
		allowed = unknown(HostTraffic)
	case direction == Ingress && connection.MaskedBy != "" && connection.MaskedBy == guarded.Node:
		allowed = unknown(MaskedSource)
	}
	verdict.Allowed, verdict.Doubt = allowed.truth, allowed.doubt
	return verdict
}

// isolates reports whether a policy guards one direction of a pod, and returns its rules for that direction.
func isolates(policy *evidence.NetworkPolicy, pod *evidence.Pod, direction Direction) (answer, []evidence.TrafficRule) {
	if policy.Spec == nil {
		return unknown(UnseenRules).and(answerOf(policy.Pods.Selects(pod.Labels, pod.AllLabels), UnseenPod)), nil
	}
	isolation := policy.Spec.Ingress
	if direction == Egress {
		isolation = policy.Spec.Egress
	}
	if isolation == nil {
		return no, nil
	}
	return answerOf(policy.Spec.Pods.Selects(pod.Labels, pod.AllLabels), UnseenPod), isolation.Rules
}

func (c Cluster) admits(policy *evidence.NetworkPolicy, rules []evidence.TrafficRule, connection Connection, direction Direction) (answer, Miss) {
	admitted, nearest := no, Miss{Policy: policy}
	if policy.Spec == nil {
		return unknown(UnseenRules), nearest
	}
	for i, rule := range rules {
		peer := anyOf(rule.Peers, func(peer evidence.PolicyPeer) answer {
			return c.matchesPeer(peer, policy.Namespace, connection, direction)
		})
		port := anyOf(rule.Ports, connection.matchesPort)
		admitted = admitted.or(peer.and(port))
		if miss := (Miss{Policy: policy, Rule: &rules[i], Peer: peer.truth, Port: port.truth}); miss.closeness() > nearest.closeness() {
			nearest = miss
		}
	}
	return admitted, nearest
}

// answer is a truth that says why it is unknown.
type answer struct {
	truth evidence.Truth
	doubt Doubt
}

var yes, no = answer{truth: evidence.Yes}, answer{truth: evidence.No}

func unknown(why Doubt) answer { return answer{doubt: why} }

func known(so bool) answer { return answer{truth: evidence.TruthOf(so)} }

func answerOf(truth evidence.Truth, ifUnknown Doubt) answer {
	if truth == evidence.Unknown {
		return unknown(ifUnknown)
	}
	return answer{truth: truth}
}

func (a answer) not() answer {
	if a.truth == evidence.Unknown {
		return a
	}
	return known(a == no)
}

func (a answer) and(b answer) answer {
	switch {
	case a == no || b == no:
		return no
	case a == yes && b == yes:
		return yes
	default:
		return unknown(cmp.Or(a.doubt, b.doubt))
	}
}

func (a answer) or(b answer) answer { return a.not().and(b.not()).not() }

// anyOf is true of an empty list, which in a rule stands for all.
func anyOf[T any](items []T, matches func(T) answer) answer {
	result := known(len(items) == 0)
	for _, item := range items {
		result = result.or(matches(item))
	}
	return result
}
