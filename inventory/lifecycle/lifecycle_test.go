package lifecycle

import (
	"testing"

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
