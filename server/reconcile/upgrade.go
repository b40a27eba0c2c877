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

// settleTime is how long health must hold. Just after a restart, the API still tells of the time before.
const settleTime = 10 * time.Second

var (
	errTargetMoved = errors.New("the rack's versions or the daemon have changed since the upgrade was planned")
	errOvertaken   = errors.New("the upgrade has been paused, or its versions changed")
	errSettling    = errors.New("waiting to see that it stays healthy")
)

// StartUpgrade starts or resumes one. planned, if set, is the target that the operator was shown.
func (l *Loop) StartUpgrade(ctx context.Context, planned inventory.UpgradeTarget, options inventory.UpgradeOptions) error {
	plan, tolerated := l.planUpgrade(ctx, l.store.Rack(), options.Force)
	if err := l.admit(ctx); err != nil {
		return err
	}
	defer l.admitting.Unlock()
	return l.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		switch same := record.Target == plan.Target; {
		case ctx.Err() != nil:
			return ctx.Err()
		case cmp.Or(planned, plan.Target) != plan.Target, plan.Target != l.target(l.store.Rack()):
			return refusal{errTargetMoved}
		case same && record.UnderWay():
			// The rack is in mid-change, so this is no time to judge what may be unready.
			record.State, record.Reason, record.UpgradeOptions = inventory.UpgradeRunning, "", options
			l.gatedSince = time.Time{}
			return nil
		case len(plan.Pending) == 0 && record.State == inventory.UpgradeHalted:
			record.State, record.Reason = inventory.UpgradeDone, ""
			return nil
		case len(plan.Pending) == 0:
			return refusef("there is nothing to upgrade")
		case len(plan.Blockers) > 0:
			return refusef("the upgrade cannot start: %s", strings.Join(plan.Blockers, "; "))
		case !l.halfUpgraded(l.store.Rack()):
			record.Snapshot = "" // Otherwise, the one to keep is that from before the failure.
		}
		record.State, record.Reason, record.Target, record.UpgradeOptions = inventory.UpgradeRunning, "", plan.Target, options
		record.Tolerated, record.StartedAt, l.gatedSince = tolerated, time.Now().UTC(), time.Time{}
		return nil
	})
}

// PauseUpgrade lets the machines that are in hand finish, and begins no more.
// It waits for no pass, since each write of a pass checks that the upgrade is still running.
func (l *Loop) PauseUpgrade(ctx context.Context) error {
	return l.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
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

// UpgradeStatus returns the latest upgrade, and what is left to do.
func (l *Loop) UpgradeStatus() (inventory.UpgradeStatus, error) {
	record, err := l.store.Upgrade()
	rack := l.store.Rack()
	return inventory.UpgradeStatus{UpgradeRecord: record, Pending: l.pending(rack), Unresolved: l.unresolved(rack)}, err
}

// setUpgrade can halt or end an upgrade that has been paused meanwhile, but never resumes it.
func (l *Loop) setUpgrade(state inventory.UpgradeState, reason string) error {
	if state != inventory.UpgradeRunning {
		l.log.Info(strings.TrimSuffix("the upgrade is "+string(state)+": "+reason, ": "), "component", "upkeep")
	}
	return l.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		if state != inventory.UpgradeRunning || record.State == inventory.UpgradeRunning {
			record.State, record.Reason = state, reason
		}
		return nil
	})
}

// tendUpgrade goes on to the next machines whenever the last are done and the whole rack is well.
func (l *Loop) tendUpgrade(ctx context.Context, o *outlook) error {
	record, err := l.store.Upgrade()
	if err != nil || record.State == inventory.UpgradeHalted {
		return err
	} else if !record.UnderWay() {
		return l.clearUpgradeSetbacks(o.rack)
	}
	if reason := l.reasonToHalt(o.rack, record); reason != nil {
		return l.setUpgrade(inventory.UpgradeHalted, reason.Error())
	}
	if l.choreUnderWay(o.rack, anyMachine) != nil || record.State == inventory.UpgradePaused || l.upgradeAwaitsSnapshot.Load() {
		l.gatedSince = time.Time{}
		return nil
	}
	l.retry()
	if open, err := l.gate(ctx, o, record); !open {
		return err
	}
	switch visits := l.visits(o.rack); {
	case l.store.Rack() != o.rack:
		return nil // The gate has taken its time, and the next pass judges the new rack.
	case record.Snapshot == "" && o.unreachable == nil:
		err := l.setUpgrade(inventory.UpgradeRunning, "taking a snapshot of etcd")
		l.upgradeAwaitsSnapshot.Store(true)
		signal(l.snapshotWanted)
		return err
	case len(visits) > 0:
		return l.beginVisits(o.rack, record, visits)
	case l.controllersDue(o.rack):
		return l.replaceControllers(o.rack, record)
	}
	return l.setUpgrade(inventory.UpgradeDone, "")
}

func (l *Loop) reasonToHalt(rack *inventory.Rack, record inventory.UpgradeRecord) error {
	for _, m := range rack.Machines {
		if s := l.store.State(m.Name).Setback; s != nil && s.Kind == inventory.ChoreUpgrade && s.Time.After(record.StartedAt) {
			return fmt.Errorf("%s: %s", m.Name, s.Reason)
		}
	}
	// A slow pass may hold a rack from before the apply for which this upgrade was started.
	if record.Target != l.target(l.store.Rack()) {
		return errTargetMoved
	}
	return nil
}

// gate halts the upgrade if the rack is not well in time.
func (l *Loop) gate(ctx context.Context, o *outlook, record inventory.UpgradeRecord) (open bool, err error) {
	trouble := l.rackTrouble(ctx, o, record.Tolerated)
	if trouble == nil && o.unreachable == nil && len(l.visits(o.rack)) == 0 {
		trouble = l.platformGate(ctx, o)
	}
	l.gatedSince = cmp.Or(l.gatedSince, time.Now())
	switch waited := time.Since(l.gatedSince); {
	case ctx.Err() != nil:
		return false, nil
	case l.steadily("", trouble) == nil:
		l.gatedSince = time.Time{}
		return true, l.setUpgrade(inventory.UpgradeRunning, "")
	case waited > o.rack.Upkeep.Health():
		return false, l.setUpgrade(inventory.UpgradeHalted, fmt.Sprintf("the rack is not healthy after %s: %v", o.rack.Upkeep.Health(), cmp.Or(trouble, errSettling)))
	case trouble != nil && time.Since(l.remarked[""]) > remarkInterval:
		l.remarked[""] = time.Now()
		return false, l.setUpgrade(inventory.UpgradeRunning, trouble.Error())
	}
	return false, nil
}

// steadily returns nil once a machine, or the rack if that is empty, has had no trouble for a while.
func (l *Loop) steadily(machine string, trouble error) error {
	since := cmp.Or(l.wellSince[machine], time.Now())
	if trouble == nil && time.Since(since) < settleTime {
		l.wellSince[machine] = since
		return errSettling
	}
	delete(l.wellSince, machine)
	return trouble
}

// snapshotForUpgrade runs beside the passes. An upgrade that has been paused meanwhile asks for a new snapshot when it resumes.
func (l *Loop) snapshotForUpgrade(ctx context.Context) error {
	snapshot, err := l.TakeSnapshot(ctx)
	if ctx.Err() != nil {
		return nil
	}
	return l.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		switch {
		case record.State != inventory.UpgradeRunning:
		case err != nil:
			l.log.Info("the upgrade is halted: "+err.Error(), "component", "upkeep")
			record.State, record.Reason = inventory.UpgradeHalted, err.Error()
		default:
			record.Snapshot, record.Reason = snapshot.Name, ""
		}
		return nil
	})
}

func (l *Loop) beginVisits(rack *inventory.Rack, record inventory.UpgradeRecord, visits []visit) error {
	batch := 1
	if visits[0].wave == waveWorkers {
		batch = min(max(record.Batch, 1), len(visits))
	}
	for _, v := range visits[:batch] {
		chore := lifecycle.Chore{Kind: inventory.ChoreUpgrade, Force: record.Force, EtcdOnly: v.early, Etcd: l.nextEtcd(rack, v.state)}
		message := "upgrading: " + strings.Join(l.changesOf(rack, v), "; ")
		// Once the chore is stored, apply refuses another version.
		err := l.beginChoreIf(func() error { return l.checkRunning(record) }, chore, inventory.EventUpgrade, message, v.Name)
		if err != nil {
			return unlessOvertaken(err)
		}
	}
	return nil
}

// checkRunning returns nil if the upgrade is neither paused nor left behind by the rack.
func (l *Loop) checkRunning(record inventory.UpgradeRecord) error {
	current, err := l.store.Upgrade()
	if err == nil && (current.State != inventory.UpgradeRunning || record.Target != l.target(l.store.Rack())) {
		return errOvertaken
	}
	return err
}

// unlessOvertaken drops an error that the next pass deals with.
func unlessOvertaken(err error) error {
	if errors.Is(err, errOvertaken) {
		return nil
	}
	return err
}

// clearUpgradeSetbacks is for machines that no upgrade will visit again, as when the version has been put back.
func (l *Loop) clearUpgradeSetbacks(rack *inventory.Rack) (err error) {
	for _, m := range rack.Machines {
		state := l.store.State(m.Name)
		if !state.Failed(inventory.ChoreUpgrade) || state.HalfUpgraded || l.arrearsOf(rack, m, state) != (arrears{}) {
			continue
		}
		err = errors.Join(err, l.store.Amend(m.Name, func(now *lifecycle.State) error {
			if now.Setback == state.Setback {
				now.Setback = nil
			}
			return nil
		}))
	}
	return err
}

// replaceControllers has the next push use the daemon's own image and charts.
func (l *Loop) replaceControllers(rack *inventory.Rack, upgrade inventory.UpgradeRecord) error {
	image, err := l.assets.OwnImage()
	if err != nil {
		return l.setUpgrade(inventory.UpgradeHalted, "cannot make the controllers' image: "+err.Error())
	}
	defer signal(l.platformDue)
	return unlessOvertaken(l.store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.ControllerImage, record.ControllerBuild = image, l.target(rack).Build
		return l.checkRunning(upgrade)
	}))
}

// noteClusterVersion follows the control planes' own word, which also corrects a restored database.
func (l *Loop) noteClusterVersion(rack *inventory.Rack) error {
	return l.store.UpdateCluster(func(record *lifecycle.Cluster) error {
		for _, m := range rack.Topology().ControlPlanes {
			state := l.store.State(m.Name)
			reached := cmp.Or(state.Running.Kubeadm, state.KubernetesVersion())
			if state.IsControlPlane() && lifecycle.MayHaveKeys(rack, m, state) && (record.Kubernetes == "" || inventory.Older(record.Kubernetes, reached)) {
				record.Kubernetes = reached
			}
		}
		return nil
	})
}
