package operatorapi

import (
	"context"
	"strings"
	"unicode"

	"github.com/danielgtaylor/huma/v2"

	"github.com/pilotlight/pilotlight/inventory"
)

func (a *API) getReboot(context.Context, *nothing) (inventory.RebootStatus, error) {
	return a.Upkeep.Reboots.Status(), nil
}

func (a *API) planReboot(ctx context.Context, in *withBody[inventory.RebootRequest]) (inventory.RebootPlan, error) {
	return a.Upkeep.Reboots.Plan(ctx, in.Body), nil
}

func (a *API) startReboot(ctx context.Context, in *withBody[inventory.RebootRequest]) (inventory.RebootStatus, error) {
	err := a.Upkeep.Reboots.Start(ctx, in.Body, callerOf(ctx).Name)
	return a.Upkeep.Reboots.Status(), err
}

func (a *API) pauseReboot(ctx context.Context, _ *nothing) (inventory.RebootStatus, error) {
	err := a.Upkeep.Reboots.Pause(ctx)
	return a.Upkeep.Reboots.Status(), err
}

func (a *API) resumeReboot(ctx context.Context, _ *nothing) (inventory.RebootStatus, error) {
	err := a.Upkeep.Reboots.Resume(ctx, callerOf(ctx).Name)
	return a.Upkeep.Reboots.Status(), err
}

func (a *API) startMaintenance(ctx context.Context, in *namedWith[inventory.MaintenanceRequest]) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error {
		if in.Body.Reason = strings.TrimSpace(in.Body.Reason); in.Body.Reason == "" || strings.ContainsFunc(in.Body.Reason, unicode.IsControl) {
			return huma.Error422UnprocessableEntity("the reason must be one line of text")
		}
		return a.Upkeep.Maintenance.Start(ctx, m.Name, in.Body, callerOf(ctx).Name)
	})
}

func (a *API) endMaintenance(ctx context.Context, in *named) (inventory.MachineView, error) {
	return a.act(in.Name, func(m inventory.MachineView) error { return a.Upkeep.Maintenance.End(ctx, m.Name, callerOf(ctx).Name) })
}
