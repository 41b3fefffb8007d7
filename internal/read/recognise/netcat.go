package recognise

import (
	"regexp"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

var (
	netcatConnected  = regexp.MustCompile(`^Connection to .* succeeded!$|^Ncat: Connected to |[)\]] open$`)
	netcatUnresolved = regexp.MustCompile(`bad address|getaddrinfo|Could not resolve hostname|forward host lookup failed`)
	netcatOwnLine    = regexp.MustCompile(`^(?:nc|Ncat|netcat)[\w.]*: |^\S+ [(\[]\S+[)\]]`)
)

// NetcatLine reads what any kind of nc says of a connection.
func NetcatLine(line string) (evidence.Outcome, bool) {
	switch {
	case netcatConnected.MatchString(line):
		return evidence.Connected, true
	case netcatUnresolved.MatchString(line):
		return evidence.Unresolved, true
	case netcatOwnLine.MatchString(line) && !strings.Contains(line, "timeout"): // that is a complaint about -w
		return ConnectionError(line)
	default:
		return "", false
	}
}
