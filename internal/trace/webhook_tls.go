package trace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// certificateHop holds each pod's certificate against the caBundle. It reports whether all that were asked shake hands.
func (w *webhookWalk) certificateHop(b *backend) bool {
	webhook, members := w.webhook, b.inRotation()
	var shakes []evidence.Attempt
	for _, m := range members[:min(len(members), maxWebhookPods)] {
		if m.ref.Name == "" || m.port == 0 || every(m.tries, ending(refused)) {
			continue
		}
		question := evidence.Handshake{Pod: m.ref, Port: m.port, Name: webhook.Host, Bundle: webhook.Bundle}
		w.ask(question)
		aim := question.Aim()
		shakes = append(shakes, where(w.facts.Attempts, func(a evidence.Attempt) bool { return a.Aim == aim })...)
	}
	at := w.step("tls", webhook.Host)
	bad, isBad := find(shakes, ending(badCert|notTLS))
	switch {
	case webhook.Bundle.Empty || webhook.Bundle.Unusable:
		w.add(at, w.noBundle())
	case isBad:
		w.add(at, w.badCertificate(b, bad))
	case len(shakes) == 0:
		at.unknown("the certificate of %s was not seen", webhook.Host)
		w.certificateComplaint(at)
	case every(shakes, ending(served)) && len(webhook.Bundle.Certificates) > 0:
		at.ok("the caBundle verifies the certificate for %s", webhook.Host)
	default:
		at.unknown("the certificate was not checked: %s", results(shakes, len(shakes)))
		w.judged = false
		w.leads = append(w.leads, diagnosis.Check{Where: onClient, Command: w.on(shakes[0].Into, "logs", "--tail=50"), Why: "shows why the webhook completes no TLS handshake"})
	}
	return every(shakes, func(a evidence.Attempt) bool { return a.Certificate != nil })
}

func (w *webhookWalk) caMismatch(brief, summary string) finding {
	config := w.config
	f := finding{
		code: diagnosis.WebhookCAMismatch, strength: seen, predicts: untrusted | placeholderCert, brief: brief, summary: summary, subjects: []string{config.Subject()},
		fix: []diagnosis.Fix{change(&config.Meta, w.editConfig(), "Set clientConfig.caBundle to the CA that signed the webhook's certificate, as PEM in base64. If the certificate was just renewed, restart the webhook's pods instead.")},
	}
	if from := cmp.Or(config.Annotations["cert-manager.io/inject-ca-from"], config.Annotations["cert-manager.io/inject-ca-from-secret"]); from != "" {
		f.evidence = []observation{cite(config.Source, "cert-manager is asked to inject the CA from %s", from)}
		f.fix = []diagnosis.Fix{advice(w.kubectl("", "get", "pods", "-A", "-l", "app.kubernetes.io/component=cainjector"),
			"cert-manager's cainjector should fill the caBundle from %s. Check that this exists and is what the pods serve, and that cainjector runs.", from)}
	}
	return f
}

func (w *webhookWalk) noBundle() finding {
	config := w.config
	if w.webhook.Bundle.Unusable {
		f := w.caMismatch("the caBundle holds no certificate", fmt.Sprintf("The caBundle of webhook %s holds no PEM certificate, so the API server cannot call it.", w.webhook.Name))
		f.evidence = append(f.evidence, cite(config.Source, "%s: %s", config.Title(), f.brief))
		return f
	}
	f := w.caMismatch("the caBundle is empty", fmt.Sprintf("Webhook %s has no caBundle, so the API server trusts only its system's authorities, and no public one signs for %s.", w.webhook.Name, w.webhook.Host))
	f.evidence = append(f.evidence, cite(config.Source, "%s: %s", config.Title(), f.brief))
	// The CA may be in the control plane's own trust store, and people cut the field out of what they share.
	f.strength, f.proven = seenIf(w.complainsOf(untrusted)), config.Source.Name == evidence.FromAPI
	return f
}

func (w *webhookWalk) badCertificate(b *backend, shake evidence.Attempt) finding {
	webhook, pod, given := w.webhook, shake.Into, cmp.Or(shake.Certificate, &evidence.Certificate{})
	f := w.caMismatch("the caBundle does not verify the certificate of "+pod.Name,
		fmt.Sprintf("The caBundle of webhook %s does not verify the certificate that %s serves.", webhook.Name, pod.Title()))
	names := cmp.Or(listOf(given.Names, itself), "no name (a common name alone does not count)")
	served := cite(shake.Source, "%s serves a certificate for %s, issued by %s, valid from %s to %s", pod.Name, names, given.Issuer, day(given.NotBefore), day(given.NotAfter))
	switch shake.Outcome {
	case evidence.NotTLS:
		f.code, f.brief = diagnosis.ServicePortMismatch, fmt.Sprintf("%s speaks no TLS on port %d", pod.Name, shake.Port)
		f.summary = fmt.Sprintf("%s sends the webhook's calls to port %d, where %s speaks no TLS. The API server always does.", b.service.Title(), shake.Port, pod.Title())
		f.evidence = []observation{cite(shake.Source, "%s", f.brief)}
		f.fix = []diagnosis.Fix{change(&b.service.Meta, w.on(b.service.Ref, "edit"), "Set targetPort to the port on which the webhook serves TLS, or turn TLS on for this one.")}
	case evidence.Expired:
		f.code, f.brief, f.evidence = diagnosis.TLSExpired, "the certificate of "+pod.Name+" is outside its validity", []observation{served}
		f.summary = fmt.Sprintf("The certificate of webhook %s is outside its validity, which is from %s to %s.", webhook.Name, day(given.NotBefore), day(given.NotAfter))
		f.fix = []diagnosis.Fix{advice("", "Renew the certificate, and restart the webhook's pods: many read it only when they start.")}
	case evidence.WrongName:
		f.code, f.brief, f.evidence = diagnosis.TLSNameMismatch, "the certificate is for "+names, []observation{served}
		f.summary = fmt.Sprintf("The certificate of webhook %s does not cover %s, which is the name that the API server checks.", webhook.Name, webhook.Host)
		f.fix = []diagnosis.Fix{advice("", "Give the webhook a certificate that has the DNS name %s.", webhook.Host)}
	default:
		holds := "the caBundle holds " + listOf(webhook.Bundle.Subjects, itself)
		if strings.HasSuffix(holds, " "+given.Issuer) {
			holds += ": the same name, but another key, or out of date"
		}
		f.evidence = append(f.evidence, served, cite(w.config.Source, "%s", holds))
	}
	f.predicts, f.proven, f.subjects = effectOf(shake)|outcomeEffects[shake.Outcome], true, append(f.subjects, pod.Subject())
	return f
}

// certificateComplaint takes the API server's word on a certificate that was not seen.
func (w *webhookWalk) certificateComplaint(at *step) {
	if !w.complainsOf(untrusted | wrongName | expired) {
		return
	}
	webhook := w.webhook
	f := w.caMismatch("the API server does not trust the certificate", fmt.Sprintf("The caBundle of webhook %s does not verify its certificate.", webhook.Name))
	switch w.complaint.outcome {
	case evidence.Expired:
		f.code, f.brief, f.summary = diagnosis.TLSExpired, "a certificate is outside its validity", fmt.Sprintf("The certificate of webhook %s, or its CA, is outside its validity.", webhook.Name)
		f.fix = []diagnosis.Fix{advice("", "Renew the certificate, and restart the webhook.")}
	case evidence.WrongName:
		f.code, f.brief, f.summary = diagnosis.TLSNameMismatch, "the certificate is for another name", fmt.Sprintf("The certificate of webhook %s does not cover %s.", webhook.Name, webhook.Host)
		f.fix = []diagnosis.Fix{advice("", "Give the webhook a certificate that has the name %s.", webhook.Host)}
	}
	f.strength, f.proven, f.predicts = suggested, true, outcomeEffects[w.complaint.outcome]
	w.add(at, f)
}
