package reconcile

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

var errNoQuorum = errors.New("waiting for most of the etcd machines")

// reconcileEtcd checks the members of an external etcd. It returns nil once they have a quorum.
func (l *Loop) reconcileEtcd(ctx context.Context, rack *inventory.Rack) error {
	members := rack.Topology().Etcd
	if len(members) == 0 {
		return nil
	}
	var probes sync.WaitGroup
	var hasQuorum atomic.Bool
	for _, entry := range members {
		if m := l.Machine(entry); m.State.InEtcd {
			probes.Go(func() {
				if l.checkEtcdMachine(ctx, rack, m) == nil {
					hasQuorum.Store(true)
				} else {
					l.Schedule.Retry() // etcd sends no event when it gains a quorum or a member catches up.
				}
			})
		}
	}
	if probes.Wait(); !hasQuorum.Load() {
		return errNoQuorum
	}
	return l.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.EtcdFormed = true
		return nil
	})
}

func (l *Loop) checkEtcdMachine(ctx context.Context, rack *inventory.Rack, m fleet.Machine) error {
	cluster, err := l.Open()
	if err == nil {
		err = l.ReconcileEtcdMember(ctx, &fleet.View{Rack: rack, Cluster: cluster}, m.Machine)
	}
	// If the machine is a Node too, reconcileNode sets its phase.
	if rack.KubernetesOf(m.Machine) == nil && ctx.Err() == nil {
		l.updatePhase(m, "etcd is", "healthy", err)
	}
	return err
}

// probeStackedEtcd keeps the control planes' versions of etcd current, and reports a member that is not healthy.
func (l *Loop) probeStackedEtcd(ctx context.Context, view *fleet.View) {
	if view.Cluster == nil || time.Since(l.etcdProbedAt) < fleet.HealthInterval {
		return
	}
	l.etcdProbedAt = time.Now()
	var probes sync.WaitGroup
	defer probes.Wait()
	for _, m := range view.Rack.Topology().ControlPlanes {
		// A dead machine would hold the pass up for the whole timeout.
		state := l.Store.State(m.Name)
		if lifecycle.HoldsEtcd(view.Rack.Topology(), state) && !state.InEtcd && l.Agents.SeenRecently(m.Name) {
			probes.Go(func() {
				// A chore restarts the member on purpose, and has its own health check.
				err := l.ReconcileEtcdMember(ctx, view, m)
				if ctx.Err() == nil && l.ChoreUnderWay(view.Rack, fleet.IsCore) == nil {
					l.Failures.Report(m.Name, "its etcd member is not healthy", err)
				}
			})
		}
	}
}
