package trace_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/trace"
)

const blogApplication = `- kind: Application
  metadata: {name: blog, namespace: gitops, uid: u}
  spec:
    source: {repoURL: 'https://me:hunter2@git.test/blog', path: apps/blog, helm: {values: 'password: hunter2', parameters: [{name: key, value: hunter2}]}}
    destination: {server: 'https://kubernetes.default.svc'}
  status:
    sync: {status: Synced}
    health: {status: Healthy}
    conditions: []
    resources:
    - {kind: Deployment, group: apps, namespace: blog, name: posts, status: Synced}
    - {kind: Service, namespace: blog, name: posts, status: Synced}
    - {kind: Ingress, group: networking.k8s.io, namespace: blog, name: site, status: Synced}
`

var blogApp = evidence.Ref{Kind: evidence.KindApplication, Namespace: "default", Name: "blog"}

func appIs(sync, health string) []string {
	return []string{"sync: {status: Synced}", "sync: {status: " + sync + "}", "health: {status: Healthy}", "health: {status: " + health + "}"}
}

func appCondition(kind, message string) []string {
	return []string{"conditions: []", "conditions: [{type: " + kind + ", message: '" + message + "'}]"}
}

func TestApplication(t *testing.T) {
	failedSync := []string{"conditions: []", `operationState: {phase: Failed, message: one or more tasks are not valid, syncResult: {resources: [{kind: Probe, namespace: blog, name: p, status: SyncFailed,
      message: 'The Kubernetes API could not find watch.example/Probe for requested resource blog/p.'}]}}`}
	shared := appCondition("SharedResourceWarning", "Service/posts is part of applications gitops/blog and old")
	addressed := []string{"- kind: Service\n  metadata: {name: posts", "  status: {loadBalancer: {ingress: [{ip: 10.0.0.1}]}}\n- kind: Service\n  metadata: {name: posts"}
	wrongSelector, remote := []string{"selector: {app: posts}", "selector: {app: post}"}, []string{"kubernetes.default.svc", "far.test"}
	const stuck = `- {kind: Pod, metadata: {name: posts-2, namespace: blog, uid: u, labels: {app: posts, pod-template-hash: i}, ownerReferences: [{kind: ReplicaSet, name: posts-i, controller: true}]},
  spec: {nodeName: alpha, containers: [{name: app, image: typo}]}, status: {phase: Pending, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: app, state: {waiting: {reason: ImagePullBackOff}}}]}}`
	progressing := appIs("Synced", "Progressing")
	scenarios := []scenario{
		{name: "healthy, in another namespace"},
		{name: "Synced and Healthy prove no traffic", edits: wrongSelector, want: is(diagnosis.ServiceSelectorMismatch)},
		{name: "stale path", edits: slices.Concat(appIs("Unknown", "Healthy"), appCondition("ComparisonError", "rpc error: code = Unknown desc = apps/blog: app path does not exist")), want: confirmed(diagnosis.ArgoCDNotSynced, "apps/blog")},
		{name: "missing CRD", edits: slices.Concat(appIs("OutOfSync", "Missing"), failedSync), want: confirmed(diagnosis.ArgoCDNotSynced, "kind Probe", "CRD")},
		{name: "a failed sync that is history", edits: failedSync},
		{name: "two owners", edits: slices.Concat(appIs("OutOfSync", "Healthy"), shared), want: confirmed(diagnosis.ArgoCDNotSynced, "gitops/blog and old")},
		{name: "two owners, in sync for now", edits: shared, warning: diagnosis.ArgoCDNotSynced},
		{name: "merely out of sync", edits: appIs("OutOfSync", "Healthy"), want: undetermined("argocd app diff")},
		{name: "never synced", edits: appIs("OutOfSync", "Missing"), want: is(diagnosis.ArgoCDNotSynced, "argocd app sync")},
		{name: "no address", edits: progressing, want: is(diagnosis.ArgoCDIngressNoStatus, "ingressEndpoint.ip")},
		{name: "no address, by Argo CD's own word", edits: append(progressing, "name: site, status: Synced", "name: site, health: {status: Progressing}"), want: confirmed(diagnosis.ArgoCDIngressNoStatus)},
		{name: "Progressing with an address", edits: slices.Concat(progressing, addressed), want: undetermined("argocd app get")},
		{name: "no address for want of a class", edits: append(progressing, "ingressClassName: public", "ingressClassName: gone"), want: is(diagnosis.IngressClassMismatch)},
		{name: "no address to publish", edits: append(progressing, "type: NodePort", "type: LoadBalancer"), want: is(diagnosis.LBNoAddress, "stays Progressing")},
		{name: "a rollout is stuck behind old pods", edits: appIs("Synced", "Degraded"), more: stuck, want: is(diagnosis.PodImagePull, "Degraded")},
		{name: "another cluster", edits: slices.Concat(remote, wrongSelector), want: undetermined("--context")},
		{name: "another cluster, and a failed sync", edits: slices.Concat(remote, appIs("OutOfSync", "Missing"), failedSync), want: is(diagnosis.ArgoCDNotSynced)},
	}
	for i := range scenarios {
		scenarios[i].object, scenarios[i].more = blogApp, blogApplication+scenarios[i].more
	}
	run(t, scenarios)
}

func TestApplicationKeepsNoValues(t *testing.T) {
	s := scenario{object: blogApp, more: blogApplication, edits: slices.Concat(appIs("Unknown", "Healthy"), appCondition("ComparisonError", "`helm template . --set db=hunter2` failed: bad value hunter2"))}
	facts, _ := s.evidence(t)
	report := s.report(t)
	saved, err := json.Marshal([]any{facts, report})
	if err != nil || strings.Contains(string(saved), "hunter2") || !hasCode(report.Causes, diagnosis.ArgoCDNotSynced) {
		t.Errorf("a value is kept, or the fault is lost (%v): %s", err, saved)
	}
}

func TestApplicationThatDoesNotExist(t *testing.T) {
	result := trace.Trace(scenario{object: evidence.Ref{Kind: evidence.KindApplication, Namespace: "default", Name: "other"}, more: blogApplication}.evidence(t))
	if result.Err == nil {
		t.Errorf("want an error, not the verdict %s", result.Report.Verdict)
	}
}

func TestArgoServerRedirectLoop(t *testing.T) {
	redirect := func(from string) string {
		return "$ curl -vk " + from + "\n< HTTP/1.1 307 Temporary Redirect\n< Location: " + secureBlog + "\n< \n"
	}
	loop := hosts + redirect(secureBlog) + "$ kubectl -n blog port-forward pod/posts-1 18080:3000 &\n" + redirect("--resolve blog.test:18080:127.0.0.1 http://blog.test:18080/")
	argo := []string{"app: posts", "app.kubernetes.io/name: argocd-server"}
	run(t, []scenario{
		{name: "Argo CD", edits: argo, target: secureBlog, terminal: loop, want: is(diagnosis.IngressRedirectLoop, "server.insecure")},
		{name: "another application", target: secureBlog, terminal: loop, want: is(diagnosis.IngressRedirectLoop, "X-Forwarded-Proto")},
		{name: "Argo CD without its redirect", edits: argo, target: secureBlog, terminal: hosts + curl(secureBlog, "200")},
	})
}
