package upkeep

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Upgrades takes the rack to the versions and settings of its rack file and of the daemon, one machine or batch at a time.
type Upgrades struct {
	*engine
	platform  fleet.Platform
	snapshots *Snapshots
	// encrypted has the Secrets that the stage with the ID encryptedFor has rewritten. The engine's mu guards it.
	encrypted    map[string]bool
	encryptedFor string
}

var (
	errTargetChanged = errors.New("the rack's versions, its settings or the daemon have changed since the upgrade was planned")
	errInterrupted   = errors.New("the rollout has been paused, or its versions changed")
)

// Start starts or resumes an upgrade. planned, if set, is the target that the operator was shown.
func (u *Upgrades) Start(ctx context.Context, planned inventory.UpgradeTarget, options inventory.UpgradeOptions) error {
	plan, tolerated := u.plan(ctx, u.Store.Rack(), options.Force)
	if err := u.lockForCommand(ctx); err != nil {
		return err
	}
	defer u.mu.Release(1)
	if err := cmp.Or(u.checkNoReboot(), u.checkUpgradeCanSkip(u.Store.Rack())); err != nil {
		return refusef("the upgrade cannot start: %w", err)
	}
	u.resetGate()
	return u.Store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		switch same := record.Target == plan.Target; {
		case ctx.Err() != nil:
			return ctx.Err()
		case cmp.Or(planned, plan.Target) != plan.Target, plan.Target != u.Target(u.Store.Rack()):
			return refusal{errTargetChanged}
		case same && record.UnderWay():
			// Keep the tolerated workloads: in mid-upgrade, pods may be unready because of the upgrade.
			record.State, record.Reason, record.UpgradeOptions = inventory.UpgradeRunning, "", options
			return nil
		case len(plan.Pending) == 0 && record.State == inventory.UpgradeHalted:
			record.State, record.Reason = inventory.UpgradeDone, ""
			return nil
		case len(plan.Pending) == 0:
			return refusef("there is nothing to upgrade")
		case len(plan.Blockers) > 0:
			return refusef("the upgrade cannot start: %s", strings.Join(plan.Blockers, "; "))
		case !u.AnyHalfUpgraded(u.Store.Rack()):
			record.Snapshot = "" // After a failed upgrade, the snapshot from before the failure is kept.
		}
		record.State, record.Reason, record.Target, record.UpgradeOptions = inventory.UpgradeRunning, "", plan.Target, options
		record.Tolerated, record.StartedAt, record.WorkerTried = tolerated, time.Now().UTC(), false
		return nil
	})
}

// Pause lets the machines that are upgrading finish, and begins no more. It does not wait for a
// pass, since each write of a pass checks that the upgrade is still running.
func (u *Upgrades) Pause(ctx context.Context) error {
	return u.Store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		if err := ctx.Err(); err != nil {
			return err
		}
		if !record.UnderWay() {
			return refusef("no upgrade is running")
		}
		record.State, record.Reason = inventory.UpgradePaused, ""
		return nil
	})
}

// setState can halt or end an upgrade that has been paused meanwhile, but never resumes it.
func (u *Upgrades) setState(state inventory.UpgradeState, reason string) error {
	if state != inventory.UpgradeRunning {
		u.Log.Info(strings.TrimSuffix("the upgrade is "+string(state)+": "+reason, ": "), "component", "upkeep")
	}
	return u.Store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		if state != inventory.UpgradeRunning || record.State == inventory.UpgradeRunning {
			record.State, record.Reason = state, reason
		}
		return nil
	})
}

// reconcile starts the next machines once the last ones are done and the whole rack is healthy.
func (u *Upgrades) reconcile(ctx context.Context, view *fleet.View) error {
	record := u.Store.Upgrade()
	if record.State == inventory.UpgradeHalted {
		return nil
	} else if !record.UnderWay() {
		return u.clearUpgradeSetbacks(view.Rack)
	}
	if reason := u.reasonToHalt(view.Rack, record); reason != nil {
		return u.setState(inventory.UpgradeHalted, reason.Error())
	}
	if record.State == inventory.UpgradePaused {
		return nil
	} else if u.checkNoChore(view.Rack) != nil || u.snapshots.upgradeWaiting.Load() {
		u.resetGate()
		return nil
	}
	u.Schedule.Retry()
	if open, err := u.passGate(ctx, view, u.checkHealth(ctx, view, record), u.setState); !open {
		return err
	}
	switch upgrades := u.machineUpgrades(view.Rack); {
	case u.Store.Rack() != view.Rack:
		return nil // The rack changed during the health gate. The next pass checks the new rack.
	case record.Snapshot == "" && view.Unreachable == nil:
		err := u.setState(inventory.UpgradeRunning, "taking a snapshot of etcd")
		u.snapshots.upgradeWaiting.Store(true)
		u.snapshots.requested.Send()
		return err
	case len(upgrades) > 0:
		return u.beginNextBatch(view.Rack, record, upgrades)
	case u.platformDue(view.Rack):
		return u.replaceControllers(view.Rack, record)
	}
	return u.setState(inventory.UpgradeDone, "")
}

func (u *Upgrades) reasonToHalt(rack *inventory.Rack, record inventory.UpgradeRecord) error {
	if err := u.failureSince(rack, inventory.ChoreUpgrade, record.StartedAt); err != nil {
		return err
	}
	// A slow pass may hold a rack from before the apply for which this upgrade was started.
	if record.Target != u.Target(u.Store.Rack()) {
		return errTargetChanged
	}
	return nil
}

// checkHealth checks the rack and, once every machine is upgraded, the platform.
func (u *Upgrades) checkHealth(ctx context.Context, view *fleet.View, record inventory.UpgradeRecord) error {
	err := u.CheckRack(ctx, view, record.Tolerated, nil)
	if err == nil && view.Unreachable == nil && len(u.machineUpgrades(view.Rack)) == 0 && len(u.nodesInMaintenance(view.Rack)) == 0 {
		return u.platformGate(ctx, view.Rack)
	}
	return err
}

func (u *Upgrades) beginNextBatch(rack *inventory.Rack, record inventory.UpgradeRecord, upgrades []machineUpgrade) error {
	batch := 1
	if upgrades[0].wave == waveWorkers {
		batch = min(max(record.Batch, 1), len(upgrades))
		// Workers may have settings that no control plane has tried.
		if i := slices.IndexFunc(upgrades[:batch], func(v machineUpgrade) bool { return v.settings() != "" }); i >= 0 && !record.WorkerTried {
			upgrades, batch = upgrades[i:], 1
			err := u.Store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
				record.WorkerTried = true
				return nil
			})
			if err != nil {
				return err
			}
		}
	}
	for _, v := range upgrades[:batch] {
		chore := lifecycle.Chore{
			Kind: inventory.ChoreUpgrade, Force: record.Force, EtcdOnly: v.kubeletWaits, Etcd: u.nextEtcd(rack, v.State),
		}
		message := "upgrading: " + strings.Join(u.changesOf(rack, v), "; ")
		// Once the chore is stored, apply refuses another version, and other settings.
		unchanged := func() error {
			if u.Store.Rack() != rack {
				return errInterrupted
			}
			return u.checkRunning(record)
		}
		err := u.beginChore(unchanged, chore, inventory.EventUpgrade, message, v.Name)
		if err != nil {
			return ignoreInterrupted(err)
		}
	}
	return nil
}

// checkRunning returns nil if the upgrade is still running and its target is still the rack's.
func (u *Upgrades) checkRunning(record inventory.UpgradeRecord) error {
	if u.Store.Upgrade().State != inventory.UpgradeRunning || record.Target != u.Target(u.Store.Rack()) {
		return errInterrupted
	}
	return nil
}

// ignoreInterrupted drops an error that the next pass deals with.
func ignoreInterrupted(err error) error {
	if errors.Is(err, errInterrupted) {
		return nil
	}
	return err
}

// clearUpgradeSetbacks forgets failed upgrades on machines that no longer need one, as when the version has been reverted.
func (u *Upgrades) clearUpgradeSetbacks(rack *inventory.Rack) (err error) {
	for _, m := range rack.Machines {
		state := u.Store.State(m.Name)
		if !state.Failed(inventory.ChoreUpgrade) || state.HalfUpgraded || u.outdatedOn(rack, m, state) != (outdated{}) {
			continue
		}
		err = errors.Join(err, u.Store.Amend(m.Name, func(now *lifecycle.State) error {
			if now.Setback == state.Setback {
				now.Setback = nil
			}
			return nil
		}))
	}
	return err
}
