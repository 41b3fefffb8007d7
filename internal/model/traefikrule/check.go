package traefikrule

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Dialect is the language as one router speaks it.
type Dialect struct {
	// Old is the syntax of Traefik 2. TCP is the language of IngressRouteTCP.
	Old, TCP bool
	// Wildcards says that Host takes *.example.com, as the new syntax does since 3.7.
	Wildcards bool
}

// Other is the same language in the other syntax, at its latest.
func (d Dialect) Other() Dialect { return Dialect{Old: !d.Old, TCP: d.TCP, Wildcards: d.Old} }

type subject int

const (
	unknownSubject subject = iota
	aboutHost
	aboutPath
	aboutHeader
	aboutQuery
	aboutMethod
	aboutClient
	aboutProtocol
)

type matcher struct {
	about subject
	// fewest and most count the values that the new syntax takes, and are 0 if it lacks the matcher.
	fewest, most int
	inOld        bool
	// renamed is its name in the syntax that lacks it.
	renamed string
	// pattern says that its values are regular expressions, or in the old syntax templates.
	pattern bool
	tcp     bool
}

var matchers = map[string]matcher{
	"Host":          {about: aboutHost, fewest: 1, most: 1, inOld: true},
	"HostHeader":    {about: aboutHost, inOld: true, renamed: "Host"},
	"HostRegexp":    {about: aboutHost, fewest: 1, most: 1, inOld: true, pattern: true},
	"Path":          {about: aboutPath, fewest: 1, most: 1, inOld: true},
	"PathPrefix":    {about: aboutPath, fewest: 1, most: 1, inOld: true},
	"PathRegexp":    {about: aboutPath, fewest: 1, most: 1, pattern: true},
	"Header":        {about: aboutHeader, fewest: 2, most: 2, renamed: "Headers"},
	"HeaderRegexp":  {about: aboutHeader, fewest: 2, most: 2, renamed: "HeadersRegexp", pattern: true},
	"Headers":       {about: aboutHeader, inOld: true, renamed: "Header"},
	"HeadersRegexp": {about: aboutHeader, inOld: true, renamed: "HeaderRegexp", pattern: true},
	"Query":         {about: aboutQuery, fewest: 1, most: 2, inOld: true},
	"QueryRegexp":   {about: aboutQuery, fewest: 1, most: 2, pattern: true},
	"Method":        {about: aboutMethod, fewest: 1, most: 1, inOld: true},
	"ClientIP":      {about: aboutClient, fewest: 1, most: 1, inOld: true},
	"HostSNI":       {about: aboutHost, fewest: 1, most: 1, inOld: true, tcp: true},
	"HostSNIRegexp": {about: aboutHost, fewest: 1, most: 1, inOld: true, pattern: true, tcp: true},
	"ALPN":          {about: aboutProtocol, fewest: 1, most: 1, inOld: true, tcp: true},
}

// ErrUnknownMatcher is for a name that no known version has, and that a later one may.
var ErrUnknownMatcher = errors.New("is no known matcher")

// Parses reports whether Traefik knows every matcher of a condition by name, which is all that it asks before it chooses by SNI.
func Parses(c evidence.Condition, version2 bool) bool {
	if len(c.Terms) > 0 {
		return !slices.ContainsFunc(c.Terms, func(term evidence.Condition) bool { return !Parses(term, version2) })
	}
	m, known := matchers[c.Name]
	return known && (m.inOld || !version2)
}

// Check returns why Traefik rejects a condition, or nil.
func (d Dialect) Check(c evidence.Condition) error {
	if c.Name != And && c.Name != Or && c.Name != Not {
		return d.checkMatcher(c)
	}
	for _, term := range c.Terms {
		if err := d.Check(term); err != nil {
			return err
		}
	}
	return nil
}

func (d Dialect) checkMatcher(c evidence.Condition) error {
	m, known := matchers[c.Name]
	switch count := len(c.Values); {
	case !known:
		return fmt.Errorf("%s %w", c.Name, ErrUnknownMatcher)
	case m.tcp && !d.TCP:
		return fmt.Errorf("%s is only for TCP routes", c.Name)
	case d.TCP && !m.tcp && m.about != aboutClient:
		return fmt.Errorf("%s is only for HTTP routes", c.Name)
	case d.Old && !m.inOld:
		return fmt.Errorf("%s is not in the syntax of version 2", c.Name)
	case !d.Old && m.most == 0:
		return fmt.Errorf("%s is called %s since version 3", c.Name, m.renamed)
	case count == 0 || slices.Contains(c.Values, ""):
		return fmt.Errorf("%s has an empty value", c.Name)
	case !d.Old && m.most == 1 && count > 1:
		return fmt.Errorf("%s takes only one value since version 3", c.Name)
	case !d.Old && (count < m.fewest || count > m.most), d.Old && (m.about == aboutHeader || m.about == aboutQuery) && len(d.pairs(c))%2 == 1:
		return fmt.Errorf("%s takes a name and a value", c.Name)
	}
	for i, value := range d.pairs(c) {
		if isName := (m.about == aboutHeader || m.about == aboutQuery) && i%2 == 0; !isName {
			if err := d.checkValue(c.Name, m, value); err != nil {
				return fmt.Errorf("the value of %s %w", Text(c), err)
			}
		}
	}
	return nil
}

var serverName = regexp.MustCompile(`^[\w.:-]+$`)

func (d Dialect) checkValue(name string, m matcher, value string) error {
	switch {
	case m.about == aboutClient:
		if _, valid := ParseRange(value); !valid {
			return errors.New("is no address or range")
		}
	case m.about == aboutHost && strings.ContainsFunc(value, func(r rune) bool { return r > unicode.MaxASCII }):
		return errors.New("is not ASCII")
	case name == "HostSNI" && value != "*" && !serverName.MatchString(value) && (!d.Wildcards || !serverName.MatchString(strings.TrimPrefix(value, "*."))):
		return errors.New("is no host name")
	case m.about == aboutPath && !m.pattern && !strings.HasPrefix(value, "/"):
		return errors.New("does not start with /")
	case d.isPattern(m, value):
		if _, err := d.compile(name, value); err != nil {
			return errors.New("is no valid pattern")
		}
	}
	return nil
}

// pairs gives a matcher's values, with each NAME=VALUE of the old Query split in two.
func (d Dialect) pairs(c evidence.Condition) []string {
	if !d.Old || c.Name != "Query" {
		return c.Values
	}
	var values []string
	for _, value := range c.Values {
		values = append(values, strings.SplitN(value, "=", 2)...)
	}
	return values
}

// ParseRange reads an address or a CIDR range.
func ParseRange(text string) (netip.Prefix, bool) {
	text = strings.TrimSpace(text)
	if address, err := netip.ParseAddr(text); err == nil {
		return netip.PrefixFrom(address, address.BitLen()), true
	}
	prefix, err := netip.ParsePrefix(text)
	return prefix, err == nil
}
