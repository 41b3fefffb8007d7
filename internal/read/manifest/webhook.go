package manifest

import "github.com/lasthop/lasthop/internal/evidence"

func readWebhooks(into *evidence.Evidence, meta evidence.Meta, _ *struct{}) {
	into.Webhooks.Put(&evidence.WebhookConfiguration{Meta: meta})
}
