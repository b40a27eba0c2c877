package agent

import (
	"context"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// wipeReportInterval is also how long a cancelled wipe goes on at most.
const wipeReportInterval = 3 * time.Second

func (a *agent) wipe(ctx context.Context, step protocol.WipeStep) error {
	a.wiper.Start(ctx, a.Run, step.Disks)
	ctx, cancel := context.WithTimeout(ctx, wipeReportInterval)
	defer cancel()
	a.report.Wiped = a.wiper.Wait(ctx)
	return nil
}

// wiping keeps the disks from being inspected, since a drive that is erasing itself may leave a read hanging.
func (a *agent) wiping() bool { return slices.ContainsFunc(a.report.Wiped, inventory.DiskWipe.Pending) }

func (a *agent) endWipe(ctx context.Context) error {
	a.wiper.Stop()
	return a.shutDown(ctx, "poweroff")
}
