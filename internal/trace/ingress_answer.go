package trace

import (
	"cmp"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// maxRedirects is how far the controller's own redirects are followed in search of a loop. Browsers give up after so many.
const maxRedirects = 20

// answersOf lists all that the controller may answer in place of a rule's backend, in order.
func answersOf(route routing.Route) []routing.Answer {
	if route.Answer == nil {
		return route.Gates
	}
	return append(slices.Clone(route.Gates), *route.Answer)
}

// mayGive reports whether a reply fits an answer. One with no status of its own passes on another server's.
func mayGive(answer routing.Answer, try evidence.Attempt) bool {
	status := try.Reply.Status
	return status == answer.Status && status != 0 || answer.Status == 0 && status >= 300 && status != 404 && status < 502 || answer.Location != "" && status/100 == 3
}

// creditAnswers gives the controller's own replies to the middleware or the annotation that makes them.
func (w *walk) creditAnswers(r *routed) {
	if !r.route.Serves() || !w.entersCluster() {
		return
	}
	for _, try := range w.tries {
		answer, found := find(answersOf(r.route), func(answer routing.Answer) bool {
			return mayGive(answer, try) && (!answer.Unsure || try.Reply.Signature == evidence.BareStatus && try.Reply.Status < 500 || w.podsDiffer(r, try))
		})
		if !found {
			continue
		}
		if w.answerer, w.appErrors = answer.By, w.appErrors|effectOf(try)&httpErrors; answer.BySource {
			w.explainSource(r)
		}
		if effectOf(try) != served {
			w.routedOn = false // the answer is meant, and no second look will change it
		}
	}
}

// podsDiffer reports whether the pods behind a rule were asked directly, and answered otherwise.
func (w *walk) podsDiffer(r *routed, try evidence.Attempt) bool {
	return every(r.podTries, func(own evidence.Attempt) bool {
		return own.Outcome == evidence.Answered && own.Reply.Status != try.Reply.Status
	})
}

// explainSource says whose address an allow list sees.
func (w *walk) explainSource(r *routed) {
	note := ""
	switch service := r.pods.service; {
	case r.pods.forwarded || w.tries[0].Way == evidence.ViaForward:
		note = "through a port-forward, the source is 127.0.0.1"
	case r.request.Client.IsValid():
		note = "the source is " + r.request.Client.String()
	case service != nil && service.Type != evidence.TypeClusterIP && service.LocalTraffic != evidence.Yes && w.sender == nil:
		note = fmt.Sprintf("the source that it sees is a node's address, not the client's, unless %s has externalTrafficPolicy Local", service.Title())
	}
	if note != "" && !strings.Contains(r.step.detail, note) {
		r.step.detail += "; " + note
	}
}

// judgeRedirect finds a redirect of the controller's own that leads back to itself, or to a port that is not open.
func (w *walk) judgeRedirect(r *routed, answer routing.Answer) {
	if answer.Location == "" || r.cameBack || r.route.Owner() != nil && !r.route.Serves() {
		return
	}
	w.judgeRedirectPort(r, answer)
	f := finding{
		code: diagnosis.IngressRedirectLoop, strength: seenIf(r.Exact() && !answer.Unsure || w.symptoms&loops != 0), predicts: loops,
		brief: answer.By + " starts a redirect that never ends", subjects: append(subjectsOf(r.route), w.url.String()),
		fix: []diagnosis.Fix{advice("", "Remove one of the redirects, or keep it to the requests that it is meant for.")},
	}
	source := cmp.Or(r.route.Owner(), r.meta).Source
	request, visited := r.request, []evidence.URL{w.url}
	for {
		if mostCited := 4; len(visited) <= mostCited {
			f.evidence = append(f.evidence, cite(source, "%s sends %s to %s", answer.By, visited[len(visited)-1], answer.Location))
		}
		parsed, err := url.Parse(answer.Location)
		if longestURL := 8192; err != nil || len(answer.Location) > longestURL { // a pattern can multiply its length each time
			return
		}
		to := evidence.URLOf(parsed)
		if slices.Contains(visited, to) || len(visited) > maxRedirects {
			w.wordLoop(r, &f, len(visited))
			w.add(r.step, f)
			return
		}
		next := r.answerAt(&request, to, w.url)
		if next == nil {
			return
		}
		answer, visited = *next, append(visited, to)
	}
}

func (w *walk) wordLoop(r *routed, f *finding, length int) {
	f.summary = fmt.Sprintf("The redirects of %s lead back to where they start, without end.", r.Name())
	if length > maxRedirects {
		f.summary = fmt.Sprintf("%s redirects each address to a new one, which it redirects again, without end.", r.Name())
	}
	if length > 1 { // each of them looks like an answer
		f.predicts |= served
	} else if r.request.Offloaded {
		f.summary = fmt.Sprintf("The load balancer ends TLS and speaks plain HTTP to %s, which redirects that to TLS, without end.", r.Name())
		f.fix = []diagnosis.Fix{advice("", "Send the load balancer's https port to an entry point or a route with no redirect, or have %s trust its X-Forwarded-Proto.", r.Name())}
	}
}

// answerAt is the redirect that the controller is sure to give to a URL, or nil. It changes request to fit.
func (r *routed) answerAt(request *routing.Request, to, first evidence.URL) *routing.Answer {
	request.Host, request.Authority, request.ServerName, request.Path = to.Host, to.Authority(), to.Host, to.Path
	switch {
	case to.Scheme == first.Scheme && to.Port == first.Port:
		request.TLS, request.Port = r.request.TLS, r.request.Port
	case to.Port == evidence.DefaultPort(to.Scheme) && (r.pods.service == nil || !r.pods.service.EndsTLS):
		request.TLS, request.Port = to.Scheme == evidence.HTTPS, r.portFor(to.Scheme)
	default:
		return nil
	}
	routes := routing.Match(r.Router, r.facts.Ingresses.All(), *request)
	// Another host leads to this controller only if one of its rules says so.
	if to.Host != r.request.Host && !slices.ContainsFunc(routes, func(route routing.Route) bool { return route.Rule.Host != "" }) {
		return nil
	}
	answer := r.redirection(*request, routes)
	if winner, taken := find(routes, routing.Route.Serves); answer == nil && taken && winner.Unsure == "" && len(winner.Opaque)+len(winner.Gates) == 0 && r.claim == nil {
		answer = winner.Answer
	}
	if answer == nil || answer.Unsure || answer.Location == "" {
		return nil
	}
	return answer
}

// judgeRedirectPort finds an entry point that names its neighbour, and so sends clients to the container's own port.
func (w *walk) judgeRedirectPort(r *routed, answer routing.Answer) {
	parsed, err := url.Parse(answer.Location)
	service := r.pods.service
	if err != nil || r.route.Owner() != nil || service == nil || !service.Whole() || r.spec.HostNetwork {
		return
	}
	to := evidence.URLOf(parsed)
	open := slices.ContainsFunc(service.Ports.Value, func(p evidence.ServicePort) bool { return p.Port == to.Port || p.NodePort == to.Port })
	if open || to.Port == evidence.DefaultPort(to.Scheme) {
		return
	}
	w.add(r.step, finding{
		code: diagnosis.IngressEntrypointMismatch, strength: suggested,
		summary:  fmt.Sprintf("The redirect leads to port %d, which %s does not have.", to.Port, service.Title()),
		subjects: []string{service.Subject()},
		evidence: []observation{cite(r.meta.Source, "%s redirects to %s", answer.By, answer.Location)},
		fix:      []diagnosis.Fix{w.reconfigure(r.controller, "Set http.redirections.entryPoint.to of the entry point %s to :%d", r.point.Name, evidence.DefaultPort(to.Scheme))},
	})
}

// backendRedirectLoop finds pods that insist on TLS behind a controller that has already ended it.
func (w *walk) backendRedirectLoop(r *routed, b *backend) {
	m, redirects := find(b.members, func(m *member) bool {
		return every(m.tries, func(a evidence.Attempt) bool { return strings.HasPrefix(a.Reply.Location, "https://") })
	})
	if w.symptoms&loops == 0 || !redirects || b.scheme != evidence.HTTP {
		return
	}
	w.add(r.step, finding{
		code: diagnosis.IngressRedirectLoop, strength: seen, predicts: loops,
		brief:    "the pods redirect to TLS, which " + r.Name() + " has already ended",
		summary:  fmt.Sprintf("%s ends TLS and speaks plain HTTP to the pods of %s, which redirect that to TLS, without end.", r.Name(), b.service.Title()),
		subjects: []string{b.service.Subject()}, evidence: []observation{w.citeAll(m.tries)},
		fix: []diagnosis.Fix{w.inPod(m, "Turn the application's own redirect off, or have it trust X-Forwarded-Proto.")},
	})
}
