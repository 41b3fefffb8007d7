package trace

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// schemeMismatch finds pods that do not speak what the controller speaks to them. theirs is empty if none is found, and f has no fix yet.
func (w *walk) schemeMismatch(r *routed, speaker string, b *backend) (f finding, theirs string) {
	f = finding{code: diagnosis.IngressBackendScheme, strength: seen, predicts: wantsTLS | badGateway | serverError, subjects: []string{b.service.Subject()}}
	m, tried := find(b.members, func(m *member) bool { return len(m.tries) > 0 })
	var ended effect
	if tried {
		ended, f.evidence = effectsOf(m.tries), []observation{w.citeAll(m.tries)}
	}
	switch {
	case b.scheme == "":
		return f, ""
	case ended == notTLS:
		theirs = evidence.HTTP
	case ended == wantsTLS, ended&(cutOff|notHTTP) != 0 && b.scheme == evidence.HTTP && w.answersTLS(b, m, &f):
		theirs = evidence.HTTPS
	case !tried && b.scheme == evidence.HTTP && w.symptoms&wantsTLS != 0 && r.traefik != nil && r.meta != nil && w.entersCluster():
		theirs, f.strength, f.predicts = evidence.HTTPS, suggested, wantsTLS
		f.evidence = []observation{cite(r.meta.Source, "%s takes plain HTTP on every port, so the complaint about it is the pods'", speaker)}
	default:
		return f, ""
	}
	f.brief = fmt.Sprintf("%s speaks %s to pods that speak %s", speaker, b.scheme, theirs)
	f.summary = fmt.Sprintf("The pods of %s speak %s, and %s speaks %s to them.", b.service.Title(), theirs, speaker, b.scheme)
	return f, theirs
}

// judgeBackendScheme finds a controller and pods that disagree on TLS.
func (w *walk) judgeBackendScheme(r *routed, b *backend, target routing.Target) {
	f, theirs := w.schemeMismatch(r, r.Name(), b)
	if theirs == "" {
		w.judgeBackendTrust(r, b, target, f)
		return
	}
	if theirs == evidence.HTTP {
		f.evidence = append(f.evidence, r.citeTLSTo(b))
	}
	f.strength, f.fix = min(f.strength, seenIf(r.Exact())), []diagnosis.Fix{w.speak(r, b, target, theirs)}
	w.add(r.step, f)
}

func (r *routed) citeTLSTo(b *backend) observation {
	return cite(b.service.Source, "the port's number (443), its name (https…) or a setting makes %s use TLS", r.Name())
}

func (w *walk) speak(r *routed, b *backend, target routing.Target, scheme string) diagnosis.Fix {
	switch {
	case r.route.Custom != nil:
		return w.setBackend(target, "scheme", scheme, "Have it speak %s.", scheme)
	case r.traefik == nil:
		return w.edit(target.Owner, "Set the controller's backend protocol annotation to %s.", strings.ToUpper(scheme))
	default:
		return change(&b.service.Meta, w.on(b.service.Ref, "annotate", "--overwrite", routing.SchemeAnnotation+"="+scheme), "Have it speak %s.", scheme)
	}
}

// judgeBackendTrust completes f for a Traefik that checks the pods' certificate against the public roots, which vouch for no pod's address.
func (w *walk) judgeBackendTrust(r *routed, b *backend, target routing.Target, f finding) {
	failing := (w.symptoms|effectsOf(w.inside))&serverError != 0
	if b.scheme != evidence.HTTPS || !failing || r.traefik == nil || !r.traefik.Distrusts(target) {
		return
	}
	service := b.service
	f.strength, f.predicts = suggested, serverError
	f.fix = []diagnosis.Fix{change(&service.Meta, "", "Create a ServersTransport with the pods' CA and serverName, and name it in the Service's annotation %s.", routing.TransportAnnotation)}
	if r.route.Custom != nil {
		f.fix = []diagnosis.Fix{w.edit(target.Owner, "Create a ServersTransport with the pods' CA and serverName, and name it in the service's serversTransport.")}
	}
	m, tried := find(b.members, func(m *member) bool { return len(m.tries) > 0 })
	ownPage := slices.ContainsFunc(w.tries, func(a evidence.Attempt) bool { return a.Reply.Signature == evidence.OwnPage })
	switch {
	case tried && effectsOf(m.tries) == served:
		f.brief = r.Name() + " does not trust the pods' certificate"
		f.summary = fmt.Sprintf("%s speaks TLS to the pods of %s by their addresses, and cannot verify their certificate.", r.Name(), service.Title())
	case !tried && !ownPage && service.Type != evidence.TypeExternalName && len(r.route.Opaque)+len(r.route.Gates) == 0:
		f.brief = r.Name() + " cannot speak TLS to the pods"
		f.summary = fmt.Sprintf("%s speaks TLS to the pods of %s. Either they speak plain HTTP, or it cannot verify their certificate.", r.Name(), service.Title())
		f.evidence = []observation{r.citeTLSTo(b)}
		plain := w.speak(r, b, target, evidence.HTTP)
		plain.Text = "If the pods speak plain HTTP, have " + r.Name() + " speak that too."
		f.fix = slices.Insert(f.fix, 0, plain)
		if probe, found := b.insideProbe(w); found {
			f.checks = []diagnosis.Check{w.check(probe, "shows whether the pods speak TLS")}
		}
	default:
		return
	}
	w.add(r.step, f)
}

// judgePassthrough finds a TCP route that hands the client's TLS to pods that speak none.
func (w *walk) judgePassthrough(r *routed, b *backend) {
	if b.scheme != evidence.HTTPS || w.symptoms&notTLS == 0 || !r.route.Serves() || !w.entersCluster() {
		return
	}
	owner := r.route.Owner()
	m, tried := find(b.members, func(m *member) bool { return len(m.tries) > 0 })
	if tried && effectsOf(m.tries) != notTLS {
		return
	}
	f := finding{
		code: diagnosis.IngressBackendScheme, strength: seenIf(tried), predicts: notTLS,
		brief:    owner.Title() + " passes TLS on to pods that speak none",
		summary:  fmt.Sprintf("%s passes the client's TLS on to the pods of %s, which do not speak TLS.", owner.Title(), b.service.Title()),
		subjects: []string{owner.Subject(), b.service.Subject()}, evidence: []observation{r.citeRule()},
		fix: []diagnosis.Fix{w.edit(owner, "Give it a tls section without passthrough, so that %s ends TLS. Or route to a port that speaks TLS.", r.Name())},
	}
	if tried {
		f.evidence = append(f.evidence, w.citeAll(m.tries))
	}
	w.add(r.step, f)
}

// judgeHTTPBackendScheme does the same for an HTTPRoute, where a BackendTLSPolicy, which is not read, may make the controller speak TLS.
func (w *walk) judgeHTTPBackendScheme(v *gatewayView, b *backend) {
	if w.symptoms == 0 {
		return
	}
	f, theirs := w.schemeMismatch(v.routed, v.speaker(), b)
	if theirs == "" {
		return
	}
	service := b.service
	f.strength, f.fix = suggested, []diagnosis.Fix{change(&service.Meta, "", "Give the Service a BackendTLSPolicy with the pods' CA and host name.")}
	f.checks = []diagnosis.Check{{Where: onClient, Command: w.kubectl(service.Namespace, "get", "backendtlspolicies", "-o", "yaml"), Why: "shows whether a policy makes it speak TLS"}}
	if theirs == evidence.HTTP {
		f.fix = []diagnosis.Fix{change(&service.Meta, w.set(service.Ref, b.portPointer()+"/appProtocol", evidence.HTTP), "Declare that the port speaks http.")}
	} else if w.symptoms&wantsTLS == 0 {
		f.strength = candidate
	}
	w.add(v.step, f)
}

// answersTLS tries TLS on a pod that hangs up on plain HTTP.
func (w *walk) answersTLS(b *backend, m *member, f *finding) bool {
	aim := b.forward(w, m)
	aim.Scheme = evidence.HTTPS
	tries := w.triesInto(b, m, aim)
	if len(tries) == 0 {
		w.need(evidence.Probe{Aim: aim, Tries: 1})
		return false
	}
	f.evidence = append(f.evidence, cite(tries[0].Source, "with TLS, %s", w.citeAll(tries).text))
	return tries[0].Outcome == evidence.Answered
}
