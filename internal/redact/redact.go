// Package redact removes what looks like a credential from free text, such as an event or an error.
//
// It is the second line of defence: readers first leave out every field that they do not need.
package redact

import (
	"regexp"
	"strings"
	"unicode/utf8"
)

// Mark stands where something was removed.
const Mark = "[redacted]"

// maxLength keeps one runaway message from filling a report.
const maxLength = 400

var patterns = []struct {
	find    *regexp.Regexp
	replace string
}{
	{regexp.MustCompile(`(?s)-----BEGIN [A-Z ]*PRIVATE KEY-----.*`), Mark},
	{regexp.MustCompile(`(://)[^/\s]+@`), "${1}" + Mark + "@"},
	{regexp.MustCompile(`(/[^\s"'?]*)\?[^\s"']+`), "${1}?" + Mark},
	{regexp.MustCompile(`(?i)\b(bearer|basic) +[\w.~+/=-]{8,}`), "${1} " + Mark},
	{regexp.MustCompile(`\beyJ[\w-]{5,}\.[\w-]+\.[\w-]*`), Mark},
	{regexp.MustCompile(`(?i)((?:passw(?:or)?d|secret|token|credentials?|(?:api|access|private)[_-]?key)\w*\\?["']?(?:=|: ?))(?:\\?"[^"]*"|'[^']*'|\S+)`), "${1}" + Mark},
}

// Text returns text on one line, of limited length, without credentials.
func Text(text string) string {
	for _, pattern := range patterns {
		text = pattern.find.ReplaceAllString(text, pattern.replace)
	}
	text = strings.Join(strings.Fields(strings.ToValidUTF8(text, "?")), " ")
	if utf8.RuneCountInString(text) > maxLength {
		text = string([]rune(text)[:maxLength]) + "…"
	}
	return text
}

// Address returns a URL or HOST:PORT without its user, password, query and fragment.
func Address(address string) string {
	scheme, rest, found := strings.Cut(address, "://")
	if found {
		scheme += "://"
	} else {
		scheme, rest = "", address
	}
	if end := strings.IndexAny(rest, "?#"); end >= 0 && (!strings.Contains(rest[end:], "@") || strings.Contains(rest[:end], "/")) {
		rest = rest[:end]
	}
	authority, _, _ := strings.Cut(rest, "/")
	return scheme + rest[strings.LastIndex(authority, "@")+1:]
}
