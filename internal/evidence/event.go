package evidence

import "time"

// Event is a warning about an object.
type Event struct {
	Meta
	About   Ref       `json:"about"`
	Reason  string    `json:"reason"`
	Message string    `json:"message"`
	Last    time.Time `json:"last,omitzero"`
}
