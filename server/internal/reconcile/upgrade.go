package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// settleTime is how long health must hold. Just after a restart, the API still tells of the time before.
const settleTime = 10 * time.Second

var (
	errTargetMoved = errors.New("the rack's versions or the daemon have changed since the upgrade was planned")
	errSettling    = errors.New("waiting to see that it stays healthy")
)

// StartUpgrade starts or resumes one. planned, if set, is the target that the operator was shown.
func (l *Loop) StartUpgrade(ctx context.Context, planned inventory.UpgradeTarget, options inventory.UpgradeOptions) error {
	l.admitting.Lock()
	defer l.admitting.Unlock()
	plan, tolerated := l.planUpgrade(ctx, l.store.Rack(), options.Force)
	return l.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		switch same := record.Target == plan.Target; {
		case cmp.Or(planned, plan.Target) != plan.Target:
			return refusal{errTargetMoved}
		case same && record.UnderWay():
			// The rack is in mid-change, so this is no time to judge what may be unready.
			record.State, record.Reason, record.UpgradeOptions = inventory.UpgradeRunning, "", options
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
func (l *Loop) PauseUpgrade() error {
	l.admitting.Lock()
	defer l.admitting.Unlock()
	return l.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		if !record.UnderWay() {
			return refusef("no upgrade is running")
		}
		record.State, record.Reason, l.gatedSince = inventory.UpgradePaused, "", time.Time{}
		return nil
	})
}

// UpgradeStatus returns the latest upgrade, and what is left to do.
func (l *Loop) UpgradeStatus() (inventory.UpgradeStatus, error) {
	record, err := l.store.Upgrade()
	return inventory.UpgradeStatus{UpgradeRecord: record, Pending: l.pending(l.store.Rack())}, err
}

func (l *Loop) setUpgrade(state inventory.UpgradeState, reason string) error {
	if state != inventory.UpgradeRunning {
		l.log.Info(strings.TrimSuffix("the upgrade is "+string(state)+": "+reason, ": "), "component", "upkeep")
	}
	return l.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		record.State, record.Reason = state, reason
		return nil
	})
}

// tendUpgrade goes on to the next machines whenever the last are done and the whole rack is well.
func (l *Loop) tendUpgrade(ctx context.Context, o *outlook) error {
	record, err := l.store.Upgrade()
	if err != nil || !record.UnderWay() {
		return err
	}
	if reason := l.reasonToHalt(o.rack, record); reason != nil {
		return l.setUpgrade(inventory.UpgradeHalted, reason.Error())
	}
	if l.choreUnderWay(o.rack, anyMachine) != nil || record.State == inventory.UpgradePaused {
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
		return l.snapshotForUpgrade(ctx)
	case len(visits) > 0:
		return l.beginVisits(o.rack, record, visits)
	case l.controllersDue(o.rack):
		return l.replaceControllers(o.rack)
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
	if trouble == nil && o.unreachable == nil && !l.hasPushed(o.rack) && len(l.visits(o.rack)) == 0 {
		trouble = errors.New("the platform has not been pushed yet")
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

func (l *Loop) snapshotForUpgrade(ctx context.Context) error {
	snapshot, err := l.TakeSnapshot(ctx)
	if ctx.Err() != nil {
		return nil
	} else if err != nil {
		return l.setUpgrade(inventory.UpgradeHalted, err.Error())
	}
	return l.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		record.Snapshot = snapshot.Name
		return nil
	})
}

func (l *Loop) beginVisits(rack *inventory.Rack, record inventory.UpgradeRecord, visits []visit) error {
	batch := 1
	if visits[0].wave == waveWorkers {
		batch = min(max(record.Batch, 1), len(visits))
	}
	for _, v := range visits[:batch] {
		chore := inventory.Chore{Kind: inventory.ChoreUpgrade, Force: record.Force, EtcdOnly: v.early, Etcd: l.nextEtcd(rack, v.state)}
		if err := l.beginChore(chore, inventory.EventUpgrade, "upgrading: "+strings.Join(l.changesOf(rack, v), "; "), v.Name); err != nil {
			return err
		}
	}
	return nil
}

// replaceControllers has the next push name the daemon's own image.
func (l *Loop) replaceControllers(rack *inventory.Rack) error {
	image, err := l.assets.OwnImage()
	if err != nil {
		return l.setUpgrade(inventory.UpgradeHalted, "cannot make the controllers' image: "+err.Error())
	}
	defer signal(l.platformDue)
	return l.store.UpdateCluster(func(record *inventory.Cluster) error {
		record.ControllerImage, record.ControllerBuild = image, l.target(rack).Build
		return nil
	})
}

// noteClusterVersion follows the control planes' own word, which also corrects a restored database.
func (l *Loop) noteClusterVersion(rack *inventory.Rack) error {
	return l.store.UpdateCluster(func(record *inventory.Cluster) error {
		for _, m := range rack.Topology().ControlPlanes {
			state := l.store.State(m.Name)
			reached := cmp.Or(state.Running.Kubeadm, state.KubernetesVersion())
			if state.IsControlPlane() && rack.Entrusts(m, state) && (record.Kubernetes == "" || inventory.Older(record.Kubernetes, reached)) {
				record.Kubernetes = reached
			}
		}
		return nil
	})
}
