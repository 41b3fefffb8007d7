package recognise

import (
	"encoding/hex"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/redact"
)

// Address reads an IP address as tools print one: perhaps in brackets, with a zone, or IPv4 mapped into IPv6.
func Address(text string) (netip.Addr, bool) {
	text, _, _ = strings.Cut(text, "%")
	address, err := netip.ParseAddr(strings.Trim(text, "[]"))
	return address.Unmap(), err == nil
}

// HostsLine reads one line of a hosts file.
func HostsLine(line string, source evidence.Source) []evidence.Lookup {
	line, _, _ = strings.Cut(line, "#")
	words := strings.Fields(line)
	if len(words) < 2 {
		return nil
	}
	address, ok := Address(words[0])
	if !ok {
		return nil
	}
	var lookups []evidence.Lookup
	for _, name := range words[1:] {
		lookups = append(lookups, evidence.Lookup{Name: evidence.CanonicalHost(name), Addresses: []netip.Addr{address}, Source: source})
	}
	return lookups
}

// ProxyVariable returns the value of an environment variable without credentials, if it is one that sets a proxy.
func ProxyVariable(name, value string) (string, bool) {
	switch strings.ToLower(name) {
	case "http_proxy", "https_proxy", "all_proxy":
		scheme, rest, found := strings.Cut(value, "://")
		if !found {
			scheme, rest = "http", value
		}
		// A proxy's URL has no path, so all before the last @ is credentials, whatever it holds.
		return redact.Address(scheme + "://" + rest[strings.LastIndex(rest, "@")+1:]), value != ""
	case "no_proxy":
		return value, value != ""
	default:
		return "", false
	}
}

var procSocket = regexp.MustCompile(`^\s*\d+: ([0-9A-F]{8}|[0-9A-F]{32}):([0-9A-F]{4}) [0-9A-F]+:[0-9A-F]{4} 0A `)

// ProcSocket reads a listening socket from a line of /proc/net/tcp or tcp6 on a little-endian machine.
func ProcSocket(line string, source evidence.Source) (evidence.Listener, bool) {
	match := procSocket.FindStringSubmatch(line)
	if match == nil {
		return evidence.Listener{}, false
	}
	raw, _ := hex.DecodeString(match[1])
	for word := range slices.Chunk(raw, 4) {
		slices.Reverse(word)
	}
	address, _ := netip.AddrFromSlice(raw)
	port, _ := strconv.ParseUint(match[2], 16, 16)
	return evidence.Listener{Address: address.Unmap(), Port: int(port), Source: source}, true
}

var connectionErrors = []struct {
	phrase  string
	outcome evidence.Outcome
}{
	{"connection refused", evidence.Refused},
	{"actively refused", evidence.Refused},
	{"no route to host", evidence.Unreachable},
	{"is unreachable", evidence.Unreachable},
	{"host is down", evidence.Unreachable},
	{"connection reset", evidence.Reset},
	{"connection was reset", evidence.Reset},
	{"timed out", evidence.TimedOut},
	{"timeout", evidence.TimedOut},
}

// ConnectionError finds a system's error message in text.
func ConnectionError(text string) (evidence.Outcome, bool) {
	text = strings.ToLower(text)
	for _, known := range connectionErrors {
		if strings.Contains(text, known.phrase) {
			return known.outcome, true
		}
	}
	return "", false
}

var lookupFailures = map[evidence.DNSResult]string{
	"":                         "the name could not be resolved",
	evidence.NoSuchName:        "no such host",
	evidence.NoAddress:         "the name has no address",
	evidence.ServerFailure:     "the DNS server failed",
	evidence.ServerClosed:      "the DNS server's port is closed",
	evidence.ServerUnreachable: "the DNS server cannot be reached",
	evidence.ServerSilent:      "the DNS server did not answer",
	evidence.WrongSource:       "the reply came from another address",
}

// LookupFailure is the Failure of a look-up that ended with result.
func LookupFailure(result evidence.DNSResult) string { return lookupFailures[result] }
