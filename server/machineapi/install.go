package machineapi

import (
	"context"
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

// recheckInterval catches what changes outside the store: time, and assets.
const recheckInterval = 2 * time.Second

var idle = protocol.Step{Kind: protocol.Idle}

// awaitInstall blocks until a live machine has a step, or ctx ends.
func (s session) awaitInstall(ctx context.Context, staged []string) (protocol.Step, error) {
	for {
		changed := s.Store.Changed()
		if step, err := s.planInstall(staged); err != nil || step.Kind != protocol.Idle {
			return step, err
		}
		select {
		case <-ctx.Done():
			return idle, nil
		case <-changed:
		case <-time.After(recheckInterval):
		}
	}
}

// planInstall is the only place that decides to write to a disk.
func (s session) planInstall(staged []string) (protocol.Step, error) {
	rack := s.Store.Rack()
	m, state, err := s.load()
	switch {
	case err != nil:
		return idle, err
	case state.Installed():
		return protocol.Step{Kind: protocol.Reboot}, nil
	case state.Hardware == nil || time.Now().Before(state.RetryAt()):
		return idle, nil
	}

	if state.PermitLapsed(time.Now()) {
		const message = "the permit to erase its disk has ended unused, so it goes back to its installed system"
		return protocol.Step{Kind: protocol.Reboot}, s.update(inventory.EventPermit, message, (*lifecycle.State).Reinstate)
	}
	if err := lifecycle.CheckPins(m, state); err != nil {
		return idle, s.obstruct(inventory.EventHeld, err, nil)
	}
	if disk, found := state.Forgotten(m); found {
		return protocol.Step{Kind: protocol.Reboot}, s.recognise(disk)
	}
	disk, erase, err := target(m, state)
	if err != nil {
		return idle, s.obstruct(inventory.EventHeld, err, nil)
	}

	if err := s.Store.AwaitsUpgrade(m); err != nil {
		return idle, s.obstruct(inventory.EventHeld, err, nil)
	}

	payload, err := s.Assets.Payload(rack, m.Arch)
	var sysexts []inventory.Sysext
	if err == nil {
		sysexts, err = s.Assets.Sysexts(rack, m)
	}
	if err != nil {
		return idle, s.obstruct(inventory.EventDelayed, inventory.CauseAssetMissing.Errorf("%v", err), nil)
	}
	// An agent that was netbooted before the daemon was upgraded may stage these where Flatcar does not look.
	if state.AgentVersion != s.Version && len(rack.OfficialSysextsOf(m)) > 0 {
		return idle, s.obstruct(inventory.EventHeld,
			errors.New("its live system has the agent of another release, which may not stage official extensions; netboot it again"), nil)
	}
	if err := s.Store.CheckInstall(m, ignition.CheckSnippets); err != nil {
		return idle, s.obstruct(inventory.EventHeld, err, nil)
	}
	// Everything is verified on the machine before the first byte is written.
	if missing := unstaged(payload.Image, sysexts, staged); len(missing) > 0 {
		step := protocol.Step{Kind: protocol.Fetch, Fetch: missing}
		return step, s.update(inventory.EventInstall, "downloading Flatcar "+rack.OS.Version, nil)
	}

	node := s.node(rack, m)
	node.Address, node.BootMAC, node.Disk, node.Sysexts = m.Address, state.BootMAC, disk, sysexts
	if rack.Network.DHCP == inventory.DHCPServer {
		node.Address = s.Store.Address(m) // Only our own lease can be made static.
	}
	config, err := ignition.Disk(node)
	if err != nil {
		return idle, s.obstruct(inventory.EventHeld, err, nil)
	}
	if wiped := state.Hardware.WipedBy(config, disk); len(wiped) > 0 && (!erase || len(state.Unpermitted(wiped)) > 0) {
		const message = "a snippet would erase %s; to allow that, run `pilotlight install %s --erase`"
		return idle, s.obstruct(inventory.EventHeld, inventory.CauseDiskNotBlank.Errorf(message, inventory.DescribeContents(wiped), m.Name), nil)
	}
	step := protocol.Step{Kind: protocol.Install, Install: protocol.InstallStep{
		Disk: disk, Erase: erase, Image: payload.Image, Sysexts: sysexts, Ignition: config,
		Hooks: rack.SettingsOf(m).Install, Proxy: rack.ProxyOf(m), Reserved: ignition.Reserved(node),
	}}
	err = s.Store.Record(s.name, inventory.EventInstall, "writing Flatcar to "+disk.String(), func(state *lifecycle.State) error {
		if erase && !state.Permits(m, disk, time.Now()) {
			return errPermitEnded
		}
		return s.whileEnrolled(func(state *lifecycle.State) {
			state.BeginInstall(m, plan.InstallationOf(rack, m, disk, node.Address, state.BootMAC), time.Now())
		})(state)
	})
	if errors.Is(err, errPermitEnded) {
		return idle, nil
	}
	return step, err
}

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
func (s session) recognise(disk inventory.Disk) error {
	return s.update(inventory.EventRecognised, fmt.Sprintf("found an earlier install of it on %s, and left that to boot", disk), func(state *lifecycle.State) {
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
