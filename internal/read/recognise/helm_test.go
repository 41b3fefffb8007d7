package recognise

import (
	"fmt"
	"strings"
	"testing"
)

func TestCalls(t *testing.T) {
	for _, c := range []struct{ command, variables, want string }{
		{"until nc -z -w 2 db 5432; do sleep 1; done", "", "db:5432"},
		{"pg_isready -h $DB -U admin", "DB=pg.data.svc.cluster.local", "pg.data.svc.cluster.local:0"},
		{"migrate --database=postgres://me:pw@pg:5433/app?ssl=off", "", "pg:5433"},
		{"curl -fsS api:8080/up && wget https://web.shop", "", "api:8080 web.shop:443"},
		{"run", "CACHE_HOST=cache CACHE_PORT=6379 HTTP_PROXY_URL=http://proxy", "cache:6379"},
		{"curl -u admin:1234 http://localhost:15020/quit", "", ""},
		{"run --password a.b.svc --url redis://me:12/34@cache", "TOKEN_URL=abc ADMIN=abc:1234", ""},
		{"nc $DB_PASSWORD", "DB_PASSWORD=abc", ""},
		{"curl https://api.example.org s3://bucket", "", ""},
	} {
		variables := map[string]string{}
		for pair := range strings.FieldsSeq(c.variables) {
			name, value, _ := strings.Cut(pair, "=")
			variables[name] = value
		}
		var got []string
		for _, call := range Calls("c", []string{"sh", "-c", c.command}, variables) {
			got = append(got, fmt.Sprintf("%s:%d", call.Host, call.Port))
		}
		if strings.Join(got, " ") != c.want {
			t.Errorf("%s: got %q, want %q", c.command, got, c.want)
		}
	}
}

func TestHelmFailure(t *testing.T) {
	for text, want := range map[string]string{
		"pre-upgrade hooks failed: 1 error occurred:\n\t* job db-move failed: BackoffLimitExceeded": "pre-upgrade false [{Job here db-move}]",
		"resource Deployment/there/web not ready. status: InProgress\ncontext deadline exceeded":    " true [{Deployment there web}]",
		"resource not ready, name: web, kind: StatefulSet, status: InProgress":                      " false [{StatefulSet here web}]",
		`failed calling webhook "a.test": Post "https://a.b.svc": context deadline exceeded`:        " false []",
	} {
		failure := HelmFailure(text, "here")
		if got := fmt.Sprintf("%s %t %v", failure.Event, failure.TimedOut, failure.Awaited); got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}
