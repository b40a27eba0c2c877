package reconcile

import (
	"context"
	"errors"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// IsMember reports whether the cluster may have a Node, a member of etcd or keys on the machine.
// Such a machine is erased only by way of a replacement.
func (l *Loop) IsMember(m inventory.Machine) (bool, error) {
	record, err := l.store.Cluster()
	state := l.store.State(m.Name)
	// Of a system that was only found on a disk, nothing is recorded, so it may be one.
	found := state.Unmanaged() && record.Initialised()
	return state.HasJoined() || found || record.Initialiser == m.Name && !record.Initialised(), err
}

// Impact says what the cluster would lose with the machine.
func (l *Loop) Impact(ctx context.Context, m inventory.Machine) (impact inventory.Impact, err error) {
	cluster, err := l.Cluster()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		impact, err = cluster.Impact(ctx, m.Name)
	}
	if err != nil && !errors.Is(err, ErrNoCluster) {
		impact.Unknown = err.Error()
	}
	impact.Fencing = l.candidate(m).fencing()
	impact.Member, err = l.IsMember(m)
	return impact, err
}

// CancelErase withdraws a permit, or takes the erase out of a replacement. A replacement
// that has not got past its drain is called off, and the next pass lifts the cordon.
func (l *Loop) CancelErase(ctx context.Context, name, by string) error {
	if err := l.admit(ctx); err != nil {
		return err
	}
	defer l.admitting.Unlock()
	chore := l.store.State(name).Chore
	switch {
	case chore.Kind == inventory.ChoreReplace && (chore.Stage == "" || chore.Stage == inventory.StageDraining):
		message := by + " called its replacement off, so nothing is erased and it stays in the cluster"
		return l.store.Record(name, inventory.EventOperator, message, func(state *lifecycle.State) error {
			state.Chore = lifecycle.Chore{}
			return nil
		})
	case chore.Kind == inventory.ChoreReplace && chore.Disk != nil:
		message := by + " withdrew the permit to erase its disk; it has begun to leave the cluster, and that goes on"
		return l.store.Record(name, inventory.EventOperator, message, func(state *lifecycle.State) error {
			state.Chore.Disk, state.Chore.KeepPower = nil, true
			return nil
		})
	}
	return l.store.CancelErase(name, by)
}
