package manifest

import (
	"slices"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

type jobBody struct {
	Spec struct {
		Suspend  bool `json:"suspend"`
		Template struct {
			Spec struct {
				Containers []struct{ Name string } `json:"containers"`
			} `json:"spec"`
		} `json:"template"`
	} `json:"spec"`
	Status struct {
		Conditions conditions `json:"conditions"`
	} `json:"status"`
}

func readJob(into *evidence.Evidence, meta evidence.Meta, body *jobBody) {
	job := &evidence.Job{Meta: meta}
	for _, container := range body.Spec.Template.Spec.Containers {
		job.Containers = append(job.Containers, container.Name)
	}
	switch failed := body.Status.Conditions.of("Failed"); {
	case failed.truth() == evidence.Yes:
		job.State, job.Reason = evidence.JobFailed, failed.Reason
	case body.Status.Conditions.of("Complete").truth() == evidence.Yes:
		job.State = evidence.JobComplete
	case meta.Form != evidence.Stored:
	case body.Spec.Suspend:
		job.State = evidence.JobSuspended
	default:
		job.State = evidence.JobUnfinished
	}
	into.Jobs.Put(job)
}

// runsOnce reports whether a container that ends with success stays ended.
func (s *podSpec) runsOnce() bool {
	return s.RestartPolicy == "Never" || s.RestartPolicy == "OnFailure"
}

func (s containerStatus) succeeded() bool {
	return s.State.Terminated != nil && s.State.Terminated.ExitCode == 0
}

func lingering(statuses []containerStatus) *evidence.Lingering {
	var partly evidence.Lingering
	for _, status := range statuses {
		switch {
		case status.succeeded():
			partly.Done = append(partly.Done, status.Name)
			if at := status.State.Terminated.FinishedAt.UTC(); at.After(partly.Since) {
				partly.Since = at
			}
		case status.State.Running != nil:
			partly.Running = append(partly.Running, status.Name)
		default:
			return nil
		}
	}
	if len(partly.Done) == 0 || len(partly.Running) == 0 {
		return nil
	}
	return &partly
}

// blameExit finds the container that made a pod fail.
func blameExit(pod *evidence.Pod, statuses []containerStatus) {
	if at := slices.IndexFunc(statuses, func(s containerStatus) bool { return s.State.Terminated != nil && !s.succeeded() }); at >= 0 {
		statuses[at].describe(pod)
	}
}

// calls lists the servers named by the containers that have started, and have not succeeded.
func (b *podBody) calls() []evidence.Call {
	var calls []evidence.Call
	statuses := slices.Concat(b.Status.Init, b.Status.Containers)
	for _, c := range slices.Concat(b.Spec.InitContainers, b.Spec.Containers) {
		atWork := slices.ContainsFunc(statuses, func(s containerStatus) bool {
			return s.Name == c.Name && !s.succeeded() && (s.State.Waiting == nil || s.LastState.Terminated != nil)
		})
		if program := recognise.Image(c.Image); !atWork || program != nil && program.Name == evidence.MeshProxy {
			continue
		}
		variables := map[string]string{}
		for _, variable := range c.Env {
			variables[variable.Name] = variable.Value
		}
		calls = append(calls, recognise.Calls(c.Name, slices.Concat(c.Command, c.Args), variables)...)
	}
	return calls
}
