package trace_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read"
	"github.com/lasthop/lasthop/internal/trace"
)

const (
	plantedValue = "planted-4711"
	hookTimeOut  = `Release "site" failed: failed post-install: timed out waiting for the condition`

	hookJob = "- {kind: Job, metadata: {name: site-seed, namespace: blog, uid: u, annotations: {helm.sh/hook: post-install}}, spec: {template: {spec: {containers: [{name: seed}]}}}, status: {}}\n"
	hookPod = `- kind: Pod
  metadata: {name: site-seed-x7k2p, namespace: blog, uid: u, labels: {job-name: site-seed}, ownerReferences: [{kind: Job, name: site-seed, controller: true}]}
  spec: {nodeName: beta, restartPolicy: Never, containers: [{name: seed, command: [seed]}]}
  status: {phase: Running, podIP: 10.1.2.9, containerStatuses: [{name: seed, state: {running: {}}}], conditions: [{type: Ready, status: "False"}]}
`
	seedRuns = "{name: seed, state: {running: {}}}"
)

var siteRelease = evidence.Ref{Kind: evidence.KindRelease, Namespace: "blog", Name: "site"}

// storedRelease is Helm's Secret for the posts Deployment and Service, with one hook in the given phase.
func storedRelease(revision int, status, description, event, phase string) string {
	record, _ := json.Marshal(map[string]any{
		"name": "site", "version": revision, "config": map[string]string{"password": plantedValue},
		"info":     map[string]string{"status": status, "description": description, "notes": plantedValue},
		"manifest": "---\n{apiVersion: apps/v1, kind: Deployment, metadata: {name: posts}, spec: " + plantedValue + "}\n---\n{apiVersion: v1, kind: Service, metadata: {name: posts}}",
		"hooks": []any{map[string]any{
			"manifest": "{apiVersion: batch/v1, kind: Job, metadata: {name: site-seed, annotations: {helm.sh/hook: " + event + "}}, spec: " + plantedValue + "}",
			"last_run": map[string]string{"phase": phase},
		}},
	})
	var packed bytes.Buffer
	writer := gzip.NewWriter(&packed)
	_, _ = writer.Write(record)
	_ = writer.Close()
	encode := base64.StdEncoding.EncodeToString
	return fmt.Sprintf("- {kind: Secret, type: helm.sh/release.v1, metadata: {name: sh.helm.release.v1.site.v%d, namespace: blog, uid: u}, data: {release: %s}}\n", revision, encode([]byte(encode(packed.Bytes()))))
}

func refusedPod(job, message string) string {
	return fmt.Sprintf("- {kind: Event, metadata: {name: e, namespace: blog, uid: u}, type: Warning, reason: FailedCreate, involvedObject: {kind: Job, namespace: blog, name: %s}, message: %q}\n", job, message)
}

func about(object evidence.Ref, scenarios []scenario) []scenario {
	for i := range scenarios {
		scenarios[i].object = object
	}
	return scenarios
}

var (
	failedAtHook = storedRelease(1, "failed", hookTimeOut, "post-install", "Failed")
	postsCrash   = []string{`{phase: Running, podIP: 10.1.1.1, conditions: [{type: Ready, status: "True"}], containerStatuses: [{name: app, ready: true}]}`,
		`{phase: Running, conditions: [{type: Ready, status: "False"}], containerStatuses: [{name: app, restartCount: 4, state: {waiting: {reason: CrashLoopBackOff}}}]}`}
	postsMissed = []string{"selector: {app: posts}", "selector: {app: post}"}
)

func besideSeed(name string) []string {
	return []string{seedRuns, "{name: seed, state: {terminated: {exitCode: 0}}}, {name: " + name + ", state: {running: {}}}"}
}

func TestHelmHooks(t *testing.T) {
	stuck := failedAtHook + hookJob + hookPod
	calls := func(how string) []string { return []string{"command: [seed]", how} }
	exits := []string{"phase: Running, podIP: 10.1.2.9", "phase: Failed", seedRuns, "{name: seed, state: {terminated: {exitCode: 2}}}"}
	run(t, about(siteRelease, []scenario{
		{name: "deployed", more: storedRelease(1, "deployed", "Install complete", "post-install", "Succeeded")},
		{name: "deployed after a failure whose hook is left", more: storedRelease(2, "deployed", "", "post-install", "") + stuck, edits: besideSeed("istio-proxy")},
		{name: "an injected sidecar", more: stuck, edits: besideSeed("istio-proxy"), want: confirmed(diagnosis.HelmHookStuck, "istio-proxy", "injection")},
		{name: "a second worker may only be slow", more: stuck, edits: append(besideSeed("index"), "[{name: seed}]", "[{name: seed}, {name: index}]"), want: undetermined(), candidate: diagnosis.HelmHookStuck},
		{name: "still running", more: stuck, want: undetermined("logs pod/site-seed-x7k2p")},
		{name: "suspended", more: failedAtHook + hookJob, edits: []string{"spec: {template: {spec: {containers: [{name: seed", "spec: {suspend: true, template: {spec: {containers: [{name: seed"}, want: confirmed(diagnosis.HelmHookStuck, "suspended")},
		{name: "succeeded too late", more: failedAtHook + hookJob, edits: []string{"status: {}", `status: {conditions: [{type: Complete, status: "True"}]}`}, want: undetermined("helm -n blog history site")},
		{name: "deleted", more: failedAtHook, want: undetermined("history")},
		{name: "its image", more: stuck, edits: []string{seedRuns, "{name: seed, state: {waiting: {reason: ImagePullBackOff}}}"}, want: confirmed(diagnosis.PodImagePull)},
		{name: "failed", more: stuck, edits: exits, want: confirmed(diagnosis.PodCrashing, "exit code 2")},
		{name: "left by an earlier try, and in the way", edits: exits, want: undetermined(), candidate: diagnosis.PodCrashing,
			more: storedRelease(2, "failed", `failed post-install: jobs.batch "site-seed" already exists`, "post-install", "Failed") + hookJob + hookPod},
		{name: "failed for want of a Service", more: stuck, edits: slices.Concat(exits, postsMissed, calls("command: [nc, -z, posts, '80']")), want: is(diagnosis.ServiceSelectorMismatch)},
		{name: "waits for a broken Service", more: stuck, edits: append(calls("command: [curl, 'http://posts.blog/up']"), postsMissed...), want: confirmed(diagnosis.ServiceSelectorMismatch, "names posts.blog:80")},
		{name: "waits for a sound Service", more: stuck, edits: calls("command: [curl, 'http://posts.blog/up']"), want: undetermined()},
		{name: "a broken Service that it does not name", more: stuck, edits: postsMissed, want: undetermined()},
		{name: "a variable that it may not use", more: stuck, edits: calls("env: [{name: CACHE_HOST, value: cache}]"), want: undetermined(), candidate: diagnosis.ServiceMissing},
		{name: "a Service that is gone", more: stuck, edits: calls("command: [curl, 'http://cache.blog.svc']"), want: confirmed(diagnosis.ServiceMissing)},
		{name: "a short name may be outside", more: stuck, edits: calls("command: [curl, 'http://cache']"), want: undetermined(), candidate: diagnosis.ServiceMissing},
		{name: "a port that it may not use", more: stuck, edits: append(calls("command: [psql, -h, posts]"), "targetPort: 3000}", "targetPort: 3000}, {name: stats, port: 90, targetPort: absent, protocol: TCP}"), want: undetermined()},
		{name: "a domain is no Service", more: stuck, edits: calls("command: [curl, 'https://example.org']"), want: undetermined()},
		{name: "a workload that it may wait for", more: stuck, edits: postsCrash, want: undetermined(), candidate: diagnosis.PodCrashing},
		{name: "comes before its Service", more: storedRelease(1, "pending-install", "", "pre-install", "Running") + hookJob + hookPod,
			edits: append(calls("command: [curl, 'http://posts']"), "kind: Service\n  metadata: {name: posts", "kind: Service\n  metadata: {name: other"), want: confirmed(diagnosis.ServiceMissing, "post-install hook")},
		{name: "over quota", more: failedAtHook + hookJob + refusedPod("site-seed", "pods is forbidden: exceeded quota: small"), want: confirmed(diagnosis.PodNotCreated, "resourcequota")},
		{name: "refused by a webhook that is gone", more: failedAtHook + hookJob + webhookConfiguration("gone", "") + refusedPod("site-seed", failedCall(`service "gone" not found`)), want: confirmed(diagnosis.WebhookStale)},
		{name: "a stale webhook that refused nothing of it", more: stuck + webhookConfiguration("gone", ""), want: undetermined()},
	}))
}

func TestHelmWithoutHooks(t *testing.T) {
	timedOut := storedRelease(1, "failed", `Release "site" failed: context deadline exceeded`, "test", "")
	run(t, about(siteRelease, []scenario{
		{name: "waited for a crashing pod", more: timedOut, edits: postsCrash, want: confirmed(diagnosis.PodCrashing)},
		{name: "waited, and all is ready by now", more: timedOut, want: undetermined("history")},
		{name: "waited for an address", more: timedOut, edits: []string{"spec: {selector: {app: posts},", "status: {loadBalancer: {}}\n  spec: {type: LoadBalancer, selector: {app: posts},"}, want: confirmed(diagnosis.LBNoAddress)},
		{name: "another's pod", more: timedOut, edits: []string{`podIP: 10.1.2.1, conditions: [{type: Ready, status: "True"}]`, "containerStatuses: [{name: gate, state: {waiting: {reason: CrashLoopBackOff}}}]"}, want: undetermined()},
		{name: "failed for another reason", more: storedRelease(2, "failed", `Deployment.apps "posts" is invalid`, "test", ""), edits: postsCrash, want: undetermined(), warning: diagnosis.PodCrashing},
		{name: "deployed, and crashing", more: storedRelease(1, "deployed", "", "test", ""), edits: postsCrash, want: is(diagnosis.PodCrashing)},
		{name: "interrupted", more: storedRelease(3, "pending-upgrade", "", "post-install", ""), want: undetermined("history")},
	}))
}

func TestHelmFromText(t *testing.T) {
	const history = "$ helm history site -n blog\nREVISION\tUPDATED\tSTATUS\tCHART\tAPP VERSION\tDESCRIPTION\n1  \tMon Oct  5 10:15:13 2026\t"
	const pods = "$ kubectl -n blog get pods\nNAME   READY   STATUS   RESTARTS   AGE\n"
	const debug = "$ helm install site ./site -n blog --debug\nclient.go:703: [debug] Watching for changes to Job site-seed with timeout of 5m0s\nError: INSTALLATION FAILED: failed post-install: timed out waiting for the condition\n"
	sidecar := besideSeed("istio-proxy")
	run(t, about(siteRelease, []scenario{
		{name: "history", more: hookJob + hookPod, edits: sidecar, terminal: history + "failed \tsite-1\t1\t" + hookTimeOut + "\n", want: is(diagnosis.HelmHookStuck)},
		{name: "history of a deployed one", more: hookJob + hookPod, edits: sidecar, terminal: history + "deployed \tsite-1\t1\tInstall complete\n"},
		{name: "list", terminal: "$ helm ls -A\nNAME NAMESPACE REVISION UPDATED STATUS CHART\nsite blog 2 2026-10-05 10:15:13.1 +0000 UTC deployed site-1\n"},
		{name: "annotations alone", more: hookJob + hookPod, edits: sidecar, want: is(diagnosis.HelmHookStuck)},
		{name: "another release's hook", more: hookJob + hookPod, edits: append(besideSeed("istio-proxy"), "annotations: {helm.sh", "labels: {app.kubernetes.io/instance: site-seed}, annotations: {helm.sh"), want: undetermined("history")},
		{name: "an error and a table", files: debug + pods + "site-seed-x7k2p   0/1   ImagePullBackOff   0   9m\n", want: confirmed(diagnosis.PodImagePull)},
		{name: "a table cannot show a sidecar", files: debug + pods + "site-seed-x7k2p   1/2   NotReady   0   9m\n", want: undetermined("pod/site-seed-x7k2p"), candidate: diagnosis.HelmHookStuck},
		{name: "the error alone", files: debug, want: undetermined("job-name=site-seed")},
		{name: "an upgrade that a webhook refused", more: webhookConfiguration("gone", ""),
			terminal: "$ helm upgrade site ./site -n blog\nError: UPGRADE FAILED: " + failedCall(`service "gone" not found`) + "\n", want: is(diagnosis.WebhookStale)},
	}))
}

func TestHelmPendingIsExplained(t *testing.T) {
	report := scenario{object: siteRelease, more: storedRelease(3, "pending-upgrade", "", "test", "")}.report(t)
	if text := fmt.Sprint(report.Path); !strings.Contains(text, "interrupted") || !strings.Contains(text, "helm -n blog rollback site") {
		t.Error(text)
	}
}

func TestHelmUnknownReleaseIsAnError(t *testing.T) {
	result := trace.Trace(scenario{object: siteRelease, terminal: "$ helm -n blog status site\nError: release: not found\n"}.evidence(t))
	if result.Err == nil {
		t.Errorf("got a report: %+v", result.Report)
	}
}

func TestHelmKeepsNoValue(t *testing.T) {
	facts, target := scenario{
		object: siteRelease,
		more:   storedRelease(1, "failed", hookTimeOut+`: Invalid value: "`+plantedValue+`"`, "post-install", "Failed") + hookJob + hookPod,
		edits:  []string{"command: [seed]", "command: [curl, -u, '" + plantedValue + ":1234', 'http://me:" + plantedValue + "@posts/" + plantedValue + "'], env: [{name: PIN, value: " + plantedValue + "}]"},
		terminal: "$ helm status other -n blog\nNAME: other\nSTATUS: failed\nDESCRIPTION: " + plantedValue + "\nNOTES:\nSTATUS: " + plantedValue +
			"\n$ helm upgrade third . --set a=" + plantedValue + "\nError: cannot patch " + plantedValue + ": field is immutable\n",
	}.evidence(t)
	kept, _ := json.Marshal([]any{facts, trace.Trace(facts, target).Report})
	if len(facts.Releases.All()) != 3 || bytes.Contains(kept, []byte(plantedValue)) {
		t.Errorf("%s", kept)
	}
}

func FuzzReleaseAndWebhook(f *testing.F) {
	f.Add(healthyCluster+failedAtHook+hookJob+hookPod, "$ helm -n blog status site\nSTATUS: pending-install\nREVISION: 2\n")
	f.Add(healthyCluster+hookJob+webhookConfiguration("posts", "")+refusedPod("site-seed", failedCall("EOF")), "$ helm install site .\nError: "+hookTimeOut)
	f.Fuzz(func(t *testing.T, cluster, terminal string) {
		reader := read.Reader{Namespace: "blog"}
		for _, text := range []string{cluster, terminal} {
			_ = reader.Stream("input", strings.NewReader(text)) // what was read before an error is traced too
		}
		for _, object := range []evidence.Ref{siteRelease, checksWebhook} {
			checkContract(t, trace.Trace(&reader.Evidence, evidence.Target{Object: object}))
		}
	})
}
