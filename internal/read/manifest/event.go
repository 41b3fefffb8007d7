package manifest

import (
	"cmp"

	"github.com/lasthop/lasthop/internal/evidence"
	"github.com/lasthop/lasthop/internal/read/recognise"
)

// eventBody has the fields of the core group and of events.k8s.io.
type eventBody struct {
	Type           string       `json:"type"`
	Reason         string       `json:"reason"`
	Message        string       `json:"message"`
	Note           string       `json:"note"`
	InvolvedObject evidence.Ref `json:"involvedObject"`
	Regarding      evidence.Ref `json:"regarding"`
	LastTimestamp  moment       `json:"lastTimestamp"`
	EventTime      moment       `json:"eventTime"`
}

func readEvent(into *evidence.Evidence, meta evidence.Meta, body *eventBody) {
	if body.Type != "Warning" {
		return
	}
	event := &evidence.Event{
		Meta: meta, About: cmp.Or(body.InvolvedObject, body.Regarding), Reason: body.Reason,
		Message: recognise.EventMessage(body.Reason, cmp.Or(body.Message, body.Note)),
		Last:    cmp.Or(body.LastTimestamp.Time, body.EventTime.Time, meta.Created).UTC(),
	}
	into.Advance(event.Last)
	into.Events.Put(event)
}
