package gateway

import (
	"cmp"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Filtered is what the filters of a rule or of a backend make of a request.
type Filtered struct {
	// URL is the request as it goes on, or where it is sent if Redirect, the status of the answer, is set.
	URL      evidence.URL
	Redirect int
	// Unsupported is the type of a filter for which the controller answers the whole rule with 500.
	Unsupported string
	// Opaque are the filters that are not evaluated.
	Opaque []evidence.HTTPFilter
}

// Filter applies filters to a request that has met a match.
func (m Model) Filter(filters []evidence.HTTPFilter, match evidence.HTTPMatch, request evidence.URL) Filtered {
	const found = 302
	result := Filtered{URL: request}
	for _, filter := range filters {
		switch kind := filter.Type; {
		case kind == "RequestMirror" && m.Traefik != nil:
			result.Unsupported = kind
		case result.Redirect != 0:
		case kind == "RequestHeaderModifier", kind == "ResponseHeaderModifier", kind == "RequestMirror":
		case kind == "CORS" && m.Traefik == nil:
		case kind == "RequestRedirect":
			result.URL, result.Redirect = changed(result.URL, filter, match), cmp.Or(filter.Code, found)
		case kind == "URLRewrite" && m.Traefik != nil && filter.Host == "" && !filter.Path.Known:
			result.Unsupported = "empty " + kind
		case kind == "URLRewrite":
			result.URL = changed(result.URL, filter, match)
		default:
			result.Opaque = append(result.Opaque, filter)
		}
	}
	return result
}

func changed(url evidence.URL, filter evidence.HTTPFilter, match evidence.HTTPMatch) evidence.URL {
	if filter.Scheme != "" {
		url.Scheme, url.Port = filter.Scheme, evidence.DefaultPort(filter.Scheme)
	}
	url.Host, url.Port = cmp.Or(filter.Host, url.Host), cmp.Or(filter.Port, url.Port)
	switch rest := strings.TrimPrefix(url.Path, strings.TrimSuffix(match.Path, "/")); {
	case !filter.Path.Known:
	case filter.PrefixOnly:
		url.Path = strings.TrimSuffix(filter.Path.Value, "/") + rest
	default:
		url.Path = filter.Path.Value
	}
	url.Path = cmp.Or(url.Path, "/")
	return url
}

// TraefikSpeaks reports whether Traefik knows the appProtocol of a backend's port.
func TraefikSpeaks(appProtocol string) bool {
	return slices.Contains([]string{"", "http", "https", "kubernetes.io/h2c", "kubernetes.io/ws", "kubernetes.io/wss"}, strings.ToLower(appProtocol))
}
