package store

import (
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Wipe returns the machine's latest, or nil if it has none.
func (s *Store) Wipe(name string) *inventory.Wipe { return s.State(name).WipeStatus(s.now()) }

// ArmWipe has a retired machine erase these disks when it next boots from the network.
func (s *Store) ArmWipe(name string, disks []inventory.Disk, by string) error {
	// Only admins see more of a message than its first line.
	message := fmt.Sprintf("%s armed a wipe of %d disk(s); boot it from the network within the hour\n%s", by, len(disks),
		strings.Join(collect.Map(disks, func(d inventory.Disk) string { return d.String() + ", " + d.Identity() }), "\n"))
	err := s.Record(name, inventory.EventWipe, message, func(state *lifecycle.State) error {
		switch {
		case state.Phase != inventory.PhaseRetired:
			return fmt.Errorf("%s is no longer retired, so %w", name, ErrCannotErase)
		case state.Busy() || state.EraseArmed(s.now()):
			return fmt.Errorf("%s is about to be installed again, so %w; run `pilotlight install %[1]s --cancel` first", name, ErrCannotErase)
		case state.Wiping(s.now()):
			return fmt.Errorf("%s has a wipe already, so %w; wait, or run `pilotlight wipe %[1]s --cancel`", name, ErrCannotErase)
		}
		state.ArmWipe(disks, by, s.now())
		return nil
	})
	if err != nil {
		return err
	}
	for _, disk := range disks {
		s.auditWipe("Arm the wipe of a disk", name, by, disk)
	}
	return nil
}

// CancelWipe withdraws a wipe. The machine is told to stop and power off at its agent's next call.
func (s *Store) CancelWipe(name, by string) error {
	reason := by + " cancelled the wipe"
	var before, after *lifecycle.Wipe
	err := s.Record(name, inventory.EventWipe, reason, func(state *lifecycle.State) error {
		if !state.Wiping(s.now()) {
			return fmt.Errorf("%w on %s", ErrNotArmed, name)
		}
		before, after = state.Wipe, state.Wipe.Ended(reason, s.now())
		state.Wipe = after
		return nil
	})
	if err != nil {
		return err
	}
	for i, disk := range after.Disks {
		if before.Disks[i].Pending() {
			s.auditOutcome(name, after.By, disk)
			s.Note(name, inventory.EventWipe, describeWipe(disk))
		}
	}
	return nil
}

// RecordWipe stores news of one disk, if that has no outcome yet and key is still the wipe's agent.
// A new method and an outcome go on the timeline.
func (s *Store) RecordWipe(name, key string, news inventory.DiskWipe) error {
	pendingIn := func(state lifecycle.State) int {
		if !state.Wiping(s.now()) || state.Wipe.AgentKey != key {
			return -1
		}
		return slices.IndexFunc(state.Wipe.Disks, func(d inventory.DiskWipe) bool { return d.Pending() && d.Disk.SameAs(news.Disk) })
	}
	state := s.State(name)
	i := pendingIn(state)
	if i < 0 {
		return nil
	}
	known := state.Wipe.Disks[i]
	news.Disk = known.Disk
	change := func(state *lifecycle.State) error {
		if pendingIn(*state) != i {
			return errUnchanged
		}
		if !news.Pending() {
			news.EndedAt = s.now().UTC()
			// Before the commit, so that a crash can repeat the line but not lose it.
			s.auditOutcome(name, state.Wipe.By, news)
		}
		state.Wipe = state.Wipe.Progressed(i, news, s.now())
		return nil
	}
	switch {
	case !news.Pending() || news.Method != known.Method:
		return s.Record(name, inventory.EventWipe, describeWipe(news), change)
	case news.Percent != known.Percent || !state.Wipe.Begun:
		return s.Amend(name, change)
	}
	return nil
}

func describeWipe(d inventory.DiskWipe) string {
	_, output, _ := strings.Cut(d.Error, "\n")
	return strings.TrimSpace(d.String() + "\n" + d.Disk.Identity() + "\n" + output)
}

func (s *Store) auditOutcome(name, by string, d inventory.DiskWipe) {
	s.auditWipe("End the wipe of a disk", name, by, d.Disk,
		"outcome", d.Outcome, "method", d.Method, "why", d.Why, "verified", d.Verified, "error", d.Error)
}

// auditWipe leaves a record that outlives the machine's entry. Like the API's, it goes straight to the handler, past any log level.
func (s *Store) auditWipe(message, name, by string, disk inventory.Disk, args ...any) {
	record := slog.NewRecord(s.now(), slog.LevelInfo, message, 0)
	record.Add("component", "audit", "token", by, "machine", name,
		"serial", disk.Serial, "wwn", disk.WWN, "model", disk.Model, "bytes", disk.SizeBytes)
	record.Add(args...)
	_ = s.log.Handler().Handle(context.Background(), record)
}
