package store

import (
	"slices"
	"strings"
	"testing"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func (f *fixture) wantStale(want inventory.Staleness, cause inventory.Cause) {
	f.t.Helper()
	status := f.status()
	if f.wantCause(cause); status.Stale != want || strings.Contains(status.Summary(), "running") != (want == "") {
		f.t.Errorf("it is %q, not %q: %s", status.Stale, want, status.Summary())
	}
}

// runningFixture has w1 ready, and just heard from.
func runningFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.install("w1", lifecycle.Installation{})
	must(t, f.Record("w1", inventory.EventReady, "running", func(s *lifecycle.State) error { s.DiskBootAt = f.clock; return nil }))
	f.NoteCall("w1")
	return f
}

func TestAMachineThatStopsCallingIsSilent(t *testing.T) {
	f := runningFixture(t)
	seen := f.clock
	f.clock = f.clock.Add(lifecycle.SilenceLimit)
	f.wantStale("", "")
	f.clock = f.clock.Add(time.Second)
	f.wantStale(inventory.StaleSilent, inventory.CauseSilent)
	if status := f.status(); status.Phase != inventory.PhaseReady || !status.LastSeen.Equal(seen) || !slices.Equal(f.Silent(), []string{"w1"}) {
		t.Errorf("got %+v, and %q are unheard", status, f.Silent())
	}
	f.NoteCall("w1")
	f.wantStale("", "")

	// An agent does not call during a step, and the chore has its own timeout.
	must(t, f.Amend("w1", func(s *lifecycle.State) error { s.Chore.Kind = inventory.ChoreUpgrade; return nil }))
	f.clock = f.clock.Add(10 * time.Minute)
	f.wantStale("", "")
}

func TestNothingIsCurrentAfterARestartUntilTheAgentCalls(t *testing.T) {
	for name, step := range map[string]time.Duration{"a second later": time.Second, "with the clock set back": -time.Hour} {
		t.Run(name, func(t *testing.T) {
			f := runningFixture(t)
			seen := f.clock
			must(t, f.SaveContacts())
			f.clock = f.clock.Add(step)
			f.restart()
			if f.wantStale(inventory.StaleUnknown, ""); step > 0 && !f.status().LastSeen.Equal(seen) {
				t.Errorf("it was last seen at %s", f.status().LastSeen)
			}
			f.clock = f.clock.Add(2 * lifecycle.SilenceLimit)
			f.wantStale(inventory.StaleSilent, inventory.CauseSilent)
			f.NoteCall("w1")
			f.wantStale("", "")
		})
	}
}

func TestAPowerSwitchEndsWhatWasKnown(t *testing.T) {
	f := runningFixture(t)
	f.NoteSwitch("w1", inventory.PowerOn)
	f.wantStale("", "")
	f.NoteSwitch("w1", inventory.PowerOff)
	f.wantStale(inventory.StaleOff, inventory.CausePoweredOff)
	f.NoteSwitch("w1", inventory.PowerOn)
	f.wantStale(inventory.StaleUnknown, "")
	f.NoteCall("w1")
	f.NoteSwitch("w1", inventory.PowerCycle)
	f.wantStale(inventory.StaleUnknown, "")
	f.clock = f.clock.Add(2 * lifecycle.SilenceLimit)
	f.wantStale(inventory.StaleSilent, inventory.CauseSilent)
}

func TestANodeIsNotReadyWhileNobodyCanCheck(t *testing.T) {
	f := runningFixture(t)
	must(t, f.Amend("w1", func(s *lifecycle.State) error { s.InCluster = true; return nil }))
	if f.wantStale(inventory.StaleUnknown, ""); len(f.Silent()) > 0 {
		t.Error("its agent counts as silent")
	}
	f.NoteNodesChecked(true)
	f.wantStale("", "")
}

func TestCallsCostNoWrite(t *testing.T) {
	f := runningFixture(t)
	commits := func() (n int) {
		must(t, f.db.View(func(tx *bolt.Tx) error { n = tx.ID(); return nil }))
		return n
	}
	before := commits()
	for range 100 {
		f.clock = f.clock.Add(30 * time.Second)
		f.NoteCall("w1")
	}
	must(t, f.SaveContacts())
	must(t, f.SaveContacts())
	if got := commits() - before; got != 1 {
		t.Errorf("got %d commits", got)
	}
}
