package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// certificateOf returns the Certificate that fills a Secret, or nil. Where none was seen, an annotation says what it would be.
func (h *handshake) certificateOf(loaded loadedSecret) *evidence.ManagedCertificate {
	ref, owner := loaded.secret, loaded.owner
	if certificate, found := find(h.facts.Certificates.In(ref.Namespace), func(c *evidence.ManagedCertificate) bool {
		return c.Secret == ref.Name || c.Secret == "" && c.Name == ref.Name
	}); found {
		return certificate
	}
	issuer := annotatedIssuer(owner)
	if issuer.Name == "" || len(loaded.hosts) == 0 || owner.Form != evidence.Manifest && h.facts.Listed(certificatesIn(ref.Namespace)) {
		return nil
	}
	meta := evidence.Meta{Ref: evidence.Ref{Kind: evidence.KindCertificate, Namespace: ref.Namespace, Name: ref.Name}, Form: evidence.Manifest, Source: owner.Source, Owner: owner.Ref}
	return &evidence.ManagedCertificate{Meta: meta, Secret: ref.Name, Names: loaded.hosts, Issuer: issuer}
}

func certificatesIn(namespace string) evidence.Listing {
	return evidence.Listing{Kind: evidence.KindCertificate, Namespace: namespace}
}

func annotatedIssuer(owner *evidence.Meta) evidence.IssuerRef {
	notes := owner.Annotations
	if name := notes[clusterIssuerAnnotation]; name != "" {
		return evidence.IssuerRef{Name: name, Kind: evidence.KindClusterIssuer}
	}
	issuer := evidence.IssuerRef{Name: notes[issuerAnnotation], Kind: cmp.Or(evidence.Kind(notes[issuerAnnotation+"-kind"]), evidence.KindIssuer)}
	if group := notes[issuerAnnotation+"-group"]; group != "cert-manager.io" {
		issuer.Group = group
	}
	return issuer
}

// askCertManager leads a fault of a Secret on to why cert-manager has not mended it. It reports whether a fault remains.
func (h *handshake) askCertManager(f *finding, loaded loadedSecret) bool {
	// A fault that no request meets is not worth more questions.
	if f.predicts == 0 {
		if certificate := h.certificateOf(loaded); certificate != nil {
			f.fix = []diagnosis.Fix{advice(h.lasthop(argument(certificate.Ref), "-n", certificate.Namespace), "cert-manager fills that Secret. Trace its Certificate:")}
		}
		return true
	}
	listed := h.list(certificatesIn(loaded.secret.Namespace))
	certificate := h.certificateOf(loaded)
	switch {
	case certificate == nil:
		if listed && f.code == diagnosis.TLSSecretMissing {
			h.noCertificateFor(f, loaded)
		}
		return true
	case certificate.Whole() && !covers(certificate.Names, h.url.Host) && h.url.Host != anyHost && (f.code == diagnosis.TLSNameMismatch || f.strength == candidate):
		h.nameNotAskedFor(f, certificate)
		return true
	case f.code == diagnosis.TLSUntrusted && certificate.Standing.Ready != evidence.No:
		h.untrustedAuthority(f, certificate)
		return true
	case f.strength == candidate && h.isIssued(certificate):
		return true
	}
	f.fix = []diagnosis.Fix{advice(h.describeIssuance(certificate.Namespace).Command, "cert-manager should put a certificate in that Secret. Its objects say why it has not; with no recent events, see whether its pods run:")}
	deeper, found := h.issuanceFault(certificate)
	switch {
	case found && deeper.strength > candidate:
		h.blameIssuance(f, deeper, certificate)
	case found:
		f.deeper = []finding{deeper}
	case certificate.Form != evidence.Manifest:
		f.evidence = append(f.evidence, cite(certificate.Source, "%s", h.certificateState(certificate)))
	case len(h.tries) == 0 && h.writtenIn(certificate).Form == evidence.Manifest:
		h.at.unknown("cert-manager is to fill %s once the manifests are applied", loaded.secret.Title())
		return false
	}
	return true
}

// blameIssuance keeps what the finding predicts, and gives it the deeper fault.
func (h *handshake) blameIssuance(f *finding, deeper finding, certificate *evidence.ManagedCertificate) {
	state := h.certificateState(certificate)
	if certificate.Form == evidence.Manifest {
		state = certificate.Title() + " cannot be issued"
	}
	consequence := " No certificate is issued."
	if f.code == diagnosis.TLSExpired {
		consequence = " The expired certificate is not renewed."
	}
	switch {
	case f.strength == candidate: // the Secret was not seen, and may hold a good certificate from before
		f.strength = seenIf(certificate.Standing.Ready == evidence.No)
		f.proven = f.strength == seen || h.writtenIn(certificate).Form == evidence.Manifest
	case deeper.strength < f.strength:
		f.proven = true
	}
	f.code, f.strength, f.summary = deeper.code, min(f.strength, deeper.strength), deeper.summary+consequence
	f.subjects, f.evidence = slices.Concat(deeper.subjects, f.subjects), slices.Concat(deeper.evidence, f.evidence)
	f.fix, f.checks, f.deeper = deeper.fix, deeper.checks, deeper.deeper
	f.chain = append([]link{{"cert", certificate.Path(), state}}, deeper.chain...)
}

func (h *handshake) nameNotAskedFor(f *finding, certificate *evidence.ManagedCertificate) {
	host, source := h.url.Host, h.writtenIn(certificate)
	if f.strength == candidate {
		f.code, f.strength = diagnosis.TLSNameMismatch, suggested
		f.summary = fmt.Sprintf("%s, which fills Secret %s, does not ask for %s.", certificate.Title(), certificate.Secret, host)
	}
	f.subjects = append(f.subjects, certificate.Subject())
	f.evidence = append(f.evidence, cite(certificate.Source, "%s asks for %s", certificate.Title(), cmp.Or(listOf(certificate.Names, itself), "no name")))
	f.fix = []diagnosis.Fix{change(source, h.on(source.Ref, "edit"), "Add %s to the names that %s asks for. If that one is meant for other hosts, give this host a Secret of its own.", host, source.Title())}
}

// untrustedAuthority says who signed a certificate that cert-manager is content with.
func (h *handshake) untrustedAuthority(f *finding, certificate *evidence.ManagedCertificate) {
	f.fix = f.fix[:1] // cert-manager would overwrite another certificate
	ref := certificate.Issuer.From(certificate.Namespace)
	if ref.Name == "" || certificate.Issuer.Group != "" || ref.Kind != evidence.KindIssuer && ref.Kind != evidence.KindClusterIssuer {
		return
	}
	issuer, _ := lookUp(h.inquiry, &h.facts.Issuers, ref)
	if issuer == nil {
		return
	}
	switch source := h.writtenIn(certificate); issuer.Authority {
	case evidence.StagingAuthority:
		f.summary = fmt.Sprintf("The certificate for %s comes from a staging ACME server, which no client trusts.", h.url.Host)
		f.evidence = append(f.evidence, cite(issuer.Source, "%s, which signs %s, uses a staging server", issuer.Title(), certificate.Title()))
		f.fix = []diagnosis.Fix{change(source, h.on(source.Ref, "edit"), "Name an issuer that uses the production server.")}
	case evidence.OwnAuthority:
		f.evidence = append(f.evidence, cite(issuer.Source, "%s signs %s with a key of your own", issuer.Title(), certificate.Title()))
		secret := evidence.Ref{Kind: evidence.KindSecret, Namespace: certificate.Namespace, Name: certificate.Secret}
		f.fix = []diagnosis.Fix{advice(h.on(secret, "get", "-o", `jsonpath={.data.ca\.crt}`)+" | base64 -d >ca.crt", "Have the client trust that authority, as with --cacert ca.crt.")}
	}
}

// noCertificateFor explains a missing Secret that no Certificate fills.
func (h *handshake) noCertificateFor(f *finding, loaded loadedSecret) {
	owner, ref := loaded.owner, loaded.secret
	asks := annotatedIssuer(owner).Name != "" || owner.Annotations["kubernetes.io/tls-acme"] == "true"
	h.list(certificatesIn(""))
	meant, hasMeant := find(slices.Concat(h.facts.Certificates.In(ref.Namespace), h.facts.Certificates.All()), func(c *evidence.ManagedCertificate) bool {
		return c.Secret != "" && covers(c.Names, h.url.Host)
	})
	switch {
	case asks && len(loaded.hosts) == 0:
		f.fix = []diagnosis.Fix{change(owner, h.on(owner.Ref, "edit"), "List the hosts beside that Secret's name: without them cert-manager makes no Certificate.")}
	case asks:
		f.fix = []diagnosis.Fix{advice(h.on(owner.Ref, "describe"), "See that cert-manager is installed and runs. If it does, these events say why it made no Certificate:")}
		if owner.Kind == evidence.KindGateway {
			f.fix = append(f.fix, advice("", "Turn cert-manager's support for the Gateway API on: it is off by default."))
		}
	case hasMeant && meant.Namespace == ref.Namespace:
		f.fix = []diagnosis.Fix{change(owner, h.on(owner.Ref, "edit"), "Name the Secret %s, which %s fills.", meant.Secret, meant.Title())}
	case hasMeant:
		f.fix = []diagnosis.Fix{change(&meant.Meta, "", "Move %s to namespace %s: it makes its Secret in its own namespace.", meant.Title(), ref.Namespace)}
	}
	if asks {
		f.evidence = append(f.evidence, cite(owner.Source, "%s asks cert-manager for it by an annotation, but no Certificate was made", owner.Title()))
	} else if hasMeant {
		f.evidence = append(f.evidence, cite(meant.Source, "%s covers %s, and fills Secret %s/%s", meant.Title(), h.url.Host, meant.Namespace, meant.Secret))
	}
}
