package traefikrule

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// A value that was left out starts with hidden. A digest follows, unless the value was a pattern.
const hidden = "[redacted]"

// digest is long enough to tell values apart, and too short to recover one that is worth guarding.
func digest(value string) string {
	sum := sha256.Sum256([]byte(value))
	return hidden + hex.EncodeToString(sum[:3])
}

func shown(value string) string {
	if at := strings.Index(value, hidden); at >= 0 {
		return value[:at] + hidden
	}
	return value
}

// Whole reports whether no value of the condition was left out.
func Whole(c evidence.Condition) bool { return !strings.Contains(Text(c), hidden) }

var (
	// Any header or parameter can guard a route, so only those that plainly choose a variant keep their values.
	harmlessName = regexp.MustCompile(`(?i)^(?:content-type|accept(?:-\w+)?|upgrade|connection|user-agent|origin|x-forwarded-(?:proto|host|port)` +
		`|(?:x-)?(?:(?:api|app)[-_]?)?(?:v|version|canary|beta|env|environment|lang|language|locale|region|format|mobile|page))$`)
	patternSyntax = regexp.MustCompile(`\\\w|\[[^\]]*\]|\{\d+,?\d*\}|\(\?\w*|Bearer|Basic|\W`)
)

func keptValue(name, value string) string {
	if value == "" || harmlessName.MatchString(name) && !strings.Contains(value, hidden) {
		return value
	}
	return digest(value)
}

// keptPattern keeps a pattern that spells out next to nothing, such as ^Bearer .+$.
func keptPattern(name, pattern string) string {
	const fewLetters = 3
	if harmlessName.MatchString(name) || len(patternSyntax.ReplaceAllString(pattern, "")) <= fewLetters && strings.Count(pattern, "[") <= fewLetters {
		return pattern
	}
	return hidden
}

func hideSecrets(c *evidence.Condition) {
	values := c.Values
	switch lower := strings.ToLower(c.Name); {
	case strings.HasPrefix(lower, "host"), strings.HasPrefix(lower, "path"), slices.Contains([]string{"method", "clientip", "alpn"}, lower):
	case c.Name == "Query" && slices.ContainsFunc(values[:min(len(values), 1)], func(first string) bool { return strings.Contains(first, "=") }):
		for i, pair := range values {
			switch name, value, isPair := strings.Cut(pair, "="); {
			case !isPair:
				values[i] = hidden
			case strings.Contains(value, "{"):
				values[i] = name + "=" + keptPattern(name, value)
			default:
				values[i] = name + "=" + keptValue(name, value)
			}
		}
	default:
		for i, value := range values {
			switch {
			case i%2 == 0 && strings.ContainsAny(value, ":= "): // a name and its value in one
				values[i] = hidden
			case i%2 == 0:
			case strings.HasSuffix(lower, "regexp"), c.Name == "Query" && strings.Contains(value, "{"):
				values[i] = keptPattern(values[i-1], value)
			default:
				values[i] = keptValue(values[i-1], value)
			}
		}
	}
}
