package reconcile

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// etcdMachines lists those of an etcd that is not stacked, with any that is being replaced, whose address stays.
func (l *Loop) etcdMachines(rack *inventory.Rack) (machines []inventory.Machine, addrs []netip.Addr) {
	for _, m := range rack.Topology().Etcd {
		if l.store.State(m.Name).Phase != inventory.PhaseRetired {
			machines, addrs = append(machines, m), append(addrs, m.Address)
		}
	}
	return machines, addrs
}

// align has kubeadm's next join or upgrade follow the rack.
func (l *Loop) align(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster) error {
	record, err := l.store.Cluster()
	if err != nil {
		return err
	}
	_, members := l.etcdMachines(rack)
	return cluster.Align(ctx, rack, record.Kubernetes, l.etcdVersion(rack), members)
}

// beginRepointing tells one API server at a time of etcd's members, once all of those are well.
func (l *Loop) beginRepointing(ctx context.Context, o *outlook) error {
	machines, members := l.etcdMachines(o.rack)
	if l.choreUnderWay(o.rack, isCore) != nil || len(members) == 0 || o.cluster == nil {
		return nil
	}
	for _, m := range o.rack.Topology().ControlPlanes {
		c := l.candidate(m)
		if !c.present || !c.state.IsControlPlane() || kube.PointsAt(c.state.Running, members) || !rested(o.rack, c.state, inventory.ChoreRepoint, time.Time{}) {
			continue
		}
		if slices.ContainsFunc(machines, func(member inventory.Machine) bool {
			other := l.candidate(member)
			return !other.state.InEtcd || l.machineTrouble(ctx, o, other) != nil
		}) {
			return nil
		}
		return l.beginChore(lifecycle.Chore{Kind: inventory.ChoreRepoint}, inventory.EventChore, "etcd's members have changed", m.Name)
	}
	return nil
}

func (l *Loop) repointRoutine() routine {
	repoint := func(_ context.Context, j job) error {
		return j.step(func() (protocol.Step, error) {
			_, members := l.etcdMachines(j.rack)
			return protocol.Step{Kind: protocol.Refresh, Refresh: kube.RepointStep(members, j.stamp())}, nil
		})
	}
	return routine{
		stages: []stage{
			{name: "restarting the control plane", patience: inventory.Upkeep.Health, run: repoint},
			{name: "checking its health", patience: inventory.Upkeep.Health, run: l.checkRefreshed},
		},
		finish: func(j job) error {
			return l.endChore(j, inventory.EventChore, "its API server knows etcd's present members", nil)
		},
	}
}
