package trace_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/lasthop/lasthop/diagnosis"
)

func TestStaleMountEvents(t *testing.T) {
	const noSecret = `MountVolume.SetUp failed for volume "a" : secret "a" not found`
	failed := func(message string) string { return warned("posts-1", "FailedMount", "10:00", message) }
	run(t, stuck(
		scenario{name: "it goes on", more: failed(noSecret), want: is(diagnosis.PodConfigMissing)},
		scenario{name: "an hour ago", more: failed(noSecret) + warned("other", "BackOff", "11:00", ""), want: undetermined()},
		scenario{name: "the pod has got past it", edits: []string{"phase: Pending,", "phase: Pending, podIP: 10.1.1.9,"}, more: failed(noSecret), want: undetermined()},
		scenario{name: "a slow cache", more: failed("failed to sync configmap cache: timed out waiting for the condition"), want: undetermined()},
	))
}

func TestPodsThatWereJustMade(t *testing.T) {
	madeAt := func(pod, clock string) []string {
		return []string{"metadata: {name: " + pod + ",", "metadata: {creationTimestamp: '2031-03-04T" + clock + "Z', name: " + pod + ","}
	}
	unready := []string{postsStuck[0], "podIP: 10.1.1.1, " + isUnready + ", containerStatuses: [{name: app, state: {running: {}}}]",
		"nodeName: alpha, containers: [{name: app", "nodeName: alpha, containers: [{readinessProbe: {tcpSocket: {port: 3000}}, name: app"}
	elsewhere := warned("other", "BackOff", "10:00", "")
	starting := sandbox(noSubnetFile) + flannelOnAlpha(strings.Replace(isCreating, "app", "agent", 1))
	const allEvents = "$ kubectl -n kube-system get events\nNo resources found in kube-system namespace.\n"
	run(t, about(postsPod, []scenario{
		{name: "no probe has failed yet", edits: slices.Concat(unready, madeAt("posts-1", "09:59:50")), more: elsewhere, want: undetermined("not ready yet")},
		{name: "a probe has failed", edits: slices.Concat(unready, madeAt("posts-1", "09:59:50")), more: warned("posts-1", "Unhealthy", "10:00", "Readiness probe failed: x"), want: is(diagnosis.PodNotReady)},
		{name: "it has had its time", edits: slices.Concat(unready, madeAt("posts-1", "09:50:00")), more: elsewhere, want: is(diagnosis.PodNotReady)},
	}))
	run(t, []scenario{{name: "a readiness gate does not open with time", more: elsewhere, terminal: saw("503"), want: is(diagnosis.PodNotReady),
		edits: slices.Concat([]string{postsStuck[0], "podIP: 10.1.1.1, " + isUnready}, madeAt("posts-1", "09:59:50"))}})
	run(t, stuck(
		scenario{name: "the agent is starting", edits: slices.Concat(withRanges, madeAt("net-alpha", "09:59:50")), more: starting, terminal: allEvents, want: undetermined()},
		scenario{name: "the agent has had its time", edits: slices.Concat(withRanges, madeAt("net-alpha", "09:50:00")), more: starting, terminal: allEvents, want: is(diagnosis.CNIAgentDown)},
	))
}

func TestDescribedPod(t *testing.T) {
	described := func(age string) string {
		return "$ kubectl -n blog describe pod posts-1\nName:  posts-1\nNamespace:  blog\nNode:  alpha/10.0.0.1\nStatus:  Pending\nIP:\n" +
			"Containers:\n  app:\n    State:  Waiting\n      Reason:  ContainerCreating\nEvents:\n  Type  Reason  Age  From  Message\n" +
			"  Warning  FailedCreatePodSandBox  " + age + " (x9 over 2d)  kubelet  failed to find plugin \"bridge\" in path [/opt/cni/bin]\n"
	}
	run(t, about(postsPod, []scenario{
		{name: "just now", files: described("2m10s"), want: is(diagnosis.CNIPluginMissing, "alpha", "bridge")},
		{name: "long ago", files: described("3h2m"), want: undetermined()},
	}))
}
