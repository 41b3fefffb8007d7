package trace

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/shell"
)

func (w *walk) balancerHop(door *entry) *step {
	service := door.service
	at := w.step("lb", service.Path())
	addresses := cmp.Or(listOf(service.Balancer.Value, itself), listOf(service.ExternalIPs, netip.Addr.String))
	switch {
	case !service.Balancer.Known:
		at.unknown("the address of %s was not seen", service.Title())
	case addresses == "":
		w.noAddress(at, service, door.port)
	case !w.target.IsURL() || len(w.tries) == 0 || door.certain && slices.ContainsFunc(w.tries, isReached):
		at.ok("%s has the address %s", service.Title(), addresses)
	default:
		at.unknown("%s has the address %s; no request was seen to reach it", service.Title(), addresses)
	}
	if door.certain && len(service.SourceRanges) > 0 && !slices.Contains(service.SourceRanges, "0.0.0.0/0") {
		w.sourceRanges(at, service)
	}
	return at
}

func isReached(attempt evidence.Attempt) bool { return attempt.Outcome.Reached() }

func (w *walk) noAddress(at *step, service *evidence.Service, port evidence.ServicePort) {
	at.unknown("%s has no address", service.Title())
	f := finding{
		code: diagnosis.LBNoAddress, strength: seen, predicts: noConnection,
		summary:  fmt.Sprintf("%s is a LoadBalancer with no address: no controller has given it one.", service.Title()),
		subjects: []string{service.Subject()},
		evidence: []observation{cite(service.Source, "%s: EXTERNAL-IP is <pending>", service.Title())},
		fix:      []diagnosis.Fix{advice(w.on(service.Ref, "describe"), "Install a load balancer controller, such as MetalLB, or give the one that runs a free address. Its events say which:")},
	}
	if cluster := w.localCluster(); cluster.tool == minikube {
		f.fix = []diagnosis.Fix{advice(shell.Join("minikube", "-p", cluster.name, "tunnel"), "Run minikube's tunnel, and leave it running.")}
	}
	if port.NodePort != 0 {
		f.fix = append(f.fix, advice("", "Use its NodePort, %d, on a node's address instead.", port.NodePort))
	}
	for _, event := range w.events(service.Ref) {
		f.evidence = append(f.evidence, cite(event.Source, "%s: %s", event.Reason, event.Message))
	}
	w.add(at, f)
}

// sourceRanges is never more than a candidate: the client's address as the balancer sees it is not known.
func (w *walk) sourceRanges(at *step, service *evidence.Service) {
	ranges := listOf(service.SourceRanges, itself)
	allowed := slices.ContainsFunc(service.SourceRanges, func(text string) bool {
		prefix, err := netip.ParsePrefix(text)
		return err == nil && slices.ContainsFunc(w.client.Addresses, func(own netip.Prefix) bool { return prefix.Contains(own.Addr()) })
	})
	if allowed || w.symptoms&timedOut == 0 {
		return
	}
	w.add(at, finding{
		code: diagnosis.NodeFilteredUpstream, strength: candidate, predicts: timedOut,
		summary:  fmt.Sprintf("The load balancer of %s admits only %s, and the client may be outside that.", service.Title(), ranges),
		subjects: []string{service.Subject()},
		evidence: []observation{cite(service.Source, "loadBalancerSourceRanges: %s", ranges)},
		fix:      []diagnosis.Fix{change(&service.Meta, w.on(service.Ref, "edit"), "Add the client's public address to loadBalancerSourceRanges.")},
	})
}
