package gather

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const pollInterval = 100 * time.Millisecond

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

func (c *Cluster) get(ctx context.Context, to *url.URL, into any) error {
	return c.call(ctx, to, nil, func(body io.Reader) error { return json.NewDecoder(body).Decode(into) })
}

func (n *NodeJobs) pods(ctx context.Context, job *nodeJob) ([]corev1.Pod, error) {
	var list corev1.PodList
	err := n.cluster.get(ctx, n.cluster.url(url.Values{"labelSelector": {jobLabel + "=" + job.name}}, "api", "v1", "namespaces", job.namespace, "pods"), &list)
	return list.Items, err
}

// await returns the name of a Job's pod once it runs, or what is in its way as soon as that shows.
func (n *NodeJobs) await(ctx context.Context, job *nodeJob) (string, error) {
	for start := time.Now(); ; pause(ctx, pollInterval) {
		pods, err := n.pods(ctx, job)
		waited := time.Since(start)
		switch {
		case hasStatus(err, http.StatusForbidden):
			return "", fmt.Errorf("RBAC: this user may not list the pods of %s", job.namespace)
		case err != nil:
			return "", err
		case len(pods) == 0:
			err = n.whyNoPod(ctx, job, waited)
		case pods[0].Status.Phase == corev1.PodRunning:
			return pods[0].Name, nil
		default:
			err = n.whyNotRunning(ctx, job, pods[0].Status, waited)
		}
		if err != nil {
			return "", err
		}
	}
}

// whyNoPod is nil while the pod may yet come. Admission refuses it to the Job controller, which says so only in an event.
func (n *NodeJobs) whyNoPod(ctx context.Context, job *nodeJob, waited time.Duration) error {
	var events corev1.EventList
	query := url.Values{"fieldSelector": {"involvedObject.name=" + job.name + ",reason=FailedCreate"}}
	err := n.cluster.get(ctx, n.cluster.url(query, "api", "v1", "namespaces", job.namespace, "events"), &events)
	switch {
	case len(events.Items) > 0:
		return fmt.Errorf("%s", obstacle(job.namespace, events.Items[0].Message))
	case waited < 2*n.cluster.wait:
		return nil
	case err != nil:
		return fmt.Errorf("the Job of --nodes gets no pod in %s, and the events that would say why cannot be read: %w", job.namespace, err)
	default:
		return fmt.Errorf("the Job of --nodes gets no pod in %s: the Job controller is down, or an admission webhook hangs", job.namespace)
	}
}

// whyNotRunning is nil while the pod may yet start.
func (n *NodeJobs) whyNotRunning(ctx context.Context, job *nodeJob, status corev1.PodStatus, waited time.Duration) error {
	for _, container := range slices.Concat(status.InitContainerStatuses, status.ContainerStatuses) {
		switch waiting, ended := container.State.Waiting, container.State.Terminated; {
		case ended != nil && ended.ExitCode != 0:
			return fmt.Errorf("the image %s does not run on %s (give --node-image, with sh, sleep and nsenter): %s", n.image, job.node, cmp.Or(ended.Message, ended.Reason))
		case waiting == nil || waiting.Reason == "ContainerCreating" || waiting.Reason == "PodInitializing":
		case strings.Contains(waiting.Reason, "Image") || waiting.Reason == "RegistryUnavailable":
			return fmt.Errorf("%s cannot pull the image %s (%s): give --node-image, with one that it has or can pull", job.node, n.image, waiting.Reason)
		default:
			return fmt.Errorf("the pod of --nodes does not start on %s: %s: %s", job.node, waiting.Reason, waiting.Message)
		}
	}
	switch takenUp := len(status.ContainerStatuses) > 0; {
	case status.Phase == corev1.PodFailed || status.Phase == corev1.PodSucceeded:
		return fmt.Errorf("the kubelet of %s refuses the pod of --nodes: %s", job.node, cmp.Or(status.Message, status.Reason, "it has ended"))
	case !takenUp && (waited > 2*n.cluster.wait || waited > n.cluster.wait/3 && n.isLost(ctx, job.node)):
		return fmt.Errorf("the kubelet of %s does not answer: it has not taken up the pod of --nodes; try --node-shell", job.node)
	case waited > 3*n.cluster.wait:
		return fmt.Errorf("the pod of --nodes has not started on %s in time: the image %s may be slow to pull; give --node-image, or a longer --timeout", job.node, n.image)
	default:
		return nil
	}
}

// isLost reports whether the control plane has stopped hearing from a node. One that is merely not ready still runs our pod.
func (n *NodeJobs) isLost(ctx context.Context, name string) bool {
	var node corev1.Node
	if err := n.cluster.get(ctx, n.cluster.url(nil, "api", "v1", "nodes", name), &node); err != nil {
		return hasStatus(err, http.StatusNotFound)
	}
	return slices.ContainsFunc(node.Status.Conditions, func(condition corev1.NodeCondition) bool {
		return condition.Type == corev1.NodeReady && condition.Status == corev1.ConditionUnknown
	})
}

// refusal says why the API server will not make a Job.
func refusal(namespace string, status *statusError) string {
	if status.code == http.StatusForbidden && (status.message == "" || strings.Contains(status.message, "cannot create resource")) {
		return "RBAC: this user may not create Jobs in " + namespace + " (see --node-namespace)"
	}
	return obstacle(namespace, cmp.Or(status.message, status.Error()))
}

// obstacle names what has refused a Job or its pod. It leaves out their names, so that all nodes share one reason.
func obstacle(namespace, message string) string {
	if _, reason, found := strings.Cut(message, " is forbidden: "); found {
		message = reason
	}
	switch message = strings.TrimPrefix(message, "Error creating: "); {
	case strings.Contains(message, "violates PodSecurity"):
		return "Pod Security forbids privileged pods in " + namespace + ": give --node-namespace with one that allows them, or --node-shell"
	case strings.Contains(message, "quota"):
		return "a quota of " + namespace + " stops --nodes: " + message
	case strings.Contains(message, "webhook") || strings.Contains(message, "AdmissionPolicy"):
		return "admission control stops --nodes in " + namespace + ": " + message
	default:
		return "the Job of --nodes cannot run in " + namespace + ": " + message
	}
}
