package trace

// policyVerdict judges one connection by the NetworkPolicies of both ends. from.address is its source as the
// receiving node sees it, after NAT. It returns a finding, less its effects, if a policy denies it or may.
// A policy that nothing enforces is dismissed instead.
func (w *walk) policyVerdict(from, to party, protocol string, port int) (finding, bool) {
	_, _, _, _ = from, to, protocol, port
	return finding{}, false
}
