package manifest

import (
	"cmp"
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

type secretBody struct {
	Type       string            `json:"type"`
	Data       map[string]string `json:"data"`
	StringData map[string]string `json:"stringData"`
}

// value is nil for a key that is absent. A value that is no base64 was blanked by someone, and is kept as it is.
func (b *secretBody) value(key string) []byte {
	text := cmp.Or(b.StringData[key], b.Data[key])
	if text == "" {
		return nil
	}
	if decoded, err := base64.StdEncoding.DecodeString(text); err == nil && b.StringData[key] == "" {
		return decoded
	}
	return []byte(text)
}

func readSecret(into *evidence.Evidence, meta evidence.Meta, body *secretBody) {
	secret := &evidence.Secret{Meta: meta}
	into.Secrets.Put(secret)
	if body.Type == releaseSecretType {
		_ = StoredRelease(into, meta, body.value("release")) // in a file, one that cannot be read was blanked
		return
	}
	certificate, key := body.value("tls.crt"), body.value("tls.key")
	block, _ := pem.Decode(certificate)
	if block != nil {
		if leaf, err := x509.ParseCertificate(block.Bytes); err == nil {
			secret.Certificate = recognise.Certificate(leaf)
		}
	}
	// People blank a Secret's values before they share it, so only the API server's word proves a defect.
	if meta.Source.Name != evidence.FromAPI {
		return
	}
	switch _, err := tls.X509KeyPair(certificate, key); {
	case certificate == nil:
		secret.Defect = "has no tls.crt"
	case key == nil:
		secret.Defect = "has no tls.key"
	case secret.Certificate == nil:
		secret.Defect = "has a tls.crt that is no PEM certificate"
	case err != nil:
		secret.Defect = "has a tls.key that does not belong to its certificate"
	}
}
