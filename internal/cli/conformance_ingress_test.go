package cli

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

// The steps of the features that concern routing. The others are about headers and bodies.
var (
	featureIngress = regexp.MustCompile(`(?s)"""\n(.*?)"""`)
	featureRequest = regexp.MustCompile(`I send (?:a "([^"]*)" request|\d+ requests) to (\S+)`)
	featureStatus  = regexp.MustCompile(`status-code must be (\d+)`)
	featureService = regexp.MustCompile(`served by the "([^"]+)" service`)
	featureScale   = regexp.MustCompile(`is scaled to (\d+)`)
	featureBackend = regexp.MustCompile(`service:\s+name: (\S+)`)
)

// conformingController has the address 192.0.2.1, and takes the Ingresses that have no class.
const conformingController = `
{kind: IngressClass, metadata: {name: tested, uid: u}, spec: {controller: k8s.io/ingress-nginx}}
---
{kind: Service, metadata: {name: edge, namespace: edge, uid: u}, spec: {type: LoadBalancer, selector: {app: edge}, ports: [{port: 80}, {port: 443}]}, status: {loadBalancer: {ingress: [{ip: 192.0.2.1}]}}}
---
kind: Pod
metadata: {name: edge, namespace: edge, uid: u, labels: {app: edge}}
spec: {containers: [{name: edge, image: "%s", args: [--watch-ingress-without-class]}]}
status: {phase: Running, conditions: [{type: Ready, status: "True"}]}
`

func TestIngressConformance(t *testing.T) {
	for name, image := range map[string]string{"specification": "haproxy-ingress:v0.14", "ingress-nginx": "ingress-nginx/controller:v1.12.0"} {
		for _, feature := range []string{"default_backend", "host_rules", "ingress_class", "load_balancing", "path_rules"} {
			t.Run(name+"/"+feature, func(t *testing.T) {
				text := upstream(t, "ingress-conformance/"+feature+".feature")
				replicas := 1
				_, _ = fmt.Sscan(submatch(featureScale, text), &replicas) // most features leave it at 1
				objects := objectsIn(t, fmt.Sprintf(conformingController, image)+clusterOfFeature(text, replicas))
				file := listingOf(t, "ingressclasses,ingresses,services,pods,httproutes,gateways", objects)
				if feature == "ingress_class" {
					wantStoppedBy(t, reportOf(t, "ingress/test-ingress-class", "-n", "default", "-f", file), diagnosis.IngressClassMismatch)
					return
				}
				scenarios := scenariosOf(text)
				if len(scenarios) == 0 {
					t.Fatal("no request was found")
				}
				for _, scenario := range scenarios {
					checkScenario(t, scenario, file, submatch(featureBackend, text), replicas)
				}
			})
		}
	}
}

func submatch(pattern *regexp.Regexp, text string) string {
	if found := pattern.FindStringSubmatch(text); found != nil {
		return found[1]
	}
	return ""
}

// clusterOfFeature is the feature's Ingress, with a Service and its pods for each backend.
func clusterOfFeature(text string, replicas int) string {
	ingress := submatch(featureIngress, text)
	if !strings.Contains(ingress, "kind: Ingress") {
		ingress = "kind: Ingress\nmetadata: {name: tested}\nspec:\n" + ingress
	}
	cluster := "---\n" + ingress
	for _, backend := range featureBackend.FindAllStringSubmatch(ingress, -1) {
		cluster += fmt.Sprintf("\n---\n{kind: Service, metadata: {name: %[1]s, uid: u}, spec: {selector: {app: %[1]s}, ports: [{name: http, port: 8080}]}}", backend[1])
		for i := range replicas {
			cluster += fmt.Sprintf("\n---\n{kind: Pod, metadata: {name: %[1]s-%[2]d, uid: u, labels: {app: %[1]s}}, status: {phase: Running, conditions: [{type: Ready, status: 'True'}]}}", backend[1], i)
		}
	}
	return cluster
}

// scenariosOf returns the text of each scenario, and of an outline once for each of its examples.
func scenariosOf(text string) []string {
	var scenarios []string
	for _, scenario := range strings.Split(text, "Scenario")[1:] {
		outline, table, hasExamples := strings.Cut(scenario, "Examples:")
		if !hasExamples {
			scenarios = append(scenarios, scenario)
			continue
		}
		rows := strings.Split(strings.TrimSpace(table), "\n")
		for _, row := range rows[1:] {
			filled, values := outline, strings.Split(row, "|")
			for i, column := range strings.Split(rows[0], "|") {
				filled = strings.ReplaceAll(filled, "<"+strings.TrimSpace(column)+">", strings.TrimSpace(values[i]))
			}
			scenarios = append(scenarios, filled)
		}
	}
	return scenarios
}

func checkScenario(t *testing.T, scenario, file, onlyBackend string, replicas int) {
	request := featureRequest.FindStringSubmatch(scenario)
	target := strings.Replace(strings.ReplaceAll(request[2], `"`, ""), ":///", "://192.0.2.1/", 1)
	host := strings.Split(target, "/")[2]
	t.Run(target, func(t *testing.T) {
		report := reportOf(t, target, "-X", cmp.Or(request[1], "GET"), "--resolve", host+":80:192.0.2.1", "--resolve", host+":443:192.0.2.1", "-f", file)
		if submatch(featureStatus, scenario) == "404" {
			wantStoppedBy(t, report, diagnosis.IngressNoRoute)
			return
		}
		wantServedBy(t, report, "default/"+cmp.Or(submatch(featureService, scenario), onlyBackend))
		if last := report.Path[len(report.Path)-1]; max(len(last.Branches), 1) != replicas {
			t.Errorf("the request is spread over %d pods, want %d", len(last.Branches), replicas)
		}
	})
}
