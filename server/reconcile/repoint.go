package reconcile

import (
	"context"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// beginRepointing gives one API server at a time the current list of etcd's members, once all the members are healthy.
func (u *Upkeep) beginRepointing(ctx context.Context, view *clusterView) error {
	machines, members := etcdMachines(u.store, view.rack)
	if choreUnderWay(u.store, view.rack, isCore) != nil || len(members) == 0 || view.cluster == nil {
		return nil
	}
	for _, m := range view.rack.Topology().ControlPlanes {
		c := u.agents.candidate(m)
		if !c.present || !c.state.IsControlPlane() || kube.PointsAt(c.state.Running, members) ||
			!cooldownOver(view.rack, c.state, inventory.ChoreRepoint, time.Time{}) {
			continue
		}
		if slices.ContainsFunc(machines, func(member inventory.Machine) bool {
			other := u.agents.candidate(member)
			return !other.state.InEtcd || u.health.checkMachine(ctx, view, other) != nil
		}) {
			return nil
		}
		return u.beginChore(lifecycle.Chore{Kind: inventory.ChoreRepoint}, inventory.EventChore, "etcd's members have changed", m.Name)
	}
	return nil
}

func (u *Upkeep) repointWorkflow() workflow {
	repoint := func(_ context.Context, j job) error {
		return j.step(func() (protocol.Step, error) {
			_, members := etcdMachines(u.store, j.rack)
			return protocol.Step{Kind: protocol.Refresh, Refresh: kube.RepointStep(members, j.stamp())}, nil
		})
	}
	return workflow{
		stages: []stage{
			{name: "restarting the control plane", timeout: inventory.Upkeep.Health, run: repoint},
			{name: "checking its health", timeout: inventory.Upkeep.Health, run: u.checkRefreshed},
		},
		finish: func(j job) error {
			return u.endChore(j, inventory.EventChore, "its API server knows etcd's present members", nil)
		},
	}
}
