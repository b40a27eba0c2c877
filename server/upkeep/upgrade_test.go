package upkeep

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// In a bubble, a call that blocks for good fails the test.
func TestASlowSnapshotHoldsUpNoPassAndNoCommand(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx := newFixture(t), t.Context()
		saved, err := f.Snapshots.Files.Add(time.Now().Add(-time.Minute), func(out io.Writer) error {
			_, err := fmt.Fprintf(out, "old%s", sha256.Sum256([]byte("old")))
			return err
		})
		must(t, err)
		f.storeUpgrade(inventory.UpgradeRunning)
		go func() { _ = f.Snapshots.Run(ctx) }()
		for range 2 {
			f.Reconcile(ctx, f.openGate())
			synctest.Wait()
		}
		if err := f.anyChore(); err != nil {
			t.Errorf("there is no snapshot yet, and %v", err)
		}
		must(t, f.Upgrades.Pause(ctx))
		_, err = f.Snapshots.Restore(ctx, saved.Name, nil)
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "the agent of cp1 is silent") {
			t.Errorf("the restore got %v", err)
		}

		close(f.snapshotArrives)
		synctest.Wait()
		must(t, f.Upgrades.Start(ctx, inventory.UpgradeTarget{}, inventory.UpgradeOptions{}))
		for range 2 {
			f.Reconcile(ctx, f.openGate())
			synctest.Wait()
		}
		if f.anyChore() == nil {
			t.Errorf("the upgrade does not go on: %+v", f.upgrade())
		}
		must(t, f.Snapshots.Files.Verify(f.upgrade().Snapshot))
	})
}

func TestAPauseWaitsForNoPass(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, ctx := newFixture(t), t.Context()
		record, view := f.storeUpgrade(inventory.UpgradeRunning), f.openGate()
		// A pass has read the record, and is checking the rack's health.
		f.Exclusively(ctx, func() {
			must(t, f.Upgrades.Pause(ctx))
			_, err := f.passGate(ctx, view, f.Upgrades.checkHealth(ctx, view, record), f.Upgrades.setState)
			must(t, errors.Join(err, f.Upgrades.beginNextBatch(view.Rack, record, f.Upgrades.machineUpgrades(view.Rack))))
			must(t, f.Upgrades.replaceControllers(view.Rack, record))
		})
		if begun := f.anyChore(); begun != nil || f.upgrade().State != inventory.UpgradePaused || !f.ControllersOutdated(view.Rack) {
			t.Errorf("the pass has overridden the pause: the upgrade is %s, and %v", f.upgrade().State, begun)
		}
	})
}

func TestACommandWhoseCallerHasGivenUpHasNoEffect(t *testing.T) {
	f := newFixture(t)
	f.storeUpgrade(inventory.UpgradePaused)
	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	if err := f.Departures.Begin(gone, f.worker(), lifecycle.Chore{Kind: inventory.ChoreRemove}); err == nil || f.anyChore() != nil {
		t.Errorf("the removal has begun: %v", err)
	}
	err := f.Upgrades.Start(gone, inventory.UpgradeTarget{}, inventory.UpgradeOptions{})
	if err == nil || f.upgrade().State != inventory.UpgradePaused {
		t.Errorf("the upgrade has resumed: %v", err)
	}
	f.storeUpgrade(inventory.UpgradeRunning)
	if err := f.Upgrades.Pause(gone); err == nil || f.upgrade().State != inventory.UpgradeRunning {
		t.Errorf("the upgrade is paused: %v", err)
	}
}

func TestNoMachineBeginsAnUpgradeToAVersionThatWasJustReplaced(t *testing.T) {
	f := newFixture(t)
	record, rack := f.storeUpgrade(inventory.UpgradeRunning), f.Store.Rack()
	upgrades := f.Upgrades.machineUpgrades(rack)
	f.apply("4593.2.5", "4593.2.6") // It is accepted, since no machine is upgrading yet.
	must(t, f.Upgrades.beginNextBatch(rack, record, upgrades))
	if err := f.anyChore(); err != nil {
		t.Errorf("%v, towards a version that nobody has agreed to", err)
	}
}

func TestAFailedUpgradeIsForgottenOnceItsVersionIsWithdrawn(t *testing.T) {
	f := newFixture(t)
	// Otherwise every Node is due the platform's images.
	must(t, f.Upgrades.replaceControllers(f.Store.Rack(), f.storeUpgrade(inventory.UpgradeRunning)))
	for name, agent := range map[string]string{"cp1": "old", "w1": "new"} {
		f.amend(name, func(state *lifecycle.State) {
			state.Running.Agent, state.Setback = agent, &inventory.Setback{Kind: inventory.ChoreUpgrade, Reason: "downloading: no space"}
		})
	}
	f.storeUpgrade(inventory.UpgradeDone)
	f.Reconcile(t.Context(), f.view())
	if behind, current := f.Store.State("cp1").Setback, f.Store.State("w1").Setback; behind == nil || current != nil {
		t.Errorf("the machine that is behind has the setback %v, and the current one %v", behind, current)
	}
}

func TestANodePullsThePlatformsImagesBeforeTheChartsMove(t *testing.T) {
	f, ctx := newFixture(t), t.Context()
	if w := f.workflows[inventory.ChoreUpgrade]; w.index(lifecycle.StagePullImages) > w.index(lifecycle.StageDrain) {
		t.Error("the pull comes after the drain")
	}
	expectOutdated := func(when string, want bool) {
		t.Helper()
		if got := f.Upgrades.outdatedOn(f.Store.Rack(), f.worker(), f.Store.State("w1")).images; got != want {
			t.Fatalf("%s: the Node is due its images: %t", when, got)
		}
	}
	f.Agents.Arrive(&fleet.Call{Name: "w1", Key: "key"})
	for _, failure := range []string{"no space left on device", ""} {
		f.amend("w1", func(state *lifecycle.State) {
			state.Phase, state.Chore = inventory.PhaseUpgrading, lifecycle.Chore{Kind: inventory.ChoreUpgrade, Stage: lifecycle.StagePullImages}
		})
		if step := f.Step(ctx, f.view(), f.worker()); !slices.Equal(step.Prepare.Images, []string{"cilium", "controllers"}) {
			t.Fatalf("got %+v", step)
		}
		expectOutdated("while it pulls", true)
		f.amend("w1", func(state *lifecycle.State) { state.Chore.Stepped, state.Chore.StepError = true, failure })
		_, err := f.advance(ctx, f.jobOf(f.view(), f.worker()))
		must(t, err)
		expectOutdated("after the result "+failure, failure != "")
	}
	f.amend("w1", func(state *lifecycle.State) { state.AgentKey = "another" })
	expectOutdated("after a reinstall", true)
}

func TestThePlanNamesEachVersionThatChanges(t *testing.T) {
	f := newFixture(t)
	f.amend("cp1", func(state *lifecycle.State) { state.AgentVersion, state.EtcdVersion = "v1", "3.6.4" })
	f.apply("1.34.3", "1.35.12", "4593.2.5", "4593.2.6")
	const want = "{cp1 [agent v1 → v2 etcd 3.6.4 → 3.6.5 Kubernetes 1.34.3 → 1.35.12 Flatcar 4593.2.5 → 4593.2.6, with a restart]}"
	if got := fmt.Sprint(f.Upgrades.Status().Pending[0]); got != want {
		t.Errorf("got %s", got)
	}
}

func (f *fixture) putInMaintenance(name string) {
	f.amend(name, func(state *lifecycle.State) { state.Maintenance = &inventory.Maintenance{Reason: "a fan", By: "admin"} })
}

func TestAnUpgradeLeavesOutAWorkerInMaintenanceAndThePlatform(t *testing.T) {
	f := newFixture(t)
	if got := fmt.Sprint(f.Upgrades.Status().Pending); !strings.Contains(got, "w1") || !strings.Contains(got, "controllers") {
		t.Fatalf("at first, the upgrade has %s left", got)
	}
	f.putInMaintenance("w1")
	status := f.Upgrades.Status()
	if len(status.Pending) != 1 || status.Pending[0].Machine != "cp1" {
		t.Errorf("the upgrade has %v left", status.Pending)
	}
	for _, want := range []string{"left out while it is in maintenance: agent", "the platform is not upgraded while a Node is in maintenance: w1"} {
		if got := fmt.Sprint(status.Unresolved); !strings.Contains(got, want) {
			t.Errorf("%q is not in %s", want, got)
		}
	}
}

func TestNoUpgradeResumesWithAControlPlaneInMaintenance(t *testing.T) {
	f := newFixture(t)
	f.storeUpgrade(inventory.UpgradePaused)
	f.putInMaintenance("cp1")
	err := f.Upgrades.Start(t.Context(), inventory.UpgradeTarget{}, inventory.UpgradeOptions{Force: true})
	if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), "maintenance end cp1") || f.upgrade().State != inventory.UpgradePaused {
		t.Errorf("got %v, and the upgrade is %s", err, f.upgrade().State)
	}
}
