package trace

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/lasthop/lasthop/diagnosis"
	"github.com/lasthop/lasthop/internal/evidence"
)

// change is a fix that is made in an object.
func change(object *evidence.Meta, command, format string, args ...any) diagnosis.Fix {
	return diagnosis.Fix{Text: fmt.Sprintf(format, args...), Command: command, Owner: manager(object)}
}

// advice is a fix that changes no object.
func advice(command, format string, args ...any) diagnosis.Fix {
	return diagnosis.Fix{Text: fmt.Sprintf(format, args...), Command: command}
}

// manager says where a change to an object must be made, if a tool would undo one made with kubectl.
// Argo CD and Flux come first, since they install Helm charts too.
func manager(object *evidence.Meta) string {
	application, _, _ := strings.Cut(object.Annotations["argocd.argoproj.io/tracking-id"], ":")
	if application = cmp.Or(application, object.Labels["argocd.argoproj.io/instance"]); application != "" {
		return fmt.Sprintf("Argo CD Application %s manages %s: make the change in its Git source, or the next sync undoes it", application, object.Title())
	}
	if name := cmp.Or(object.Labels["helm.toolkit.fluxcd.io/name"], object.Labels["kustomize.toolkit.fluxcd.io/name"]); name != "" {
		return fmt.Sprintf("Flux manages %s as part of %s: make the change in its Git source, or Flux undoes it", object.Title(), name)
	}
	if release := object.Annotations["meta.helm.sh/release-name"]; release != "" {
		namespace := cmp.Or(object.Annotations["meta.helm.sh/release-namespace"], object.Namespace)
		return fmt.Sprintf("Helm release %s/%s manages %s: make the change in its values or chart, or the next upgrade undoes it", namespace, release, object.Title())
	}
	if object.Labels["app.kubernetes.io/managed-by"] == "Helm" {
		// With no release annotation the chart was only rendered, often by Argo CD, which marks it with this label.
		release := strings.TrimSpace("Helm chart " + object.Labels["app.kubernetes.io/instance"])
		return fmt.Sprintf("%s comes from %s: make the change in its values or templates too", object.Title(), release)
	}
	return ""
}

// source returns the object in which a pod is changed: its workload, if it has one.
func (w *walk) source(pod *evidence.Pod) *evidence.Meta {
	switch pod.Owner.Kind {
	case evidence.KindDeployment, evidence.KindDaemonSet, evidence.KindStatefulSet:
		if workload, _ := lookUp(w.inquiry, &w.facts.Workloads, pod.Owner); workload != nil {
			return &workload.Meta
		}
		return &evidence.Meta{Ref: pod.Owner}
	default:
		return &pod.Meta
	}
}
