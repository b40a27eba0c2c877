package inventory

import "time"

// Alarm is a sign that something has posed as a machine.
type Alarm struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}
