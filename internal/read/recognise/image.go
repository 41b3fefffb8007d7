package recognise

import (
	"regexp"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
)

// The patterns match an image's repository, without its tag, so that mirrors are recognised too.
var programImages = []struct {
	name    evidence.ProgramName
	pattern *regexp.Regexp
}{
	{evidence.Traefik, regexp.MustCompile(`(?:^|[/-])traefik(?:-hub)?$`)},
	{evidence.IngressNginx, regexp.MustCompile(`ingress-nginx[/-]controller(?:-chroot)?$|nginx-ingress-controller(?:-\w+)?$`)},
	{evidence.OtherRouter, regexp.MustCompile(`nginx(?:-plus)?-ingress$|haproxy-ingress$|/kubernetes-ingress$|(?:^|/)(?:kong|kong-gateway|apisix|emissary|skipper)$|envoyproxy/envoy$|caddy/ingress$`)},
	{evidence.APIServer, regexp.MustCompile(`(?:^|/)kube-apiserver(?:-\w+)?$`)},
	{evidence.CoreDNS, regexp.MustCompile(`(?:^|[/-])coredns$`)},
	{evidence.MeshProxy, regexp.MustCompile(`/proxyv2$|linkerd/proxy$|linkerd-io/proxy$|/consul-dataplane$|/kuma-dp$`)},
}

var versionTag = regexp.MustCompile(`^v?(\d+(?:\.\d+){0,2})(?:$|[^\w])`)

// Image returns the cluster software in an image, or nil.
func Image(image string) *evidence.Program {
	repository, _, _ := strings.Cut(image, "@")
	tag := ""
	if colon := strings.LastIndex(repository, ":"); colon > strings.LastIndex(repository, "/") {
		repository, tag = repository[:colon], repository[colon+1:]
	}
	for _, known := range programImages {
		if known.pattern.MatchString(repository) {
			return &evidence.Program{Name: known.name, Version: field(versionTag, tag)}
		}
	}
	return nil
}
