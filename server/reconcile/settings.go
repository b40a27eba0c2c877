package reconcile

import (
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

const (
	// reconvergeAfter is how long a change that has failed is left alone.
	reconvergeAfter = time.Minute
	// maxNotes bounds what one step can put on a timeline.
	maxNotes = 10
)

// system is the one description of a machine, which the install writes and the agent later converges on.
func (p *Planner) system(
	rack *inventory.Rack, m inventory.Machine, addr netip.Addr, bootMAC inventory.MAC, disk inventory.Disk, sysexts []inventory.Sysext,
) (protocol.InstallStep, error) {
	node := p.node(rack, m)
	node.Address, node.BootMAC, node.Disk, node.Sysexts = addr, bootMAC, disk, sysexts
	config, err := ignition.Disk(node)
	return protocol.InstallStep{
		Disk: disk, Sysexts: sysexts, Ignition: config, Proxy: rack.ProxyOf(m), TrustedCAs: rack.TrustedCAs, Reserved: ignition.Reserved(node),
	}, err
}

// DescribeInstalled returns the system that an installed machine would get if it were installed now.
func (p *Planner) DescribeInstalled(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) (protocol.InstallStep, error) {
	sysexts, err := p.Assets.Sysexts(rack, m)
	if err != nil {
		return protocol.InstallStep{}, err
	}
	on := state.Installation
	return p.system(rack, m, on.Address, on.BootMAC, on.Disk, sysexts)
}

// quietDrift returns how the machine's system differs from the rack file, if none of that needs a restart.
func (c *Call) quietDrift(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) plan.Drift {
	if drift := c.Store.Drift(rack, m, state).System(); drift.Cost() == inventory.CostNone && state.Running.Converges && !state.Busy() {
		return drift
	}
	return nil
}

// quietStep makes the changes that disturb nothing, and so wait for no upgrade.
func (c *Call) quietStep(rack *inventory.Rack, m fleet.Machine) (step protocol.Step, due bool) {
	drift := c.quietDrift(rack, m.Machine, m.State)
	if len(drift) == 0 || m.Call != &c.Call {
		return idle, false
	}
	if since := time.Since(m.State.UnconvergedAt); since >= 0 && since < reconvergeAfter {
		c.recheck = true
		return idle, false
	}
	system, err := c.DescribeInstalled(rack, m.Machine, m.State)
	if err != nil {
		c.recheck = c.recordUnconverged(err.Error()) == nil
		return idle, false
	}
	err = c.Store.Amend(c.Name, func(state *lifecycle.State) error {
		if state.AgentKey != c.Key || state.Busy() || c.Store.Rack() != rack {
			return errRackChanged
		}
		drift.Begin(state, rack, m.Machine, c.Store.Snippets)
		return nil
	})
	return protocol.Step{
		Kind: protocol.ConvergeQuietly, ID: plan.DigestOf(rack, m.Machine, *m.State.Installation), Converge: protocol.ConvergeStep{System: system},
	}, err == nil
}

func (c *Call) recordUnconverged(reason string) error {
	return c.update(inventory.EventConfigured, "cannot change its system: "+reason, func(state *lifecycle.State) {
		state.Unconverged, state.UnconvergedAt = fmt.Sprintf("%.300s", reason), time.Now().UTC()
	})
}

// recordConverged ignores the result of a step for what the rack file no longer says. The fields then stay due.
func (c *Call) recordConverged(result protocol.Result) error {
	if result.Error != "" {
		return c.recordUnconverged(result.Error)
	}
	err := c.Store.Record(c.Name, inventory.EventConfigured, "its system is as the rack file says", func(state *lifecycle.State) error {
		rack := c.Store.Rack()
		m, _ := c.Store.Machine(c.Name)
		drift := c.quietDrift(rack, m, *state)
		if state.AgentKey != c.Key || len(drift) == 0 || plan.DigestOf(rack, m, *state.Installation) != result.ID {
			return errRackChanged
		}
		drift.End(state, rack, m, c.Store.Snippets)
		state.Unconverged, state.UnconvergedAt = "", time.Time{}
		return nil
	})
	if errors.Is(err, errRackChanged) {
		return nil
	}
	return err
}

func (c *Call) recordNotes(notes []string) {
	for _, note := range notes[:min(len(notes), maxNotes)] {
		c.Store.Note(c.Name, inventory.EventConfigured, fmt.Sprintf("%.500s", note))
	}
	if len(notes) > maxNotes {
		c.Store.Note(c.Name, inventory.EventConfigured, fmt.Sprintf("its agent has logged %d more such notes", len(notes)-maxNotes))
	}
}
