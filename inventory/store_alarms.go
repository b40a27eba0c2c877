package inventory

import "time"

const (
	// alarmPause keeps whoever raises alarms from wearing the disk out.
	alarmPause = time.Minute
	// alarmLifetime is how long a machine's status shows one. Its timeline keeps it longer.
	alarmLifetime = 7 * 24 * time.Hour
)

// Alarm is a sign that something has posed as a machine.
type Alarm struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

// Raise puts an alarm on the machine's timeline and in its status.
func (s *Store) Raise(name, message string) {
	now := s.now().UTC()
	if now.Sub(s.State(name).Alarm.Time).Abs() < alarmPause {
		s.Trace(name, eventAlarm, message)
		return
	}
	s.log.Warn("alarm: "+message, "machine", name)
	s.logLoss(name, message, s.Record(name, eventAlarm, message, func(state *State) error {
		state.Alarm = Alarm{now, message}
		return nil
	}))
}
