package manifest

import (
	"cmp"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"net/url"

	"github.com/lasthop/lasthop/internal/evidence"
)

type webhooksBody struct {
	APIVersion string `json:"apiVersion"`
	Webhooks   []struct {
		Name          string `json:"name"`
		FailurePolicy string `json:"failurePolicy"`
		ClientConfig  struct {
			URL      string `json:"url"`
			CABundle string `json:"caBundle"`
			Service  *struct {
				Namespace, Name string
				Port            int
			} `json:"service"`
		} `json:"clientConfig"`
	} `json:"webhooks"`
}

// readWebhooks keeps only the host and port of a URL: its path may be what authenticates the API server.
func readWebhooks(into *evidence.Evidence, meta evidence.Meta, body *webhooksBody) {
	var webhooks []evidence.Webhook
	ignoredByDefault := body.APIVersion == "admissionregistration.k8s.io/v1beta1"
	for _, raw := range body.Webhooks {
		client := raw.ClientConfig
		webhook := evidence.Webhook{Name: raw.Name, Bundle: caBundle(meta, client.CABundle), Ignored: raw.FailurePolicy == "Ignore" || raw.FailurePolicy == "" && ignoredByDefault}
		if service := client.Service; service != nil && service.Name != "" && service.Namespace != "" {
			webhook.Service = evidence.Ref{Kind: evidence.KindService, Namespace: service.Namespace, Name: service.Name}
			webhook.Host, webhook.Port = service.Name+"."+service.Namespace+".svc", cmp.Or(service.Port, evidence.DefaultPort(evidence.HTTPS))
		} else if parsed, err := url.Parse(client.URL); err == nil {
			to := evidence.URLOf(parsed)
			webhook.Host, webhook.Port = to.Host, to.Port
		}
		webhooks = append(webhooks, webhook)
	}
	into.Webhooks.Put(&evidence.WebhookConfiguration{Meta: meta, Webhooks: evidence.Known(webhooks)})
}

// caBundle keeps certificates and nothing else: people paste keys into it. They also blank it before they share a file.
func caBundle(meta evidence.Meta, encoded string) evidence.CABundle {
	var bundle evidence.CABundle
	rest, _ := base64.StdEncoding.DecodeString(encoded)
	for block, rest := pem.Decode(rest); block != nil; block, rest = pem.Decode(rest) {
		if certificate, err := x509.ParseCertificate(block.Bytes); err == nil && block.Type == "CERTIFICATE" {
			bundle.Certificates, bundle.Subjects = append(bundle.Certificates, certificate.Raw), append(bundle.Subjects, certificate.Subject.String())
		}
	}
	bundle.Empty = encoded == "" && meta.Form == evidence.Stored
	bundle.Unusable = encoded != "" && len(bundle.Certificates) == 0 && meta.Source.Name == evidence.FromAPI
	return bundle
}
