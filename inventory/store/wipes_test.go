package store

import (
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

var diskToWipe = inventory.Disk{Path: "/dev/sda", Serial: "A", SizeBytes: 20e12}

func armedFixture(t *testing.T) *fixture {
	f := newFixture(t)
	f.install("w1", lifecycle.Installation{})
	must(t, f.Retire("w1", "it has left"))
	must(t, f.ArmWipe("w1", []inventory.Disk{diskToWipe}, "admin"))
	return f
}

func (f *fixture) wantWipeAfter(d time.Duration, want inventory.WipeState, cause inventory.Cause) {
	f.t.Helper()
	f.clock = f.clock.Add(d)
	status := f.status()
	if f.wantCause(cause); status.Wipe.State != want || f.BootsFromDisk("w1") == status.Wipe.UnderWay() {
		f.t.Errorf("got %+v, want %s; it boots from its disk: %t", *status.Wipe, want, f.BootsFromDisk("w1"))
	}
}

func TestAnUnusedWipeExpires(t *testing.T) {
	f := armedFixture(t)
	f.wantWipeAfter(0, inventory.WipeArmed, "")
	f.wantWipeAfter(59*time.Minute, inventory.WipeArmed, inventory.CauseNoDHCP)
	ticket := f.ticket("w1")
	f.wantWipeAfter(time.Minute, inventory.WipeFailed, "")
	wantError(t, f.Enrol("w1", ticket, "live"), "has ended")
}

func TestAWipeLastsAsLongAsItMakesProgress(t *testing.T) {
	const day = 24 * time.Hour
	f := armedFixture(t)
	must(t, f.Enrol("w1", f.ticket("w1"), "live"))
	for percent := range 3 {
		f.NoteCall("w1")
		must(t, f.RecordWipe("w1", "live", inventory.DiskWipe{Disk: diskToWipe, Method: inventory.WipeZeros, Percent: percent}))
		f.wantWipeAfter(time.Minute, inventory.WipeRunning, "")
		f.wantWipeAfter(6*day, inventory.WipeRunning, inventory.CauseSilent)
	}
	f.wantWipeAfter(day, inventory.WipeFailed, "")
}
