package gateway_test

import (
	"testing"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/gateway"
)

func TestReplacePrefix(t *testing.T) {
	for _, c := range []struct{ path, prefix, replacement, want string }{
		{"/a/b", "/a", "/x", "/x/b"},
		{"/a/b", "/a/", "/x/", "/x/b"},
		{"/a", "/a", "/x", "/x"},
		{"/a/", "/a", "/x", "/x/"},
		{"/a/b", "/a", "", "/b"},
		{"/a", "/a", "/", "/"},
		{"/b", "/", "/x", "/x/b"},
	} {
		filter := evidence.HTTPFilter{Type: "URLRewrite", Path: evidence.Known(c.replacement), PrefixOnly: true}
		got := gateway.Model{}.Filter([]evidence.HTTPFilter{filter}, evidence.HTTPMatch{Path: c.prefix}, evidence.URL{Path: c.path})
		if got.URL.Path != c.want {
			t.Errorf("%+v: got %s", c, got.URL.Path)
		}
	}
}

func TestRedirect(t *testing.T) {
	request := evidence.URL{Scheme: "http", Host: "a.test", Port: 8080, Path: "/p"}
	for want, filter := range map[string]evidence.HTTPFilter{
		"https://a.test/p":      {Scheme: "https"},
		"https://a.test:8443/p": {Scheme: "https", Port: 8443},
		"http://b.test:8080/q":  {Host: "b.test", Path: evidence.Known("/q")},
	} {
		filter.Type = "RequestRedirect"
		if got := (gateway.Model{}).Filter([]evidence.HTTPFilter{filter}, evidence.HTTPMatch{}, request); got.URL.String() != want || got.Redirect != 302 {
			t.Errorf("got %d to %s, want 302 to %s", got.Redirect, got.URL, want)
		}
	}
}
