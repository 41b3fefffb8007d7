package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/judge"
)

// captureFolder holds the output of standard commands on the test cluster, one archive for each injected fault.
const captureFolder = "../../../shared/captures"

// outOfSight are the faults in a route of another kind. They must be undetermined, and not misnamed.
var outOfSight = []string{"route-in-other-namespace"}

func TestCaptures(t *testing.T) {
	wants, _ := filepath.Glob(filepath.Join(captureFolder, "*.want.json"))
	if len(wants) == 0 {
		t.Skip("needs the captures in", captureFolder)
	}
	for _, file := range wants {
		stem := strings.TrimSuffix(file, ".want.json")
		t.Run(filepath.Base(stem), func(t *testing.T) {
			var want struct {
				judge.Want
				Args []string `json:"args"`
			}
			content, err := os.ReadFile(file)
			if err == nil {
				err = json.Unmarshal(content, &want)
			}
			if err != nil {
				t.Fatal(err)
			}
			want.OutOfSight = slices.Contains(outOfSight, filepath.Base(stem))
			run(append(want.Args, "-f", stem+".tar.gz", "-o", "json")...).judge(t, want.Want)
		})
	}
}
