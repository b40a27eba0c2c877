package reconcile

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

func (f *fixture) storeUpgrade(state inventory.UpgradeState) inventory.UpgradeRecord {
	must(f.t, f.store.UpdateUpgrade(func(record *inventory.UpgradeRecord) error {
		record.State, record.Target, record.StartedAt = state, f.Upkeep.versions.target(f.store.Rack()), time.Now().UTC()
		return nil
	}))
	return f.upgrade()
}

func (f *fixture) upgrade() inventory.UpgradeRecord {
	record, err := f.store.Upgrade()
	must(f.t, err)
	return record
}

// openGate returns a cluster view in which an upgrade can go on. Half-upgraded machines are not asked for their health.
func (f *fixture) openGate() *clusterView {
	for _, m := range f.store.Rack().Machines {
		f.amend(m.Name, func(state *lifecycle.State) { state.HalfUpgraded = true })
	}
	f.Upkeep.healthySince[""] = time.Now().Add(-settleTime)
	return &clusterView{rack: f.store.Rack()}
}

func TestPlanningAnUpgradeChangesNothing(t *testing.T) {
	if !isolated(t, "etcd") {
		return
	}
	f, ctx := newFixture(t), t.Context()
	leader := f.startEtcd("cp2", "")
	_, err := leader.MemberAddAsLearner(ctx, []string{"https://192.0.2.11:2380"})
	must(t, err)
	learner := f.startEtcd("cp1", "cp2")
	written, err := leader.Put(ctx, "key", "value")
	must(t, err)
	isLearner := func() (is bool) {
		eventually(t, func() error {
			status, err := learner.Status(ctx, learner.Endpoints()[0])
			if err == nil && status.Header.Revision < written.Header.Revision {
				return errors.New("the learner has not caught up")
			}
			is = err == nil && status.IsLearner
			return err
		})
		return is
	}
	isLearner()

	f.Agents.lastSeen["cp1"] = time.Now().Add(time.Hour)
	changed := f.store.Changed()
	plan := f.UpgradePlanner.Plan(ctx)
	if !strings.Contains(fmt.Sprint(plan.Blockers), "etcd on cp1: it is still catching up") || !isLearner() {
		t.Errorf("the plan has promoted the learner; its blockers are %q", plan.Blockers)
	}
	select {
	case <-changed:
		t.Error("the plan has written to the store")
	default:
	}

	eventually(t, func() error {
		f.Members.etcdProbedAt = time.Time{}
		f.pass(ctx)
		if isLearner() || f.store.State("cp1").EtcdVersion == "" {
			return errors.New("no pass promotes the learner and records its version")
		}
		return nil
	})
}

func TestASlowSnapshotHoldsUpNoPassAndNoCommand(t *testing.T) {
	if !isolated(t, "etcd") {
		return
	}
	f := newFixture(t)
	f.startEtcd("cp1", "")
	var saved inventory.Snapshot
	var err error
	eventually(t, func() error {
		saved, err = f.Snapshots.Take(t.Context())
		return err
	})
	f.storeUpgrade(inventory.UpgradeRunning)
	ctx, stop := context.WithCancel(t.Context())
	var background sync.WaitGroup
	defer background.Wait()
	defer stop()

	f.Snapshots.takeMu.Lock() // As for a snapshot that is still coming in.
	finishSnapshot := sync.OnceFunc(f.Snapshots.takeMu.Unlock)
	defer finishSnapshot()
	background.Go(func() { f.Snapshots.run(ctx) })
	view := f.openGate()
	returns(t, "the pass", func() { f.Upkeep.reconcile(ctx, view) })
	if err := choreUnderWay(f.store, view.rack, anyMachine); err != nil {
		t.Errorf("there is no snapshot yet, and %v", err)
	}
	returns(t, "the pause", func() { err = f.Upkeep.PauseUpgrade(ctx) })
	must(t, err)
	returns(t, "the restore", func() { _, err = f.Upkeep.RestoreEtcd(ctx, saved.Name, nil) })
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "the agent of cp1 is silent") {
		t.Errorf("the restore got %v", err)
	}

	finishSnapshot()
	must(t, f.Upkeep.StartUpgrade(ctx, inventory.UpgradeTarget{}, inventory.UpgradeOptions{}))
	eventually(t, func() error {
		f.Upkeep.reconcile(ctx, f.openGate())
		if choreUnderWay(f.store, view.rack, anyMachine) == nil {
			return fmt.Errorf("the upgrade does not go on: %+v", f.upgrade())
		}
		return nil
	})
	must(t, f.Snapshots.Files.Verify(f.upgrade().Snapshot))
}

func TestAPauseWaitsForNoPass(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	record, view := f.storeUpgrade(inventory.UpgradeRunning), f.openGate()
	f.Upkeep.mu.Lock() // A pass has read the record, and is checking the rack's health.
	defer f.Upkeep.mu.Unlock()
	var err error
	returns(t, "the pause", func() { err = f.Upkeep.PauseUpgrade(t.Context()) })
	must(t, err)

	_, err = f.Upkeep.healthGate(t.Context(), view, record)
	must(t, errors.Join(err, f.Upkeep.beginNextBatch(view.rack, record, f.UpgradePlanner.machineUpgrades(view.rack))))
	if begun := choreUnderWay(f.store, view.rack, anyMachine); begun != nil || f.upgrade().State != inventory.UpgradePaused {
		t.Errorf("the pass has overridden the pause: the upgrade is %s, and %v", f.upgrade().State, begun)
	}
}

func TestACommandWhoseCallerHasGivenUpHasNoEffect(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	f.storeUpgrade(inventory.UpgradePaused)
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	err := f.Upkeep.BeginLeaving(gone, f.machine("w1"), lifecycle.Chore{Kind: inventory.ChoreRemove})
	if err == nil || f.store.State("w1").Busy() {
		t.Errorf("the removal has begun: %v", err)
	}
	err = f.Upkeep.StartUpgrade(gone, inventory.UpgradeTarget{}, inventory.UpgradeOptions{})
	if err == nil || f.upgrade().State != inventory.UpgradePaused {
		t.Errorf("the upgrade has resumed: %v", err)
	}
	f.storeUpgrade(inventory.UpgradeRunning)
	if err := f.Upkeep.PauseUpgrade(gone); err == nil || f.upgrade().State != inventory.UpgradeRunning {
		t.Errorf("the upgrade is paused: %v", err)
	}
}

func TestNoMachineBeginsAnUpgradeToAVersionThatWasJustReplaced(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	record, rack := f.storeUpgrade(inventory.UpgradeRunning), f.store.Rack()
	upgrades := f.UpgradePlanner.machineUpgrades(rack)
	f.apply("4593.2.5", "4593.2.6") // It is accepted, since no machine is upgrading yet.
	must(t, f.Upkeep.beginNextBatch(rack, record, upgrades))
	if err := choreUnderWay(f.store, rack, anyMachine); err != nil {
		t.Errorf("%v, towards a version that nobody has agreed to", err)
	}
}

func TestNoJoinIsSentForAVersionThatWasJustReplaced(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	rack, c := f.store.Rack(), f.Agents.candidate(f.machine("w1"))
	c.waiter = waiter{key: "key", step: make(chan protocol.Step, 1), taken: new(atomic.Bool)}
	f.apply("1.34.3", "1.34.4")
	err := f.Members.send(rack, c, "joining the cluster", protocol.Step{Kind: protocol.Join})
	if step := <-c.waiter.step; err == nil || step.Kind != protocol.Idle {
		t.Errorf("got the step %q and %v", step.Kind, err)
	}
}

func TestAFailedUpgradeIsForgottenOnceItsVersionIsWithdrawn(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	build := f.Upkeep.versions.target(f.store.Rack()).Build
	must(t, f.store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.ControllerBuild = build // Otherwise every Node is due the platform's images.
		return nil
	}))
	for name, agent := range map[string]string{"cp1": "old", "w1": build} {
		f.amend(name, func(state *lifecycle.State) {
			state.Running.Agent, state.Setback = agent, &inventory.Setback{Kind: inventory.ChoreUpgrade, Reason: "downloading: no space"}
		})
	}
	f.storeUpgrade(inventory.UpgradeDone)
	f.pass(t.Context())
	if behind, current := f.store.State("cp1").Setback, f.store.State("w1").Setback; behind == nil || current != nil {
		t.Errorf("the machine that is behind has the setback %v, and the current one %v", behind, current)
	}
}
