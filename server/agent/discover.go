package agent

import (
	"context"
	"log/slog"
	"net/netip"

	"github.com/pilotlight/pilotlight/boot/install"
	"github.com/pilotlight/pilotlight/boot/lldp"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// discover is a turn on a machine that is not in the rack file. That may be
// someone else's, so not even its clock is set, and the only step is to restart.
func (a *agent) discover(ctx context.Context) error {
	hardware, err := install.Inspect(ctx, a.Run)
	if err != nil {
		return err
	}
	a.surroundings.addTo(ctx, &hardware, a.log)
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

// surroundings are the BMC and the switch ports, by which a machine is matched to an entry that has no MACs.
type surroundings struct {
	switches lldp.Listener
	bmc      []netip.Addr
}

// addTo does not wait for LLDP. What is heard later goes with the next report.
func (s *surroundings) addTo(ctx context.Context, hardware *inventory.Hardware, log *slog.Logger) {
	for i, nic := range hardware.NICs {
		port, err := s.switches.Port(ctx, nic.Name)
		if err != nil {
			log.Warn("cannot listen for LLDP", "nic", nic.Name, "error", err)
		}
		hardware.NICs[i].SwitchPort = port
	}
	// A BMC that is busy for a moment must not undo the match.
	if addrs := install.BMCAddresses(ctx); len(addrs) > 0 {
		s.bmc = addrs
	}
	hardware.BMCAddresses = s.bmc
}
