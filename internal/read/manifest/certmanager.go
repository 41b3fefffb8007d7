package manifest

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/redact"
)

// standings are an object's conditions.
type standings []struct {
	Type, Status, Reason, Message string
	ObservedGeneration            int
}

// of returns one condition, with Ready for its status.
func (s standings) of(conditionType string, generation int) evidence.Standing {
	for _, c := range s {
		switch {
		case c.Type != conditionType:
		case c.ObservedGeneration > 0 && c.ObservedGeneration < generation:
			return evidence.Standing{Stale: true}
		case c.Status == "True", c.Status == "False":
			return evidence.Standing{Ready: evidence.TruthOf(c.Status == "True"), Reason: c.Reason, Message: withoutKeys(c.Message)}
		}
	}
	return evidence.Standing{}
}

var (
	// What follows these is a key authorization, a TXT record, a page's body or a header.
	quotesAnswer = regexp.MustCompile(`(?s)(when querying endpoint|did not match this challenge|Incorrect TXT record|invalid header field value).*`)
	longWord     = regexp.MustCompile(`[\w+=-]{20,}`)
	randomLetter = regexp.MustCompile(`[A-Z].*[A-Z].*\d|\d.*[A-Z].*[A-Z]|[0-9a-f]{20}|[0-9a-f-]{36}|(?:[A-Z][^A-Z]*){8}`)
)

// withoutKeys also removes the words that look random: a DNS provider's error may repeat the credential that it refuses.
func withoutKeys(message string) string {
	return redact.Text(longWord.ReplaceAllStringFunc(quotesAnswer.ReplaceAllString(message, "$1"), func(word string) string {
		if randomLetter.MatchString(word) {
			return redact.Mark
		}
		return word
	}))
}

func ownGroup(ref evidence.IssuerRef) evidence.IssuerRef {
	if ref.Group == "cert-manager.io" {
		ref.Group = ""
	}
	return ref
}

type certificateBody struct {
	Metadata struct{ Generation int }
	Spec     struct {
		SecretName, CommonName string
		DNSNames, IPAddresses  []string
		IssuerRef              evidence.IssuerRef
	}
	Status struct {
		Conditions standings
		Revision   int
		NotAfter   moment
	}
}

func readCertificate(into *evidence.Evidence, meta evidence.Meta, body *certificateBody) {
	spec, status := &body.Spec, &body.Status
	issuing := status.Conditions.of("Issuing", 0)
	certificate := &evidence.ManagedCertificate{
		Meta: meta, Secret: spec.SecretName, Names: slices.Concat(spec.DNSNames, spec.IPAddresses), Issuer: ownGroup(spec.IssuerRef),
		Standing: status.Conditions.of("Ready", body.Metadata.Generation), Issuing: issuing.Ready == evidence.Yes || issuing.Reason == "Failed",
		Revision: evidence.Maybe[int]{Value: status.Revision, Known: len(status.Conditions) > 0}, NotAfter: status.NotAfter.UTC(),
	}
	// An ACME server makes a name of the common name too.
	if strings.Contains(spec.CommonName, ".") && !slices.Contains(certificate.Names, spec.CommonName) {
		certificate.Names = append(certificate.Names, spec.CommonName)
	}
	into.Certificates.Put(certificate)
}

type issuerBody struct {
	Metadata struct{ Generation int }
	Spec     struct {
		ACME           struct{ Server string }
		CA, SelfSigned *struct{}
	}
	Status struct{ Conditions standings }
}

func readIssuer(into *evidence.Evidence, meta evidence.Meta, body *issuerBody) {
	issuer := &evidence.Issuer{Meta: meta, Standing: body.Status.Conditions.of("Ready", body.Metadata.Generation)}
	switch spec := &body.Spec; {
	case strings.Contains(spec.ACME.Server, "://acme-staging"):
		issuer.Authority = evidence.StagingAuthority
	case spec.CA != nil, spec.SelfSigned != nil:
		issuer.Authority = evidence.OwnAuthority
	}
	into.Issuers.Put(issuer)
}

type issuanceBody struct {
	Metadata struct{ Annotations map[string]string }
	Spec     struct {
		IssuerRef                 evidence.IssuerRef
		DNSNames                  []string
		DNSName, Type, Token, Key string
	}
	Status struct {
		Conditions    standings
		State, Reason string
	}
}

var acmeStates = map[string]evidence.IssuanceState{
	"pending": evidence.IssuancePending, "processing": evidence.IssuancePending, "ready": evidence.IssuancePending,
	"valid":   evidence.IssuanceDone,
	"invalid": evidence.IssuanceFailed, "expired": evidence.IssuanceFailed, "errored": evidence.IssuanceFailed,
}

var (
	acmeToken       = regexp.MustCompile(`^[\w-]+$`)
	challengeStatus = regexp.MustCompile(`wrong status code '(\d{3})'|Invalid response from \S+(?: \[\S+\])?: (\d{3})\b`)
)

// The first that matches counts. Some are cert-manager's own words, and some the ACME server's.
var setbacks = []struct {
	setback evidence.Setback
	// solver is empty if it holds for any, and for an Order.
	solver  string
	pattern *regexp.Regexp
}{
	{evidence.RateLimited, "", regexp.MustCompile(`error:rateLimited`)},
	{evidence.NameRejected, "", regexp.MustCompile(`error:rejectedIdentifier`)},
	{evidence.NoSolver, "", regexp.MustCompile(`valid solver configuration|no configured challenge solvers`)},
	{evidence.ForbiddenByCAA, "", regexp.MustCompile(`error:caa|CAA record`)},
	{evidence.ChallengeWrongStatus, evidence.HTTP01, challengeStatus},
	{evidence.ChallengeWrongAnswer, evidence.HTTP01, regexp.MustCompile(`did not get expected response|did not match this challenge`)},
	{evidence.ChallengeUnresolved, evidence.HTTP01, regexp.MustCompile(`dial tcp: lookup |NXDOMAIN|no valid A records`)},
	{evidence.ChallengeRefused, evidence.HTTP01, regexp.MustCompile(`(?i)connection refused`)},
	{evidence.ChallengeLost, evidence.HTTP01, regexp.MustCompile(`(?i)i/o timeout|timed out|deadline exceeded|Timeout during connect|no route to host`)},
	{evidence.RecordNotPropagated, evidence.DNS01, regexp.MustCompile(`not yet propagated`)},
	{evidence.SolverSecretMissing, evidence.DNS01, regexp.MustCompile(`(?i)secrets? "[^"]*" not found|not found in secret`)},
	{evidence.ZoneNotFound, evidence.DNS01, regexp.MustCompile(`(?i)zone \S+ not found|(?:found no|no matching \w+|could not find the|no) (?:hosted ?|managed ?)?zones?\b`)},
	{evidence.ProviderRefuses, evidence.DNS01, regexp.MustCompile(`(?i)AccessDenied|unauthori[sz]ed|forbidden|authentication|InvalidClientTokenId|invalid (?:request headers|access token)`)},
}

func readIssuance(into *evidence.Evidence, meta evidence.Meta, body *issuanceBody) {
	spec, status := &body.Spec, &body.Status
	issuance := &evidence.Issuance{Meta: meta, Issuer: ownGroup(spec.IssuerRef), Names: spec.DNSNames, State: acmeStates[status.State], Solver: strings.ToUpper(spec.Type)}
	issuance.Revision, _ = strconv.Atoi(body.Metadata.Annotations["cert-manager.io/certificate-revision"])
	if spec.DNSName != "" {
		issuance.Names = []string{spec.DNSName}
	}
	if issuance.Solver == evidence.HTTP01 && acmeToken.MatchString(spec.Token) {
		issuance.Token = spec.Token
	}
	reason := status.Reason
	if spec.Key != "" {
		reason = strings.ReplaceAll(reason, spec.Key, redact.Mark)
	}
	if meta.Kind == evidence.KindCertificateRequest {
		issuance.State, reason = requestState(status.Conditions)
	}
	issuance.Reason = withoutKeys(reason)
	for _, known := range setbacks {
		if cmp.Or(known.solver, issuance.Solver) == issuance.Solver && known.pattern.MatchString(reason) {
			issuance.Setback = known.setback
			break
		}
	}
	if match := challengeStatus.FindStringSubmatch(reason); match != nil {
		issuance.Status, _ = strconv.Atoi(match[1] + match[2])
	}
	into.Issuances.Put(issuance)
}

func requestState(conditions standings) (state evidence.IssuanceState, reason string) {
	ready, denied, invalid := conditions.of("Ready", 0), conditions.of("Denied", 0), conditions.of("InvalidRequest", 0)
	switch {
	case denied.Ready == evidence.Yes:
		return evidence.IssuanceDenied, denied.Message
	case invalid.Ready == evidence.Yes:
		return evidence.IssuanceFailed, invalid.Message
	case ready.Ready == evidence.Yes:
		return evidence.IssuanceDone, ""
	case ready.Reason == "Failed":
		return evidence.IssuanceFailed, ready.Message
	case ready.Ready == evidence.No:
		return evidence.IssuancePending, ready.Message
	default:
		return "", ""
	}
}
