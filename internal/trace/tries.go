package trace

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
)

// How many requests are sent. firstTries catches "one in three fails" behind a round robin.
const (
	firstTries   = 4
	maxTries     = 40
	maxAddresses = 4
)

// controllerLag outlasts the two seconds for which Traefik holds a change back.
const controllerLag = 2200 * time.Millisecond

// isRequest reports whether an attempt asks for the same page, wherever it was sent.
func (w *walk) isRequest(attempt evidence.Attempt) bool {
	return attempt.Host == w.host && attempt.Path == w.url.Path && attempt.Scheme == w.url.Scheme
}

// pickClient finds the machine whose view counts: the one that made the request, and not a node if there is a choice.
func (w *walk) pickClient() {
	var requesters []string
	for _, attempt := range w.facts.Attempts {
		if w.isRequest(attempt) && attempt.Port == w.url.Port && attempt.Into.Name == "" {
			requesters = append(requesters, attempt.From)
		}
	}
	isMachine := func(name string) bool { return !strings.Contains(name, "/") }
	outside := func(name string) bool { return isMachine(name) && w.node(name) == nil }
	var found bool
	if w.clientName, found = find(requesters, outside); !found {
		if w.clientName, found = find(requesters, isMachine); !found {
			w.clientName, _ = find(slices.Sorted(maps.Keys(w.facts.Hosts)), outside)
		}
	}
	for _, name := range slices.Compact([]string{"", w.clientName}) {
		if host := w.facts.Hosts[name]; host != nil {
			w.client.Merge(host)
		}
	}
}

// clientAttempts returns the client's tries of the request that went one way, after the last change.
func (w *walk) clientAttempts(way evidence.Way, test func(evidence.Attempt) bool) []evidence.Attempt {
	attempts := where(w.facts.Attempts, func(a evidence.Attempt) bool {
		waived := w.target.Insecure && effectOf(a)&badCert != 0
		return a.From == w.clientName && a.Way == way && w.isRequest(a) && !waived && test(a)
	})
	return latest(attempts)
}

func latest(attempts []evidence.Attempt) []evidence.Attempt {
	return where(attempts, func(a evidence.Attempt) bool {
		replaced := !a.Again && effectOf(a) != served && slices.ContainsFunc(attempts, func(other evidence.Attempt) bool { return other.Again && other.Aim == a.Aim })
		return !replaced && !a.Source.Before(attempts[len(attempts)-1].Source)
	})
}

// lookAgain repeats the request once a controller has had time to catch up, when nothing explains its error.
// People run a trace right after they change something.
func (w *walk) lookAgain(unexplained effect) {
	if !w.routedOn || unexplained&(noRoute|unavailable|badGateway|placeholderCert) == 0 || len(w.open) > 0 || effectsOf(w.tries)&served != 0 {
		return
	}
	for _, attempt := range slices.Concat(w.tries, w.inside) {
		if attempt.Source.Name == evidence.FromProbe && attempt.From == "" {
			w.ask(evidence.Probe{Aim: attempt.Aim, Tries: firstTries, Round: 2, Pause: controllerLag})
		}
	}
}

// sendRequest asks for the request to be made as the user makes it, and takes what came of it as the symptom.
func (w *walk) sendRequest(name *naming, proxy *proxying) {
	if w.onBehalf() {
		name.step.detail += "; no request can be sent from " + w.target.FromAddress.String()
		return
	}
	direct := w.clientAttempts(evidence.Direct, func(a evidence.Attempt) bool {
		return a.Port == w.url.Port && (slices.Contains(name.addresses, a.Address) || a.Name == w.url.Host && !a.Address.IsValid())
	})
	for _, address := range name.addresses {
		switch probe := w.probe(address, w.url.Port, firstTries); {
		case slices.ContainsFunc(direct, func(a evidence.Attempt) bool { return a.Address == address || !a.Address.IsValid() }):
		case proxy.needsDirect():
			w.need(probe)
		case len(proxy.proxied) == 0:
			w.askIfSlow(probe)
		}
	}
	if name.failure != "" && len(direct) == 0 {
		direct = []evidence.Attempt{{Aim: w.aim(evidence.Direct), Outcome: evidence.Unresolved, Source: name.source}}
	}
	// A request that worked before the last change says nothing of the state after it.
	if every(direct, ending(served)) && slices.ContainsFunc(w.facts.Changes, direct[0].Source.Before) {
		direct = nil
	}
	w.observe(proxy.choose(w, withoutRateLimit(w.withoutFallbacks(name, direct))))
}

func (w *walk) probe(address netip.Addr, port, tries int) evidence.Probe {
	aim := w.aim(evidence.Direct)
	aim.Address, aim.Port = address, port
	return evidence.Probe{Aim: aim, From: w.vantage(), Tries: tries}
}

// vantage is where the user's request is sent from.
func (w *walk) vantage() evidence.Vantage {
	if w.sender == nil {
		return evidence.Vantage{}
	}
	return w.sender.vantage
}

// repeat asks for more tries, so that each of several endpoints gets its turn.
func (w *walk) repeat(total int) {
	if total = min(total, maxTries); !w.target.IsURL() || w.symptoms != 0 || len(w.tries) == 0 || len(w.tries) >= total {
		return
	}
	w.ask(evidence.Probe{Aim: w.tries[0].Aim, From: w.vantage(), Tries: total - firstTries, Round: 1})
}

// withoutFallbacks drops the addresses that a client passes over at once for one that works, as ::1 for localhost.
func (w *walk) withoutFallbacks(name *naming, attempts []evidence.Attempt) []evidence.Attempt {
	reached, found := find(attempts, func(a evidence.Attempt) bool { return a.Outcome.Reached() })
	if !found {
		return attempts
	}
	passedOver := func(address netip.Addr) bool {
		return address != reached.Address && every(where(attempts, func(a evidence.Attempt) bool { return a.Address == address }), func(a evidence.Attempt) bool {
			return !a.Outcome.Reached() && (a.Outcome != evidence.TimedOut || address.Is4() != reached.Address.Is4())
		})
	}
	for _, attempt := range attempts {
		if passedOver(attempt.Address) && !attempt.Address.IsLoopback() {
			w.dismiss(result(attempt)+" "+route(attempt), "clients fall back to "+reached.Address.String()+", which takes the connection")
		}
	}
	name.addresses = where(name.addresses, func(address netip.Addr) bool { return !passedOver(address) })
	return where(attempts, func(a evidence.Attempt) bool { return !passedOver(a.Address) })
}

// withoutRateLimit drops the 429s that our own burst of tries brought on.
func withoutRateLimit(attempts []evidence.Attempt) []evidence.Attempt {
	const tooManyRequests = 429
	if others := where(attempts, func(a evidence.Attempt) bool { return a.Reply.Status != tooManyRequests }); len(others) > 0 {
		return others
	}
	return attempts
}

// agrees reports whether the request fares the same from the inside as from the client, where both were seen.
func (w *walk) agrees() evidence.Truth {
	if len(w.inside) == 0 || len(w.tries) == 0 {
		return evidence.Unknown
	}
	return evidence.TruthOf(every(w.tries, func(try evidence.Attempt) bool {
		return slices.ContainsFunc(w.inside, func(inner evidence.Attempt) bool { return alike(try, inner) })
	}))
}

// alike reports whether two attempts may have met the same server.
func alike(a, b evidence.Attempt) bool {
	if effectOf(a)&badCert != 0 { // the other did not check the certificate
		x, y := a.Certificate, b.Certificate
		return x == nil || y == nil || x.Placeholder && y.Placeholder || x.Subject == y.Subject && x.NotAfter.Equal(y.NotAfter)
	}
	sameSignature := a.Reply.Signature == b.Reply.Signature || a.Reply.Signature == "" || b.Reply.Signature == ""
	return a.Outcome == b.Outcome && a.Reply.Status == b.Reply.Status && sameSignature
}
