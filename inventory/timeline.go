package inventory

import (
	"strings"
	"time"
)

// Entry is one line of a machine's timeline.
type Entry struct {
	Time  time.Time `json:"time"`
	Event Event     `json:"event"`
	Phase Phase     `json:"phase"`
	// Message may go on, after its first line, with the end of a program's output.
	Message string `json:"message"`
	Cause   Cause  `json:"cause,omitempty"`
}

// Summary returns the first line of the message.
func (e Entry) Summary() string {
	first, _, _ := strings.Cut(e.Message, "\n")
	return first
}

// Span is the time that a machine has spent in a phase, over all its visits.
type Span struct {
	Phase   Phase   `json:"phase"`
	Seconds float64 `json:"seconds"`
}
