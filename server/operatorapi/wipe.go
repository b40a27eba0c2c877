package operatorapi

import (
	"context"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// wipeMachine arms a wipe and then, if asked to, has the BMC start it.
func (a *API) wipeMachine(ctx context.Context, in *namedWith[wire.WipeRequest]) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		disks, err := m.DisksToWipe(in.Body.Disks)
		if err != nil {
			return conflictf("%v", err)
		}
		if err := a.Store.ArmWipe(m.Name, disks, callerOf(ctx).Name); err != nil || !in.Body.Netboot || m.BMC == nil {
			return err
		}
		armed := fmt.Sprintf("%s will be wiped if it boots from the network within the hour, "+
			"unless you run `pilotlight wipe %[1]s --cancel`", m.Name)
		return powerError(armed, a.Power.Netboot(m.Machine))
	})
}

func (a *API) cancelWipe(ctx context.Context, in *named) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error { return a.Store.CancelWipe(m.Name, callerOf(ctx).Name) })
}
