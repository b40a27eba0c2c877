package converge

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
)

const (
	trialPath    = inventory.AgentStateDir + "/network-trial.json"
	revertedPath = inventory.AgentStateDir + "/network-reverted"

	// TrialTime is how long a machine has to reach the appliance with new network settings. It allows for LACP and spanning tree.
	TrialTime = 90 * time.Second
	// The appliance must answer that many times in a row, a second apart, since the old settings may outlast a reload for a moment.
	trialProbes  = 4
	probeTimeout = 3 * time.Second
)

// A trial is new network settings that have not reached the appliance yet.
type trial struct {
	// Before is the last settings that did, and Descriptions are what the record must have if those come back.
	Before       fileutil.Checkpoint    `json:"before"`
	Descriptions []ignition.Description `json:"descriptions"`
	// AfterBoot is the ID of the boot that wrote the settings, unless networkd has loaded them since.
	AfterBoot string `json:"afterBoot,omitempty"`
}

func (m Machine) bootID() string { return m.Read("/proc/sys/kernel/random/boot_id") }

func (r *run) changesNetwork() bool {
	return slices.ContainsFunc(r.changed, func(name string) bool { return strings.HasPrefix(name, ignition.NetworkDir) })
}

func (r *run) beginNetworkTrial(context.Context) error {
	if err := ignoreMissing(os.Remove(r.Path(revertedPath))); err != nil || !r.changesNetwork() {
		return err
	}
	t, err := fileutil.LoadJSON[trial](r.Path(trialPath))
	if t == nil && err == nil {
		t = new(trial)
		t.Before, err = fileutil.TakeCheckpoint(r.Path(ignition.NetworkDir+"*"), r.Path(ignition.NetworkDir+"*/*"))
	}
	if err != nil {
		return err
	}
	t.Descriptions, t.AfterBoot = append(t.Descriptions, r.olds...), r.bootID()
	return fileutil.SaveJSON(r.Path(trialPath), t)
}

func (r *run) tryNetwork(ctx context.Context) error {
	if !r.changesNetwork() || r.mode == BeforeReboot {
		return nil
	}
	t, err := fileutil.LoadJSON[trial](r.Path(trialPath))
	if t == nil {
		return err
	}
	err = r.reloadNetwork(ctx)
	// Until now, the earlier settings would have answered for these.
	if t.AfterBoot = ""; err == nil {
		err = fileutil.SaveJSON(r.Path(trialPath), t)
	}
	if err == nil {
		err = r.awaitAppliance(ctx)
	}
	if err == nil {
		return os.Remove(r.Path(trialPath))
	}
	ctx = context.WithoutCancel(ctx)
	return errors.Join(fmt.Errorf("it has gone back to its earlier network settings, since with the new ones %w", err),
		r.revertNetwork(), r.reloadNetwork(ctx))
}

// reloadNetwork restarts keepalived too, since networkd may take the virtual address for a stray one.
func (m Machine) reloadNetwork(ctx context.Context) error {
	if _, err := m.Run(ctx, "networkctl", "reload"); err != nil {
		return err
	}
	time.Sleep(time.Second)
	if m.Has(inventory.KeepalivedConfigPath) {
		return m.Systemctl(ctx, "try-restart", inventory.KeepalivedUnit)
	}
	return nil
}

func (m Machine) awaitAppliance(ctx context.Context) (err error) {
	for answers, deadline := 0, time.Now().Add(TrialTime); answers < trialProbes; time.Sleep(time.Second) {
		probe, cancel := context.WithTimeout(ctx, probeTimeout)
		err = m.Reach(probe)
		cancel()
		if answers++; err != nil {
			if answers = 0; time.Now().After(deadline) || ctx.Err() != nil {
				return fmt.Errorf("the appliance could not be reached for %s: %w", TrialTime, err)
			}
		}
	}
	return nil
}

func (m Machine) revertNetwork() error {
	t, err := fileutil.LoadJSON[trial](m.Path(trialPath))
	if t == nil {
		return err
	}
	held, err := m.recorded()
	if err := cmp.Or(err, m.record(append(held, t.Descriptions...)...), t.Before.Restore(), m.Write(revertedPath, nil), m.Sync()); err != nil {
		return err
	}
	return errors.Join(os.Remove(m.Path(trialPath)), m.Sync())
}

// EndNetworkTrial is for the agent's start. If new network settings do not reach the appliance, it puts the earlier ones back.
// The machine must then reboot, since networkd removes no bond or VLAN.
func (m Machine) EndNetworkTrial(ctx context.Context) (reverted bool, err error) {
	t, err := fileutil.LoadJSON[trial](m.Path(trialPath))
	if t == nil || t.AfterBoot == m.bootID() {
		return false, err
	}
	if m.awaitAppliance(ctx) == nil {
		return false, errors.Join(os.Remove(m.Path(trialPath)), m.Sync())
	} else if ctx.Err() != nil {
		return false, ctx.Err()
	}
	return true, m.revertNetwork()
}

// NetworkReverted reports whether the machine has given up on new network settings since it was last changed.
func (m Machine) NetworkReverted() bool { return m.Has(revertedPath) }
