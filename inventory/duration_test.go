package inventory

import (
	"testing"
	"time"
)

func TestDurationsAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"90s": 90 * time.Second, "1h30m": 90 * time.Minute, "30d": 720 * time.Hour,
		"30": 0, "0d": 0, "-1d": 0, "1.5d": 0, "999999d": 0, "1y": 0,
	} {
		var got Duration
		if err := got.UnmarshalText([]byte(text)); got.span != want || (err == nil) != (want > 0) {
			t.Errorf("%s: got %s, %v", text, got, err)
		}
	}
}
