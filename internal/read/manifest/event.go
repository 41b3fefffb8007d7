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
	Series         struct {
		Last moment `json:"lastObservedTime"`
	} `json:"series"`
}

func readEvent(into *evidence.Evidence, meta evidence.Meta, body *eventBody) {
	if body.Type != "Warning" {
		return
	}
	event := recognise.Event(meta, cmp.Or(body.InvolvedObject, body.Regarding), body.Reason, cmp.Or(body.Message, body.Note))
	event.Last = cmp.Or(body.Series.Last.Time, body.LastTimestamp.Time, body.EventTime.Time, meta.Created).UTC()
	into.Advance(event.Last)
	into.Events.Put(event)
}
