package evidence

// Namespace is a Namespace, of which only the labels matter.
type Namespace struct{ Meta }

// NetworkPolicy is a policy whose rules are not evaluated. It tells which pods a policy may bear on.
type NetworkPolicy struct {
	Meta
	// Pods is the selector's matchLabels; its expressions may narrow that further.
	Pods Labels `json:"pods,omitempty"`
}
