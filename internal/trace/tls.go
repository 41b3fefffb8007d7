package trace

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
)

// tlsHop judges the certificate that the request is given. r is nil when no controller ends its TLS.
func (w *walk) tlsHop(r *routed) {
	at := w.step("tls", w.url.Host)
	var given *evidence.Certificate
	attempt, found := find(w.tries, func(a evidence.Attempt) bool { return a.Certificate != nil })
	if found {
		given = attempt.Certificate
	}
	checked := !w.target.Insecure && w.target.IsURL()
	switch {
	case given == nil:
		at.unknown("the certificate was not seen")
	case given.Placeholder:
		at.ok("the controller's default certificate, which was not checked")
	case checked:
		at.ok("a certificate for %s, valid until %s", cmp.Or(listOf(given.Names, itself), given.Subject), day(given.NotAfter))
	default:
		at.ok("a certificate for %s, which was not checked", cmp.Or(listOf(given.Names, itself), given.Subject))
	}
	var ingress *evidence.Ingress
	if r != nil {
		ingress = r.route.Ingress
	}
	secret, owner, named := w.secretFor(ingress)
	// A Secret is asked for only once it is under suspicion: reading one fetches its key.
	atHand := w.facts.Secrets.Get(secret) != nil || w.facts.Listed(evidence.Just(secret))
	suspect := given != nil && given.Placeholder || given == nil && (w.symptoms&badCert != 0 || len(w.tries) == 0 && atHand)
	// A request that was given a real certificate has it from somewhere, whatever the Secret's state.
	if named && suspect && w.judgeSecret(at, owner, secret) {
		return
	}
	if try, failed := find(w.tries, ending(badCert)); failed {
		w.judgeCertificate(at, try, ingress, secret)
	} else if given != nil && !given.Placeholder && !w.target.IsURL() && !w.target.Insecure && given.NotAfter.Before(w.facts.Now) {
		// A port-forward does not check the certificate, but its dates need no trust store.
		attempt.Outcome = evidence.Expired
		w.judgeCertificate(at, attempt, ingress, secret)
	}
}

func day(moment time.Time) string { return moment.Format(time.DateOnly) }

// secretFor also looks at the host's other Ingresses: a controller pools their certificates.
func (w *walk) secretFor(ingress *evidence.Ingress) (secret evidence.Ref, owner *evidence.Ingress, found bool) {
	if ingress == nil {
		return evidence.Ref{}, nil, false
	}
	for _, owner := range append([]*evidence.Ingress{ingress}, w.ingressesFor(w.url.Host)...) {
		for _, entry := range owner.TLS {
			if entry.Secret != "" && (len(entry.Hosts) == 0 || covers(entry.Hosts, w.url.Host)) {
				return evidence.Ref{Kind: evidence.KindSecret, Namespace: owner.Namespace, Name: entry.Secret}, owner, true
			}
		}
	}
	return evidence.Ref{}, nil, false
}

func covers(names []string, host string) bool {
	return slices.ContainsFunc(names, func(name string) bool { return name != "" && routing.HostMatches(name, host) })
}

// judgeSecret reports whether the Ingress's Secret is why the controller falls back on its default certificate.
func (w *walk) judgeSecret(at *step, ingress *evidence.Ingress, ref evidence.Ref) bool {
	secret, absent := lookUp(w.inquiry, &w.facts.Secrets, ref)
	f := finding{
		code: diagnosis.TLSSecretMissing, strength: seen, predicts: placeholderCert | untrusted | wrongName,
		subjects: []string{ref.Subject(), ingress.Subject()},
		evidence: []observation{cite(ingress.Source, "%s takes its certificate from Secret %s", ingress.Title(), ref.Name)},
		fix:      []diagnosis.Fix{advice(w.kubectl(ref.Namespace, "create", "secret", "tls", ref.Name, "--cert=tls.crt", "--key=tls.key"), "Create it in %s, from a certificate for %s and its key.", ref.Namespace, w.url.Host)},
	}
	if w.target.Insecure {
		f.predicts = 0
	} else if !w.target.IsURL() { // a port-forward does not check the certificate, and a client will
		f.predicts |= served
	}
	switch {
	case absent:
		f.brief = ref.Title() + " does not exist"
		f.summary = fmt.Sprintf("%s does not exist, so the controller serves its default certificate.", ref.Title())
		f.evidence = append(f.evidence, cite(evidence.Source{Name: w.listingSource(ref)}, "namespace %s has no Secret %s", ref.Namespace, ref.Name))
		if ingress.Annotations["cert-manager.io/issuer"]+ingress.Annotations["cert-manager.io/cluster-issuer"] != "" {
			f.fix = []diagnosis.Fix{advice(w.kubectl(ref.Namespace, "describe", "certificate,order,challenge"), "cert-manager should create it. Its objects say why it has not:")}
		}
	case secret == nil:
		w.needs = append(w.needs, evidence.Just(ref))
		if w.symptoms&placeholderCert == 0 {
			return false
		}
		f.strength = candidate
		f.summary = fmt.Sprintf("The controller serves its default certificate: %s may be missing, or be for another host.", ref.Title())
	case secret.Defect != "":
		f.brief = ref.Title() + " " + secret.Defect
		f.summary = fmt.Sprintf("%s %s, so the controller serves its default certificate.", ref.Title(), secret.Defect)
		f.evidence = append(f.evidence, cite(secret.Source, "%s", f.brief))
		f.fix = []diagnosis.Fix{w.replaceSecret(secret)}
	case secret.Certificate != nil && !covers(secret.Certificate.Names, w.url.Host):
		names := cmp.Or(listOf(secret.Certificate.Names, itself), "no name (a common name alone does not count)")
		f.code, f.brief = diagnosis.TLSNameMismatch, fmt.Sprintf("the certificate in %s is for %s", ref.Title(), names)
		f.summary = fmt.Sprintf("The certificate in %s does not cover %s, so the controller serves its default certificate.", ref.Title(), w.url.Host)
		f.evidence = append(f.evidence, cite(secret.Source, "%s", f.brief))
		f.fix = []diagnosis.Fix{w.replaceSecret(secret)}
	default:
		return false
	}
	w.add(at, f)
	return true
}

func (w *walk) replaceSecret(secret *evidence.Secret) diagnosis.Fix {
	command := w.kubectl(secret.Namespace, "create", "secret", "tls", secret.Name, "--cert=tls.crt", "--key=tls.key", "--dry-run=client", "-o", "yaml") +
		" | " + w.kubectl("", "replace", "--force", "-f", "-")
	return change(&secret.Meta, command, "Put a valid certificate for %s, and its key, in %s.", w.url.Host, secret.Title())
}

// judgeCertificate words the client's own complaint about the certificate.
func (w *walk) judgeCertificate(at *step, try evidence.Attempt, ingress *evidence.Ingress, ref evidence.Ref) {
	defer func(ceiling strength) { w.ceiling = ceiling }(w.ceiling)
	w.ceiling = seen
	host, given := w.url.Host, cmp.Or(try.Certificate, &evidence.Certificate{})
	f := finding{
		strength: seenIf(w.agrees() != evidence.No), predicts: effectOf(try), subjects: []string{"host/" + host},
		fix: []diagnosis.Fix{advice("", "Serve a valid certificate for %s.", host)},
	}
	if given.Subject != "" {
		f.evidence = []observation{cite(try.Source, "the certificate is %s, issued by %s, valid from %s to %s", given.Subject, given.Issuer, day(given.NotBefore), day(given.NotAfter))}
	}
	if ref.Name != "" {
		f.subjects, f.fix = append(f.subjects, ref.Subject()), []diagnosis.Fix{w.replaceSecret(cmp.Or(w.facts.Secrets.Get(ref), &evidence.Secret{Meta: evidence.Meta{Ref: ref}}))}
	}
	switch f.predicts {
	case placeholderCert:
		f.code, f.brief = diagnosis.TLSUntrusted, "the controller's default certificate, which no client trusts"
		f.summary = fmt.Sprintf("The controller has no certificate for %s, and serves its self-signed default.", host)
		if ingress == nil || ref.Name != "" {
			f.strength = candidate // something else keeps it from loading the route or the Secret
			break
		}
		f.evidence = append(f.evidence, cite(ingress.Source, "%s has no tls entry for %s", ingress.Title(), host))
		f.fix = []diagnosis.Fix{change(&ingress.Meta, w.on(ingress.Ref, "edit"), "Add a tls entry for %s, with the Secret of its certificate.", host)}
		f.fix = append(f.fix, advice(w.again("-k"), "If the default will do, tell the client not to check it."))
	case expired:
		f.code, f.brief = diagnosis.TLSExpired, "the certificate is outside its validity"
		f.summary = fmt.Sprintf("The certificate for %s is outside its validity.", host)
		if !given.NotAfter.IsZero() && given.NotAfter.Before(w.facts.Now) {
			f.summary = fmt.Sprintf("The certificate for %s expired on %s.", host, day(given.NotAfter))
		}
	case wrongName:
		f.code, f.brief = diagnosis.TLSNameMismatch, "the certificate is for "+cmp.Or(listOf(given.Names, itself), "another name")
		f.summary = fmt.Sprintf("The certificate does not cover %s: it is for %s.", host, cmp.Or(listOf(given.Names, itself), "another name"))
	default:
		f.code, f.brief = diagnosis.TLSUntrusted, "the client does not trust the certificate's issuer"
		f.summary = fmt.Sprintf("The client does not trust the issuer of the certificate for %s.", host)
		f.fix = append([]diagnosis.Fix{advice(w.again("--cacert", "ca.crt"), "If the issuer is your own, give the client its certificate. If it is a public one, serve the intermediate certificates too.")}, f.fix...)
	}
	if !w.target.IsURL() {
		f.predicts |= served
	}
	w.add(at, f)
}
