package reconcile

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// LiveIgnition returns the config that starts a machine's agent with a ticket or, with none, for discovery.
func (p *Planner) LiveIgnition(m inventory.Machine, ticket, agentURL string, agent inventory.Asset) ([]byte, error) {
	node := p.node(p.Store.Rack(), m)
	if node.Agent.Ticket = ticket; ticket == "" {
		node.Agent.Unlisted = m.MACs[0]
	}
	return ignition.Live(node, agentURL, agent)
}

func (p *Planner) node(rack *inventory.Rack, m inventory.Machine) ignition.Node {
	agent := protocol.AgentConfig{Machine: m.Name, Appliance: p.Address, CA: string(p.Authority.PEM()), StatusPage: p.StatusPage()}
	return ignition.Node{Rack: rack, Machine: m, Agent: agent}
}

// installStep is the only place that decides to install to a disk.
func (c *Call) installStep(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) (protocol.Step, error) {
	c.recheck = time.Now().Before(state.RetryAt())
	switch {
	case state.Installed():
		return protocol.Step{Kind: protocol.Reboot}, nil
	case state.Hardware == nil || c.recheck:
		return idle, nil
	}

	if state.PermitLapsed(time.Now()) {
		const message = "the permit to erase its disk has ended unused, so it goes back to its installed system"
		return protocol.Step{Kind: protocol.Reboot}, c.update(inventory.EventPermit, message, (*lifecycle.State).Reinstate)
	}
	if err := lifecycle.CheckPins(m, state); err != nil {
		return idle, c.hold(err)
	}
	if disk, found := state.Forgotten(m); found {
		return protocol.Step{Kind: protocol.Reboot}, c.recognise(disk)
	}
	disk, erase, err := target(m, state)
	if err != nil {
		return idle, c.hold(err)
	}

	c.recheck = true
	if err := c.Store.AwaitsUpgrade(m); err != nil {
		return idle, c.hold(err)
	}

	image, err := c.Assets.Image(rack, m.Arch)
	var sysexts []inventory.Sysext
	if err == nil {
		sysexts, err = c.Assets.Sysexts(rack, m)
	}
	if err != nil {
		return idle, c.obstruct(inventory.EventDelayed, inventory.CauseAssetMissing.Errorf("%v", err), nil)
	}
	if !c.Report.WritesExtents {
		return idle, c.hold(errors.New("its live system has the agent of an earlier release, which cannot write the image; netboot it again"))
	}
	if err := c.Store.CheckInstall(m, ignition.CheckSnippets); err != nil {
		return idle, c.hold(err)
	}
	// Everything is verified on the machine before the first byte is written.
	if missing := unstaged(image, sysexts, c.Report.Staged); len(missing) > 0 {
		step := protocol.Step{Kind: protocol.Fetch, Fetch: missing}
		return step, c.update(inventory.EventInstall, "downloading Flatcar "+rack.OS.Version, nil)
	}

	addr := m.Address
	if rack.Network.DHCP == inventory.DHCPServer {
		addr = c.Store.Address(m) // Only our own lease can be made static.
	}
	system, err := c.system(rack, m, addr, state.BootMAC, disk, sysexts)
	if err != nil {
		return idle, c.hold(err)
	}
	if wiped := state.Hardware.WipedBy(system.Ignition, disk); len(wiped) > 0 && (!erase || len(state.Unpermitted(wiped)) > 0) {
		const message = "a snippet would erase %s; to allow that, run `pilotlight install %s --erase`"
		return idle, c.hold(inventory.CauseDiskNotBlank.Errorf(message, inventory.DescribeContents(wiped), m.Name))
	}
	system.Erase, system.Image, system.Hooks = erase, image, rack.SettingsOf(m).Install
	step := protocol.Step{Kind: protocol.Install, Install: system}
	err = c.Store.Record(c.Name, inventory.EventInstall, "writing Flatcar to "+disk.String(), func(state *lifecycle.State) error {
		if erase && !state.Permits(m, disk, time.Now()) {
			return errPermitEnded
		}
		return c.whileEnrolled(func(state *lifecycle.State) {
			state.BeginInstall(m, plan.InstallationOf(rack, m, disk, addr, state.BootMAC, c.Store.Snippets), time.Now())
		})(state)
	})
	if errors.Is(err, errPermitEnded) {
		return idle, nil
	}
	return step, err
}

// hold records what the operator must put right.
func (c *Call) hold(err error) error { return c.obstruct(inventory.EventHeld, err, nil) }

var errPermitEnded = errors.New("the permit has just been withdrawn")

// target returns the disk to write, and whether it may be erased, or says why there is none.
func target(m inventory.Machine, state lifecycle.State) (disk inventory.Disk, erase bool, err error) {
	if disk, err = m.Disk.Select(*state.Hardware); errors.Is(err, inventory.ErrAmbiguousDisk) {
		return disk, false, inventory.CauseAmbiguousDisk.Errorf("%v", err)
	} else if err != nil {
		return disk, false, inventory.CauseNoDisk.Errorf("%v", err)
	}
	if err := state.Hardware.Fit(disk); err != nil {
		return disk, false, inventory.CauseUnfit.Errorf("%v", err)
	}
	if erase = state.Permits(m, disk, time.Now()); !disk.Blank && !erase {
		return disk, false, inventory.CauseDiskNotBlank.Errorf("%s holds %s; to erase it, run `pilotlight install %s --erase`",
			disk, disk.Contents, m.Name)
	}
	return disk, erase, nil
}

// recognise sends a machine back to an install that the database has lost. The
// live agent's word is enough to leave a disk alone, and earns it nothing else.
func (c *Call) recognise(disk inventory.Disk) error {
	message := fmt.Sprintf("found an earlier install of it on %s, and left that to boot", disk)
	return c.update(inventory.EventRecognised, message, func(state *lifecycle.State) {
		state.Found, state.InstalledAt = disk.System, time.Now().UTC()
		state.AgentKey, state.Approved, state.Permit, state.Installation, state.Former = "", false, nil, nil, nil
	})
}

func unstaged(image inventory.Asset, sysexts []inventory.Sysext, staged []string) []inventory.Asset {
	assets := []inventory.Asset{image}
	for _, sysext := range sysexts {
		assets = append(assets, sysext.Asset)
	}
	return slices.DeleteFunc(assets, func(a inventory.Asset) bool { return slices.Contains(staged, a.SHA256) })
}
