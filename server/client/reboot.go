package client

import (
	"context"

	"github.com/pilotlight/pilotlight/inventory"
)

// PlanReboot says what a reboot would do.
func (c *Client) PlanReboot(ctx context.Context, request inventory.RebootRequest) (inventory.RebootPlan, error) {
	return post[inventory.RebootPlan](ctx, c, "/reboot/plan", request)
}

// StartReboot begins to drain and reboot the machines in turn, and does not wait.
func (c *Client) StartReboot(ctx context.Context, request inventory.RebootRequest) (inventory.RebootStatus, error) {
	return post[inventory.RebootStatus](ctx, c, "/reboot", request)
}

// PauseReboot lets the machines that are rebooting finish, and begins no more.
func (c *Client) PauseReboot(ctx context.Context) (inventory.RebootStatus, error) {
	return post[inventory.RebootStatus](ctx, c, "/reboot/pause", nil)
}

// ResumeReboot carries on with a reboot that is paused or has halted.
func (c *Client) ResumeReboot(ctx context.Context) (inventory.RebootStatus, error) {
	return post[inventory.RebootStatus](ctx, c, "/reboot/resume", nil)
}

// RebootStatus returns the latest reboot, and the machines that are left.
func (c *Client) RebootStatus(ctx context.Context) (inventory.RebootStatus, error) {
	return get[inventory.RebootStatus](ctx, c, "/reboot")
}

// StartMaintenance begins to drain a machine. Its status has a Chore until that has ended, and then a Maintenance.
func (c *Client) StartMaintenance(ctx context.Context, name string, request inventory.MaintenanceRequest) (inventory.MachineView, error) {
	return post[inventory.MachineView](ctx, c, machinePath(name)+"/maintenance", request)
}

// EndMaintenance puts a machine back in service.
func (c *Client) EndMaintenance(ctx context.Context, name string) (inventory.MachineView, error) {
	return del[inventory.MachineView](ctx, c, machinePath(name)+"/maintenance")
}
