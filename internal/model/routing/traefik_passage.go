package routing

import (
	"cmp"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/traefikrule"
	"github.com/lasthop/lasthop/internal/redact"
)

// passage is a request on its way through middlewares. Those behind an answer are still built, and may stop the route.
type passage struct {
	traefik Traefik
	route   *Route
	request Request
	// set are the headers that a middleware has set, in lower case.
	set []string
}

var (
	harmless = []string{"compress", "contentType", "grpcWeb", "passTLSClientCert", "retry"}
	// limits answer for themselves only under load, or to a large body.
	limits = map[string]int{"rateLimit": 429, "inFlightReq": 429, "circuitBreaker": 503, "buffering": 413}
)

func (p *passage) reject(m *evidence.Middleware, why string) {
	p.route.stop(&Obstacle{Kind: MiddlewareMissing, Detail: m.Path(), Holder: &m.Meta, Meant: &m.Meta, Why: why})
}

func (p *passage) answer(m *evidence.Middleware, answer Answer) {
	switch answer.By = m.Title(); {
	case p.route.Answer != nil:
	case answer.Unsure:
		p.route.Gates = append(p.route.Gates, answer)
	default:
		p.route.Answer = &answer
	}
}

func (p *passage) opaque(format string, args ...any) {
	if p.route.Answer == nil {
		p.route.Opaque = append(p.route.Opaque, fmt.Sprintf(format, args...))
	}
}

func (p *passage) apply(m *evidence.Middleware) {
	switch {
	case len(m.Types) == 0 && m.Form == evidence.Stored:
		const why = "its spec is empty, as the API server leaves one whose type it does not know"
		p.route.stop(&Obstacle{Kind: MiddlewareMissing, Detail: m.Path(), Holder: &m.Meta, Meant: &m.Meta, Why: why, Unsure: true})
		return
	case len(m.Types) == 0:
		p.opaque("what %s does was not seen", m.Title())
		return
	case len(m.Types) > 1:
		p.reject(m, "it has the types "+strings.Join(m.Types, " and ")+", and may have only one")
		return
	case len(m.Unread) > 0:
		p.opaque("the option %s of %s is not evaluated", m.Unread[0], m.Title())
		return
	}
	switch kind := m.Types[0]; kind {
	case "stripPrefix", "stripPrefixRegex", "addPrefix", "replacePath", "replacePathRegex":
		p.rewrite(m, kind)
	case "redirectScheme", "redirectRegex":
		p.redirect(m, kind)
	case "basicAuth", "digestAuth":
		p.authenticate(m, kind)
	case "forwardAuth":
		p.answer(m, Answer{Why: "if " + m.Address + " does not approve the request", Unsure: true})
	case "ipAllowList", "ipWhiteList":
		p.allowList(m, kind)
	case "headers":
		p.set = append(p.set, m.Values...)
	default:
		if status := limits[kind]; status != 0 {
			p.answer(m, Answer{Status: status, Why: "once its limit is reached", Unsure: true})
		} else if !slices.Contains(harmless, kind) {
			p.opaque("%s is of the type %s, which is not evaluated", m.Title(), kind)
		}
	}
}

func (p *passage) compile(m *evidence.Middleware) []*regexp.Regexp {
	var patterns []*regexp.Regexp
	for _, text := range m.Values {
		pattern, err := regexp.Compile(strings.TrimSpace(text))
		if err != nil {
			p.reject(m, "its regular expression is not valid")
			return nil
		}
		patterns = append(patterns, pattern)
	}
	return patterns
}

func (p *passage) rewrite(m *evidence.Middleware, kind string) {
	path, value := p.request.Path, strings.Join(m.Values, "")
	switch kind {
	case "stripPrefix":
		if at := slices.IndexFunc(m.Values, func(prefix string) bool { return strings.HasPrefix(path, prefix) }); at >= 0 {
			if path = rooted(path[len(m.Values[at]):]); m.ForceSlash == evidence.Yes {
				path = cmp.Or(path, "/")
			}
		}
	case "stripPrefixRegex":
		for _, pattern := range p.compile(m) {
			if prefix := pattern.FindString(path); prefix != "" && strings.HasPrefix(path, prefix) {
				path = rooted(path[len(prefix):])
				break
			}
		}
	case "addPrefix":
		if path = rooted(value + path); value == "" {
			p.reject(m, "its prefix is empty")
		}
	case "replacePath":
		path = value
	default:
		for _, pattern := range p.compile(m) {
			path = pattern.ReplaceAllString(path, strings.TrimSpace(m.Replacement))
		}
	}
	const longestPath = 8192
	if len(path) > longestPath {
		p.opaque("%s makes the path too long to follow", m.Title())
	} else if p.route.Answer == nil {
		p.request.Path = path
	}
}

// rooted leaves an empty path empty: a later addPrefix adds no slash to it.
func rooted(path string) string {
	if path == "" || path[0] == '/' {
		return path
	}
	return "/" + path
}

func redirectStatus(permanent bool, request Request) int {
	switch get := cmp.Or(request.Method, "GET") == "GET"; {
	case permanent && get:
		return 301
	case permanent:
		return 308
	case get:
		return 302
	default:
		return 307
	}
}

func (r Request) scheme() string {
	if r.TLS {
		return evidence.HTTPS
	}
	return evidence.HTTP
}

// withScheme is the request's URL under another scheme and port.
func withScheme(request Request, scheme, port string) string {
	host := request.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	if port != "" && port != strconv.Itoa(evidence.DefaultPort(scheme)) {
		host += ":" + port
	}
	return scheme + "://" + host + cmp.Or(request.Path, "/")
}

func (p *passage) redirect(m *evidence.Middleware, kind string) {
	request := p.request
	old := request.scheme() + "://" + cmp.Or(request.Authority, request.Host) + cmp.Or(request.Path, "/")
	answer := Answer{Status: redirectStatus(m.Permanent, request), Location: old}
	if kind == "redirectScheme" {
		if m.Scheme == "" {
			p.reject(m, "it names no scheme")
		}
		answer.Location = withScheme(request, m.Scheme, m.Port)
		if answer.Unsure = request.Offloaded || slices.Contains(p.set, "x-forwarded-proto"); answer.Unsure {
			answer.Why = "unless X-Forwarded-Proto says " + m.Scheme + " and is trusted"
		}
	} else {
		for _, pattern := range p.compile(m) {
			answer.Location = pattern.ReplaceAllString(old, m.Replacement)
			// The pattern sees the query too, which must not get into a report.
			if hasQuery := request.Withheld || len(request.Query) > 0; hasQuery && !pattern.MatchString(old+"?query") {
				answer.Unsure, answer.Why = true, "if its pattern matches the query too"
			}
		}
	}
	if answer.Location != old {
		answer.Location = redact.Address(answer.Location)
		p.answer(m, answer)
	}
}

func (p *passage) authenticate(m *evidence.Middleware, kind string) {
	facts, secret := p.traefik.facts(), evidence.Ref{Kind: evidence.KindSecret, Namespace: m.Namespace, Name: m.Secret}
	if m.Secret == "" {
		p.reject(m, "it names no Secret of users")
		return
	}
	if p.route.Secrets = append(p.route.Secrets, secret); facts.Secrets.Get(secret) == nil && facts.Listed(evidence.Just(secret)) {
		p.reject(m, "its "+secret.Title()+" does not exist")
	}
	answer := Answer{Status: 401, Why: "to a request without a user and password"}
	if len(p.request.Header["Authorization"]) > 0 || p.request.Withheld || slices.Contains(p.set, "authorization") {
		answer.Why, answer.Unsure = "unless its "+kind+" knows the user and password", true
	}
	p.answer(m, answer)
}

func (p *passage) allowList(m *evidence.Middleware, kind string) {
	if kind == "ipAllowList" && !p.traefik.since(2, 11) {
		p.reject(m, "it is called ipWhiteList before version 2.11")
	}
	if len(m.Values) == 0 {
		p.reject(m, "its sourceRange is empty")
	}
	client := p.request.Client
	if m.ByHeader {
		client = netip.Addr{}
	}
	allowed := false
	for _, text := range m.Values {
		prefix, valid := traefikrule.ParseRange(text)
		if !valid {
			p.reject(m, fmt.Sprintf("%q is no address or range", text))
		}
		allowed = allowed || prefix.Contains(client) || !client.IsValid() && !m.ByHeader && prefix.Bits() == 0
	}
	const mostRanges = 4
	ranges := strings.Join(m.Values[:min(len(m.Values), mostRanges)], ", ")
	if len(m.Values) > mostRanges {
		ranges += ", …"
	}
	answer := Answer{Status: cmp.Or(m.Status, 403), Why: "to a source outside " + ranges, Unsure: !client.IsValid(), BySource: !m.ByHeader}
	if m.ByHeader {
		answer.Why += ", as X-Forwarded-For gives it"
	}
	if !allowed {
		p.answer(m, answer)
	}
}
