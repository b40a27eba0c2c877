package reconcile

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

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

	f.call("cp1")
	changed := f.Store.Changed()
	plan := f.upkeep.Upgrades.Plan(ctx)
	if !strings.Contains(fmt.Sprint(plan.Blockers), "etcd on cp1: it is still catching up") || !isLearner() {
		t.Errorf("the plan has promoted the learner; its blockers are %q", plan.Blockers)
	}
	select {
	case <-changed:
		t.Error("the plan has written to the store")
	default:
	}

	eventually(t, func() error {
		f.call("cp1")
		f.etcdProbedAt = time.Time{}
		f.Pass(ctx)
		if isLearner() || f.Store.State("cp1").EtcdVersion == "" {
			return errors.New("no pass promotes the learner and records its version")
		}
		return nil
	})
}

func TestNoJoinIsRecordedForAVersionThatWasJustReplaced(t *testing.T) {
	f := newFixture(t)
	rack, call := f.Store.Rack(), &Call{Planner: f.Planner, Call: fleet.Call{Name: "w1", Key: "key"}}
	f.apply("1.34.3", "1.34.4")
	if err := call.recordJoin(rack, f.Machine(f.machine("w1")), protocol.Join, "joining"); !errors.Is(err, errRackChanged) {
		t.Errorf("got %v", err)
	}
}
