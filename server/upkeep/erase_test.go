package upkeep

import (
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func TestACancelLeavesNoPermitFromBeforeTheReplacement(t *testing.T) {
	disk := inventory.Disk{Path: "/dev/sda"}
	for _, chore := range []lifecycle.Chore{
		{Kind: inventory.ChoreReplace},
		{Kind: inventory.ChoreReplace, Stage: lifecycle.StageCheckHealth, Disk: &disk},
	} {
		f := newFixture(t)
		f.amend("w1", func(state *lifecycle.State) {
			state.Grant(lifecycle.Erase{Disk: disk}, time.Now())
			state.Chore = chore
		})
		must(t, f.Departures.CancelErase(t.Context(), "w1", "admin"))
		if armed := f.Store.ArmedErase("w1"); armed != nil {
			t.Errorf("at the stage %q: %s", chore.Stage, armed)
		}
	}
}

func TestBeforeThereIsAClusterOnlyATrustedMachineIsKeptForItsClaim(t *testing.T) {
	for _, approved := range []bool{false, true} {
		f := newFixture(t)
		must(t, f.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
			*record = lifecycle.Cluster{}
			return nil
		}))
		f.amend("cp1", func(state *lifecycle.State) { state.Approved = approved })
		rack := f.Store.Rack()
		if err := f.Departures.canLose(t.Context(), rack, f.Machine(rack.Machines[0])); (err != nil) != approved {
			t.Errorf("approved: %t, and got %v", approved, err)
		}
	}
}
