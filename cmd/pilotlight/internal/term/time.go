package term

import (
	"time"

	"k8s.io/apimachinery/pkg/util/duration"
)

func Age(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return duration.HumanDuration(max(0, time.Since(t))) // The daemon's clock may be ahead.
}

// When says how far off a moment is or, in a wide table, gives it in full.
func (t *Table) When(moment time.Time) string {
	switch {
	case moment.IsZero():
		return "-"
	case t.Wide:
		return moment.Local().Format(time.DateTime)
	case time.Until(moment) < 0:
		return Age(moment) + " ago"
	}
	return "in " + duration.HumanDuration(time.Until(moment))
}
