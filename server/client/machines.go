package client

import (
	"context"
	"net/url"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

func machinePath(name string) string { return "/machines/" + url.PathEscape(name) }

// Machines returns the listed machines in the rack file's order, then the dropped ones, and then the discovered ones.
func (c *Client) Machines(ctx context.Context) ([]inventory.MachineView, error) {
	return list[inventory.MachineView](ctx, c, "/machines")
}

// Machine returns one machine.
func (c *Client) Machine(ctx context.Context, name string) (inventory.MachineView, error) {
	return get[inventory.MachineView](ctx, c, machinePath(name))
}

// Timeline returns what has happened to a machine, oldest first.
func (c *Client) Timeline(ctx context.Context, name string) ([]inventory.Entry, error) {
	return list[inventory.Entry](ctx, c, machinePath(name)+"/timeline")
}

// Erase permits one install over whatever the machine's target disk holds. If
// disk is not nil, it must still be the target. A machine that has a BMC, and is
// not in the live system, is then cycled to boot from the network. A member of the
// cluster first leaves it, as with [Client.Replace], and its status has a Chore meanwhile.
func (c *Client) Erase(ctx context.Context, name string, disk *inventory.Disk) (inventory.MachineView, error) {
	return post[inventory.MachineView](ctx, c, machinePath(name)+"/install", wire.InstallRequest{Erase: true, Disk: disk, Netboot: true})
}

// CancelErase withdraws a machine's permit, or calls off a replacement that is still draining it.
func (c *Client) CancelErase(ctx context.Context, name string) (inventory.MachineView, error) {
	return del[inventory.MachineView](ctx, c, machinePath(name)+"/install")
}

// Impact lists the pods and the local volumes that would go if a machine were erased or retired.
func (c *Client) Impact(ctx context.Context, name string) (inventory.Impact, error) {
	return get[inventory.Impact](ctx, c, machinePath(name)+"/impact")
}

// Approve trusts the agent that is enrolled for the machine now. If key is not empty, the agent's must start with it.
func (c *Client) Approve(ctx context.Context, name, key string) (inventory.MachineView, error) {
	return post[inventory.MachineView](ctx, c, machinePath(name)+"/approve?key="+url.QueryEscape(key), nil)
}

// Power asks a machine's BMC whether it is on.
func (c *Client) Power(ctx context.Context, name string) (inventory.PowerStatus, error) {
	return get[inventory.PowerStatus](ctx, c, machinePath(name)+"/power")
}

// SwitchPower returns once the machine's BMC reads back as asked. The daemon
// finishes the request even if ctx ends.
func (c *Client) SwitchPower(ctx context.Context, name string, request inventory.PowerRequest) (inventory.PowerStatus, error) {
	return post[inventory.PowerStatus](ctx, c, machinePath(name)+"/power", request)
}

// ForgetDiscovered takes a machine off the discovery list. If it is still running, it comes back.
func (c *Client) ForgetDiscovered(ctx context.Context, name string) error {
	_, err := del[wire.List[string]](ctx, c, "/discovered/"+url.PathEscape(name))
	return err
}

// ForgetAllDiscovered empties the discovery list, and returns the names that were on it.
func (c *Client) ForgetAllDiscovered(ctx context.Context) ([]string, error) {
	forgotten, err := del[wire.List[string]](ctx, c, "/discovered")
	return forgotten.Items, err
}
