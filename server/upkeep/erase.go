package upkeep

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// isMember reports whether the cluster may have a Node, a member of etcd or keys on the machine.
// Such a machine is erased only by way of a replacement.
func (d *Departures) isMember(m inventory.Machine) bool {
	record, state := d.Store.Cluster(), d.Store.State(m.Name)
	// Nothing is recorded about a system that was only found on a disk, so it may be a member.
	found := state.Unmanaged() && record.Initialised()
	return state.HasJoined() || found || slices.Contains(record.Founders, m.Name)
}

// Erase has the machine's disk erased. A member of the cluster leaves the cluster first, as in a replacement.
// Any other machine only gets a permit, which takes effect at its next network boot.
// leaving has the replacement's options.
func (d *Departures) Erase(ctx context.Context, m inventory.Machine, erase lifecycle.Erase, leaving lifecycle.Chore) (leaves bool, err error) {
	if !d.isMember(m) {
		return false, d.Store.PermitErase(m.Name, erase)
	}
	leaving.Kind, leaving.Disk, leaving.Others, leaving.By = inventory.ChoreReplace, &erase.Disk, erase.Others, erase.By
	return true, d.Begin(ctx, m, leaving)
}

// Impact says what the cluster would lose with the machine.
func (d *Departures) Impact(ctx context.Context, m inventory.Machine) (impact inventory.Impact) {
	cluster, err := d.Cluster()
	if err == nil {
		ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
		defer cancel()
		impact, err = cluster.Impact(ctx, m.Name)
	}
	if err != nil && !errors.Is(err, lifecycle.ErrNoCluster) {
		impact.Unknown, _, _ = strings.Cut(err.Error(), "\n") // Each list that was asked for fails alike.
	}
	impact.Fencing, impact.Member = fencing(d.Machine(m)), d.isMember(m)
	return impact
}

// CancelErase withdraws a permit, and takes the erase out of a replacement. A replacement
// that has not got past its drain is called off, and the next pass lifts the cordon.
func (d *Departures) CancelErase(ctx context.Context, name, by string) error {
	if err := d.lockForCommand(ctx); err != nil {
		return err
	}
	defer d.mu.Release(1)
	chore := d.Store.State(name).Chore
	switch {
	case chore.Kind == inventory.ChoreReplace && (chore.Stage == "" || chore.Stage == lifecycle.StageDrain):
		message := by + " called its replacement off, so nothing is erased and it stays in the cluster"
		return d.Store.Record(name, inventory.EventOperator, message, func(state *lifecycle.State) error {
			state.Chore, state.Permit = lifecycle.Chore{}, nil
			return nil
		})
	case chore.Kind == inventory.ChoreReplace && chore.Disk != nil:
		message := by + " withdrew the permit to erase its disk; it has begun to leave the cluster, and that goes on"
		return d.Store.Record(name, inventory.EventOperator, message, func(state *lifecycle.State) error {
			state.Chore.Disk, state.Chore.KeepPower, state.Permit = nil, true, nil
			return nil
		})
	}
	return d.Store.CancelErase(name, by)
}
