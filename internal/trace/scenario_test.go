package trace_test

import (
	"cmp"
	_ "embed"
	"fmt"
	"net/url"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/judge"
	"github.com/lasthop/lasthop/internal/read"
	"github.com/lasthop/lasthop/internal/render"
	"github.com/lasthop/lasthop/internal/trace"
)

//go:embed testdata/cluster.yaml
var healthyCluster string

const (
	blogURL = "http://blog.test:31080/"
	hosts   = "$ cat /etc/hosts\n10.0.0.1 blog.test\n"
)

// scenario is the healthy cluster with some changes, what a user saw of it, and the known answer.
type scenario struct {
	name string
	// edits are pairs of old and new text, and more is further items of the List. files replaces the cluster.
	edits []string
	more  string
	files string
	// terminal is a transcript. target is a URL, and defaults to blogURL, unless object is set.
	terminal     string
	target       string
	object, from evidence.Ref
	want         judge.Want
	// candidate must be among the possible causes, and warning among the warnings.
	candidate, warning diagnosis.Code
}

// curl is a transcript of one request that ended with a status or with one of curl's errors.
func curl(target, result string) string {
	errors := map[string]string{
		"refused":   "curl: (7) Failed to connect to host port 80 after 0 ms: Connection refused",
		"timeout":   "curl: (28) Connection timed out after 5001 milliseconds",
		"no host":   "curl: (6) Could not resolve host: blog.test",
		"untrusted": "curl: (60) SSL certificate problem: self-signed certificate",
		"expired":   "curl: (60) SSL certificate problem: certificate has expired",
		"not tls":   "curl: (35) OpenSSL/3.0.11: error:0A00010B:SSL routines::wrong version number",
		"empty":     "curl: (52) Empty reply from server",
		"go 404":    "404 page not found\n404",
		"own 404":   "<h1>No such post</h1>\n404",
	}
	return fmt.Sprintf("$ curl -sS -w '%%{http_code}\\n' %s\n%s\n", target, cmp.Or(errors[result], result))
}

func saw(result string) string { return hosts + curl(blogURL, result) }

func is(code diagnosis.Code, mentions ...string) judge.Want {
	return judge.Want{Cause: code, Mentions: mentions}
}

func confirmed(code diagnosis.Code, mentions ...string) judge.Want {
	return judge.Want{Cause: code, Confirmed: true, Mentions: mentions}
}

func undetermined(mentions ...string) judge.Want {
	return judge.Want{OutOfSight: true, Mentions: mentions}
}

func (s scenario) evidence(t testing.TB) (*evidence.Evidence, evidence.Target) {
	t.Helper()
	cluster := cmp.Or(s.files, healthyCluster+s.more+"\n")
	for i := 0; i < len(s.edits); i += 2 {
		if !strings.Contains(cluster, s.edits[i]) {
			t.Fatalf("the cluster has no %q to edit", s.edits[i])
		}
		cluster = strings.ReplaceAll(cluster, s.edits[i], s.edits[i+1])
	}
	reader := read.Reader{Namespace: "default"}
	for _, file := range [][2]string{{"cluster", cluster}, {"terminal", s.terminal}} {
		if file[1] == "" {
			continue
		}
		if err := reader.Stream(file[0], strings.NewReader(file[1])); err != nil {
			t.Fatal(err)
		}
	}
	target := evidence.Target{Object: s.object, From: s.from, Namespace: "default"}
	if s.object.Name == "" {
		parsed, err := url.Parse(cmp.Or(s.target, blogURL))
		if err != nil {
			t.Fatal(err)
		}
		target.URL = evidence.URLOf(parsed)
	}
	return &reader.Evidence, target
}

func (s scenario) report(t testing.TB) diagnosis.Report {
	t.Helper()
	result := trace.Trace(s.evidence(t))
	if result.Err != nil {
		t.Fatal(result.Err)
	}
	return result.Report
}

func hasCode(causes []diagnosis.Cause, code diagnosis.Code) bool {
	for _, cause := range causes {
		if cause.Code == code {
			return true
		}
	}
	return code == ""
}

func run(t *testing.T, scenarios []scenario) {
	t.Helper()
	exits := map[diagnosis.Verdict]int{diagnosis.Broken: 1, diagnosis.Undetermined: 3}
	for _, s := range scenarios {
		t.Run(s.name, func(t *testing.T) {
			report := s.report(t)
			for _, complaint := range s.want.Judge(report, exits[report.Verdict]) {
				t.Error(complaint)
			}
			if !hasCode(report.Causes, s.candidate) || !hasCode(report.Warnings, s.warning) {
				t.Errorf("want the candidate %q and the warning %q", s.candidate, s.warning)
			}
			var text strings.Builder
			_ = render.Text(&text, report, render.Style{})
			if strings.Contains(text.String(), "%!") {
				t.Error("a format is broken")
			}
			t.Log("\n" + text.String())
		})
	}
}
