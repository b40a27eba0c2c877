package operatorapi

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/internal/wire"
	"github.com/pilotlight/pilotlight/server/upkeep"
)

// installMachine begins the replacement of a member of the cluster. For any other
// machine it permits the erase and then, if asked to, has the BMC start it.
func (a *API) installMachine(ctx context.Context, in *namedWith[wire.InstallRequest]) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		if err := checkErase(m, in.Body); err != nil {
			return err
		}
		erase := lifecycle.Erase{Disk: *m.Status.Disk, Others: a.wipedBySnippets(m), By: callerOf(ctx).Name}
		leaving := lifecycle.Chore{Force: in.Body.Force, SkipDrain: in.Body.SkipDrain, KeepPower: !in.Body.Netboot}
		leaves, err := a.Upkeep.Departures.Erase(ctx, m.Machine, erase, leaving)
		if err != nil || leaves || !in.Body.Netboot || m.BMC == nil {
			return err
		}
		armed := fmt.Sprintf("%s will be erased if it boots from the network within the hour, "+
			"unless you run `pilotlight install %[1]s --cancel`", m.Name)
		return powerError(armed, a.Power.Netboot(m.Machine))
	})
}

// checkErase allows one install on the machine's target disk, and on no other.
func checkErase(m inventory.MachineView, request wire.InstallRequest) error {
	switch disk := m.Status.Disk; {
	case !request.Erase:
		return huma.Error422UnprocessableEntity("erase must be true; a blank disk is installed without asking")
	case m.Status.Dropped:
		return conflictf("%s: %v", m.Name, upkeep.ErrDropped)
	case m.Status.Hardware == nil:
		return conflictf("%s has not reported its disks; boot it from the network first", m.Name)
	case disk == nil:
		_, err := m.Disk.Select(*m.Status.Hardware)
		return conflictf("%s has no target disk: %v", m.Name, err)
	case request.Disk != nil && !disk.SameAs(*request.Disk):
		return conflictf("the target disk of %s is now %s; check it, and try again", m.Name, disk)
	case request.Disk != nil && (disk.Contents != request.Disk.Contents || disk.System != request.Disk.System):
		return conflictf("the disk of %s has changed since it was shown, and now holds %s", m.Name, cmp.Or(disk.Contents, "nothing"))
	}
	return nil
}

func (a *API) cancelErase(ctx context.Context, in *named) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		return a.Upkeep.Departures.CancelErase(ctx, m.Name, callerOf(ctx).Name)
	})
}

func (a *API) getImpact(ctx context.Context, in *named) (inventory.Impact, error) {
	m, err := a.machine(in.Name)
	if err != nil {
		return inventory.Impact{}, err
	}
	impact := a.Upkeep.Departures.Impact(ctx, m.Machine)
	for _, disk := range a.wipedBySnippets(m) {
		impact.OtherDisks = append(impact.OtherDisks, inventory.DescribeContents([]inventory.Disk{disk}))
	}
	return impact, nil
}

// wipedBySnippets returns the other disks that may hold something, and that an install would erase.
func (a *API) wipedBySnippets(m inventory.MachineView) []inventory.Disk {
	if m.Status.Hardware == nil {
		return nil
	}
	hardware := *m.Status.Hardware
	// Disks are reported only by the live system, so an installed machine may have filled any since.
	hardware.Disks = slices.Clone(hardware.Disks)
	for i, disk := range hardware.Disks {
		if disk.Blank && !m.Status.InstalledAt.IsZero() {
			hardware.Disks[i].Blank, hardware.Disks[i].Contents = false, "whatever has been written to it since the install"
		}
	}
	return ignition.WipedDisks(a.Store.Rack(), m.Machine, hardware)
}
