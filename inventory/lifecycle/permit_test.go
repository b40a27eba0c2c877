package lifecycle

import (
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestWhatAnInstallThatWasCutShortMayErase(t *testing.T) {
	began, m := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC), inventory.Machine{Name: "w1"}
	var state State
	state.BeginInstall(m, &Installation{Disk: inventory.Disk{Serial: "A", Blank: true}}, began)
	state.BeginInstall(m, &Installation{Disk: inventory.Disk{Serial: "A"}}, began.Add(6*24*time.Hour))

	for name, c := range map[string]struct {
		disk  inventory.Disk
		after time.Duration
		want  bool
	}{
		"half an image, days later":       {inventory.Disk{Serial: "A"}, 72 * time.Hour, true},
		"an image that has never booted":  {inventory.Disk{Serial: "A", Formatted: true, Flatcar: true, Unbooted: true}, 72 * time.Hour, true},
		"a Flatcar that has run":          {inventory.Disk{Serial: "A", Formatted: true, Flatcar: true}, 2 * time.Hour, false},
		"half an image, after a week":     {inventory.Disk{Serial: "A"}, 8 * 24 * time.Hour, false},
		"another disk":                    {inventory.Disk{Serial: "B"}, time.Minute, false},
		"someone else's system":           {inventory.Disk{Serial: "A", Formatted: true}, 2 * time.Hour, false},
		"our system, which has since run": {inventory.Disk{Serial: "A", Formatted: true, Flatcar: true, System: inventory.System{Machine: "w1", Key: "key"}}, time.Minute, false},
	} {
		if got := state.Permits(m, c.disk, began.Add(c.after)); got != c.want {
			t.Errorf("%s: got %t", name, got)
		}
	}

	state.Grant(Erase{Disk: inventory.Disk{Serial: "A"}}, began)
	if state.Permits(m, inventory.Disk{Serial: "A"}, began.Add(2*time.Hour)) {
		t.Error("a permit that was never used outlasts its hour")
	}
}

func TestAPermitIsForOneDiskOfOneMachineForAnHour(t *testing.T) {
	m, now := inventory.Machine{MACs: []inventory.MAC{{2}, {4}}}, time.Now()
	other := inventory.Machine{MACs: []inventory.MAC{{6}}}
	nameless, state := inventory.Disk{SizeBytes: 1}, State{BootMAC: inventory.MAC{4}}
	state.Grant(Erase{Disk: nameless}, now)
	if !state.Permits(m, nameless, now) {
		t.Error("it does not hold at all")
	}
	if state.Permits(other, nameless, now) || state.Permits(m, inventory.Disk{SizeBytes: 2}, now) ||
		state.Permits(m, nameless, now.Add(2*time.Hour)) {
		t.Error("it holds for another machine, another disk or too long")
	}
}
