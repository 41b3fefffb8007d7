package evidence

import "encoding/json"

// Truth is knowledge with three values. The zero value is Unknown.
type Truth string

// The values of Truth.
const (
	Unknown Truth = ""
	Yes     Truth = "yes"
	No      Truth = "no"
)

// TruthOf turns something known into a Truth.
func TruthOf(so bool) Truth {
	if so {
		return Yes
	}
	return No
}

// Maybe is a value that a source may not have shown, such as a missing column. The zero value is unknown.
type Maybe[T any] struct {
	Value T
	Known bool
}

// Known wraps a value that was seen, even an empty one.
func Known[T any](value T) Maybe[T] { return Maybe[T]{Value: value, Known: true} }

// IsZero leaves unknown values out of a bundle; every Maybe field must be tagged omitzero.
func (m Maybe[T]) IsZero() bool { return !m.Known }

// MarshalJSON writes the bare value.
func (m Maybe[T]) MarshalJSON() ([]byte, error) { return json.Marshal(m.Value) }

// UnmarshalJSON reads any value that is present as known, null included.
func (m *Maybe[T]) UnmarshalJSON(data []byte) error {
	m.Known = true
	return json.Unmarshal(data, &m.Value)
}

// Source is where a fact came from.
type Source struct {
	// Name is a file, or one of the live sources below.
	Name string `json:"name"`
	Line int    `json:"line,omitempty"`
	// Epoch counts the commands earlier in the same file that changed something.
	Epoch int `json:"epoch,omitempty"`
}

// The names of live sources.
const (
	FromAPI     = "API server"
	FromProbe   = "probe"
	FromMachine = "this machine"
)

// Before reports whether something was changed after s was seen and before other was.
func (s Source) Before(other Source) bool { return s.Name == other.Name && s.Epoch < other.Epoch }
