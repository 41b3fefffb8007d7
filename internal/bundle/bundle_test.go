package bundle

import (
	"bytes"
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Saving what was opened gives the same document only if no field was lost on the way.
func TestEveryReleasedFormatOpensWhole(t *testing.T) {
	files, _ := filepath.Glob("testdata/v*.json")
	if len(files) < Version {
		t.Fatalf("testdata has %d bundles for %d versions", len(files), Version)
	}
	for _, name := range files {
		original := content(t, name)
		opened, err := Decode(bytes.NewReader(original))
		if err != nil {
			t.Fatalf("%s: %v", name, err)
		}
		again := filepath.Join(t.TempDir(), "again.json")
		if err := Save(again, opened.Target, opened.Evidence); err != nil {
			t.Fatal(err)
		}
		var before, after any
		if json.Unmarshal(original, &before) != nil || json.Unmarshal(content(t, again), &after) != nil {
			t.Fatal("no JSON")
		}
		if diff := cmp.Diff(before, after); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
	}
}

func content(t *testing.T, name string) []byte {
	t.Helper()
	data, err := os.ReadFile(name)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestSaveLeavesOneFile(t *testing.T) {
	folder := t.TempDir()
	for range 2 {
		if err := Save(filepath.Join(folder, "run.tar.gz"), evidence.Target{}, &evidence.Evidence{}); err != nil {
			t.Fatal(err)
		}
	}
	if entries, _ := os.ReadDir(folder); len(entries) != 1 {
		t.Errorf("the folder holds %v", entries)
	}
}
