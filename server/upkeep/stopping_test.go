package upkeep

import (
	"context"
	"errors"
	"testing"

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
