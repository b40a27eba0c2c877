package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"
)

const (
	maxTimelineEntries = 200
	maxMessageBytes    = 4096
)

// Entry is one line of a machine's timeline.
type Entry struct {
	Time  time.Time `json:"time"`
	Event Event     `json:"event"`
	Phase Phase     `json:"phase"`
	// Message may go on, after its first line, with the end of a program's output.
	Message string `json:"message"`
	Cause   Cause  `json:"cause,omitempty"`
}

func (e Entry) summary() string {
	first, _, _ := strings.Cut(e.Message, "\n")
	return first
}

// asides must not hide the reason why a machine waits.
var asides = []Event{EventDHCP, EventOffer, EventLease, EventIPXE, EventConfigured, EventPower, EventPermit, eventAlarm, EventAlive, EventRunning}

// advance moves the state along with the entry's event, and notes the phase in the entry.
func (s *State) advance(e *Entry) error {
	before := s.Phase
	phase, possible := before.after(e.Event)
	if !possible {
		return fmt.Errorf("%s is %w (%s)", e.Event, errWrongPhase, before)
	}
	if e.Phase = phase; phase != before || e.Event == EventEnrolled {
		s.spend(e.Time)
		s.Phase, s.Since, s.BeenReady = phase, e.Time, s.BeenReady || phase == PhaseReady
	}
	if s.Phase == PhaseNew && s.Netboot.Reached == "" && rankOf(e.Event) > 0 {
		s.Since = e.Time // Its time begins when it is first heard from.
	}
	if !slices.Contains(asides, e.Event) || s.Message == "" || e.Event == EventPower && phase == PhaseNew {
		s.Message = e.summary()
	}

	s.Netboot.follow(*e)
	switch e.Event {
	case EventHeld:
		s.Obstacle = obstacle{cmp.Or(e.Cause, causeHeld), e.summary()}
	case EventFailed:
		s.Obstacle = obstacle{cmp.Or(e.Cause, causeFailed), e.summary()}
	case EventDelayed:
		if phase != PhaseFailed || e.Cause != "" {
			s.Obstacle = obstacle{e.Cause, e.summary()}
		}
	case EventAlive:
		s.Netboot = netboot{}
	case EventEnrolled, EventInstalled, EventRecognised:
		s.Obstacle, s.Netboot = obstacle{}, netboot{}
	case EventInstall, EventJoin:
		// An agent that takes a step is not rebooting, whatever else has used its MAC.
		if s.Netboot = (netboot{}); before != PhaseFailed { // A retry has yet to show that the failure is over.
			s.Obstacle = obstacle{}
		}
	case EventMembership, EventReady, EventUpgrade, EventUpgraded:
		s.Obstacle = obstacle{}
	case EventOperator:
		if phase == PhaseWaiting {
			s.Obstacle = obstacle{}
		}
	}
	return nil
}

// Span is the time that a machine has spent in a phase, over all its visits.
type Span struct {
	Phase   Phase   `json:"phase"`
	Seconds float64 `json:"seconds"`
}

// spend adds the phase that ends now to the account.
func (s *State) spend(now time.Time) {
	if s.Since.IsZero() || s.BeenReady {
		return
	}
	s.Spent = slices.Clone(s.Spent)
	i := slices.IndexFunc(s.Spent, func(span Span) bool { return span.Phase == s.Phase })
	if i < 0 {
		i, s.Spent = len(s.Spent), append(s.Spent, Span{Phase: s.Phase})
	}
	s.Spent[i].Seconds += max(now.Sub(s.Since), 0).Round(time.Millisecond).Seconds()
}

// repeats reports whether entry says again what was said a moment ago.
// Retries come in pairs, such as an offer and then a lease. Power is never retried.
func repeats(timeline []Entry, entry Entry) bool {
	const cycle = 2
	return entry.Event != EventPower && slices.ContainsFunc(timeline[max(0, len(timeline)-cycle):], func(e Entry) bool {
		return e.Event == entry.Event && e.Phase == entry.Phase && e.Message == entry.Message
	})
}

// extended returns the timeline with entry at its end. A full one gives up the oldest
// of its most common kind, so that no loop or flood pushes out the install or an alarm.
func extended(timeline []Entry, entry Entry) []Entry {
	if len(timeline) >= maxTimelineEntries {
		counts, commonest := map[Event]int{}, Event("")
		for _, e := range timeline {
			if counts[e.Event]++; counts[e.Event] > counts[commonest] {
				commonest = e.Event
			}
		}
		oldest := slices.IndexFunc(timeline, func(e Entry) bool { return e.Event == commonest })
		timeline = slices.Delete(timeline, oldest, oldest+1)
	}
	return append(timeline, entry)
}
