package evidence

import "time"

// Message is a log line whose meaning is known. Other lines are not kept.
type Message struct {
	Meaning Meaning `json:"meaning"`
	// Logger is the pod or workload whose log it is.
	Logger Ref `json:"logger"`
	// About is the object complained of; for ReadForbidden, its Name is the resource.
	About  Ref       `json:"about,omitzero"`
	Text   string    `json:"text"`
	Time   time.Time `json:"time,omitzero"`
	Source Source    `json:"source"`
}

// Meaning is what a log line says.
type Meaning string

// The meanings of a controller's log lines.
const (
	NoEndpoints       Meaning = "no-endpoints"
	SecretMissing     Meaning = "secret-missing"
	EntryPointMissing Meaning = "entry-point-missing"
	MiddlewareMissing Meaning = "middleware-missing"
	ReadForbidden     Meaning = "read-forbidden"
)

// The meanings of CoreDNS's log lines.
const (
	ForwardingLoop Meaning = "forwarding-loop"
	// UpstreamFailed has the upstream server's address as the Name in About.
	UpstreamFailed Meaning = "upstream-failed"
)
