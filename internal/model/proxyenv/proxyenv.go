// Package proxyenv works out which proxy the environment chooses for a URL.
package proxyenv

import (
	"net"
	"net/url"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpproxy"

	"github.com/lasthop/lasthop/internal/evidence"
)

// Choose returns the name of the variable that sends a request through a proxy, or "" if it goes direct.
// As in curl, lower case wins and all_proxy is the fallback. As in Go, loopback is never proxied.
func Choose(variables map[string]evidence.Variable, to evidence.URL) string {
	name := first(variables, to.Scheme+"_proxy", "all_proxy")
	if name == "" {
		return ""
	}
	value := variables[name].Value
	config := httpproxy.Config{HTTPProxy: value, HTTPSProxy: value, NoProxy: variables[first(variables, "no_proxy")].Value}
	proxy, err := config.ProxyFunc()(&url.URL{Scheme: to.Scheme, Host: net.JoinHostPort(to.Host, strconv.Itoa(to.Port))})
	if err != nil || proxy == nil {
		return ""
	}
	return name
}

func first(variables map[string]evidence.Variable, names ...string) string {
	for _, name := range names {
		for _, spelling := range []string{name, strings.ToUpper(name)} {
			if variables[spelling].Value != "" {
				return spelling
			}
		}
	}
	return ""
}
