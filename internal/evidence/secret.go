package evidence

import "time"

// Secret holds the public half of a TLS Secret, and nothing of any other.
type Secret struct {
	Meta
	Certificate *Certificate `json:"certificate,omitempty"`
	// Defect says why the Secret cannot serve TLS.
	Defect string `json:"defect,omitempty"`
}

// Certificate is a server's own certificate.
type Certificate struct {
	Subject string `json:"subject,omitempty"`
	Issuer  string `json:"issuer,omitempty"`
	// Names is empty where a transcript does not show them.
	Names     []string  `json:"names,omitempty"`
	NotBefore time.Time `json:"notBefore,omitzero"`
	NotAfter  time.Time `json:"notAfter,omitzero"`
	// Placeholder marks the certificate that a controller makes up when it has none for the host.
	Placeholder bool `json:"placeholder,omitempty"`
}
