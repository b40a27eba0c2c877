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
		record.State, record.Target, record.StartedAt = state, f.target(f.store.Rack()), time.Now().UTC()
		return nil
	}))
	return f.upgrade()
}

func (f *fixture) upgrade() inventory.UpgradeRecord {
	record, err := f.store.Upgrade()
	must(f.t, err)
	return record
}

// openGate returns an outlook in which an upgrade can go on. Half-upgraded machines are not asked for their health.
func (f *fixture) openGate() *outlook {
	for _, m := range f.store.Rack().Machines {
		f.amend(m.Name, func(state *lifecycle.State) { state.HalfUpgraded = true })
	}
	f.wellSince[""] = time.Now().Add(-settleTime)
	return &outlook{rack: f.store.Rack()}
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

	f.desk.lastSeen["cp1"] = time.Now().Add(time.Hour)
	changed := f.store.Changed()
	if plan := f.PlanUpgrade(ctx); !strings.Contains(fmt.Sprint(plan.Blockers), "etcd on cp1: it is still catching up") || !isLearner() {
		t.Errorf("the plan has promoted the learner; its blockers are %q", plan.Blockers)
	}
	select {
	case <-changed:
		t.Error("the plan has written to the store")
	default:
	}

	eventually(t, func() error {
		f.etcdProbedAt = time.Time{}
		if f.pass(ctx); isLearner() || f.store.State("cp1").EtcdVersion == "" {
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
		saved, err = f.TakeSnapshot(t.Context())
		return err
	})
	f.storeUpgrade(inventory.UpgradeRunning)
	ctx, stop := context.WithCancel(t.Context())
	var beside sync.WaitGroup
	defer beside.Wait()
	defer stop()

	f.snapshotting.Lock() // As for a snapshot that is still coming in.
	finishSnapshot := sync.OnceFunc(f.snapshotting.Unlock)
	defer finishSnapshot()
	beside.Go(func() { f.keepSnapshots(ctx) })
	o := f.openGate()
	returns(t, "the pass", func() { f.tendUpkeep(ctx, o) })
	if err := f.choreUnderWay(o.rack, anyMachine); err != nil {
		t.Errorf("there is no snapshot yet, and %v", err)
	}
	returns(t, "the pause", func() { err = f.PauseUpgrade(ctx) })
	must(t, err)
	returns(t, "the restore", func() { _, err = f.RestoreEtcd(ctx, saved.Name, nil) })
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "the agent of cp1 is silent") {
		t.Errorf("the restore got %v", err)
	}

	finishSnapshot()
	must(t, f.StartUpgrade(ctx, inventory.UpgradeTarget{}, inventory.UpgradeOptions{}))
	eventually(t, func() error {
		if f.tendUpkeep(ctx, f.openGate()); f.choreUnderWay(o.rack, anyMachine) == nil {
			return fmt.Errorf("the upgrade does not go on: %+v", f.upgrade())
		}
		return nil
	})
	must(t, f.Snapshots.Verify(f.upgrade().Snapshot))
}

func TestAPauseWaitsForNoPass(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	record, o := f.storeUpgrade(inventory.UpgradeRunning), f.openGate()
	f.admitting.Lock() // A pass has read the record, and is checking the rack's health.
	defer f.admitting.Unlock()
	var err error
	returns(t, "the pause", func() { err = f.PauseUpgrade(t.Context()) })
	must(t, err)

	_, err = f.gate(t.Context(), o, record)
	must(t, errors.Join(err, f.beginVisits(o.rack, record, f.visits(o.rack))))
	if begun := f.choreUnderWay(o.rack, anyMachine); begun != nil || f.upgrade().State != inventory.UpgradePaused {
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
	if err := f.BeginLeaving(gone, f.machine("w1"), lifecycle.Chore{Kind: inventory.ChoreRemove}); err == nil || f.store.State("w1").Busy() {
		t.Errorf("the removal has begun: %v", err)
	}
	if err := f.StartUpgrade(gone, inventory.UpgradeTarget{}, inventory.UpgradeOptions{}); err == nil || f.upgrade().State != inventory.UpgradePaused {
		t.Errorf("the upgrade has resumed: %v", err)
	}
	f.storeUpgrade(inventory.UpgradeRunning)
	if err := f.PauseUpgrade(gone); err == nil || f.upgrade().State != inventory.UpgradeRunning {
		t.Errorf("the upgrade is paused: %v", err)
	}
}

func TestNoMachineBeginsAnUpgradeToAVersionThatWasJustReplaced(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	record, rack := f.storeUpgrade(inventory.UpgradeRunning), f.store.Rack()
	visits := f.visits(rack)
	f.apply("4593.2.5", "4593.2.6") // It is accepted, since no machine is upgrading yet.
	must(t, f.beginVisits(rack, record, visits))
	if err := f.choreUnderWay(rack, anyMachine); err != nil {
		t.Errorf("%v, towards a version that nobody has agreed to", err)
	}
}

func TestNoJoinIsSentForAVersionThatWasJustReplaced(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	rack, c := f.store.Rack(), f.candidate(f.machine("w1"))
	c.waiter = waiter{key: "key", step: make(chan protocol.Step, 1), taken: new(atomic.Bool)}
	f.apply("1.34.3", "1.34.4")
	err := f.send(rack, c, "joining the cluster", protocol.Step{Kind: protocol.Join})
	if step := <-c.waiter.step; err == nil || step.Kind != protocol.Idle {
		t.Errorf("got the step %q and %v", step.Kind, err)
	}
}

func TestAFailedUpgradeIsForgottenOnceItsVersionIsWithdrawn(t *testing.T) {
	if !isolated(t) {
		return
	}
	f := newFixture(t)
	build := f.target(f.store.Rack()).Build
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
