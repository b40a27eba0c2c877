package store

import (
	"cmp"
	"errors"
	"reflect"
	"strings"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// State returns what has happened to the named machine.
func (s *Store) State(name string) lifecycle.State {
	s.stateMu.RLock()
	defer s.stateMu.RUnlock()
	state := s.states[name]
	state.Phase = cmp.Or(state.Phase, inventory.PhaseNew)
	return state
}

// Timeline returns the machine's latest entries, oldest first.
func (s *Store) Timeline(name string) ([]inventory.Entry, error) {
	s.flushTraces()
	return boltfile.Read[[]inventory.Entry](s.db, timelinesBucket, name)
}

// Amend changes a machine's state in a way that is not worth a line on its timeline.
func (s *Store) Amend(name string, change func(*lifecycle.State) error) error {
	return s.update(func(tx *bolt.Tx) error {
		before := s.State(name)
		state := before
		if err := change(&state); err != nil {
			return err
		}
		if reflect.DeepEqual(state, before) {
			return errUnchanged
		}
		tx.OnCommit(func() { s.remember(name, state) })
		return boltfile.PutShared(tx, statesBucket, name, state)
	})
}

func (s *Store) remember(name string, state lifecycle.State) {
	s.stateMu.Lock()
	s.states[name] = state
	s.stateMu.Unlock()
	s.announceState(name)
}

// Note records an event on which nothing depends, so a failure is only logged.
func (s *Store) Note(name string, event inventory.Event, message string) {
	s.logLoss(name, message, s.Record(name, event, message, unchanged))
}

// NoteError is [Store.Note] for what stands in a machine's way, and keeps the error's [inventory.Cause].
func (s *Store) NoteError(name string, event inventory.Event, err error) {
	s.logLoss(name, err.Error(), s.RecordError(name, event, err, unchanged))
}

func (s *Store) logLoss(name, message string, err error) {
	if err != nil {
		s.log.Error("cannot write to the timeline", "machine", name, "entry", message, "error", err)
	}
}

func unchanged(*lifecycle.State) error { return nil }

// Record applies change, the event's phase and a timeline entry in one
// transaction, or none of them. change must not write to the store, and must replace
// what State points at rather than edit it. A mere repeat writes nothing.
func (s *Store) Record(name string, event inventory.Event, message string, change func(*lifecycle.State) error) error {
	return s.update(func(tx *bolt.Tx) error {
		return s.record(tx, name, inventory.Entry{Time: s.now(), Event: event, Message: message}, change)
	})
}

// RecordAll is [Store.Record] for several machines, in one transaction.
func (s *Store) RecordAll(names []string, event inventory.Event, message string, change func(*lifecycle.State) error) error {
	return s.update(func(tx *bolt.Tx) error {
		for _, name := range names {
			entry := inventory.Entry{Time: s.now(), Event: event, Message: message}
			if err := s.record(tx, name, entry, change); err != nil && !errors.Is(err, errUnchanged) {
				return err
			}
		}
		return nil
	})
}

// RecordError is [Store.Record] for what stands in a machine's way, and keeps the error's [inventory.Cause].
func (s *Store) RecordError(name string, event inventory.Event, err error, change func(*lifecycle.State) error) error {
	return s.update(func(tx *bolt.Tx) error {
		return s.record(tx, name, inventory.Entry{Time: s.now(), Event: event, Message: err.Error(), Cause: inventory.CauseOf(err)}, change)
	})
}

func (s *Store) record(tx *bolt.Tx, name string, entry inventory.Entry, change func(*lifecycle.State) error) error {
	before, err := boltfile.GetShared[lifecycle.State](tx, statesBucket, name)
	if err != nil {
		return err
	}
	before.Phase = cmp.Or(before.Phase, inventory.PhaseNew)
	state := before
	if err := change(&state); err != nil {
		return err
	}
	entry.Time = entry.Time.UTC()
	entry.Message = strings.ToValidUTF8(entry.Message[:min(len(entry.Message), lifecycle.MaxMessageBytes)], "")
	if err := state.Advance(&entry); err != nil {
		return err
	}

	timeline, err := boltfile.GetShared[[]inventory.Entry](tx, timelinesBucket, name)
	if err != nil {
		return err
	}
	if reflect.DeepEqual(state, before) && lifecycle.Repeats(timeline, entry) {
		return errUnchanged
	}
	tx.OnCommit(func() {
		s.log.Info(entry.Summary(), "machine", name, "phase", entry.Phase)
		if state.Phase != before.Phase || state.Ticket != before.Ticket || state.DiskBootAt != before.DiskBootAt {
			s.traces.forget(name)
		}
		s.remember(name, state)
	})
	return errors.Join(
		boltfile.PutShared(tx, statesBucket, name, state),
		boltfile.PutShared(tx, timelinesBucket, name, lifecycle.Append(timeline, entry)),
	)
}
