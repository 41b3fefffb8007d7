package trace

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// A healthy challenge complains too, until its solver runs or its record has spread.
var challengePatience = map[string]time.Duration{evidence.HTTP01: 2 * time.Minute, evidence.DNS01: 10 * time.Minute}

var issuanceKinds = []evidence.Kind{evidence.KindCertificateRequest, evidence.KindOrder, evidence.KindChallenge}

// currentIssuance returns the request for the Certificate's next revision, its Order, and the Challenge that fares worst.
// Those that were not seen are left out.
func (w *walk) currentIssuance(certificate *evidence.ManagedCertificate) (ladder []*evidence.Issuance) {
	for _, kind := range issuanceKinds {
		w.list(evidence.Listing{Kind: kind, Namespace: certificate.Namespace})
	}
	all, parent, direct := w.facts.Issuances.In(certificate.Namespace), certificate.Ref, true
	for _, kind := range issuanceKinds {
		children := where(all, func(i *evidence.Issuance) bool {
			if i.Kind != kind || isSuperseded(i, certificate) {
				return false
			}
			if direct && i.Owner.Name != "" {
				return i.Owner == parent
			}
			// With a rung missing, names are all that tie it to the Certificate.
			return w.facts.Issuances.Get(i.Owner) == nil && isMadeFor(i, parent.Name, certificate)
		})
		if direct = len(children) > 0; direct {
			next := slices.MaxFunc(children, func(a, b *evidence.Issuance) int {
				return cmp.Or(cmp.Compare(distress(a), distress(b)), a.Created.Compare(b.Created))
			})
			if ladder, parent = append(ladder, next), next.Ref; next.State == evidence.IssuanceDenied {
				break
			}
			continue
		}
		scope := evidence.Listing{Kind: kind, Namespace: certificate.Namespace}
		if w.facts.Listed(scope) {
			break
		}
		w.needs = append(w.needs, scope)
	}
	return ladder
}

// isSuperseded reports whether an issuance was for an earlier revision, issuer or object of the same name.
func isSuperseded(i *evidence.Issuance, certificate *evidence.ManagedCertificate) bool {
	otherIssuer := i.Issuer.Name != "" && certificate.Issuer.Name != "" && i.Issuer.From(i.Namespace) != certificate.Issuer.From(i.Namespace)
	otherRevision := i.Revision > 0 && certificate.Revision.Known && i.Revision != certificate.Revision.Value+1
	otherName := len(certificate.Names) > 0 && slices.ContainsFunc(i.Names, func(name string) bool {
		return !slices.Contains(certificate.Names, name) && !slices.Contains(certificate.Names, "*."+name)
	})
	return i.Deleting || otherIssuer || otherRevision || otherName || !i.Created.IsZero() && i.Created.Before(certificate.Created)
}

// isMadeFor goes by cert-manager's naming: each object adds a number to its owner's name.
func isMadeFor(i *evidence.Issuance, ancestor string, certificate *evidence.ManagedCertificate) bool {
	suffix, found := strings.CutPrefix(i.Name, ancestor+"-")
	return found && (strings.Trim(suffix, "0123456789-") == "" || len(i.Names) > 0 && len(certificate.Names) > 0)
}

// distress orders the Challenges of one Order. Of requests and Orders, the newest counts.
func distress(i *evidence.Issuance) int {
	switch {
	case i.Kind != evidence.KindChallenge, i.State == evidence.IssuanceDone:
		return 0
	case i.State == evidence.IssuanceFailed:
		return 3
	case i.Reason != "":
		return 2
	default:
		return 1
	}
}

func issuanceState(i *evidence.Issuance) string {
	switch i.State {
	case "":
		return i.Title() + " has no state"
	case evidence.IssuanceFailed:
		return i.Title() + " has failed"
	default:
		return fmt.Sprintf("%s is %s", i.Title(), i.State)
	}
}

// orderFault follows the request for a new certificate to where it is stuck.
func (w *walk) orderFault(certificate *evidence.ManagedCertificate) (finding, bool) {
	ladder := where(w.currentIssuance(certificate), func(i *evidence.Issuance) bool { return i.State != evidence.IssuanceDone })
	if len(ladder) == 0 {
		return finding{}, false
	}
	last := ladder[len(ladder)-1]
	f := finding{strength: seen, brief: issuanceState(last), subjects: []string{last.Subject()}}
	f.evidence = []observation{cite(last.Source, "%s", withReason(f.brief, last.Reason))}
	for _, rung := range ladder {
		f.chain = append(f.chain, link{"cert", rung.Path(), issuanceState(rung)})
	}
	switch {
	case last.Kind == evidence.KindChallenge:
		w.challengeFault(certificate, last, &f)
	case last.State == evidence.IssuanceFailed, last.State == evidence.IssuanceDenied, last.Setback != "":
		w.orderRefused(certificate, last, &f)
	default:
		w.leads = append(w.leads, diagnosis.Check{Where: onClient, Command: w.on(last.Ref, "describe"), Why: "shows what it waits for"})
		return f, false
	}
	if certificate.Standing.Stale {
		f.strength = candidate
	}
	return f, true
}

func (w *walk) orderRefused(certificate *evidence.ManagedCertificate, refused *evidence.Issuance, f *finding) {
	issuer, source := w.issuerOf(certificate), w.writtenIn(certificate)
	f.code, f.subjects = diagnosis.CertIssuerUnusable, append(f.subjects, issuer.Subject())
	switch {
	case refused.State == evidence.IssuanceDenied:
		f.summary = fmt.Sprintf("An approver denied the request of %s to %s.", certificate.Title(), issuer.Title())
		f.fix = []diagnosis.Fix{change(source, w.on(source.Ref, "edit"), "Ask for what the approval policy allows, or change the policy.")}
	case refused.Setback == evidence.RateLimited:
		f.summary = fmt.Sprintf("The ACME server of %s refuses %s for now: its rate limit is reached.", issuer.Title(), certificate.Title())
		f.fix = []diagnosis.Fix{advice("", "Wait until the time in its message, or restore the Secret from a backup. Deleting the Certificate does not help.")}
	case refused.Setback == evidence.NameRejected:
		f.summary = fmt.Sprintf("The ACME server of %s will not sign a name of %s.", issuer.Title(), certificate.Title())
		f.fix = []diagnosis.Fix{change(source, w.on(source.Ref, "edit"), "Ask only for names in a public domain, or use a CA issuer of your own.")}
	case refused.Setback == evidence.NoSolver:
		f.summary = fmt.Sprintf("%s has no solver for a name of %s.", issuer.Title(), certificate.Title())
		f.fix = []diagnosis.Fix{change(&issuer.Meta, w.on(issuer.Ref, "edit"), "Add a solver whose selector takes the name. A wildcard needs a dns01 solver.")}
	default:
		f.summary = fmt.Sprintf("%s did not sign %s.", issuer.Title(), certificate.Title())
		f.fix = []diagnosis.Fix{advice(w.on(refused.Ref, "describe"), "Mend what the issuer complains of. cert-manager waits an hour or more before it tries again, unless you run cmctl renew.")}
		// An Order fails with its Challenge, which is then removed.
		if refused.Kind == evidence.KindOrder && refused.Reason == "" {
			f.code, f.strength = diagnosis.CertChallengeFailing, suggested
			f.summary = fmt.Sprintf("The ACME server did not accept a challenge for %s.", certificate.Title())
		} else if len(w.needs) > 0 && refused.Kind == evidence.KindCertificateRequest {
			f.strength = candidate // its Order may say more
		}
	}
}

// issuerOf has only its name if it was not seen.
func (w *walk) issuerOf(certificate *evidence.ManagedCertificate) *evidence.Issuer {
	ref := certificate.Issuer.From(certificate.Namespace)
	return cmp.Or(w.facts.Issuers.Get(ref), &evidence.Issuer{Meta: evidence.Meta{Ref: ref}})
}
