package reconcile

import (
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// After a restore of the appliance, a control plane that was installed since the backup is only found on its disk.
func TestAFoundControlPlaneIsErasedOnlyIfEtcdCanLoseIt(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	f.amend("cp2", func(state *lifecycle.State) {
		*state = lifecycle.State{
			Phase: inventory.PhaseInstalled, InstalledAt: time.Now(), Found: inventory.System{Machine: "cp2", Key: "later"},
		}
	})
	// No member of etcd answers here.
	leaves, err := f.upkeep.Departures.Erase(t.Context(), f.machine("cp2"), lifecycle.Erase{}, lifecycle.Chore{KeepPower: true})
	if !leaves {
		t.Errorf("it would be erased with no drain and no check: %v", err)
	}
	if err == nil || !strings.Contains(err.Error(), "the cluster cannot do without cp2") {
		t.Errorf("got %v", err)
	}
}
