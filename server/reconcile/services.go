package reconcile

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// etcdTimeout is ample on a rack's own network, and is what a dead member costs each pass.
const etcdTimeout = 2 * time.Second

var errNoQuorum = errors.New("waiting for most of the etcd machines")

// tendEtcd starts the members of an etcd that is not stacked. It returns nil once they have a quorum.
func (l *Loop) tendEtcd(ctx context.Context, rack *inventory.Rack) error {
	members := rack.Topology().Etcd
	if len(members) == 0 {
		return nil
	}
	troubles := slices.Repeat([]error{errNoQuorum}, len(members))
	var probes sync.WaitGroup
	for i, m := range members {
		if c := l.candidate(m); c.state.InEtcd {
			probes.Go(func() { troubles[i] = l.followEtcd(ctx, rack, c) })
		} else if l.due(rack, c) {
			if err := l.sendEtcd(ctx, rack, c); errors.As(err, new(passing)) {
				l.store.Note(m.Name, inventory.EventDelayed, "cannot join etcd yet: "+err.Error())
				l.retry()
			} else if err != nil {
				l.store.NoteError(m.Name, inventory.EventHeld, err)
				l.retry()
			}
		}
	}
	probes.Wait()
	for i, m := range members {
		// etcd sends no word of its quorum, nor of a member that has caught up.
		if troubles[i] != nil && l.store.State(m.Name).InEtcd {
			l.retry()
		}
	}
	if !slices.Contains(troubles, nil) {
		return errNoQuorum
	}
	return l.store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.EtcdFormed = true
		return nil
	})
}

func (l *Loop) sendEtcd(ctx context.Context, rack *inventory.Rack, c candidate) error {
	record, err := l.store.Cluster()
	if err == nil && !record.EtcdBegun {
		err = l.begin(ctx, rack, record, func(record *lifecycle.Cluster) { record.EtcdBegun = true })
	}
	if err != nil {
		return err
	}
	cluster, err := l.open()
	if err != nil {
		return err
	}
	step, err := l.etcdStep(ctx, rack, cluster, c, record.EtcdFormed)
	if err != nil {
		return err
	}
	return l.send(rack, c, "starting etcd", protocol.Step{Kind: protocol.Etcd, Etcd: step})
}

func (l *Loop) etcdStep(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate, formed bool) (protocol.EtcdStep, error) {
	if !formed {
		return cluster.FoundingStep(rack, c.Machine, l.etcdVersion(rack))
	}
	if err := l.choreUnderWay(rack, isCore); err != nil {
		return protocol.EtcdStep{}, passing{err}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	step, err := cluster.Etcd(l.etcdBeside(rack, c.Name)).JoinStep(ctx, rack, c.Machine, l.etcdVersion(rack))
	if err != nil {
		return step, passing{err} // etcd takes one learner at a time, and none for some seconds after any change.
	}
	return step, nil
}

// passing is an obstacle that needs nothing of the operator.
type passing struct{ error }

func (l *Loop) followEtcd(ctx context.Context, rack *inventory.Rack, c candidate) error {
	cluster, trouble := l.open()
	if trouble == nil {
		trouble = l.reconcileEtcdMember(ctx, rack, cluster, c)
	}
	// A Node's phase is the Node's.
	if rack.KubernetesOf(c.Machine) == nil && ctx.Err() == nil {
		l.follow(c, "etcd is", "healthy", trouble)
	}
	return trouble
}

// tendBalancers gives a phase to the machines that do nothing else.
func (l *Loop) tendBalancers(rack *inventory.Rack) {
	topology := rack.Topology()
	for _, m := range topology.Balancers {
		switch c := l.candidate(m); {
		case rack.KubernetesOf(m) != nil || topology.RunsEtcd(m) || !c.state.Has(inventory.DutyHAProxy):
		case c.state.Unconfigured != "":
			l.follow(c, "the balancer is", "configured", errors.New(c.state.Unconfigured))
		case c.state.Configured != "":
			l.follow(c, "the balancer is", "configured", nil)
		}
	}
}

// follow moves a machine between ready and failed, as what it runs is well or not.
func (l *Loop) follow(c candidate, subject, well string, trouble error) {
	switch {
	case c.state.Busy() || c.state.HalfUpgraded: // Its phase is the chore's.
	case trouble == nil && c.state.Phase != inventory.PhaseReady:
		l.store.Note(c.Name, inventory.EventReady, subject+" "+well)
	case trouble != nil && c.state.Phase == inventory.PhaseJoining:
		l.store.Note(c.Name, inventory.EventDelayed, subject+" not "+well+" yet: "+trouble.Error())
	case trouble != nil && (c.state.Phase != inventory.PhaseFailed || c.state.Obstacle.Cause == inventory.CausePodNetwork):
		l.store.NoteError(c.Name, inventory.EventFailed, inventory.CauseUnhealthy.Errorf("%s not %s: %v", subject, well, trouble))
	}
}
