package manifest

import (
	"cmp"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/redact"
)

type middlewareBody struct {
	header
	Spec map[string]json.RawMessage `json:"spec"`
}

// middlewareOptions has the options of every type that is evaluated.
type middlewareOptions struct {
	Prefix, Path, Replacement, Scheme, Secret, Address string
	Prefixes, SourceRange, AllowedHosts                []string
	// Regex is a list for stripPrefixRegex, and one pattern for the others.
	Regex                                                      json.RawMessage
	Port                                                       portRef
	Permanent, SSLRedirect, SSLTemporaryRedirect, SSLForceHost bool
	ForceSlash                                                 *bool
	RejectStatusCode                                           int
	IPStrategy                                                 struct {
		Depth       int
		ExcludedIPs []string
	}
	Middlewares          []evidence.TraefikRef
	CustomRequestHeaders map[string]json.RawMessage
}

func readMiddleware(into *evidence.Evidence, meta evidence.Meta, body *middlewareBody) {
	maps.DeleteFunc(body.Spec, func(_ string, options json.RawMessage) bool { return string(options) == "null" })
	middleware := &evidence.Middleware{Types: slices.Sorted(maps.Keys(body.Spec))}
	if len(middleware.Types) == 1 {
		var options middlewareOptions
		if kind := middleware.Types[0]; json.Unmarshal(body.Spec[kind], &options) == nil {
			options.project(kind, middleware)
		} else {
			middleware.Unread = []string{kind}
		}
	}
	putTraefik(&into.Middlewares, middleware, meta, body.header)
}

func (o *middlewareOptions) project(kind string, m *evidence.Middleware) {
	switch kind {
	case "stripPrefix":
		if m.Values = o.Prefixes; o.ForceSlash != nil {
			m.ForceSlash = evidence.TruthOf(*o.ForceSlash)
		}
	case "addPrefix", "replacePath":
		m.Values = []string{withoutQuery(cmp.Or(o.Prefix, o.Path))}
	case "stripPrefixRegex", "replacePathRegex", "redirectRegex":
		o.projectPatterns(kind, m)
	case "redirectScheme":
		if m.Scheme, m.Permanent = o.Scheme, o.Permanent; o.Port != (portRef{}) {
			m.Port = evidence.PortRef(o.Port).String()
		}
	case "basicAuth", "digestAuth":
		m.Secret = o.Secret
	case "forwardAuth":
		m.Address = redact.Address(o.Address)
	case "ipAllowList", "ipWhiteList":
		m.Values, m.Status, m.ByHeader = o.SourceRange, o.RejectStatusCode, o.IPStrategy.Depth > 0 || len(o.IPStrategy.ExcludedIPs) > 0
	case "chain":
		m.Chain = o.Middlewares
	case "headers":
		if len(o.AllowedHosts) > 0 {
			m.Unread = append(m.Unread, "allowedHosts")
		}
		if o.SSLRedirect || o.SSLTemporaryRedirect || o.SSLForceHost {
			m.Unread = append(m.Unread, "sslRedirect")
		}
		for _, name := range slices.Sorted(maps.Keys(o.CustomRequestHeaders)) {
			m.Values = append(m.Values, strings.ToLower(name))
		}
	}
}

func (o *middlewareOptions) projectPatterns(kind string, m *evidence.Middleware) {
	var one string
	if json.Unmarshal(o.Regex, &one) == nil {
		m.Values = []string{one}
	} else if json.Unmarshal(o.Regex, &m.Values) != nil {
		m.Values, m.Unread = nil, []string{"regex"}
	}
	if m.Replacement, m.Permanent = withoutQuery(o.Replacement), o.Permanent; kind == "redirectRegex" {
		m.Replacement = redact.Address(o.Replacement)
	}
	// A pattern that spells out a query may spell out a token.
	if slices.ContainsFunc(m.Values, func(pattern string) bool { return strings.Contains(pattern, "=") }) {
		m.Values, m.Replacement, m.Unread = nil, "", []string{"regex"}
	}
}

func withoutQuery(path string) string {
	path, _, _ = strings.Cut(path, "?")
	return path
}
