package traefikrule

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
)

var sample = Request{
	Host: "www.shop.test", Path: "/api/12", Client: netip.MustParseAddr("10.0.0.7"),
	Header: map[string][]string{"X-Key": {"sesame"}}, Query: map[string][]string{"v": {"2"}, "flag": {""}},
}

// rules has what each syntax makes of a rule for the sample: it matches, it does not, that is unknown, or it is invalid.
var rules = []struct{ text, old, new string }{
	{"Host(`WWW.shop.test.`) && !Method(`post`)", "yes", "yes"},
	{"Host(`a.test`, `www.shop.test`)", "yes", "invalid"},
	{"Host(`*.shop.test`)", "no", "yes"},
	{"HostHeader(`www.shop.test`)", "yes", "invalid"},
	{"HostRegexp(`{sub:[a-z]{3}}.shop.test`)", "yes", "no"},
	{"HostRegexp(`shop`)", "no", "yes"},
	{"pathprefix(`/ap`) || Path(`/x`) && Path(`/y`)", "yes", "yes"},
	{"Path(`/api/{id:[0-9]+}`)", "yes", "no"},
	{"Path(`/api/{id`)", "invalid", "no"},
	{"PathRegexp(`[0-9]$`)", "invalid", "yes"},
	{"PathRegexp(`(`)", "invalid", "invalid"},
	{"PathPrefix(`api`)", "invalid", "invalid"},
	{"Header(`x-key`, `sesame`)", "invalid", "yes"},
	{"Headers(`X-Key`, `barley`)", "no", "invalid"},
	{"HeaderRegexp(`X-Key`, `^sesame$`)", "invalid", ""},
	{"HeaderRegexp(`X-Key`, `.+`)", "invalid", "yes"},
	{"HeaderRegexp(`X-Other`, `^sesame$`)", "invalid", "no"},
	{"Header(`User-Agent`, `curl`)", "invalid", ""},
	{"Query(`v={n:[0-9]}`)", "yes", "no"},
	{"Query(`flag`)", "invalid", "yes"},
	{"!(ClientIP(`10.0.0.0/24`) && Method(`GET`))", "no", "no"},
	{"ClientIP(`ten`)", "invalid", "invalid"},
	{"HostSNI(`*`)", "invalid", "invalid"},
	{"Hosts(`www.shop.test`)", "invalid", "invalid"},
}

func TestRules(t *testing.T) {
	for _, rule := range rules {
		condition, err := Parse(rule.text)
		if err != nil {
			t.Fatalf("%s: %v", rule.text, err)
		}
		for dialect, want := range map[Dialect]string{{Old: true}: rule.old, {Wildcards: true}: rule.new} {
			got := string(dialect.Matches(&condition, &sample))
			if dialect.Check(condition) != nil {
				got = "invalid"
			}
			if got != want {
				t.Errorf("%s in %+v: got %q, want %q", rule.text, dialect, got, want)
			}
		}
		if translated, possible := (Dialect{}).Translate(condition); possible && string(Dialect{}.Matches(&translated, &sample)) != rule.old {
			t.Errorf("%s does not mean the same as %s", Text(translated), rule.text)
		}
	}
}

func TestSyntaxErrorsKeepTheHostAndQuoteNothing(t *testing.T) {
	for text, want := range map[string]string{
		"Host('a.test')": "backticks", "Host(`a.test`)\n&& Path(`/`)": "start with", "Host(`a.test`) & Path(`/`)": "operator &",
		"Host:a.test": "character", "Host(`a.test`) && Header(`K`, `sesame)": "not closed", "Host(`a.test`) `sesame`": "character",
	} {
		condition, err := Parse(text)
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "sesame") || Text(condition) != "Host(`a.test`)" {
			t.Errorf("%q: got %s and %v, want an error about %q", text, Text(condition), err, want)
		}
	}
}

func FuzzRule(f *testing.F) {
	for _, rule := range rules {
		f.Add(rule.text)
	}
	f.Add(strings.Repeat("!", 2*maxDepth) + "Path(`/`)")
	f.Fuzz(func(t *testing.T, text string) {
		condition, err := Parse(text)
		for _, dialect := range []Dialect{{}, {Old: true}, {TCP: true, Wildcards: true}} {
			matches, negated := dialect.Matches(&condition, &sample), evidence.Condition{Name: Not, Terms: []evidence.Condition{condition}}
			if dialect.Matches(&negated, &sample) != negate(matches) {
				t.Errorf("%q and its negation agree", text)
			}
			dialect.ScopeOf(&condition, &sample)
			dialect.Blame(&condition, &sample)
			dialect.Translate(condition)
		}
		if again, _ := Parse(Text(condition)); err == nil && Whole(condition) && !slices.Equal(Hosts(again), Hosts(condition)) {
			t.Errorf("%q is written as %q, which names other hosts", text, Text(condition))
		}
	})
}
