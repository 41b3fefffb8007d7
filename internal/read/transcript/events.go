package transcript

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

// repeatWindow is longer than any pause between two of the repeatedEvents, while their trouble lasts.
const repeatWindow = 20 * time.Minute

var (
	repeatedEvents = []string{"FailedCreatePodSandBox", "NetworkNotReady", "FailedMount", "FailedAttachVolume", "FailedCreate"}
	agePart        = regexp.MustCompile(`(\d{1,4})([smhdy])`)
	ageUnits       = map[string]time.Duration{"s": time.Second, "m": time.Minute, "h": time.Hour, "d": 24 * time.Hour, "y": 365 * 24 * time.Hour}
)

// isOver goes by an event's age, since a table has no clock by which the trace could.
func isOver(reason, age string) bool {
	age, _, _ = strings.Cut(age, " ") // "(x9 over 2d)" follows
	return slices.Contains(repeatedEvents, reason) && slices.ContainsFunc(agePart.FindAllStringSubmatch(age, -1), func(part []string) bool {
		number, _ := strconv.Atoi(part[1])
		return time.Duration(number) > repeatWindow/ageUnits[part[2]]
	})
}

// eventName sorts an object's events by their lines.
func eventName(object string, line int) string { return fmt.Sprintf("%s.%08d", object, line) }

func (s *session) eventMeta(about evidence.Ref, line int) evidence.Meta {
	return evidence.Meta{Ref: evidence.Ref{Kind: evidence.KindEvent, Namespace: about.Namespace, Name: eventName(about.Name, line)}, Form: evidence.Row, Source: s.source(line)}
}

func eventRow(into *evidence.Evidence, meta evidence.Meta, row cells) {
	kind, name, _ := strings.Cut(row["OBJECT"], "/")
	if row["TYPE"] != "Warning" || recognise.Kind(kind) == "" || isOver(row["REASON"], row["LAST SEEN"]) {
		return
	}
	into.Events.Put(recognise.Event(meta, evidence.Ref{Kind: recognise.Kind(kind), Namespace: meta.Namespace, Name: name}, row["REASON"], row["MESSAGE"]))
}

// noteFailedCalls holds a command's errors back until the end, since a later run of it may get through.
func (s *session) noteFailedCalls(r *run) {
	var events []*evidence.Event
	for _, line := range r.output {
		if event := recognise.RefusedByWebhook(s.eventMeta(evidence.Ref{Name: "kubectl"}, line.number), line.text); event != nil {
			events = append(events, event)
		}
	}
	if len(r.lines()) > 0 {
		s.failedCalls[strings.Join(r.words, " ")] = events
	}
}

func (s *session) keepFailedCalls() {
	for _, events := range s.failedCalls {
		for _, event := range events {
			s.facts.Events.Put(event)
		}
	}
}
