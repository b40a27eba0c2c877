package upkeep

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// heldByBudget is a cluster in which no drain ends.
type heldByBudget struct{ fleet.Kubernetes }

func (heldByBudget) Drain(context.Context, string, bool) error {
	return errors.New("a budget holds the pod")
}

func (heldByBudget) DeleteNode(context.Context, string) error { return nil }

func TestOnlySkipDrainGetsPastADisruptionBudget(t *testing.T) {
	for _, kind := range []inventory.ChoreKind{inventory.ChoreReboot, inventory.ChoreReplace, inventory.ChoreRemove} {
		for _, chore := range []lifecycle.Chore{{Kind: kind}, {Kind: kind, Force: true}, {Kind: kind, SkipDrain: true}} {
			f := newFixture(t)
			view := f.view()
			view.Cluster.Kubernetes, view.Nodes = heldByBudget{}, map[string]lifecycle.Node{"w1": {Name: "w1"}}
			must(t, f.beginChore(nil, chore, inventory.EventChore, "begun", "w1"))
			must(t, f.advanceAll(t.Context(), view))
			if held := f.Store.State("w1").Chore.Stage == lifecycle.StageDrain; held == chore.SkipDrain {
				t.Errorf("%+v is held by the budget: %t", chore, held)
			}
		}
	}
}

func TestForceDoesWithoutADrainOnlyIfTheAPIStaysDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := newFixture(t)
		view := f.view()
		view.Cluster.Kubernetes, view.Nodes = heldByBudget{}, map[string]lifecycle.Node{"w1": {Name: "w1"}}
		must(t, f.beginChore(nil, lifecycle.Chore{Kind: inventory.ChoreReplace, Force: true}, inventory.EventChore, "begun", "w1"))
		down := errors.New("no answer")
		for i, unreachable := range []error{down, nil, down, nil, down, down} {
			view.Unreachable = unreachable
			must(t, f.advanceAll(t.Context(), view))
			if draining := f.Store.State("w1").Chore.Stage == lifecycle.StageDrain; draining != (i < 5) {
				t.Fatalf("after pass %d, it is draining: %t", i, draining)
			}
			time.Sleep(apiGrace)
		}
	})
}

func TestAResumedRebootLeavesOutAMachineThatHasGoneIntoMaintenance(t *testing.T) {
	f := newFixture(t)
	must(t, f.Store.UpdateReboot(func(record *inventory.RebootRecord) error {
		record.State, record.Request.Machines, record.StartedAt = inventory.UpgradeHalted, []string{"w1"}, time.Now()
		return nil
	}))
	if left := f.Reboots.Status().Pending; len(left) != 1 {
		t.Fatalf("at first, %v is left", left)
	}
	f.amend("w1", func(state *lifecycle.State) {
		state.Maintenance = &inventory.Maintenance{Since: time.Now().Add(time.Second)}
	})
	must(t, f.Reboots.Resume(t.Context(), "admin"))
	if state := f.Store.Reboot().State; state != inventory.UpgradeDone || f.anyChore() != nil {
		t.Errorf("the reboot is %s, and %v", state, f.anyChore())
	}
}
