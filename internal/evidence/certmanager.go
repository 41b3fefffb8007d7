package evidence

// ManagedCertificate is an object of the kind Certificate.
type ManagedCertificate struct{ Meta }

// Issuer is an object of the kind Issuer.
type Issuer struct{ Meta }

// Issuance is an object of the kind CertificateRequest.
type Issuance struct{ Meta }
