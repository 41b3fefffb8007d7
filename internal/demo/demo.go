// Package demo holds bundles that were saved on the test cluster, each named after the fault that was injected.
package demo

import (
	"bytes"
	"embed"
	"fmt"
	"strings"

	"github.com/lasthop/lasthop/internal/bundle"
)

// Default is the demo that runs when none is named.
const Default = "desktop-forwarder"

//go:embed bundles/*.json
var bundles embed.FS

// Names lists the demos, sorted.
func Names() []string {
	entries, _ := bundles.ReadDir("bundles") // embedded, so it is there
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = strings.TrimSuffix(entry.Name(), ".json")
	}
	return names
}

// Open returns a demo's bundle.
func Open(name string) (*bundle.Bundle, error) {
	content, err := bundles.ReadFile("bundles/" + name + ".json")
	if err != nil {
		return nil, fmt.Errorf("unknown demo %q: there are %s", name, strings.Join(Names(), ", "))
	}
	return bundle.Decode(bytes.NewReader(content))
}
