// Package render writes reports for people and for programs.
package render

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// harmful reports whether a character could move a terminal's cursor, or reorder or hide the text around it.
func harmful(r rune) bool {
	return unicode.In(r, unicode.Cc, unicode.Cf, unicode.Zl, unicode.Zp) || r == utf8.RuneError
}

// Safe makes text from the evidence inert on one line of a terminal, by spelling its control characters out.
func Safe(text string) string {
	if !strings.ContainsFunc(text, harmful) {
		return text
	}
	var safe strings.Builder
	for _, r := range text {
		if harmful(r) {
			safe.WriteString(strings.Trim(fmt.Sprintf("%+q", r), "'"))
		} else {
			safe.WriteRune(r)
		}
	}
	return safe.String()
}
