package netfilter

import (
	"regexp"
	"strings"

	"github.com/lasthop/lasthop/internal/redact"
)

// secretHints has a part of everything that redact looks for. It spares nearly all comments the regular expressions.
var secretHints = []string{"key", "passw", "secret", "token", "credential", "bearer", "basic", "eyj", "@", "?"}

// servicePort is how kube-proxy names a port: "auth/token:https" is no credential.
var servicePort = regexp.MustCompile(`(^|for )[a-z0-9-]+/[a-z0-9-]+:[a-z0-9-]+( |$)`)

// withoutSecrets replaces each comment that looks like a credential, and keeps the lines as they are numbered.
func withoutSecrets(text string) string {
	const keyword = "comment "
	var clean strings.Builder
	copied := 0
	for at := 0; ; {
		found := strings.Index(text[at:], keyword)
		if found < 0 {
			break
		}
		at += found + len(keyword)
		comment := commentAt(text[at:])
		if comment == "--comment" {
			continue
		}
		if looksSecret(unquote(comment)) {
			clean.WriteString(text[copied:at] + `"` + redact.Mark + `"`)
			copied = at + len(comment)
		}
		at += len(comment)
	}
	if copied == 0 {
		return text
	}
	return clean.String() + text[copied:]
}

// commentAt returns the word or the quoted string that text begins with.
func commentAt(text string) string {
	quoted := strings.HasPrefix(text, `"`)
	for i := 0; i < len(text); i++ {
		switch c := text[i]; {
		case c == '\n', c == ' ' && !quoted:
			return text[:i]
		case c == '"' && quoted && i > 0:
			return text[:i+1]
		case c == '\\' && i+1 < len(text) && text[i+1] != '\n':
			i++
		}
	}
	return text
}

func looksSecret(comment string) bool {
	if !strings.ContainsAny(comment, "=: .?") {
		return false
	}
	lower := strings.ToLower(comment)
	for _, hint := range secretHints {
		if strings.Contains(lower, hint) {
			return strings.Contains(redact.Text(servicePort.ReplaceAllString(comment, " ")), redact.Mark) || len(comment) > maxComment
		}
	}
	return false
}

// maxComment is the longest that the kernel keeps. redact cuts longer text, and its mark with it.
const maxComment = 256
