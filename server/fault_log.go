package server

import (
	"log/slog"
	"slices"
)

// faultLog logs a lasting fault once when it begins, and once when it ends.
type faultLog struct {
	log     *slog.Logger
	current []string
}

func (l *faultLog) update(faults []string) {
	for _, fault := range l.current {
		if !slices.Contains(faults, fault) {
			l.log.Info("a fault has ended", "fault", fault)
		}
	}
	for _, fault := range faults {
		if !slices.Contains(l.current, fault) {
			l.log.Error(fault)
		}
	}
	l.current = faults
}
