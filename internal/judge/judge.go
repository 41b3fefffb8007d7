// Package judge holds a report against a known answer, for the tests of all packages.
package judge

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
)

// Want is the known answer to one case.
type Want struct {
	// Cause is the true one, and empty if the system is healthy. AlsoOK are as good.
	Cause  diagnosis.Code   `toml:"cause" json:"cause"`
	AlsoOK []diagnosis.Code `toml:"also_ok" json:"also_ok"`
	// Not are decoys, which must not be likely or confirmed.
	Not       []diagnosis.Code `toml:"not" json:"not"`
	Confirmed bool             `toml:"confirmed" json:"confirmed"`
	// OutOfSight says that the evidence cannot show the cause, so the verdict must be undetermined.
	OutOfSight bool `toml:"out_of_sight" json:"-"`
	// Mentions must each be in the causes or the next checks, and Unseen in what could not be seen.
	Mentions []string `toml:"mentions" json:"mentions"`
	Unseen   string   `toml:"unseen" json:"-"`
}

var exits = map[diagnosis.Verdict]int{diagnosis.Clear: 0, diagnosis.Broken: 1, diagnosis.Undetermined: 3}

// Judge returns all that is amiss with a report and its exit code.
func (w Want) Judge(report diagnosis.Report, exit int) []string {
	var complaints []string
	check := func(holds bool, format string, args ...any) {
		if !holds {
			complaints = append(complaints, fmt.Sprintf(format, args...))
		}
	}
	verdict := diagnosis.Broken
	if w.OutOfSight {
		verdict = diagnosis.Undetermined
	} else if w.Cause == "" {
		verdict = diagnosis.Clear
	}
	check(report.Verdict == verdict, "the verdict is %s, not %s", report.Verdict, verdict)
	check(exit == exits[report.Verdict], "exit code %d for the verdict %s", exit, report.Verdict)
	check(report.Verdict != diagnosis.Undetermined || len(report.Next) > 0, "undetermined, with no next check")
	for i, cause := range report.Causes {
		if cause.Confidence == diagnosis.Possible {
			check(i > 0 && report.Verdict == diagnosis.Broken || report.Verdict == diagnosis.Undetermined, "%s is only possible, in a report that is %s", cause.Code, report.Verdict)
			continue
		}
		right := cause.Code == w.Cause || slices.Contains(w.AlsoOK, cause.Code)
		check(right && !slices.Contains(w.Not, cause.Code), "WRONG WITH CONFIDENCE: %s, where the cause is %q", cause.Code, w.Cause)
		check(len(cause.Evidence) > 0 && len(cause.Fix) > 0, "%s has no evidence or no fix", cause.Code)
		check(i > 0 || !w.Confirmed || cause.Confidence == diagnosis.Confirmed, "%s is not confirmed", cause.Code)
	}
	advice, _ := json.Marshal([]any{report.Causes, report.Next})
	for _, words := range w.Mentions {
		check(strings.Contains(string(advice), words), "%q is not mentioned", words)
	}
	check(strings.Contains(fmt.Sprint(report.Unseen), w.Unseen), "%q is not among what was unseen: %v", w.Unseen, report.Unseen)
	return complaints
}
