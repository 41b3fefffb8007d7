package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"

	"github.com/lasthop/lasthop/diagnosis"
)

// upstreamFolder holds other projects' test data, which is read where it lies.
const upstreamFolder = "../../../shared/upstream"

func upstream(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(upstreamFolder, name))
	if errors.Is(err, os.ErrNotExist) {
		t.Skip("needs the conformance data in", upstreamFolder)
	} else if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

type upstreamObject map[string]any

func (o upstreamObject) path() string {
	metadata, _ := o["metadata"].(upstreamObject)
	return fmt.Sprint(metadata["namespace"], "/", metadata["name"])
}

func objectsIn(t *testing.T, documents string) []upstreamObject {
	t.Helper()
	var objects []upstreamObject
	for decoder := yaml.NewDecoder(strings.NewReader(documents)); ; {
		var object upstreamObject
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		} else if err != nil {
			t.Fatal(err)
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// listingOf writes objects as a transcript that shows all of their kinds, so that any other is known not to exist.
func listingOf(t *testing.T, kinds string, objects []upstreamObject) string {
	t.Helper()
	list, err := json.MarshalIndent(map[string]any{"apiVersion": "v1", "kind": "List", "items": objects}, "", "    ")
	if err != nil {
		t.Fatal(err)
	}
	return write(t, "cluster.txt", fmt.Sprintf("$ kubectl get %s -A -o json\n%s\n", kinds, list))
}

func reportOf(t *testing.T, args ...string) diagnosis.Report {
	t.Helper()
	return run(append(args, "-o", "json")...).report(t)
}

// wantServedBy demands that the path ends at one Service, NAMESPACE/NAME, with no fault on the way.
func wantServedBy(t *testing.T, report diagnosis.Report, service string) {
	t.Helper()
	var behind []string
	for _, hop := range report.Path {
		if name, _, _ := strings.Cut(hop.Subject, ":"); hop.Hop == "service" {
			behind = append(behind, name)
		} else if hop.Hop == "ingress" || hop.Hop == "gateway" {
			behind = nil
		}
	}
	if !slices.Equal(behind, []string{service}) || len(report.Causes) > 0 || len(report.Warnings) > 0 {
		t.Errorf("the request goes to %v, want %s with no fault: %+v", behind, service, report)
	}
}

func wantStoppedBy(t *testing.T, report diagnosis.Report, codes ...diagnosis.Code) {
	t.Helper()
	if len(report.Causes) == 0 || !slices.Contains(codes, report.Causes[0].Code) {
		t.Errorf("want the first cause to be one of %v: %+v", codes, report)
	}
}
