package redact

import (
	"strings"
	"testing"
)

func TestText(t *testing.T) {
	for text, want := range map[string]string{
		`Get "http://me:hunter2@db/x?key=sesame": refused`: `Get "http://[redacted]@db/x?[redacted]": refused`,
		"Authorization: Bearer abc.def-ghi_jkl":            "Authorization: Bearer [redacted]",
		`DB_PASSWORD=hunter2 {"apiKey":"a b"}`:             `DB_PASSWORD=[redacted] {"apiKey":[redacted]}`,
		"with eyJhbGciOi.eyJzdWIi.c2ln then":               "with [redacted] then",
		"a -----BEGIN EC PRIVATE KEY-----\nMHcC":           "a [redacted]",
		`secret "web-tls" not found`:                       `secret "web-tls" not found`,
		"two\n  lines":                                     "two lines",
		strings.Repeat("é", 500):                           strings.Repeat("é", maxLength) + "…",
	} {
		if got := Text(text); got != want {
			t.Errorf("Text(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestAddress(t *testing.T) {
	for address, want := range map[string]string{
		"https://me:p@ss@host:8443/a@b?token=x#y": "https://host:8443/a@b",
		"me:pw@proxy:3128":                        "proxy:3128",
		"/login?next=a@b":                         "/login",
	} {
		if got := Address(address); got != want {
			t.Errorf("Address(%q) = %q, want %q", address, got, want)
		}
	}
}
