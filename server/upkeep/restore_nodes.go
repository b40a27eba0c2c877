package upkeep

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/server/snapshots"
)

// A snapshot has the Nodes of its time, and the rack may have changed since.

// deleteDepartedNodes deletes the Nodes that a restore has brought back for machines that have left.
func (s *Snapshots) deleteDepartedNodes(ctx context.Context, j job) error {
	err := j.Unreachable
	for _, name := range slices.Sorted(maps.Keys(j.Nodes)) {
		state := s.Store.State(name)
		successorJoined := state.InCluster || !state.BootstrapAt.IsZero() || state.Unmanaged()
		if state.Phase == inventory.PhaseRetired || state.DismissedKey != "" && !successorJoined {
			err = errors.Join(err, j.Cluster.DeleteNode(ctx, name))
		}
	}
	return err
}

// markLateJoiners fails the restore of each machine whose Node the snapshot lacks, or has from an
// earlier install. The restored cluster does not know which pod range such a machine is using.
func (s *Snapshots) markLateJoiners(_ context.Context, j job) error {
	if j.Unreachable != nil {
		return j.Unreachable
	}
	taken, err := snapshots.TimeOf(j.chore.Snapshot)
	if err != nil {
		return fatalError{err}
	}
	for _, m := range s.Store.Machines() {
		state := s.Store.State(m.Name)
		node, registered := j.Nodes[m.Name]
		inSnapshot := registered && node.Created.Before(j.chore.Began) && !state.BootstrapAt.After(taken)
		marked := state.Failed(inventory.ChoreRestore) && state.Setback.Time.After(j.chore.Began)
		if !state.InCluster || inSnapshot || marked {
			continue
		}
		reason := fmt.Sprintf("%s joined after the snapshot, so its pod range may now be another Node's; run `pilotlight replace %[1]s`",
			m.Name)
		err = errors.Join(err, s.Store.Record(m.Name, inventory.EventChore, reason, func(state *lifecycle.State) error {
			state.Setback = &inventory.Setback{Kind: inventory.ChoreRestore, Reason: reason, Time: time.Now().UTC()}
			return nil
		}))
	}
	return err
}

// forgetLaterSettings leaves it to the next upgrade to update the ConfigMaps, if the snapshot has earlier ones.
func (s *Snapshots) forgetLaterSettings(snapshot string) error {
	taken, err := snapshots.TimeOf(snapshot)
	if err != nil {
		return refusal{err}
	}
	return s.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		if record.SettingsAt.After(taken) {
			record.Settings = plan.Restored(record.Settings)
		}
		return nil
	})
}
