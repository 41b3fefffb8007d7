package evidence

import (
	"strings"
	"time"
)

// Release is the latest revision of a Helm release. Its values and manifests are never kept.
type Release struct {
	Meta
	Revision int           `json:"revision,omitempty"`
	Status   ReleaseStatus `json:"status,omitempty"`
	// Began is when Helm started on this revision.
	Began   time.Time      `json:"began,omitzero"`
	Failure ReleaseFailure `json:"failure,omitzero"`
	Hooks   Maybe[[]Hook]  `json:"hooks,omitzero"`
	// Resources holds those of the kinds that are read.
	Resources Maybe[[]Ref] `json:"resources,omitzero"`
}

// ReleaseStatus is Helm's own word for the state of a revision.
type ReleaseStatus string

// The states that are told apart. The others start with "pending-".
const (
	ReleaseDeployed     ReleaseStatus = "deployed"
	ReleaseFailed       ReleaseStatus = "failed"
	ReleaseUninstalling ReleaseStatus = "uninstalling"
	ReleaseUninstalled  ReleaseStatus = "uninstalled"
)

// Operation is what Helm has begun and not ended, as hook events spell it: install, upgrade, rollback, delete or "".
func (s ReleaseStatus) Operation() string {
	if operation, pending := strings.CutPrefix(string(s), "pending-"); pending {
		return operation
	}
	if s == ReleaseUninstalling {
		return "delete"
	}
	return ""
}

// ReleaseFailure is what was understood of a release's description. The rest may quote its values.
type ReleaseFailure struct {
	// Words holds the stock phrases that were found in it.
	Words string `json:"words,omitempty"`
	// Event is that of the hook which failed, such as post-install.
	Event string `json:"event,omitempty"`
	// Awaited are the objects that Helm says it waited for.
	Awaited  []Ref `json:"awaited,omitempty"`
	TimedOut bool  `json:"timedOut,omitempty"`
	// Call is set if the API server refused an object because it could not call a webhook.
	Call FailedCall `json:"call,omitzero"`
}

// Hook is an object that Helm creates at some events of a release. It waits for a Job or a Pod to end.
type Hook struct {
	Ref
	Events []string `json:"events,omitempty"`
	// Unfinished says that Helm started it for this revision, and did not see it succeed.
	Unfinished Truth `json:"unfinished,omitempty"`
}

// HookAnnotation lists a hook's events, and ReleaseAnnotation names the release of any other object.
const (
	HookAnnotation    = "helm.sh/hook"
	ReleaseAnnotation = "meta.helm.sh/release-name"
)

// HookEvents reads the value of HookAnnotation.
func HookEvents(annotation string) []string {
	return strings.Fields(strings.ToLower(strings.ReplaceAll(annotation, ",", " ")))
}

// StoredRelease asks for the latest revision of a release, from where Helm keeps it.
type StoredRelease struct{ Release Ref }

// Key implements Question.
func (s StoredRelease) Key() string { return key("release", s.Release.Path()) }

// Topic implements Question.
func (s StoredRelease) Topic() string { return "Helm's record of release " + s.Release.Path() }

// Command is helm history, since helm status prints the chart's notes, which may hold passwords.
func (s StoredRelease) Command(kubectlFlags []string) []string {
	return HelmCommand(kubectlFlags, s.Release, "history", s.Release.Name, "--max", "3")
}

var helmFlags = map[string]string{"--kubeconfig": "--kubeconfig", "--context": "--kube-context", "--server": "--kube-apiserver", "--as": "--kube-as-user"}

// HelmCommand is a helm command in a release's namespace, for the cluster that kubectl's flags choose.
func HelmCommand(kubectlFlags []string, release Ref, words ...string) []string {
	command := []string{"helm"}
	for i := 0; i+1 < len(kubectlFlags); i += 2 {
		if flag := helmFlags[kubectlFlags[i]]; flag != "" {
			command = append(command, flag, kubectlFlags[i+1])
		}
	}
	return append(append(command, "-n", release.Namespace), words...)
}

// Job is a Job.
type Job struct {
	Meta
	State JobState `json:"state,omitempty"`
	// Reason is why it failed, such as BackoffLimitExceeded.
	Reason string `json:"reason,omitempty"`
	// Containers names those of its template. Any other in its pods was injected.
	Containers []string `json:"containers,omitempty"`
}

// JobState is how far a Job got. The zero value is unknown.
type JobState string

// The states of a Job.
const (
	JobUnfinished JobState = "unfinished"
	JobSuspended  JobState = "suspended"
	JobComplete   JobState = "complete"
	JobFailed     JobState = "failed"
)
