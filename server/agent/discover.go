package agent

import (
	"context"

	"github.com/pilotlight/pilotlight/boot/install"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// discover is a turn on a machine that is not in the rack file. That may be
// someone else's, so not even its clock is set, and the only step is to restart.
func (a *agent) discover(ctx context.Context) error {
	hardware, err := install.Inspect(ctx, a.Run)
	if err != nil {
		return err
	}
	appliance, err := newTimelessClient(a.config)
	if err != nil {
		return err
	}
	defer appliance.close()
	var step protocol.Step
	report := protocol.Discovery{MAC: a.config.Unlisted, Hardware: hardware, Shown: a.report.Shown}
	if err := appliance.call(ctx, protocol.DiscoverPath, report, &step); err != nil {
		return err
	}
	if step.Kind == protocol.Reboot {
		return a.shutDown(ctx, "reboot")
	}
	a.showStatus(ctx, step.Status)
	return nil
}
