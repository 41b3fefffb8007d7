package cli

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/judge"
)

// captureFolder holds the output of standard commands on the test cluster, one archive for each injected fault.
const captureFolder = "../../../shared/captures"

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
			run(append(want.Args, "-f", stem+".tar.gz", "-o", "json")...).judge(t, want.Want)
		})
	}
}
