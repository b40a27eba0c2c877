package inventory

import (
	"errors"
	"fmt"
	"regexp"
	"time"
)

// The limits of reading machines' logs.
const (
	DefaultLogLines = 200
	MaxLogLines     = 1_000_000
	// MaxLogStreams may be open at once, and MaxLogStreamsPerMachine of those to one machine.
	MaxLogStreams           = 128
	MaxLogStreamsPerMachine = 4

	maxBootsBack = 1000
)

// LogQuery chooses entries of a machine's journal. The zero value asks for the last [DefaultLogLines].
type LogQuery struct {
	// Unit is a systemd unit's name. One with no suffix is a service.
	Unit string `json:"unit,omitempty"`
	// Kernel asks for the kernel's messages, of the current boot unless Boot is set.
	Kernel bool `json:"kernel,omitempty"`
	// Since is a duration such as 1h, or a time. A time with no zone is in UTC.
	Since string `json:"since,omitempty"`
	// Lines keeps only the last entries. If it is nil, there are DefaultLogLines, or with Since all of them.
	Lines *int `json:"lines,omitempty"`
	// Boot is 0 for the current boot, -1 for the one before, and so on.
	Boot *int `json:"boot,omitempty"`
	// Follow goes on with new entries as they are written.
	Follow bool `json:"follow,omitempty"`
}

// unitName has systemd's characters, which leave out those of a path or a pattern.
var unitName = regexp.MustCompile(`^[A-Za-z0-9:_.@\\-]{1,255}$`)

// Validate returns the first fault of the query.
func (q LogQuery) Validate() error {
	switch {
	case q.Unit != "" && !unitName.MatchString(q.Unit):
		return fmt.Errorf("unit %.80q is not the name of a systemd unit, such as kubelet or etcd.service", q.Unit)
	case q.Unit != "" && q.Kernel:
		return errors.New("choose a unit or the kernel's log, not both")
	case q.Lines != nil && (*q.Lines < 0 || *q.Lines > MaxLogLines):
		return fmt.Errorf("lines must be from 0 to %d", MaxLogLines)
	case q.Boot != nil && (*q.Boot > 0 || *q.Boot < -maxBootsBack):
		return fmt.Errorf("boot must be 0 for the current boot, -1 for the one before, and so on down to -%d", maxBootsBack)
	case q.Boot != nil && *q.Boot < 0 && q.Follow:
		return errors.New("an earlier boot gets no new entries, so it cannot be followed")
	}
	_, err := q.Start(time.Now())
	return err
}

// Start returns the time that Since names, or the zero time if it is empty.
func (q LogQuery) Start(now time.Time) (time.Time, error) {
	if q.Since == "" {
		return time.Time{}, nil
	}
	if ago, err := time.ParseDuration(q.Since); err == nil && ago > 0 {
		return now.Add(-ago), nil
	}
	for _, layout := range []string{time.RFC3339, time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if start, err := time.Parse(layout, q.Since); err == nil {
			return start, nil
		}
	}
	return time.Time{}, fmt.Errorf("since %.80q is neither a duration, such as 90s or 48h, "+
		`nor a time, such as "2026-05-17 14:30" in UTC or 2026-05-17T16:30:00+02:00`, q.Since)
}
