package transcript

import (
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
	"github.com/lasthop/lasthop/internal/redact"
)

var (
	// GNU writes "name (name)|address|:port... ", and busybox "name:port (address:port)".
	wgetConnecting = regexp.MustCompile(`^Connecting to (?:\S+ \(\S+\)\|(\S+)\|:(\d+)\.\.\.|(\S+):(\d+)\.\.\.|\S+ \((\S+):(\d+)\))`)
	wgetStatus     = regexp.MustCompile(`^\s+HTTP/[\d.]+ (\d{3})|awaiting response\.\.\. (\d{3})|^wget: server returned error: HTTP/[\d.]+ (\d{3})|^[\d: -]+ ERROR (\d{3}):`)
	wgetHeader     = regexp.MustCompile(`^  ([\w-]+): ?(.*)$`)
	// A cluster of short flags that ends in one which takes the next word.
	wgetValueFlag = regexp.MustCompile(`^(?:-[a-zA-Z]*[OoTtUYPe]|--(?:header|timeout|tries|output-document|user-agent|ca-certificate|user|password|post-data))$`)
)

var wgetFailures = []struct {
	outcome evidence.Outcome
	phrases []string
}{
	{evidence.Unresolved, []string{"bad address", "unable to resolve host"}},
	{evidence.Expired, []string{"has expired"}},
	{evidence.WrongName, []string{"match requested host name", "does not match hostname"}},
	{evidence.Untrusted, []string{"cannot verify", "is not trusted", "certificate verify failed"}},
	{evidence.Closed, []string{"No data received"}},
}

func readWget(s *session, r *run) {
	// Its URL and Host header mean what curl's do.
	var words []string
	for i := 1; i < len(r.words); i++ {
		switch word := r.words[i]; {
		case word == "--header" && i+1 < len(r.words):
			i++
			words = append(words, "-H", r.words[i])
		case strings.HasPrefix(word, "--header="):
			words = append(words, "-H", strings.TrimPrefix(word, "--header="))
		case wgetValueFlag.MatchString(word):
			i++
		case !strings.HasPrefix(word, "-"):
			words = append(words, word)
		}
	}
	command := parseCurl(words)
	if len(command.urls) != 1 || strings.Count(r.command, "wget") > 1 {
		return
	}
	asked := command.urls[0]
	e := parseWgetOutput(r, evidence.URLOf(asked).Port)
	attempt, ok := e.attempt(asked, command.aim(asked), false)
	if !ok {
		return
	}
	attempt.From, attempt.Source, attempt.Pinned = r.host, s.source(max(e.line, r.line)), command.aim(asked).Address.IsValid()
	s.throughForward(&attempt, r)
	if attempt.Way == evidence.Direct && !e.address.IsValid() && !slices.Contains(r.words, "--no-proxy") && after(r.words, "-Y") != "off" {
		s.terse = append(s.terse, len(s.facts.Attempts))
	}
	s.facts.Attempts = append(s.facts.Attempts, attempt)
}

// parseWgetOutput reads as far as the first response, or the last failure: wget follows redirects and tries again.
func parseWgetOutput(r *run, port int) *exchange {
	e, connections := &exchange{}, 0
	// Only GNU's says when it has connected.
	tellsConnected := false
	for _, line := range r.lines() {
		if e.status != 0 {
			match := wgetHeader.FindStringSubmatch(line.text)
			if match == nil {
				break
			}
			e.header.Add(match[1], match[2])
			continue
		}
		if match := wgetConnecting.FindStringSubmatch(line.text); match != nil {
			tellsConnected = match[5] == ""
			if connections++; connections > 1 && !tellsConnected { // busybox has followed a redirect in silence
				return &exchange{}
			}
			*e = exchange{connected: strings.HasSuffix(line.text, "connected."), viaProxy: match[2]+match[4]+match[6] != strconv.Itoa(port)}
			e.address, _ = recognise.Address(match[1] + match[3] + match[5])
		}
		e.viaProxy = e.viaProxy || strings.HasPrefix(line.text, "Proxy request sent")
		if match := wgetStatus.FindStringSubmatch(line.text); match != nil {
			e.status, _ = strconv.Atoi(strings.Join(match[1:], ""))
			e.header, e.failure, e.line = http.Header{}, "", line.number
		} else if outcome := wgetFailure(line.text, e.connected); outcome != "" {
			e.failure, e.detail, e.line = outcome, redact.Text(line.text), line.number
		} else if !tellsConnected && connections == 1 && (line.text == "remote file exists" || line.text == "written to stdout" || strings.HasSuffix(line.text, "' saved")) {
			e.status, e.header, e.failure, e.line = http.StatusOK, http.Header{}, "", line.number
		}
	}
	// busybox does not say how far it got, and a failure must not pass for no request at all.
	if !e.decided() && r.interrupted() && (tellsConnected || connections == 1 || strings.Contains(r.command, "timeout ")) {
		e.failure = wgetFailure("wget: timed out", e.connected)
	}
	if e.viaProxy {
		e.address = netip.Addr{}
	}
	return e
}

func wgetFailure(text string, connected bool) evidence.Outcome {
	// Any other line may be the page itself.
	if !hasAnyPrefix(text, "wget: ", "Connecting to ", "HTTP request sent", "Read error", "ERROR: ", "The certificate", "ssl_client: ") {
		return ""
	}
	for _, known := range wgetFailures {
		if slices.ContainsFunc(known.phrases, func(phrase string) bool { return strings.Contains(text, phrase) }) {
			return known.outcome
		}
	}
	// "timeout" alone may be in a name, or in a complaint about the flag.
	outcome, _ := recognise.ConnectionError(strings.ReplaceAll(text, "timeout", ""))
	if outcome == evidence.TimedOut && connected {
		return evidence.Silent
	}
	return outcome
}
