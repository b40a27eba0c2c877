package reconcile

import (
	"context"
	"errors"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// IsMember reports whether the cluster may have a Node, a member of etcd or keys on the machine.
// Such a machine is erased only by way of a replacement.
func (u *Upkeep) IsMember(m inventory.Machine) (bool, error) {
	record, err := u.store.Cluster()
	state := u.store.State(m.Name)
	// Nothing is recorded about a system that was only found on a disk, so it may be a member.
	found := state.Unmanaged() && record.Initialised()
	return state.HasJoined() || found || record.Initialiser == m.Name && !record.Initialised(), err
}

// Impact says what the cluster would lose with the machine.
func (u *Upkeep) Impact(ctx context.Context, m inventory.Machine) (impact inventory.Impact, err error) {
	cluster, err := u.conn.Get()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		impact, err = cluster.Impact(ctx, m.Name)
	}
	if err != nil && !errors.Is(err, ErrNoCluster) {
		impact.Unknown, _, _ = strings.Cut(err.Error(), "\n") // Each list that was asked for fails alike.
	}
	impact.Fencing = u.agents.candidate(m).fencing()
	impact.Member, err = u.IsMember(m)
	return impact, err
}

// CancelErase withdraws a permit, or takes the erase out of a replacement. A replacement
// that has not got past its drain is called off, and the next pass lifts the cordon.
func (u *Upkeep) CancelErase(ctx context.Context, name, by string) error {
	if err := u.lockForCommand(ctx); err != nil {
		return err
	}
	defer u.mu.Unlock()
	chore := u.store.State(name).Chore
	switch {
	case chore.Kind == inventory.ChoreReplace && (chore.Stage == "" || chore.Stage == inventory.StageDraining):
		message := by + " called its replacement off, so nothing is erased and it stays in the cluster"
		return u.store.Record(name, inventory.EventOperator, message, func(state *lifecycle.State) error {
			state.Chore = lifecycle.Chore{}
			return nil
		})
	case chore.Kind == inventory.ChoreReplace && chore.Disk != nil:
		message := by + " withdrew the permit to erase its disk; it has begun to leave the cluster, and that goes on"
		return u.store.Record(name, inventory.EventOperator, message, func(state *lifecycle.State) error {
			state.Chore.Disk, state.Chore.KeepPower = nil, true
			return nil
		})
	}
	return u.store.CancelErase(name, by)
}
