package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// settleTime is how long health must hold. Just after a restart, the API still reports the earlier state.
const settleTime = 10 * time.Second

var (
	errTargetChanged      = errors.New("the rack's versions or the daemon have changed since the upgrade was planned")
	errUpgradeInterrupted = errors.New("the upgrade has been paused, or its versions changed")
	errSettling           = errors.New("waiting to see that it stays healthy")
)

// StartUpgrade starts or resumes an upgrade. planned, if set, is the target that the operator was shown.
func (u *Upkeep) StartUpgrade(ctx context.Context, planned inventory.UpgradeTarget, options inventory.UpgradeOptions) error {
	plan, tolerated := u.planner.plan(ctx, u.store.Rack(), options.Force)
	if err := u.lockForCommand(ctx); err != nil {
		return err
	}
	defer u.mu.Unlock()
	return u.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		switch same := record.Target == plan.Target; {
		case ctx.Err() != nil:
			return ctx.Err()
		case cmp.Or(planned, plan.Target) != plan.Target, plan.Target != u.versions.target(u.store.Rack()):
			return refusal{errTargetChanged}
		case same && record.UnderWay():
			// Keep the tolerated workloads: in mid-upgrade, pods may be unready because of the upgrade.
			record.State, record.Reason, record.UpgradeOptions = inventory.UpgradeRunning, "", options
			u.gatedSince = time.Time{}
			return nil
		case len(plan.Pending) == 0 && record.State == inventory.UpgradeHalted:
			record.State, record.Reason = inventory.UpgradeDone, ""
			return nil
		case len(plan.Pending) == 0:
			return refusef("there is nothing to upgrade")
		case len(plan.Blockers) > 0:
			return refusef("the upgrade cannot start: %s", strings.Join(plan.Blockers, "; "))
		case !anyHalfUpgraded(u.store, u.store.Rack()):
			record.Snapshot = "" // After a failed upgrade, the snapshot from before the failure is kept.
		}
		record.State, record.Reason, record.Target, record.UpgradeOptions = inventory.UpgradeRunning, "", plan.Target, options
		record.Tolerated, record.StartedAt, u.gatedSince = tolerated, time.Now().UTC(), time.Time{}
		return nil
	})
}

// PauseUpgrade lets the machines that are upgrading finish, and begins no more. It does not wait for a
// pass, since each write of a pass checks that the upgrade is still running.
func (u *Upkeep) PauseUpgrade(ctx context.Context) error {
	return u.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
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

// setUpgrade can halt or end an upgrade that has been paused meanwhile, but never resumes it.
func (u *Upkeep) setUpgrade(state inventory.UpgradeState, reason string) error {
	if state != inventory.UpgradeRunning {
		u.log.Info(strings.TrimSuffix("the upgrade is "+string(state)+": "+reason, ": "), "component", "upkeep")
	}
	return u.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		if state != inventory.UpgradeRunning || record.State == inventory.UpgradeRunning {
			record.State, record.Reason = state, reason
		}
		return nil
	})
}

// reconcileUpgrade starts the next machines once the last ones are done and the whole rack is healthy.
func (u *Upkeep) reconcileUpgrade(ctx context.Context, view *clusterView) error {
	record, err := u.store.Upgrade()
	if err != nil || record.State == inventory.UpgradeHalted {
		return err
	} else if !record.UnderWay() {
		return u.clearUpgradeSetbacks(view.rack)
	}
	if reason := u.reasonToHalt(view.rack, record); reason != nil {
		return u.setUpgrade(inventory.UpgradeHalted, reason.Error())
	}
	if choreUnderWay(u.store, view.rack, anyMachine) != nil || record.State == inventory.UpgradePaused ||
		u.snapshots.upgradeWaiting.Load() {
		u.gatedSince = time.Time{}
		return nil
	}
	u.schedule.retry()
	if open, err := u.healthGate(ctx, view, record); !open {
		return err
	}
	switch upgrades := u.planner.machineUpgrades(view.rack); {
	case u.store.Rack() != view.rack:
		return nil // The rack changed during the health gate. The next pass checks the new rack.
	case record.Snapshot == "" && view.unreachable == nil:
		err := u.setUpgrade(inventory.UpgradeRunning, "taking a snapshot of etcd")
		u.snapshots.upgradeWaiting.Store(true)
		signal(u.snapshots.requested)
		return err
	case len(upgrades) > 0:
		return u.beginNextBatch(view.rack, record, upgrades)
	case u.versions.controllersOutdated(view.rack):
		return u.replaceControllers(view.rack, record)
	}
	return u.setUpgrade(inventory.UpgradeDone, "")
}

func (u *Upkeep) reasonToHalt(rack *inventory.Rack, record inventory.UpgradeRecord) error {
	for _, m := range rack.Machines {
		if s := u.store.State(m.Name).Setback; s != nil && s.Kind == inventory.ChoreUpgrade && s.Time.After(record.StartedAt) {
			return fmt.Errorf("%s: %s", m.Name, s.Reason)
		}
	}
	// A slow pass may hold a rack from before the apply for which this upgrade was started.
	if record.Target != u.versions.target(u.store.Rack()) {
		return errTargetChanged
	}
	return nil
}

// healthGate reports whether the upgrade may go on, and halts the upgrade if the rack is not healthy in time.
func (u *Upkeep) healthGate(ctx context.Context, view *clusterView, record inventory.UpgradeRecord) (open bool, err error) {
	healthErr := u.health.checkRack(ctx, view, record.Tolerated)
	if healthErr == nil && view.unreachable == nil && len(u.planner.machineUpgrades(view.rack)) == 0 {
		healthErr = u.platformGate(ctx, view)
	}
	u.gatedSince = cmp.Or(u.gatedSince, time.Now())
	switch waited := time.Since(u.gatedSince); {
	case ctx.Err() != nil:
		return false, nil
	case u.checkStaysHealthy("", healthErr) == nil:
		u.gatedSince = time.Time{}
		return true, u.setUpgrade(inventory.UpgradeRunning, "")
	case waited > view.rack.Upkeep.Health():
		reason := fmt.Sprintf("the rack is not healthy after %s: %v", view.rack.Upkeep.Health(), cmp.Or(healthErr, errSettling))
		return false, u.setUpgrade(inventory.UpgradeHalted, reason)
	case healthErr != nil && time.Since(u.lastNoted[""]) > progressNoteInterval:
		u.lastNoted[""] = time.Now()
		return false, u.setUpgrade(inventory.UpgradeRunning, healthErr.Error())
	}
	return false, nil
}

// checkStaysHealthy takes the result of a health check, and returns nil once the checks have
// passed for settleTime. An empty machine means the whole rack.
func (u *Upkeep) checkStaysHealthy(machine string, err error) error {
	since := cmp.Or(u.healthySince[machine], time.Now())
	if err == nil && time.Since(since) < settleTime {
		u.healthySince[machine] = since
		return errSettling
	}
	delete(u.healthySince, machine)
	return err
}

func (u *Upkeep) beginNextBatch(rack *inventory.Rack, record inventory.UpgradeRecord, upgrades []machineUpgrade) error {
	batch := 1
	if upgrades[0].wave == waveWorkers {
		batch = min(max(record.Batch, 1), len(upgrades))
	}
	for _, v := range upgrades[:batch] {
		chore := lifecycle.Chore{
			Kind: inventory.ChoreUpgrade, Force: record.Force, EtcdOnly: v.kubeletWaits, Etcd: u.versions.nextEtcd(rack, v.state),
		}
		message := "upgrading: " + strings.Join(u.planner.changesOf(rack, v), "; ")
		// Once the chore is stored, apply refuses another version.
		err := u.beginChoreIf(func() error { return u.checkRunning(record) }, chore, inventory.EventUpgrade, message, v.Name)
		if err != nil {
			return ignoreInterrupted(err)
		}
	}
	return nil
}

// checkRunning returns nil if the upgrade is still running and its target is still the rack's.
func (u *Upkeep) checkRunning(record inventory.UpgradeRecord) error {
	current, err := u.store.Upgrade()
	if err == nil && (current.State != inventory.UpgradeRunning || record.Target != u.versions.target(u.store.Rack())) {
		return errUpgradeInterrupted
	}
	return err
}

// ignoreInterrupted drops an error that the next pass deals with.
func ignoreInterrupted(err error) error {
	if errors.Is(err, errUpgradeInterrupted) {
		return nil
	}
	return err
}

// clearUpgradeSetbacks forgets failed upgrades on machines that no longer need one, as when the version has been reverted.
func (u *Upkeep) clearUpgradeSetbacks(rack *inventory.Rack) (err error) {
	for _, m := range rack.Machines {
		state := u.store.State(m.Name)
		if !state.Failed(inventory.ChoreUpgrade) || state.HalfUpgraded || u.versions.outdatedOn(rack, m, state) != (outdated{}) {
			continue
		}
		err = errors.Join(err, u.store.Amend(m.Name, func(now *lifecycle.State) error {
			if now.Setback == state.Setback {
				now.Setback = nil
			}
			return nil
		}))
	}
	return err
}

// replaceControllers has the next push use the daemon's own image and charts.
func (u *Upkeep) replaceControllers(rack *inventory.Rack, upgrade inventory.UpgradeRecord) error {
	image, err := u.assets.OwnImage()
	if err != nil {
		return u.setUpgrade(inventory.UpgradeHalted, "cannot make the controllers' image: "+err.Error())
	}
	defer signal(u.platform.pushDue)
	return ignoreInterrupted(u.store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.ControllerImage, record.ControllerBuild = image, u.versions.target(rack).Build
		return u.checkRunning(upgrade)
	}))
}
