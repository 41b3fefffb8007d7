package routing_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/model/routing"
	"github.com/lasthop/lasthop/internal/read"
)

// manyRoutes is half Ingresses and half IngressRoutes, with ten paths for each host.
func manyRoutes(count int, separator string) string {
	var documents []string
	for i := range count {
		host, path := fmt.Sprintf("app%d.test", i/10), fmt.Sprintf("/part%d", i%10)
		metadata := fmt.Sprintf(`"metadata": {"name": "route%d", "namespace": "team%d"}`, i, i/100)
		document := fmt.Sprintf(`{"apiVersion": "traefik.io/v1alpha1", "kind": "IngressRoute", %s, "spec": {"routes": [{"kind": "Rule", "match": %q, "services": [{"name": "web", "port": 80}]}]}}`,
			metadata, "Host(`"+host+"`) && PathPrefix(`"+path+"`)")
		if i%2 == 0 {
			document = fmt.Sprintf(`{"apiVersion": "networking.k8s.io/v1", "kind": "Ingress", %s, "spec": {"rules": [{"host": %q, "http": {"paths": [{"path": %q, "pathType": "Prefix", "backend": {"service": {"name": "web", "port": {"number": 80}}}}]}}]}}`,
				metadata, host, path)
		}
		documents = append(documents, separator+document)
	}
	return strings.Join(documents, "\n")
}

// BenchmarkMatchAmongManyRoutes reports the time to match one request as a part of the time to read the routes.
func BenchmarkMatchAmongManyRoutes(b *testing.B) {
	for _, format := range []struct{ name, separator string }{{"YAML", "---\n"}, {"JSON", ""}} {
		b.Run(format.name, func(b *testing.B) {
			text := manyRoutes(10_000, format.separator)
			var reading, matching time.Duration
			for b.Loop() {
				start, reader := time.Now(), read.Reader{}
				if err := reader.Stream("routes", strings.NewReader(text)); err != nil {
					b.Fatal(err)
				}
				read := time.Now()
				router := routing.Traefik{Version: "3.7", Settings: evidence.Settings{"providers.kubernetesingress": "true", routing.CRDProvider: "true"}, Facts: &reader.Evidence}
				routes := routing.Match(router, reader.Evidence.Ingresses.All(), routing.Request{Host: "app777.test", Path: "/part7/x", Port: 80})
				if reading, matching = reading+read.Sub(start), matching+time.Since(read); len(routes) != 1 || routes[0].Owner().Name != "route7777" {
					b.Fatalf("got %+v", routes)
				}
			}
			b.ReportMetric(matching.Seconds()/reading.Seconds(), "match/read")
			b.ReportMetric(matching.Seconds()*1000/float64(b.N), "ms/match")
		})
	}
}
