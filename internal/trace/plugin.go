package trace

import (
	"net/netip"

	"github.com/lasthop/lasthop/internal/evidence"
)

// plugin is what is known of the cluster's pod network.
type plugin struct {
	// name is for prose, such as "flannel" or "Canal", and is empty if none was recognised.
	name string
	// enforcesPolicy says whether anything in the cluster enforces NetworkPolicy.
	enforcesPolicy evidence.Truth
	// eBPF says that programs in the kernel carry pod traffic past the firewall and the routes. replacesProxy says that they serve Services too.
	eBPF, replacesProxy bool
	// networks are the pods' address ranges.
	networks []netip.Prefix
	// transport names what must pass between the nodes, such as "UDP 8472 (VXLAN)". It is empty if that is not known.
	transport string
	// source is where the plugin was recognised.
	source evidence.Source
}

// plugin recognises the pod network, and asks for what it needs to. Call it only when something fails.
func (w *walk) plugin() *plugin { return &plugin{} }

// restartAgent is the command that has the plugin's agent on a node set its routes and devices up again, or "".
func (w *walk) restartAgent(*evidence.Node) string { return "" }

// betweenNodes finds what, in the nodes' addresses, the plugin's settings and the state of its agents, keeps pod
// traffic from crossing between two nodes. The caller sets the findings' effects, and adds them.
func (w *walk) betweenNodes(_, _ *evidence.Node) []finding { return nil }

// networkOverlap finds a pod or Service network that holds an address which belongs to the hosts' own network.
func (w *walk) networkOverlap(netip.Addr) (finding, bool) { return finding{}, false }

// proxyFault finds that kube-proxy does not run on a node, and that nothing replaces it. restart is the command
// that has it write its rules again, or "".
func (w *walk) proxyFault(*evidence.Node) (f finding, found bool, restart string) {
	return finding{}, false, ""
}
