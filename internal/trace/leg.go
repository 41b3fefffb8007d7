package trace

import (
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/journey"
)

// maxFarNodes bounds the endpoints' nodes that are looked into for one connection.
const maxFarNodes = 3

// party is one end of a connection. A pod has its node too, if that is known; a stranger has neither.
type party struct {
	pod  *evidence.Pod
	node *evidence.Node
	// address is the zero value if it is not known.
	address netip.Addr
}

func (w *walk) partyOf(pod *evidence.Pod, family netip.Addr) party {
	return party{pod: pod, node: w.nodeCalled(pod.Node), address: ofFamily(pod.Addresses, family)}
}

// ofFamily picks the address that can talk to another. If that one is not known, it is the first.
func ofFamily(addresses []netip.Addr, other netip.Addr) netip.Addr {
	address, _ := find(addresses, func(a netip.Addr) bool { return !other.IsValid() || a.Is4() == other.Is4() })
	return address
}

func (p party) name() string {
	switch {
	case p.pod != nil:
		return p.pod.Name
	case p.node != nil:
		return p.node.Name
	default:
		return "the client"
	}
}

// leg is one connection on the request's path.
type leg struct {
	from party
	// to is the socket that is dialled: a Service's, a node's or a pod's. With no address, each member is dialled itself.
	to       netip.AddrPort
	protocol string
	// behind is the pods that should take it, or nil outside the cluster. Its Service and pod hops are on the path already.
	behind *backend
	// lost, refusal and noWay are how a dropped, a refused and an unroutable connection show in the request's own outcome.
	lost, refusal, noWay effect
	// request makes the connection again, while the nodes are watched. It may be nil.
	request evidence.Question

	// aside says that the connection is only one suspect, whose nodes are not worth asking a person about.
	aside bool

	// oneOfSeveral says that other requests make another connection in its place, as through another replica.
	oneOfSeveral bool

	// door is set for a stranger's connection, with the node at which it is taken to enter.
	door  *entry
	entry *evidence.Node
	// overlayWorks and entryWorks are tries that clear the way between the nodes, and the way to the first.
	overlayWorks, entryWorks []evidence.Attempt
	// shown is how the connection was seen to fail, where the request's own outcome does not say.
	shown []observation
}

// carriage is the work on one leg.
type carriage struct {
	*walk
	leg
	cluster *journey.Cluster
	// start is the first node, or nil. nodes are all that are looked into.
	start   *evidence.Node
	nodes   []string
	members []*member

	journeys []journey.Journey
	// watched is nil unless the nodes were watched while the request failed.
	watched *evidence.Watched
	hops    map[string]*step
	// explained says that a fault was found which is more than a candidate.
	explained bool
}

func (l leg) failures() effect { return l.lost | l.refusal | l.noWay }

// carry follows a connection's packets through the nodes, and adds the hops and the findings that lie below the API.
func (w *walk) carry(l leg) *carriage {
	c := w.newCarriage(l)
	seenSoFar := w.symptoms
	// A controller's trouble with its pods shows from the inside too, but matters only to a request that gets that far.
	if l.lost&gatewayTimeout != 0 && w.symptoms&noConnection == 0 {
		seenSoFar |= effectsOf(where(w.inside, isReached))
	}
	failing := seenSoFar&(l.failures()|cutShort|silent) != 0
	switch {
	case failing && w.explains(seenSoFar&(l.failures()|cutShort|silent)):
		c.explained = true
		return c
	case failing && l.aside && !w.target.NodeAccess:
	case failing:
		c.inspect(w.ask)
	case len(w.tries) > 0 && w.symptoms == 0:
		c.unenforcedPolicies()
		return c
	case len(w.tries) > 0:
		return c
	case w.awaitsRequest():
		if w.target.NodeAccess {
			c.inspect(w.askIfSlow)
		}
		return c
	case w.target.NodeAccess:
		c.inspect(w.ask)
	}
	c.placePods()
	if !failing || seenSoFar&l.failures() != 0 {
		c.followPackets(failing)
	}
	if seenSoFar&(cutShort|silent) != 0 && !c.explained {
		c.largePackets()
	}
	if failing && l.door == nil && !l.aside && !c.explained {
		c.suspects()
	}
	return c
}

// awaitsRequest reports whether a live trace has yet to see how its request ends.
func (w *walk) awaitsRequest() bool {
	return w.facts.Cluster.Server != "" && slices.ContainsFunc(w.open, leadsToRequest)
}

func leadsToRequest(question evidence.Question) bool {
	switch question.(type) {
	case evidence.Probe, evidence.Query, evidence.Resolve, evidence.NameSettings, evidence.Surroundings:
		return true
	default:
		return false
	}
}

// explains reports whether faults that were seen account for all of these effects.
func (w *walk) explains(effects effect) bool {
	for _, f := range w.findings {
		if f.strength == seen && !w.refuted(f) {
			effects &^= f.predicts
		}
	}
	return effects == 0
}

func (w *walk) newCarriage(l leg) *carriage {
	c := &carriage{walk: w, leg: l, start: l.entry, hops: map[string]*step{}}
	c.cluster = &journey.Cluster{Facts: w.facts, Pods: map[netip.Addr]string{}}
	if l.from.node != nil {
		c.start = l.from.node
	}
	if c.start != nil {
		c.nodes = []string{c.start.Name}
	}
	if l.behind != nil {
		c.members = l.behind.inRotation()
	}
	for _, m := range c.members {
		if m.node != "" && !slices.Contains(c.nodes, m.node) && len(c.nodes) <= maxFarNodes {
			c.nodes = append(c.nodes, m.node)
		}
	}
	return c
}

// placePods tells the packet walk each member's node. It searches the nodes, so a request that works is spared it.
func (c *carriage) placePods() {
	for _, m := range c.members {
		for _, address := range m.addresses {
			if m.node != "" && !m.hostNetwork() && c.nodeAt(address) == nil {
				c.cluster.Pods[address] = m.node
			}
		}
	}
}

func (c *carriage) inspect(ask func(evidence.Question)) {
	for _, node := range c.nodes {
		if c.cluster.Host(node) == nil {
			ask(evidence.Inspect{Node: node, Part: evidence.NetworkPart})
		}
	}
}

// far returns the other nodes on which the connection may end.
func (c *carriage) far() []string {
	return where(c.nodes, func(node string) bool { return c.start != nil && node != c.start.Name })
}
