package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

type allImages struct{ fleet.Assets }

func (allImages) RequireImages(*inventory.Rack, inventory.Arch) error { return nil }

type countedJoins struct {
	fleet.Keys
	count *int
}

func (k countedJoins) JoinStep(context.Context, *inventory.Rack, inventory.Machine, netip.Addr) (protocol.KubeadmStep, error) {
	*k.count++
	return protocol.KubeadmStep{}, nil
}

// waitingWorker returns the call of a machine that is outside the cluster, after a pass that has seen the API answer.
func (f *fixture) waitingWorker() (call *Call, joins *int) {
	const name = "w1"
	f.Assets, joins = allImages{f.Assets}, new(int)
	f.amend(name, func(state *lifecycle.State) {
		state.Phase, state.InCluster, state.Approved = inventory.PhaseJoining, false, true
	})
	view := &fleet.View{Rack: f.Store.Rack(), Cluster: &fleet.Cluster{Keys: countedJoins{count: joins}}}
	f.latest.Store(&pass{view: view, index: f.Store.Index(), cluster: inventory.ClusterStatus{Ready: true}})
	call = &Call{Planner: f.Planner, Call: fleet.Call{Name: name, Key: "key"}}
	f.Agents.Arrive(&call.Call)
	return call, joins
}

func TestOnlyAnEditOfTheClusterWaitsForAnotherPass(t *testing.T) {
	for _, edit := range []struct {
		old, new string
		want     protocol.StepKind
	}{
		{"machines:\n", "machines:\n  - {name: w2, macs: ['52:54:00:00:00:04']}\n", protocol.Join},
		{"machines:\n", "machines:\n  - {name: cp3, macs: ['52:54:00:00:00:04'], roles: [control-plane], address: 192.0.2.13}\n", protocol.Idle},
		{"4593.2.5", "4593.2.6", protocol.Idle},
	} {
		f := newFixture(t)
		call, _ := f.waitingWorker()
		f.apply(edit.old, edit.new)
		if step, err := call.Next(t.Context()); err != nil || step.Kind != edit.want {
			t.Errorf("after %q, the step is %s, %v", edit.new, step.Kind, err)
		}
	}
}

func TestAWorkerWaitsWhileOthersHaveAllTheTurnsToJoin(t *testing.T) {
	f := newFixture(t)
	call, joins := f.waitingWorker()
	must(t, f.workerJoins.Acquire(t.Context(), maxWorkerJoins))
	ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
	defer cancel()
	if step, err := call.Next(ctx); err != nil || step.Kind != protocol.Idle || *joins != 0 {
		t.Errorf("the step is %s, %v, after %d calls to the API", step.Kind, err, *joins)
	}

	f.workerJoins.Release(1)
	for range 2 {
		call, _ = f.waitingWorker()
		if step, err := call.Next(t.Context()); err != nil || step.Kind != protocol.Join {
			t.Errorf("with a turn free, the step is %s, %v", step.Kind, err)
		}
	}
}

func TestACallThatWasRepeatedMeanwhilePreparesNoJoin(t *testing.T) {
	f := newFixture(t)
	first, joins := f.waitingWorker()
	p, m := f.latest.Load(), f.Machine(f.machine("w1"))
	f.call("w1")
	if step := first.joinStep(t.Context(), p, m); step.Kind != protocol.Idle || *joins != 0 {
		t.Errorf("the step is %s, after %d calls to the API", step.Kind, *joins)
	}
}

func TestAProbeThatWasCutShortClaimsNoCluster(t *testing.T) {
	f := newFixture(t)
	for _, name := range []string{"cp1", "cp2", "w1"} {
		f.amend(name, func(state *lifecycle.State) { state.InCluster = false })
	}
	ctx, hangUp := context.WithCancel(t.Context())
	defer hangUp()
	f.CheckUnused = func(context.Context, inventory.Endpoint) error {
		hangUp()
		return nil // A dial that is cancelled has had no answer.
	}
	call := &Call{Planner: f.Planner}
	err := call.claimCluster(ctx, f.Store.Rack(), func(*lifecycle.Cluster) { t.Error("the cluster is claimed") })
	if !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestAStepThatTheLastReleaseGaveKeepsItsResult(t *testing.T) {
	f, since := newFixture(t), time.Now()
	f.amend("w1", func(state *lifecycle.State) {
		state.Chore = lifecycle.Chore{Kind: inventory.ChoreUpgrade, Stage: lifecycle.StageUpgradeKubernetes, Since: since}
	})
	for _, began := range []time.Time{since.Add(-time.Minute), since} {
		result := protocol.Result{Step: protocol.UpgradeNode, ID: fmt.Sprint("upgrade/upgrading Kubernetes/", began.UnixNano()), Error: "failed"}
		_, err := f.Receive(Agent{Name: "w1", Key: "key"}, protocol.Report{InCluster: true, Result: &result})
		must(t, err)
		if chore := f.Store.State("w1").Chore; chore.Stepped != began.Equal(since) {
			t.Errorf("after the result of %s, the chore is %+v", result.ID, chore)
		}
	}
}

func TestAWaitingWorkerIsWokenOnlyByAPassThatMayHaveAStepForIt(t *testing.T) {
	f := newFixture(t)
	joining, _ := f.waitingWorker()
	p := f.latest.Load()
	p.cluster.Ready, p.superseded, p.outdated = false, make(chan struct{}), make(chan struct{})
	if step, err := joining.Next(t.Context()); err != nil || step.Kind != protocol.Idle || joining.passOfInterest(p) != p.outdated {
		t.Errorf("with the API down, the step is %s, %v, or each pass wakes it", step.Kind, err)
	}
	if p.cluster.Ready = true; joining.passOfInterest(p) != p.superseded {
		t.Error("with the API up, a join that has failed is not tried again")
	}
	f.amend("w1", func(state *lifecycle.State) { state.InCluster = true })
	if joining.passOfInterest(p) != p.outdated {
		t.Error("each pass wakes an idle member")
	}
	f.amend("w1", func(state *lifecycle.State) { state.Chore.Kind = inventory.ChoreUpgrade })
	if joining.passOfInterest(p) != p.superseded {
		t.Error("a chore's next stage does not wake it")
	}
}

func TestACallFromBeforeAPermitDoesNotTakeItUp(t *testing.T) {
	f := newFixture(t)
	disk := inventory.Disk{Path: "/dev/sda", Serial: "A", SizeBytes: 1e11, Contents: "data"}
	report := protocol.Report{Live: true, WritesExtents: true, Hardware: &inventory.Hardware{Disks: []inventory.Disk{disk}}}
	f.amend("w1", func(state *lifecycle.State) { *state = lifecycle.State{Phase: inventory.PhaseWaiting, AgentKey: "key"} })
	call, err := f.Receive(Agent{Name: "w1", Key: "key"}, report)
	must(t, err)
	must(t, f.Store.PermitErase("w1", lifecycle.Erase{Disk: disk, By: "admin"}))

	step, err := call.Await(t.Context())
	timeline, _ := f.Store.Timeline("w1")
	if last := timeline[len(timeline)-1]; err != nil || step.Kind != protocol.Idle || last.Event != inventory.EventOperator {
		t.Errorf("got the step %s and %v, after %+v", step.Kind, err, last)
	}
}
