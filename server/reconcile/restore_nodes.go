package reconcile

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/snapshots"
)

// A snapshot has the Nodes of its time, and the rack may have changed since.

// deleteDepartedNodes deletes the Nodes that a restore has brought back for machines that have left.
func (u *Upkeep) deleteDepartedNodes(ctx context.Context, j job) error {
	err := j.unreachable
	for name := range j.nodes {
		state := u.store.State(name)
		successorJoined := state.InCluster || !state.BootstrapAt.IsZero() || state.Unmanaged()
		if state.Phase == inventory.PhaseRetired || state.DismissedKey != "" && !successorJoined {
			err = errors.Join(err, j.cluster.DeleteNode(ctx, name))
		}
	}
	return err
}

// markLateJoiners fails the restore of each machine whose Node the snapshot lacks, or has from an
// earlier install. The restored cluster does not know which pod range such a machine is using.
func (u *Upkeep) markLateJoiners(_ context.Context, j job) error {
	if j.unreachable != nil {
		return j.unreachable
	}
	taken, err := snapshots.TimeOf(j.chore.Snapshot)
	if err != nil {
		return fatalError{err}
	}
	for _, m := range u.store.Machines() {
		state := u.store.State(m.Name)
		node, registered := j.nodes[m.Name]
		inSnapshot := registered && node.Created().Before(j.chore.Began) && !state.BootstrapAt.After(taken)
		marked := state.Failed(inventory.ChoreRestore) && state.Setback.Time.After(j.chore.Began)
		if !state.InCluster || inSnapshot || marked {
			continue
		}
		reason := fmt.Sprintf("%s joined after the snapshot, so its pod range may now be another Node's; run `pilotlight replace %[1]s`",
			m.Name)
		err = errors.Join(err, u.store.Record(m.Name, inventory.EventChore, reason, func(state *lifecycle.State) error {
			state.Setback = &inventory.Setback{Kind: inventory.ChoreRestore, Reason: reason, Time: time.Now().UTC()}
			return nil
		}))
	}
	return err
}
