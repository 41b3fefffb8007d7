package trace

import (
	"fmt"
	"maps"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

const (
	// maxProbedPods bounds the port-forwards of one hop.
	maxProbedPods = 24
	// recheckTries more are made at each pod before one is blamed for differing from the others.
	recheckTries = 3
)

// probeMembers asks for the request to be sent straight to each pod, and collects what came of it.
func (w *walk) probeMembers(b *backend) {
	probed := where(b.members, func(m *member) bool {
		return b.isTCP() && m.ref.Name != "" && m.port != 0 && m.serving == evidence.Yes && (m.pod == nil || m.pod.Form != evidence.Manifest)
	})
	probed = probed[:min(len(probed), maxProbedPods)]
	var all effect
	for _, m := range probed {
		aim := b.forward(w, m)
		m.tries = w.triesInto(b, m, aim)
		m.dials = where(w.facts.Attempts, func(a evidence.Attempt) bool {
			return a.Way == evidence.ViaAPIServer && a.Into == m.ref && a.Port == m.port
		})
		if all |= effectsOf(m.tries); len(m.tries) > 0 {
			continue
		}
		probe := evidence.Probe{Aim: aim, Tries: 1}
		if b.router != nil {
			probe.Tries = 2 // to meet more than one of the pods behind it
		}
		w.ask(probe)
		if w.symptoms != 0 && m == probed[0] && (b.router == nil || !w.arrives || w.symptoms&httpErrors == 0) {
			w.needs = append(w.needs, probe)
		}
	}
	if all&served != 0 && all&httpErrors != 0 && len(probed) > 1 {
		for _, m := range probed {
			w.ask(evidence.Probe{Aim: b.forward(w, m), Tries: recheckTries, Round: 1})
		}
	}
}

// triesInto finds the port-forwards to a member. One aimed at its Service or workload counts if it is the only member.
func (w *walk) triesInto(b *backend, m *member, aim evidence.Aim) []evidence.Attempt {
	return latest(where(w.facts.Attempts, func(a evidence.Attempt) bool {
		into := a.Into == m.ref && a.Port == m.port || len(b.members) == 1 && b.isForwardedTo(a, m)
		return a.Way == evidence.ViaForward && into && b.asks(a, aim)
	}))
}

// asks reports whether an attempt is the same request. Only a controller cares for the host.
func (b *backend) asks(attempt evidence.Attempt, aim evidence.Aim) bool {
	return attempt.Scheme == aim.Scheme && attempt.Path == aim.Path && (b.router == nil || attempt.Host == aim.Host)
}

func (b *backend) isForwardedTo(attempt evidence.Attempt, m *member) bool {
	return b.service != nil && attempt.Into == b.service.Ref && attempt.Port == b.port.Port ||
		m != nil && m.pod != nil && attempt.Into == m.pod.Owner && attempt.Port == m.port
}

// lookInside takes the tries at the pods right behind the entry as the inside view of the request.
func (w *walk) lookInside(b *backend) {
	var first *member
	var forwarded []evidence.Attempt
	for _, m := range b.members {
		first, forwarded = b.members[0], append(forwarded, m.tries...)
	}
	if len(forwarded) == 0 {
		aim := b.forward(w, &member{})
		forwarded = latest(where(w.facts.Attempts, func(a evidence.Attempt) bool { return b.isForwardedTo(a, first) && b.asks(a, aim) }))
	}
	w.inside = append(forwarded, w.inside...)
	if w.target.Object.Kind == evidence.KindIngress {
		w.observe(where(w.inside, isReached))
		return
	}
	// If some of the client's requests are answered, a few good ones from the inside clear nothing.
	sometimes := effectsOf(w.tries)&served != 0 && w.symptoms&^noConnection != 0
	if every(w.inside, ending(served)) && !sometimes && (b.router == nil || !slices.ContainsFunc(w.inside, w.upgrades)) {
		w.worksFrom = firstOf(b.podStep, b.step)
	}
}

// compareReplicas finds a pod that takes connections, and then fails where the others do not.
func (w *walk) compareReplicas(b *backend) {
	good := where(b.members, func(m *member) bool { return every(m.tries, ending(served)) })
	for _, m := range b.members {
		switch {
		case every(m.tries, ending(silent)) && b.router == nil:
			w.notResponding(b, m, len(good) > 0)
		case len(good) > 0 && len(m.tries) >= recheckTries && len(good[0].tries) >= recheckTries && every(m.tries, ending(httpErrors)):
			w.replicaFailing(b, m, good[0])
		}
	}
}

func (w *walk) notResponding(b *backend, m *member, othersAnswer bool) {
	f := finding{
		code: diagnosis.PodNotResponding, strength: candidate, predicts: b.front.silence, proven: true,
		brief:    fmt.Sprintf("%s takes the connection, and does not answer in time", m.where()),
		summary:  fmt.Sprintf("Pod %s takes the connection on port %d and does not answer in time. It may hang, or only be slow.", m.ref.Path(), m.port),
		subjects: []string{m.subject()},
		evidence: []observation{w.citeAll(m.tries)},
		fix:      []diagnosis.Fix{advice(w.on(m.ref, "logs", "--tail=50"), "Find out what it waits for:")},
		checks:   []diagnosis.Check{{Where: onClient, Command: w.again("--timeout", "3m"), Why: "waits longer, which tells a slow pod from one that hangs"}},
	}
	if othersAnswer {
		f.strength = seen
		f.summary = fmt.Sprintf("Pod %s takes the connection on port %d and does not answer, while the other pods do.", m.ref.Path(), m.port)
		f.fix = append(f.fix, w.inPod(m, "Give it a readiness probe, so that a pod in this state is given no requests."))
	}
	w.addForMember(b, m, f)
}

func (w *walk) replicaFailing(b *backend, m, good *member) {
	f := finding{
		code: diagnosis.PodReplicaFailing, strength: seen, predicts: effectsOf(m.tries), proven: true,
		brief:    fmt.Sprintf("%s answers %s", m.where(), results(m.tries, len(m.tries))),
		summary:  fmt.Sprintf("Pod %s answers %s where the other pods serve the request.", m.ref.Path(), results(m.tries, len(m.tries))),
		subjects: []string{m.subject()},
		evidence: []observation{w.citeAll(m.tries), w.citeAll(good.tries)},
		fix: []diagnosis.Fix{
			advice(w.on(m.ref, "logs", "--tail=50"), "Find out how it differs:"),
			w.inPod(m, "Give it a readiness probe that fails in this state."),
		},
	}
	if b.router != nil {
		f.strength, f.shallow = suggested, true
	}
	if w.isStranger(b, m) {
		f.code, f.subjects = diagnosis.ServiceSelectorMismatch, append(f.subjects, b.service.Subject())
		f.summary = fmt.Sprintf("%s also selects Pod %s, which is not one of its workload's and answers %s.", b.service.Title(), m.ref.Path(), results(m.tries, len(m.tries)))
		f.fix = w.evict(b, m)
	}
	w.addForMember(b, m, f)
}

// isStranger reports whether a failing member comes from somewhere other than the members that do not fail.
func (w *walk) isStranger(b *backend, m *member) bool {
	return b.service != nil && m.pod != nil && m.pod.Whole() && len(w.regulars(b, m)) > 0
}

func (w *walk) regulars(b *backend, stranger *member) []*member {
	return where(b.inRotation(), func(other *member) bool {
		s := w.socketsOf(b, other)
		fails := effectsOf(other.tries)&^served != 0 || s.complete && len(s.on(other.port)) == 0
		return other.pod != nil && other.pod.Owner.Name != "" && other.pod.Owner != stranger.pod.Owner && !fails
	})
}

// evict gives the ways to take a stranger out of a Service.
func (w *walk) evict(b *backend, m *member) []diagnosis.Fix {
	service, regular := b.service, w.regulars(b, m)[0].pod
	var fixes []diagnosis.Fix
	if keys := slices.Sorted(maps.Keys(service.Selector.Value)); m.pod.Owner.Name == "" && len(keys) > 0 {
		fixes = append(fixes, change(&m.pod.Meta, w.on(m.ref, "label", keys[0]+"-"), "If %s does not belong in the Service, take its %s label off.", m.name, keys[0]))
	}
	narrower := mendedSelector(evidence.Labels{"": ""}, regular.Labels)
	if narrower.Selects(m.pod.Labels, true) == evidence.No {
		fixes = append(fixes, change(&service.Meta, w.set(service.Ref, "/spec/selector", narrower), "Narrow the selector to the pods of %s.", regular.Owner.Title()))
	}
	if len(fixes) == 0 {
		fixes = append(fixes, w.inPod(m, "Give %s labels that %s does not select.", m.pod.Owner.Title(), service.Title()))
	}
	return fixes
}

// credit works out who answers the request, and which of its errors are the application's own.
// through is the controller in between, or nil.
func (w *walk) credit(b *backend, through *routed) {
	if w.agrees() == evidence.No || !w.entersCluster() || len(b.inRotation()) == 0 && b.complete {
		return
	}
	w.answerer = b.title()
	var own []evidence.Attempt
	for _, m := range b.members {
		own = append(own, m.tries...)
	}
	if through != nil && w.sentOnToTLS() && !slices.ContainsFunc(own, func(a evidence.Attempt) bool { return alike(w.tries[0], a) }) {
		w.answerer = through.Name()
	}
	for _, try := range where(w.tries, ending(httpErrors)) {
		sameFromPod := slices.ContainsFunc(own, func(a evidence.Attempt) bool { return alike(try, a) })
		if sameFromPod || through == nil && len(own) == 0 && !w.mayRoute(b) || through != nil && through.passesOn(try, len(own) > 0) {
			w.appErrors |= effectOf(try)
		}
	}
}

// mayRoute reports whether pods that were not seen whole may be an ingress controller, whose 404 is not the application's.
func (w *walk) mayRoute(b *backend) bool {
	return len(w.ingressesFor(w.host)) > 0 || b.service == nil && w.symptoms&noRoute != 0 || !every(b.members, func(m *member) bool { return m.pod != nil && m.pod.Whole() })
}
