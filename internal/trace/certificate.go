package trace

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// traceCertificate goes from a Certificate to what keeps it from being issued.
func (in *inquiry) traceCertificate(ref evidence.Ref) ([]*walk, error) {
	certificate, absent := lookUp(in, &in.facts.Certificates, ref)
	if absent {
		return nil, absentError(ref)
	}
	if certificate == nil {
		return in.unseenObject("cert", ref), nil
	}
	w := in.newWalk(evidence.URL{})
	at := w.step("cert", ref.Path())
	at.unknown("%s", w.certificateState(certificate))
	good := w.isIssued(certificate)
	if good {
		at.status, w.judged = diagnosis.StatusOK, true
		if name, found := find(certificate.Names, func(name string) bool { return name != "" && name[0] != '*' }); found {
			w.followUps = []diagnosis.Check{{Where: onClient, Command: w.lasthop("https://" + name), Why: "shows whether this certificate is the one that is served"}}
		}
	}
	f, found := w.issuanceFault(certificate)
	switch {
	case found && good: // it is the next renewal that will fail
		f.summary += fmt.Sprintf(" %s is still good, but cannot be renewed.", certificate.Title())
		w.add(w.step(f.chain[len(f.chain)-1].hop, f.chain[len(f.chain)-1].subject), f)
	case found:
		f.predicts, f.brief = anyFailure, at.detail
		f.proven = f.proven || certificate.Standing.Ready == evidence.No
		w.add(at, f)
	case certificate.Form == evidence.Manifest && len(w.needs)+len(w.leads) == 0:
		at.ok("%s names an issuer that exists; its status was not seen", certificate.Title())
		w.judged = true
	case !good && len(w.needs)+len(w.leads) == 0:
		w.leads = append(w.leads, w.describeIssuance(ref.Namespace))
	}
	return []*walk{w}, nil
}

func (w *walk) isPast(certificate *evidence.ManagedCertificate) bool {
	return !certificate.NotAfter.IsZero() && certificate.NotAfter.Before(w.facts.Now)
}

// isIssued does not take Ready at its word: that stays true for ever once cert-manager has stopped.
func (w *walk) isIssued(certificate *evidence.ManagedCertificate) bool {
	return certificate.Standing.Ready == evidence.Yes && !w.isPast(certificate)
}

func (w *walk) certificateState(certificate *evidence.ManagedCertificate) string {
	title := certificate.Title()
	switch standing := certificate.Standing; {
	case w.isPast(certificate):
		return fmt.Sprintf("%s expired on %s", title, day(certificate.NotAfter))
	case standing.Stale:
		return title + " was changed after cert-manager last looked at it"
	case standing.Ready == evidence.No:
		return withReason(title+" is not ready", standing.Message)
	case standing.Ready == evidence.Yes && !certificate.NotAfter.IsZero():
		return fmt.Sprintf("%s is ready, and valid until %s", title, day(certificate.NotAfter))
	case standing.Ready == evidence.Yes:
		return title + " is ready"
	case certificate.Form == evidence.Stored:
		return title + " has no status: cert-manager has not looked at it"
	default:
		return "the status of " + title + " was not seen"
	}
}

func withReason(statement, reason string) string {
	if reason == "" {
		return statement
	}
	return statement + ": " + reason
}

func (w *walk) describeIssuance(namespace string) diagnosis.Check {
	return diagnosis.Check{
		Where: onClient, Command: w.kubectl(namespace, "describe", "certificates,certificaterequests,orders,challenges"),
		Why: "shows how far cert-manager got. With no recent events, see whether its pods run",
	}
}

// issuanceFault finds the deepest reason why a Certificate gets no new certificate. It predicts nothing yet.
// Its chain is never empty, and starts beneath the Certificate.
func (w *walk) issuanceFault(certificate *evidence.ManagedCertificate) (finding, bool) {
	wanted := !w.isIssued(certificate) || certificate.Issuing
	f, found := w.issuerFault(certificate)
	if wanted && certificate.Form != evidence.Manifest && (!found || f.strength == candidate) {
		if deeper, stuck := w.orderFault(certificate); stuck {
			f, found = deeper, true
		}
	}
	if !found {
		return f, false
	}
	f.subjects = append(f.subjects, certificate.Subject())
	if wanted && certificate.Form != evidence.Manifest {
		f.evidence = append(f.evidence, cite(certificate.Source, "%s", w.certificateState(certificate)))
	}
	return f, true
}

func (w *walk) issuerFault(certificate *evidence.ManagedCertificate) (finding, bool) {
	named := certificate.Issuer
	ref := named.From(certificate.Namespace)
	switch {
	case named.Name == "":
		w.need(evidence.Just(certificate.Ref))
		return finding{}, false
	case named.Group != "":
		w.leads = append(w.leads, diagnosis.Check{
			Where: onClient, Command: w.kubectl(ref.Namespace, "describe", ref.Kind.Singular()+"."+named.Group+"/"+ref.Name),
			Why: "shows the state of this external issuer, which is not evaluated",
		})
		return finding{}, false
	}
	f := finding{
		code: diagnosis.CertIssuerUnusable, strength: seen, subjects: []string{ref.Subject()},
		evidence: []observation{cite(certificate.Source, "%s names %s", certificate.Title(), ref.Title())},
	}
	var issuer *evidence.Issuer
	absent := true // cert-manager's own group has no other kind, and a missing group means its own
	if ref.Kind == evidence.KindIssuer || ref.Kind == evidence.KindClusterIssuer {
		issuer, absent = lookUp(w.inquiry, &w.facts.Issuers, ref)
	}
	switch {
	case issuer == nil:
		return w.issuerAbsent(certificate, f, absent)
	case issuer.Standing.Ready != evidence.No:
		return f, false
	}
	state := withReason(issuer.Title()+" is not ready", cmp.Or(issuer.Standing.Message, issuer.Standing.Reason))
	f.brief = issuer.Title() + " is not ready"
	f.summary = fmt.Sprintf("%s is not ready, so it signs nothing for %s.", issuer.Title(), certificate.Title())
	f.evidence, f.chain = append(f.evidence, cite(issuer.Source, "%s", state)), []link{{"cert", ref.Path(), f.brief}}
	f.fix = []diagnosis.Fix{change(&issuer.Meta, w.on(ref, "edit"), "Mend what its status complains of.")}
	if ref.Kind == evidence.KindClusterIssuer {
		f.fix[0].Text += " A ClusterIssuer reads its Secrets from cert-manager's own namespace."
	}
	return f, true
}

// issuerAbsent judges a reference that leads to nothing that was seen. Without a listing, only a namesake makes it a fault.
func (w *walk) issuerAbsent(certificate *evidence.ManagedCertificate, f finding, absent bool) (finding, bool) {
	ref := certificate.Issuer.From(certificate.Namespace)
	if absent {
		w.list(evidence.Listing{Kind: evidence.KindClusterIssuer})
		w.list(evidence.Listing{Kind: evidence.KindIssuer})
	}
	all := w.facts.Issuers.All()
	usable := where(all, func(i *evidence.Issuer) bool { return i.Namespace == "" || i.Namespace == certificate.Namespace })
	namesake, hasNamesake := find(slices.Concat(usable, all), func(i *evidence.Issuer) bool { return i.Name == ref.Name })
	otherKind := hasNamesake && slices.Contains(usable, namesake)
	if !absent && (!otherKind || w.isIssued(certificate) || w.refused(evidence.Just(ref))) {
		w.need(evidence.Just(ref))
		return f, false
	}
	f.strength, f.proven, f.brief = seenIf(absent), !absent, ref.Title()+" does not exist"
	if !absent {
		f.brief, f.checks = ref.Title()+" was not seen", w.checksFor([]evidence.Question{evidence.Just(ref)})
	}
	f.summary = fmt.Sprintf("%s names %s, which does not exist.", certificate.Title(), ref.Title())
	f.chain = []link{{"cert", ref.Path(), f.brief}}
	f.fix = []diagnosis.Fix{advice(w.kubectl(certificate.Namespace, "get", "issuers,clusterissuers"), "Create that issuer, or name one of these:")}
	if hasNamesake {
		f.evidence = append(f.evidence, cite(namesake.Source, "%s exists", namesake.Title()))
	}
	switch near, hasNear := find(usable, func(i *evidence.Issuer) bool { return resembles(i.Name, ref.Name) }); {
	case otherKind:
		f.summary = fmt.Sprintf("%s asks for the %s %s, but %s is of the kind %s.", certificate.Title(), ref.Kind, ref.Name, ref.Name, namesake.Kind)
		if certificate.Issuer.Kind == "" {
			f.summary += " With no kind, an issuerRef means an Issuer in its own namespace."
		}
		f.fix = []diagnosis.Fix{w.useIssuer(certificate, namesake)}
	case hasNamesake:
		f.summary += fmt.Sprintf(" %s serves only its own namespace.", namesake.Title())
		f.fix = []diagnosis.Fix{advice("", "Create the Issuer in namespace %s too, or make it a ClusterIssuer and name it as one.", certificate.Namespace)}
	case hasNear:
		f.fix = append([]diagnosis.Fix{w.useIssuer(certificate, near)}, f.fix...)
	}
	return f, true
}

// The annotations from which cert-manager makes a Certificate for an Ingress or a Gateway.
const (
	issuerAnnotation        = "cert-manager.io/issuer"
	clusterIssuerAnnotation = "cert-manager.io/cluster-issuer"
)

// writtenIn is the object in which a Certificate is changed: cert-manager undoes a change to one that it made itself.
func (w *walk) writtenIn(certificate *evidence.ManagedCertificate) *evidence.Meta {
	switch owner := certificate.Owner; owner.Kind {
	case evidence.KindIngress:
		if ingress := w.facts.Ingresses.Get(owner); ingress != nil {
			return &ingress.Meta
		}
		return &evidence.Meta{Ref: owner}
	case evidence.KindGateway:
		return &evidence.Meta{Ref: owner}
	default:
		return &certificate.Meta
	}
}

func (w *walk) useIssuer(certificate *evidence.ManagedCertificate, issuer *evidence.Issuer) diagnosis.Fix {
	source := w.writtenIn(certificate)
	if source.Kind == evidence.KindCertificate {
		return change(source, w.set(source.Ref, "/spec/issuerRef", evidence.IssuerRef{Name: issuer.Name, Kind: issuer.Kind}), "Name %s in its issuerRef, with the kind.", issuer.Title())
	}
	right, wrong := issuerAnnotation, clusterIssuerAnnotation
	if issuer.Kind == evidence.KindClusterIssuer {
		right, wrong = wrong, right
	}
	return change(source, w.on(source.Ref, "annotate", "--overwrite", right+"="+issuer.Name, wrong+"-"), "Name %s in the annotation %s of %s.", issuer.Title(), right, source.Title())
}
