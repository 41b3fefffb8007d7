package evidence

import "time"

// Event is a warning about an object.
type Event struct {
	Meta
	About   Ref       `json:"about"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Last    time.Time `json:"last,omitzero"`
	// Meaning is empty for a message that is not understood.
	Meaning Meaning `json:"meaning,omitempty"`
	Detail  Detail  `json:"detail,omitzero"`
}
