package operatorapi

import (
	"context"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func (a *API) replaceMachine(ctx context.Context, in *namedWith[wire.ReplaceRequest]) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		chore := lifecycle.Chore{Kind: inventory.ChoreReplace, By: callerOf(ctx).Name, Force: in.Body.Force, SkipDrain: in.Body.SkipDrain}
		if agreed := in.Body.Disk; agreed != nil {
			if chore.Disk = m.Status.Disk; chore.Disk == nil || !chore.Disk.SameAs(*agreed) {
				return conflictf("%s is no longer the target disk of %s", agreed, m.Name)
			}
			chore.Others = a.wipedBySnippets(m)
		}
		return a.Upkeep.Departures.Begin(ctx, m.Machine, chore)
	})
}

func (a *API) removeMachine(ctx context.Context, in *namedWith[wire.RemoveRequest]) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		chore := lifecycle.Chore{Kind: inventory.ChoreRemove, By: callerOf(ctx).Name, Force: in.Body.Force, SkipDrain: in.Body.SkipDrain}
		return a.Upkeep.Departures.Begin(ctx, m.Machine, chore)
	})
}

func (a *API) getUpgrade(context.Context, *nothing) (inventory.UpgradeStatus, error) {
	return a.Upkeep.Upgrades.Status(), nil
}

func (a *API) planUpgrade(ctx context.Context, _ *nothing) (inventory.UpgradePlan, error) {
	return a.Upkeep.Upgrades.Plan(ctx), nil
}

func (a *API) startUpgrade(ctx context.Context, in *withBody[wire.UpgradeRequest]) (inventory.UpgradeStatus, error) {
	err := a.Upkeep.Upgrades.Start(ctx, in.Body.Target, in.Body.UpgradeOptions)
	return a.Upkeep.Upgrades.Status(), err
}

func (a *API) pauseUpgrade(ctx context.Context, _ *nothing) (inventory.UpgradeStatus, error) {
	err := a.Upkeep.Upgrades.Pause(ctx)
	return a.Upkeep.Upgrades.Status(), err
}

func (a *API) listCertificates(context.Context, *nothing) (wire.List[inventory.Certificate], error) {
	return wire.List[inventory.Certificate]{Items: a.Certificates()}, nil
}

func (a *API) renewCertificates(_ context.Context, in *withBody[wire.RenewRequest]) (wire.Affected, error) {
	for _, name := range in.Body.Machines {
		if _, err := a.machine(name); err != nil {
			return wire.Affected{}, err
		}
	}
	names, err := a.Upkeep.Certificates.Renew(in.Body.Machines)
	return wire.Affected{Machines: names}, err
}

func (a *API) listSnapshots(context.Context, *nothing) (wire.List[inventory.Snapshot], error) {
	all, err := a.Upkeep.Snapshots.Files.List()
	return wire.List[inventory.Snapshot]{Items: append([]inventory.Snapshot{}, all...)}, err
}

func (a *API) takeSnapshot(ctx context.Context, _ *nothing) (inventory.Snapshot, error) {
	return a.Upkeep.Snapshots.Take(ctx)
}

func (a *API) restoreSnapshot(ctx context.Context, in *namedWith[wire.RestoreRequest]) (wire.Affected, error) {
	names, err := a.Upkeep.Snapshots.Restore(ctx, in.Name, in.Body.Without)
	return wire.Affected{Machines: names}, err
}
