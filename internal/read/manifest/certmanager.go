package manifest

import "github.com/lasthop/lasthop/internal/evidence"

func readCertificate(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Certificates.Put(&evidence.ManagedCertificate{Meta: meta})
}

func readIssuer(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Issuers.Put(&evidence.Issuer{Meta: meta})
}

func readIssuance(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Issuances.Put(&evidence.Issuance{Meta: meta})
}
