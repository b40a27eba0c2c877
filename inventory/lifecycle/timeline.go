package lifecycle

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// The limits of a machine's timeline, and of each message on it.
const (
	MaxTimelineEntries = 200
	MaxMessageBytes    = 4096
)

// minorEvents must not replace the message that says why a machine waits.
var minorEvents = []inventory.Event{
	inventory.EventDHCP, inventory.EventOffer, inventory.EventLease, inventory.EventIPXE, inventory.EventConfigured, inventory.EventPower,
	inventory.EventPermit, inventory.EventAlarm, inventory.EventAlive, inventory.EventRunning,
}

// Advance moves the state along with the entry's event, and notes the phase in the entry.
func (s *State) Advance(e *inventory.Entry) error {
	before := s.Phase
	phase, possible := after(before, e.Event)
	if !possible {
		return fmt.Errorf("%s is %w (%s)", e.Event, ErrWrongPhase, before)
	}
	if e.Phase = phase; phase != before || e.Event == inventory.EventEnrolled {
		s.spend(e.Time)
		s.Phase, s.Since, s.BeenReady = phase, e.Time, s.BeenReady || phase == inventory.PhaseReady
	}
	if s.Phase == inventory.PhaseNew && s.Netboot.Reached == "" && rankOf(e.Event) > 0 {
		s.Since = e.Time // Its time begins when it is first heard from.
	}
	if !slices.Contains(minorEvents, e.Event) || s.Message == "" || e.Event == inventory.EventPower && phase == inventory.PhaseNew {
		s.Message = e.Summary()
	}

	s.Netboot.follow(*e)
	switch e.Event {
	case inventory.EventHeld:
		s.Obstacle = inventory.Obstacle{Cause: cmp.Or(e.Cause, inventory.CauseHeld), Reason: e.Summary()}
	case inventory.EventFailed:
		s.Obstacle = inventory.Obstacle{Cause: cmp.Or(e.Cause, inventory.CauseFailed), Reason: e.Summary()}
	case inventory.EventDelayed:
		if phase != inventory.PhaseFailed || e.Cause != "" {
			s.Obstacle = inventory.Obstacle{Cause: e.Cause, Reason: e.Summary()}
		}
	case inventory.EventAlive:
		s.Netboot = netboot{}
	case inventory.EventEnrolled, inventory.EventInstalled, inventory.EventRecognised:
		s.Obstacle, s.Netboot = inventory.Obstacle{}, netboot{}
	case inventory.EventInstall, inventory.EventJoin:
		// An agent that takes a step is not rebooting, whatever else has used its MAC.
		if s.Netboot = (netboot{}); before != inventory.PhaseFailed { // A retry has yet to show that the failure is over.
			s.Obstacle = inventory.Obstacle{}
		}
	case inventory.EventMembership, inventory.EventReady, inventory.EventUpgrade, inventory.EventUpgraded:
		s.Obstacle = inventory.Obstacle{}
	case inventory.EventOperator:
		if phase == inventory.PhaseWaiting {
			s.Obstacle = inventory.Obstacle{}
		}
	}
	return nil
}

// spend adds the phase that ends now to the account.
func (s *State) spend(now time.Time) {
	if s.Since.IsZero() || s.BeenReady {
		return
	}
	s.Spent = slices.Clone(s.Spent)
	i := slices.IndexFunc(s.Spent, func(span inventory.Span) bool { return span.Phase == s.Phase })
	if i < 0 {
		i, s.Spent = len(s.Spent), append(s.Spent, inventory.Span{Phase: s.Phase})
	}
	s.Spent[i].Seconds += max(now.Sub(s.Since), 0).Round(time.Millisecond).Seconds()
}

// Repeats reports whether entry says again what was said a moment ago.
// Retries come in pairs, such as an offer and then a lease. Power is never retried.
func Repeats(timeline []inventory.Entry, entry inventory.Entry) bool {
	const cycle = 2
	return entry.Event != inventory.EventPower && slices.ContainsFunc(timeline[max(0, len(timeline)-cycle):], func(e inventory.Entry) bool {
		return e.Event == entry.Event && e.Phase == entry.Phase && e.Message == entry.Message
	})
}

// Append returns a copy of the timeline with entry at its end. A full one gives up the oldest
// of its most common kind, so that no loop or flood pushes out the install or an alarm.
func Append(timeline []inventory.Entry, entry inventory.Entry) []inventory.Entry {
	if len(timeline) >= MaxTimelineEntries {
		counts, commonest := map[inventory.Event]int{}, inventory.Event("")
		for _, e := range timeline {
			if counts[e.Event]++; counts[e.Event] > counts[commonest] {
				commonest = e.Event
			}
		}
		oldest := slices.IndexFunc(timeline, func(e inventory.Entry) bool { return e.Event == commonest })
		return slices.Concat(timeline[:oldest], timeline[oldest+1:], []inventory.Entry{entry})
	}
	return append(slices.Clip(timeline), entry)
}
