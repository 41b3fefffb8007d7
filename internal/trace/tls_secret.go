package trace

import (
	"cmp"
	"fmt"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// atHand reports whether anything is known of a Secret, or of who makes it, without asking.
func (h *handshake) atHand(loaded loadedSecret) bool {
	return h.facts.Secrets.Get(loaded.secret) != nil || h.facts.Listed(evidence.Just(loaded.secret)) || h.certificateOf(loaded) != nil && !h.isLive()
}

func (h *handshake) isLive() bool { return h.facts.Cluster.Server != "" }

func (h *handshake) citeClaim(loaded loadedSecret) observation {
	return cite(loaded.owner.Source, "%s takes its certificate from %s", loaded.owner.Title(), loaded.secret.Title())
}

// judgeSecret reports whether the Secret that is meant for the host is why the controller falls back on another certificate.
func (h *handshake) judgeSecret(meant loadedSecret) bool {
	ref, host := meant.secret, h.url.Host
	secret, absent := lookUp(h.inquiry, &h.facts.Secrets, ref)
	f := finding{
		code: diagnosis.TLSSecretMissing, strength: seen, predicts: placeholderCert | untrusted | wrongName,
		subjects: []string{ref.Subject(), meant.owner.Subject()}, evidence: []observation{h.citeClaim(meant)},
		fix: []diagnosis.Fix{advice(h.kubectl(ref.Namespace, "create", "secret", "tls", ref.Name, "--cert=tls.crt", "--key=tls.key"), "Create it in %s, from a certificate for %s and its key.", ref.Namespace, host)},
	}
	consequence := fmt.Sprintf(", so the controller has no certificate for %s.", host)
	switch _, standIn := h.pick(); {
	case h.givenPlaceholder():
		consequence = ", so the controller serves its default certificate."
	case standIn != nil:
		f.predicts, consequence = 0, fmt.Sprintf(". The certificate in %s is served in its place.", standIn.Title())
	case h.givenReal() && covers(h.given.Names, host):
		f.predicts, consequence = 0, ". Another certificate is served in its place."
	case h.givenReal() && len(h.given.Names) == 0:
		f.predicts = wrongName
	case h.givenReal():
		f.predicts = badCert
	case h.mayHaveAnother(meant), h.store.resolver != "":
		f.strength = suggested
	}
	switch {
	case absent:
		f.brief, f.summary = ref.Title()+" does not exist", ref.Title()+" does not exist"+consequence
		f.evidence = append(f.evidence, cite(evidence.Source{Name: h.listingSource(ref)}, "namespace %s has no Secret %s", ref.Namespace, ref.Name))
		if stray, found := find(h.facts.Secrets.All(), func(s *evidence.Secret) bool { return s.Name == ref.Name }); found {
			f.evidence = append(f.evidence, cite(stray.Source, "%s has that name, but is in another namespace", stray.Title()))
		}
	case secret == nil:
		h.needs = append(h.needs, evidence.Just(ref))
		return h.judgeUnseenSecret(f, meant)
	case secret.Defect != "":
		f.brief = ref.Title() + " " + secret.Defect
		f.summary, f.fix = f.brief+consequence, []diagnosis.Fix{h.replaceSecret(secret)}
		f.evidence = append(f.evidence, cite(secret.Source, "%s", f.brief))
	case secret.Certificate != nil && !covers(secret.Certificate.Names, host) && host != anyHost:
		names := cmp.Or(listOf(secret.Certificate.Names, itself), "no name (a common name alone does not count)")
		f.code, f.brief = diagnosis.TLSNameMismatch, fmt.Sprintf("the certificate in %s is for %s", ref.Title(), names)
		f.summary = fmt.Sprintf("The certificate in %s does not cover %s%s", ref.Title(), host, consequence)
		f.evidence, f.fix = append(f.evidence, cite(secret.Source, "%s", f.brief)), []diagnosis.Fix{h.replaceSecret(secret)}
	default:
		return false
	}
	h.conclude(f, meant)
	return f.predicts != 0 && (h.complaint.Outcome == "" || f.predicts&effectOf(h.complaint) != 0)
}

// judgeUnseenSecret does without a Secret that may not be read. Its Certificate often tells as much.
func (h *handshake) judgeUnseenSecret(f finding, meant loadedSecret) bool {
	if h.givenReal() || h.target.Insecure || h.complaint.Outcome == evidence.Expired {
		return false
	}
	shown, strongest := h.symptoms&placeholderCert != 0, f.strength
	f.strength, f.brief = candidate, meant.secret.Title()+" was not seen"
	f.summary = fmt.Sprintf("The controller serves its default certificate: %s may be missing, or be for another host.", meant.secret.Title())
	// The line may be older than the Secret, so it counts only beside a certificate that may be the default.
	if message, logged := find(h.facts.Messages, func(m evidence.Message) bool {
		return m.Meaning == evidence.SecretMissing && m.About == meant.secret
	}); logged && h.symptoms&(placeholderCert|untrusted) != 0 {
		f.strength, f.brief = suggested, meant.secret.Title()+" does not exist, by the controller's log"
		f.summary = fmt.Sprintf("The controller did not find %s, so it has no certificate for %s.", meant.secret.Title(), h.url.Host)
		f.evidence = append(f.evidence, cite(message.Source, "the controller logs: %s", message.Text))
		f.checks = []diagnosis.Check{{Where: onClient, Command: h.on(meant.secret, "get"), Why: "shows whether it has been created since"}}
	}
	if !h.target.IsURL() {
		f.predicts |= served
	}
	h.askCertManager(&f, meant)
	if f.strength = min(f.strength, strongest); f.strength == candidate && !shown {
		return false
	}
	h.add(h.at, f)
	return true
}

func (h *handshake) replaceSecretAt(ref evidence.Ref) diagnosis.Fix {
	return h.replaceSecret(cmp.Or(h.facts.Secrets.Get(ref), &evidence.Secret{Meta: evidence.Meta{Ref: ref}}))
}

func (w *walk) replaceSecret(secret *evidence.Secret) diagnosis.Fix {
	command := w.kubectl(secret.Namespace, "create", "secret", "tls", secret.Name, "--cert=tls.crt", "--key=tls.key", "--dry-run=client", "-o", "yaml") +
		" | " + w.kubectl("", "replace", "--force", "-f", "-")
	return change(&secret.Meta, command, "Put a valid certificate for %s, and its key, in %s.", w.url.Host, secret.Title())
}
