package inventory

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"time"
)

// Duration is a span of time, written as 90s, 15m, 1h30m or 30d.
type Duration struct {
	span time.Duration
}

func (d Duration) or(fallback time.Duration) time.Duration { return cmp.Or(d.span, fallback) }

// String returns the duration as the rack file may spell it.
func (d Duration) String() string { return d.span.String() }

// MarshalText implements [encoding.TextMarshaler].
func (d Duration) MarshalText() ([]byte, error) { return []byte(d.String()), nil }

// UnmarshalText implements [encoding.TextUnmarshaler].
func (d *Duration) UnmarshalText(text []byte) error {
	span, err := time.ParseDuration(string(text))
	if count, inDays := strings.CutSuffix(string(text), "d"); inDays {
		var days uint64
		days, err = strconv.ParseUint(count, 10, 16)
		span = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || span < time.Second {
		return fmt.Errorf("%q is not a time of a second or more, with its unit, such as 90s, 15m, 1h or 30d", text)
	}
	d.span = span
	return nil
}
