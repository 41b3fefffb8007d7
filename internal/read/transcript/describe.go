package transcript

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

var (
	describedField = regexp.MustCompile(`^([A-Z][A-Za-z ]*):\s*(\S*)`)
	// The source is "kubelet", or "kubelet, NODE" in older versions.
	describedEvent = regexp.MustCompile(`^\s*(Normal|Warning)\s+(\w+)\s+(<\w+>|\d\w+)(?: \(x\d+ over [^)]*\))?\s+[^\s,]+(?:, \S+)?\s+(.*)`)
	describedReady = regexp.MustCompile(`(?m)^\s+Ready\s+(True|False)$`)
	describedState = regexp.MustCompile(`(?m)^\s+State:\s+(?:Waiting|Terminated)\n\s+Reason:\s+(\w+)`)
	describedCount = regexp.MustCompile(`(?m)^\s+Restart Count:\s+([1-9]\d*)`)
)

// kubectlDescribe reads the warnings of any object, and the state of a pod. The rest may hold a container's variables.
func (s *session) kubectlDescribe(r *run, command recognise.Kubectl) {
	asked := scopes(command, cmp.Or(command.Flags["namespace"], s.Namespace), nil)
	if len(asked) == 0 || asked[0].Kind == "" || slices.ContainsFunc(asked, func(scope evidence.Listing) bool { return scope.Kind != asked[0].Kind }) {
		return
	}
	ref := evidence.Ref{Kind: asked[0].Kind, Namespace: asked[0].Namespace}
	if len(asked) == 1 { // its heading may have been cut off
		ref.Name = asked[0].Name
	}
	for rest := r.output; len(rest) > 0; {
		length := 1 + slices.IndexFunc(rest[1:], func(line textLine) bool { return strings.HasPrefix(line.text, "Name:") })
		length = cmp.Or(length, len(rest))
		s.description(ref, rest[:length], r.allResults)
		rest = rest[length:]
	}
}

func (s *session) description(ref evidence.Ref, lines []textLine, whole bool) {
	fields := map[string]string{}
	for _, line := range slices.Backward(lines) {
		if match := describedField.FindStringSubmatch(line.text); match != nil {
			fields[match[1]] = match[2]
		}
	}
	if ref.Name = cmp.Or(fields["Name"], ref.Name); !objectName.MatchString(ref.Name) {
		return
	}
	if ref.Kind.Namespaced() {
		ref.Namespace = cmp.Or(fields["Namespace"], ref.Namespace)
	}
	for i, line := range lines {
		match := describedEvent.FindStringSubmatch(line.text)
		if match == nil || match[1] != "Warning" || isOver(match[2], match[3]) {
			continue
		}
		// What a probe's command printed runs on over further lines.
		for _, more := range lines[i+1 : min(i+1+maxProbeLines, len(lines))] {
			if match[2] != "Unhealthy" || more.text == "" || describedEvent.MatchString(more.text) {
				break
			}
			match[4] += "\n" + more.text
		}
		s.facts.Events.Put(recognise.Event(s.eventMeta(ref, line.number), ref, match[2], match[4]))
	}
	if ref.Kind == evidence.KindPod && fields["Name"] != "" {
		s.describedPod(evidence.Meta{Ref: ref, Form: evidence.Row, Source: s.source(lines[0].number)}, fields, joinLines(lines), whole)
	}
}

const maxProbeLines = 4

// describedPod makes the row that kubectl get would print, unless a table or the object has said as much.
func (s *session) describedPod(meta evidence.Meta, fields map[string]string, text string, whole bool) {
	row := cells{}
	row["NODE"], _, _ = strings.Cut(fields["Node"], "/")
	if known := s.facts.Pods.Get(meta.Ref); known != nil && known.State != "" && !known.Source.Before(meta.Source) {
		if row["NODE"] != none {
			known.Node = cmp.Or(known.Node, row["NODE"])
		}
		return
	}
	if address, has := fields["IP"]; has {
		row["IP"] = address
	}
	status := fields["Status"]
	if status != "Pending" && status != "Running" {
		return
	}
	if whole && (status == "Running" || row["NODE"] == none) {
		row["STATUS"] = status
	}
	for _, state := range slices.Backward(describedState.FindAllStringSubmatch(text, -1)) {
		if recognise.PodState(state[1]) != evidence.PodFinished {
			row["STATUS"] = state[1]
		}
	}
	if ready := describedReady.FindStringSubmatch(text); status == "Pending" || ready != nil && ready[1] == "False" {
		row["READY"] = "0/1"
	} else if ready != nil {
		row["READY"] = "1/1"
	}
	if restarts := describedCount.FindStringSubmatch(text); restarts != nil {
		row["RESTARTS"] = restarts[1]
	}
	podRow(s.facts, meta, row)
}
