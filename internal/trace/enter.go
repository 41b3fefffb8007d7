package trace

import (
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
)

// enter walks from the entry to the last pod, and returns the backend right behind the entry, if there is one.
func (w *walk) enter(door *entry, name *naming) *backend {
	if !door.found() {
		w.withoutEntry(door)
		return nil
	}
	front := behindKubeProxy
	if door.balanced {
		front = behindBalancer
		door.step = firstOf(door.step, w.balancerHop(door))
	}
	var nodeStep *step
	if door.nodePort != 0 {
		nodeStep = w.nodeHop(door, name)
		door.step = firstOf(door.step, nodeStep)
	}
	if door.step == nil && door.service != nil && overlap(door.service.ExternalIPs, name.addresses) {
		door.step = w.step("node", name.first().String())
		door.step.unknown("%s is an external IP of %s, which something must route to a node", name.first(), door.service.Title())
	}
	if door.service != nil {
		// Cilium serves a Gateway's Service in the node itself, with no pod behind it.
		if _, ofGateway := madeFor(&door.service.Meta); ofGateway && door.service.Selector.Known && len(door.service.Selector.Value) == 0 && w.throughGatewayAlone(door) {
			return nil
		}
		door.behind = w.serviceHop(door.service, door.port, front)
	} else {
		door.behind = w.backendOf(door.pods, door.podPort, front)
	}
	if door.behind.scheme = w.url.Scheme; door.balanced && door.service.EndsTLS && !door.behind.targetsTLS() {
		door.behind.scheme = evidence.HTTP
	}
	door.behind.forwarded = door.forwarded
	w.triesAtOtherDoors(door)
	w.arrive(door.behind)
	if nodeStep != nil {
		w.judgeNodes(nodeStep, door, name)
	} else if node := w.nodeAt(name.addresses...); node != nil && door.balanced && door.certain && w.symptoms&noConnection != 0 {
		w.localTraffic(door.step, door, node, suggested)
	}
	return door.behind
}

func firstOf(have, next *step) *step {
	if have != nil {
		return have
	}
	return next
}

// triesAtOtherDoors counts as inside views the tries that reached the same Service port at another of its sockets.
func (w *walk) triesAtOtherDoors(door *entry) {
	if door.service == nil {
		return
	}
	for _, attempt := range latest(where(w.facts.Attempts, w.isRequest)) {
		own := attempt.From == w.clientName && slices.ContainsFunc(w.tries, func(try evidence.Attempt) bool { return try.Aim == attempt.Aim })
		if own || attempt.Way != evidence.Direct || !attempt.Outcome.Reached() || effectOf(attempt)&badCert != 0 {
			continue
		}
		at := []netip.Addr{attempt.Address}
		onNode := attempt.Port == door.port.NodePort && (w.nodeAt(attempt.Address) != nil || w.node(attempt.From) != nil)
		onService := attempt.Port == door.port.Port && !attempt.Address.IsLoopback() &&
			overlap(slices.Concat(door.service.ClusterIPs, w.knownBalancerAddresses(door.service)), at)
		if onNode || onService {
			w.inside = append(w.inside, attempt)
		}
	}
}

// withoutEntry goes on from the Ingress, when the way to its controller is not known.
func (w *walk) withoutEntry(door *entry) {
	if door.step == nil {
		door.step = w.step("node", "entry")
		door.step.unknown("where the request enters the cluster was not seen")
		if w.facts.Listed(exposedServices) && w.facts.Listed(allNodes) && len(w.tries) > 0 {
			door.step.unknown("no Service, node or pod of this cluster is known to take port %d at this address", w.url.Port)
		}
	}
	for _, scope := range []evidence.Listing{allNodes, exposedServices, allIngresses} {
		if !w.facts.Listed(scope) {
			w.need(scope)
		}
	}
	switch ingresses := w.ingressesFor(w.host); {
	case door.router != nil:
		door.behind = w.controllerBackend(door.router, w.url.Scheme)
		w.arrive(door.behind)
	case w.throughGatewayAlone(door):
	case len(ingresses) > 0:
		w.withoutController(ingresses[0])
	}
}
