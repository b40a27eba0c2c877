package store

import (
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

const (
	// alarmPause keeps whoever raises alarms from wearing the disk out.
	alarmPause = time.Minute
	// alarmLifetime is how long a machine's status shows one. Its timeline keeps it longer.
	alarmLifetime = 7 * 24 * time.Hour
)

// RaiseAlarm puts an alarm on the machine's timeline and in its status.
func (s *Store) RaiseAlarm(name, message string) {
	now := s.now().UTC()
	if now.Sub(s.State(name).Alarm.Time).Abs() < alarmPause {
		s.Trace(name, inventory.EventAlarm, message)
		return
	}
	s.log.Warn("alarm: "+message, "machine", name)
	s.logLoss(name, message, s.Record(name, inventory.EventAlarm, message, func(state *lifecycle.State) error {
		state.Alarm = inventory.Alarm{Time: now, Message: message}
		return nil
	}))
}
