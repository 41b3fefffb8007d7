package manifest

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
)

func TestStoredReleaseRefusesWhatItCannotRead(t *testing.T) {
	pack := func(text string) string {
		var packed bytes.Buffer
		writer := gzip.NewWriter(&packed)
		_, _ = writer.Write([]byte(text))
		_ = writer.Close()
		return base64.StdEncoding.EncodeToString(packed.Bytes())
	}
	sound := pack(`{"name": "a", "manifest": "- [broken"}`)
	for name, record := range map[string]string{
		"sound": sound, "empty": "", "blanked": "***", "cut": sound[:24], "no object": pack("[1]"),
		"too large": pack(`{"name": "a", "notes": "` + strings.Repeat("x", maxRelease) + `"}`),
	} {
		var facts evidence.Evidence
		err := StoredRelease(&facts, evidence.Meta{}, []byte(record))
		if read := name == "sound"; (err == nil) != read || facts.Releases.IsZero() == read {
			t.Errorf("%s: %v", name, err)
		}
	}
}
