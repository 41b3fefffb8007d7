package trace

import (
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// traceName looks a name up in a pod. With no origin given, it takes one of the namespace's own.
func (in *inquiry) traceName(ref evidence.Ref) []*walk {
	name := strings.TrimSuffix(ref.Name, ".")
	w := in.newWalk(evidence.URL{Host: name})
	from := in.target.From
	if from.Name == "" {
		from = w.asker(ref.Namespace, name)
	}
	if from.Name == "" {
		o := &origin{ref: evidence.Ref{Kind: evidence.KindPod, Namespace: ref.Namespace, Name: "POD"}, mute: true}
		r := w.resolveInside(o, ref.Name)
		r.step.unknown("no pod of namespace %s was seen in which to look %s up", ref.Namespace, name)
		w.dnsServers(r)
		w.judged = false
		w.leads = append(w.leads, diagnosis.Check{Where: onClient, Command: w.again("--from", "pod/NAMESPACE/NAME"), Why: "looks the name up in a pod of your choice"})
		return []*walk{w}
	}
	r := w.resolveInside(w.startAt(from), ref.Name)
	try := evidence.Attempt{Aim: w.aim(evidence.Direct), From: w.clientName, Outcome: evidence.Unresolved, Source: r.source}
	if len(r.addresses) > 0 {
		try.Outcome, try.Address = evidence.Connected, r.first()
	}
	if r.failure != "" || len(r.addresses) > 0 {
		w.observe([]evidence.Attempt{try})
	}
	w.judgeLookup(r)
	if w.judged = false; r.service != nil && r.service.Headless && r.failure != "" && len(r.outage) == 0 {
		w.podHop(w.serviceHop(r.service, evidence.ServicePort{}, front{empty: unresolved}))
	}
	return []*walk{w}
}

// asker is a pod that has looked the name up, or else one that can.
func (w *walk) asker(namespace, name string) evidence.Ref {
	for _, pod := range w.facts.Pods.All() {
		if host := w.facts.Hosts[pod.Subject()]; host != nil && w.facts.Cluster.Server == "" && slices.ContainsFunc(host.Lookups, func(l evidence.Lookup) bool { return l.Name == name && len(l.Addresses) == 0 }) {
			return pod.Ref
		}
	}
	w.list(evidence.Listing{Kind: evidence.KindPod, Namespace: namespace})
	usual := where(w.facts.Pods.In(namespace), func(pod *evidence.Pod) bool {
		return pod.State == evidence.PodRunning && !pod.Deleting && clusterFirst(pod.Spec.Value)
	})
	const mostTried = 3
	for _, pod := range usual[:min(len(usual), mostTried)] {
		if !w.refused(evidence.NameSettings{Of: evidence.Vantage{Ref: pod.Ref}}) {
			return pod.Ref
		}
	}
	if len(usual) > 0 {
		return usual[0].Ref
	}
	return evidence.Ref{}
}
