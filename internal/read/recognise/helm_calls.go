package recognise

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// maxCalls bounds the servers that are kept of one container.
const maxCalls = 8

var (
	// serviceAddress is NAME, NAME.NAMESPACE or NAME.NAMESPACE.svc…, with or without a port.
	serviceAddress = regexp.MustCompile(`^([a-z][a-z0-9-]*(?:\.[a-z0-9-]+(?:\.svc(?:\.[a-z0-9.-]+)?)?)?)(?::(\d{1,5}))?$`)
	variableUse    = regexp.MustCompile(`\$(?:\(\w+\)|\{\w+\}|\w+)`)
	hostName       = regexp.MustCompile(`(?i)(?:host|hostname|addr|address|server|servers|endpoint|url|uri)$`)
	secretName     = regexp.MustCompile(`(?i)pass|pwd|secret|token|key|credential|auth$`)
	shellBreaks    = strings.NewReplacer(";", " ; ", "\n", " ; ", "&&", " ; ", "|", " ; ", `"`, "", "'", "")
	// These programs take a host as their first operand, and these others after -h.
	dialers      = []string{"nc", "ncat", "netcat", "telnet", "wait-for", "wait-for.sh", "wait-for-it", "wait-for-it.sh"}
	dataClients  = []string{"psql", "pg_isready", "mysql", "mysqladmin", "mariadb", "redis-cli"}
	httpFetchers = []string{"curl", "wget"}
)

// Calls finds the Services that a container's command and variables name. A word counts only where it can be
// nothing but an address, since USER:PIN looks just like HOST:PORT.
func Calls(container string, command []string, variables map[string]string) []evidence.Call {
	var calls []evidence.Call
	add := func(word, port string, inCommand bool) {
		call, ok := callTo(word)
		if number, err := strconv.ParseUint(port, 10, 16); err == nil && call.Port == 0 {
			call.Port = int(number)
		}
		known := func(c evidence.Call) bool { return c.Host == call.Host && (c.Port == call.Port || call.Port == 0) }
		if ok && len(calls) < maxCalls && !slices.ContainsFunc(calls, known) {
			call.Container, call.InCommand = container, inCommand
			calls = append(calls, call)
		}
	}
	expand := func(text string) string {
		return variableUse.ReplaceAllStringFunc(text, func(use string) string {
			if name := strings.Trim(use, "$(){}"); !secretName.MatchString(name) {
				return cmp.Or(variables[name], use)
			}
			return use
		})
	}
	words, program := strings.Fields(shellBreaks.Replace(expand(strings.Join(command, " ")))), ""
	for i, word := range words {
		before, after := strings.Join(words[max(i-1, 0):i], ""), strings.Join(words[i+1:min(i+2, len(words))], "")
		if flag, value, found := strings.Cut(word, "="); found && !strings.Contains(flag, "/") {
			before, word = flag, value
		}
		switch name := path.Base(word); {
		case word == ";" || slices.Contains(dialers, name) || slices.Contains(dataClients, name) || slices.Contains(httpFetchers, name):
			program = name
		case strings.HasPrefix(before, "-") && secretName.MatchString(before):
		case strings.Contains(word, "://"), strings.Contains(word, ".svc"):
			add(word, "", true)
		case strings.HasPrefix(before, "--") && hostName.MatchString(before), before == "-h" && slices.Contains(dataClients, program):
			add(word, "", true)
		case slices.Contains(dialers, program) && serviceAddress.MatchString(word):
			add(word, after, true)
			program = ""
		case slices.Contains(httpFetchers, program) && i > 0 && (words[i-1] == program || isBareFetchFlag(before)) && strings.ContainsAny(word, ":/"):
			add("http://"+word, "", true)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(variables)) {
		if hostName.MatchString(name) && !secretName.MatchString(name) && !strings.Contains(strings.ToLower(name), "proxy") {
			add(expand(variables[name]), variables[strings.TrimSuffix(name, "HOST")+"PORT"], false)
		}
	}
	return calls
}

// isBareFetchFlag reports whether a word is flags of curl or wget that take no value.
func isBareFetchFlag(word string) bool {
	return word == "--spider" || word == "-qO-" || len(word) > 1 && word[0] == '-' && strings.Trim(word[1:], "fsSLkqv") == ""
}

// callTo reduces a URL or an address to its host and port.
func callTo(word string) (evidence.Call, bool) {
	var call evidence.Call
	if scheme, rest, found := strings.Cut(word, "://"); found {
		authority, _, _ := strings.Cut(strings.ReplaceAll(rest, "?", "/"), "/")
		if strings.Contains(rest[len(authority):], "@") { // a password with a slash, or a query: no telling which
			return call, false
		}
		if word = authority[strings.LastIndex(authority, "@")+1:]; scheme == evidence.HTTP || scheme == evidence.HTTPS {
			call.Port = evidence.DefaultPort(scheme)
		} else if slices.Contains([]string{"file", "s3", "gs", "oci", "unix"}, scheme) {
			return call, false
		}
	}
	match := serviceAddress.FindStringSubmatch(word)
	if match == nil || match[1] == "localhost" {
		return call, false
	}
	if number, err := strconv.ParseUint(match[2], 10, 16); err == nil {
		call.Port = int(number)
	}
	call.Host = match[1]
	return call, true
}
