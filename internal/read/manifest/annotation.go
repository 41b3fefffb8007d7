package manifest

import (
	"slices"
	"strings"
)

var annotationPrefixes = []string{
	"kubernetes.io/ingress.class",
	"ingressclass.kubernetes.io/is-default-class",
	"traefik.ingress.kubernetes.io/router.",
	"traefik.ingress.kubernetes.io/service.",
	"nginx.ingress.kubernetes.io/backend-protocol",
	"nginx.ingress.kubernetes.io/use-regex",
	"nginx.ingress.kubernetes.io/server-alias",
	"nginx.ingress.kubernetes.io/rewrite-target",
	"cert-manager.io/issuer",
	"cert-manager.io/cluster-issuer",
	"meta.helm.sh/release-",
	"helm.sh/hook",
	"cert-manager.io/inject-",
	"cert-manager.io/certificate-name",
	"kubernetes.io/tls-acme",
	"metallb.io/",
	"metallb.universe.tf/",
	"argocd.argoproj.io/tracking-id",
}

func keptAnnotations(all map[string]string) map[string]string {
	var kept map[string]string
	for key, value := range all {
		if slices.ContainsFunc(annotationPrefixes, func(prefix string) bool { return strings.HasPrefix(key, prefix) }) {
			if kept == nil {
				kept = map[string]string{}
			}
			if strings.HasSuffix(key, "rewrite-target") {
				value, _, _ = strings.Cut(value, "?")
			}
			kept[key] = value
		}
	}
	return kept
}
