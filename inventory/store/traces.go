package store

import (
	"cmp"
	"errors"
	"slices"
	"sync"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

const (
	traceDelay = 500 * time.Millisecond
	// In each window a machine's timeline takes so many traces, none of them twice.
	traceWindow = 30 * time.Second
	traceBudget = 32
)

// traceQueue holds timeline entries that are not yet written.
type traceQueue struct {
	mu      sync.Mutex
	pending []trace
	timer   *time.Timer
	recent  map[string]recentTraces
}

type trace struct {
	machine string
	inventory.Entry
}

type recentTraces struct {
	since    time.Time
	messages []string
}

// Trace puts an event on the machine's timeline without waiting for the disk,
// which no packet should. Anyone can send packets, so repeats and floods are
// dropped. A crash may lose the last moment's traces.
func (s *Store) Trace(name string, event inventory.Event, message string) {
	s.trace(name, inventory.Entry{Event: event, Message: message})
}

// TraceStall is [Store.Trace] for what keeps a machine from booting, and keeps the error's [inventory.Cause].
func (s *Store) TraceStall(name string, err error) {
	s.trace(name, inventory.Entry{
		Event: inventory.EventStalled, Message: err.Error(), Cause: cmp.Or(inventory.CauseOf(err), inventory.CauseHeld),
	})
}

func (s *Store) trace(name string, entry inventory.Entry) {
	q, now, message := &s.traces, s.now(), entry.Message
	entry.Time = now
	q.mu.Lock()
	defer q.mu.Unlock()
	recent := q.recent[name]
	// A machine that asks the same thing for hours is not worth a look at the disk.
	if n := len(recent.messages); n > 0 && recent.messages[n-1] == message && s.State(name).Message == message {
		return
	}
	if now.Sub(recent.since) > traceWindow {
		recent = recentTraces{since: now}
	}
	if len(recent.messages) >= traceBudget || slices.Contains(recent.messages, message) {
		return
	}
	recent.messages = append(recent.messages, message)
	q.recent[name] = recent

	if q.pending = append(q.pending, trace{name, entry}); len(q.pending) == 1 {
		q.timer = time.AfterFunc(traceDelay, s.flushTraces)
	}
}

// forget lets a machine that has moved on be traced afresh.
func (q *traceQueue) forget(name string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	delete(q.recent, name)
}

func (q *traceQueue) take() []trace {
	q.mu.Lock()
	defer q.mu.Unlock()
	pending := q.pending
	if q.pending = nil; q.timer != nil {
		q.timer.Stop()
	}
	return pending
}

func (s *Store) flushTraces() {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.flushTracesLocked()
}

func (s *Store) flushTracesLocked() {
	pending := s.traces.take()
	if len(pending) == 0 {
		return
	}
	err := s.commitLocked(func(tx *bolt.Tx) error {
		for _, t := range pending {
			if err := s.record(tx, t.machine, t.Entry, unchanged); err != nil && !errors.Is(err, errUnchanged) {
				return err
			}
		}
		return nil
	})
	if err != nil {
		s.log.Error("cannot write to the timelines", "entries", len(pending), "error", err)
	}
}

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
