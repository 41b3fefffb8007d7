package trace

import (
	"net/netip"

	"github.com/lasthop/lasthop/internal/evidence"
)

// party is one end of a connection. A pod has its node too, if that is known; a stranger has neither.
type party struct {
	pod  *evidence.Pod
	node *evidence.Node
	// address is the zero value if it is not known.
	address netip.Addr
}

// leg is one connection on the request's path.
type leg struct {
	from party
	// to is the socket that is dialled: a Service's, a node's or a pod's. With no address, each member is dialled itself.
	to       netip.AddrPort
	protocol string
	// behind is the pods that should take it. Its Service and pod hops are on the path already.
	behind *backend
	// lost, refusal and noWay are how a dropped, a refused and an unroutable connection show in the request's own outcome.
	lost, refusal, noWay effect
	// request makes the connection again, while the nodes are watched. It may be nil.
	request evidence.Question
}

// carry follows a connection's packets through the nodes, and adds the hops and the findings that lie below the API.
func (w *walk) carry(leg) {}
