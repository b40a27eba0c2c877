package lifecycle

import (
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestOnlyTheOperatorTakesAMachineBackBeforeItsInstall(t *testing.T) {
	for _, phase := range []inventory.Phase{inventory.PhaseInstalled, inventory.PhaseJoining, inventory.PhaseReady} {
		for event := range transitions {
			next, _ := after(phase, event)
			if back := next == inventory.PhaseNew || next == inventory.PhaseInspecting || next == inventory.PhaseInstalling; back != (event == inventory.EventReopened) {
				t.Errorf("%s takes %s to %s", event, phase, next)
			}
		}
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
	if state.Permits(other, nameless, now) || state.Permits(m, inventory.Disk{SizeBytes: 2}, now) || state.Permits(m, nameless, now.Add(2*time.Hour)) {
		t.Error("it holds for another machine, another disk or too long")
	}
}
