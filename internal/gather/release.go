package gather

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/manifest"
)

// recordsPerPage keeps few of Helm's records, of up to 1 MiB each, in memory at a time.
const recordsPerPage = "10"

func (c *Cluster) answerAboutReleases(ctx context.Context, question evidence.Question, into *evidence.Evidence) error {
	switch q := question.(type) {
	case evidence.StoredRelease:
		return c.storedRelease(ctx, q.Release, into)
	case evidence.Handshake:
		return c.shakeHands(ctx, q, into)
	default:
		return fmt.Errorf("no way is known to find %s", question.Topic())
	}
}

// storedRelease looks in Secrets, and then in the ConfigMaps of Helm's other driver.
func (c *Cluster) storedRelease(ctx context.Context, release evidence.Ref, into *evidence.Evidence) error {
	record, err := c.latestRecord(ctx, evidence.KindSecret, release)
	if record == nil && (err == nil || hasStatus(err, http.StatusForbidden)) {
		record, _ = c.latestRecord(ctx, evidence.KindConfigMap, release) // few use that driver, so its failure changes nothing
	}
	if record != nil {
		return manifest.StoredRelease(into, evidence.Meta{Ref: release, Source: evidence.Source{Name: evidence.FromAPI}}, record)
	}
	if err == nil {
		into.Listings = append(into.Listings, evidence.Just(release))
	}
	return err
}

type recordPage struct {
	Kind     string
	Metadata struct{ Continue string }
	Items    []struct {
		Metadata struct{ Labels map[string]string }
		Data     struct{ Release string }
	}
}

// latestRecord is nil if there is none. Superseded revisions, which most are, stay on the server.
func (c *Cluster) latestRecord(ctx context.Context, kind evidence.Kind, release evidence.Ref) ([]byte, error) {
	query := url.Values{"limit": {recordsPerPage}, "labelSelector": {"owner=helm,status!=superseded,name=" + release.Name}}
	var record []byte
	for latest := 0; ; {
		var page recordPage
		err := c.call(ctx, c.url(query, "api", "v1", "namespaces", release.Namespace, kind.Plural()), nil, func(body io.Reader) error {
			if json.NewDecoder(body).Decode(&page) != nil || page.Kind != string(kind)+"List" {
				return fmt.Errorf("%s does not answer as an API server does", c.server.Host)
			}
			return nil
		})
		if err != nil {
			return nil, err
		}
		for _, item := range page.Items {
			if revision, _ := strconv.Atoi(item.Metadata.Labels["version"]); revision > latest {
				latest, record = revision, []byte(item.Data.Release)
			}
		}
		if page.Metadata.Continue == "" {
			break
		}
		query.Set("continue", page.Metadata.Continue)
	}
	if kind == evidence.KindSecret && record != nil {
		return base64.StdEncoding.AppendDecode([]byte{}, record)
	}
	return record, nil
}
