package render

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/lasthop/lasthop/diagnosis"
)

func reportOf(text string) diagnosis.Report {
	cause := diagnosis.Cause{
		Code: diagnosis.PodCrashing, Confidence: diagnosis.Likely, Summary: text, Verify: "verify " + text,
		Evidence: []diagnosis.Evidence{{Source: text, Line: 3, Text: text}}, Fix: []diagnosis.Fix{{Text: text, Command: "mend " + text, Owner: text}},
	}
	return diagnosis.Report{
		Verdict: diagnosis.Broken, Causes: []diagnosis.Cause{cause}, Warnings: []diagnosis.Cause{cause},
		Path:      []diagnosis.Hop{{Hop: "pod", Status: diagnosis.StatusPartial, Detail: text, Branches: []diagnosis.Hop{{Status: diagnosis.StatusBroken, Detail: text}}}},
		Next:      []diagnosis.Check{{Where: "node/" + text, Command: "check " + text, Why: text}},
		Dismissed: []diagnosis.Dismissal{{Text: text, Why: text}}, Unseen: []diagnosis.Unseen{{What: text, Why: text}},
	}
}

func text(t *testing.T, report diagnosis.Report, style Style) string {
	t.Helper()
	var out strings.Builder
	if err := Text(&out, report, style); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestLayout(t *testing.T) {
	want := `  ! pod      x
             ✗ x

Cause (likely): x  pod.crashing
  seen    x  [x:3]
  fix     x
            mend x
          x.
  verify  verify x
  next    On node x, this x:
            check x
  not it  x: x
  also    x  pod.crashing
  unseen  x: x
`
	if diff := cmp.Diff(want, text(t, reportOf("x"), Style{})); diff != "" {
		t.Error(diff)
	}
}

func TestEvidenceCannotDriveTheTerminal(t *testing.T) {
	const hostile = "a\x1b[2J\r\n\u009b31m\u202eb"
	report := reportOf(hostile)
	var encoded strings.Builder
	if err := JSON(&encoded, report); err != nil {
		t.Fatal(err)
	}
	shown := text(t, report, Style{})
	if strings.ContainsAny(shown+encoded.String(), "\x1b\r\u009b\u202e") || strings.Count(shown, "\n") != strings.Count(text(t, reportOf("x"), Style{}), "\n") {
		t.Errorf("control characters got through:\n%q\n%q", shown, encoded.String())
	}
	var decoded diagnosis.Report
	if err := json.Unmarshal([]byte(encoded.String()), &decoded); err != nil || decoded.Causes[0].Summary != hostile {
		t.Errorf("JSON lost the text: %v", err)
	}
}

func TestProseWrapsAndCommandsDoNot(t *testing.T) {
	long := strings.TrimSpace(strings.Repeat("word ", 30))
	report := reportOf(long)
	report.Causes[0].Evidence[0].Source = "file"
	shown := text(t, report, Style{Width: 60})
	for line := range strings.Lines(shown) {
		if utf8.RuneCountInString(line) > 61 && !strings.HasSuffix(line, " "+long+"\n") {
			t.Errorf("too long: %q", line)
		}
	}
	if !strings.Contains(shown, "mend "+long+"\n") {
		t.Error("a command was wrapped")
	}
	if !strings.Contains(text(t, report, Style{Colour: true}), "\x1b[1;31m✗\x1b[0m") {
		t.Error("no colour")
	}
}
