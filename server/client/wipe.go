package client

import (
	"context"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// Wipe has a retired machine erase some of the disks in its Status.Hardware when it next boots from the
// network, which its BMC then makes it do, if it has one. Status.Wipe has the progress and the outcome.
func (c *Client) Wipe(ctx context.Context, name string, disks []inventory.Disk) (inventory.MachineView, error) {
	return post[inventory.MachineView](ctx, c, machinePath(name)+"/wipe", wire.WipeRequest{Disks: disks, Netboot: true})
}

// CancelWipe withdraws a wipe, or stops one that has begun. A drive finishes its own erase regardless.
func (c *Client) CancelWipe(ctx context.Context, name string) (inventory.MachineView, error) {
	return del[inventory.MachineView](ctx, c, machinePath(name)+"/wipe")
}
