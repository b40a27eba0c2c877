package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// etcdTimeout is ample on a rack's own network, and is what a dead member costs each pass.
const etcdTimeout = 2 * time.Second

var errNoQuorum = errors.New("waiting for most of the etcd machines")

// reconcileEtcd starts the members of an external etcd. It returns nil once they have a quorum.
func (ms *Membership) reconcileEtcd(ctx context.Context, rack *inventory.Rack) error {
	members := rack.Topology().Etcd
	if len(members) == 0 {
		return nil
	}
	errs := slices.Repeat([]error{errNoQuorum}, len(members))
	var probes sync.WaitGroup
	for i, m := range members {
		if c := ms.agents.candidate(m); c.state.InEtcd {
			probes.Go(func() { errs[i] = ms.checkEtcdMachine(ctx, rack, c) })
		} else if ms.readyToJoin(rack, c) {
			if err := ms.sendEtcd(ctx, rack, c); errors.As(err, new(transientError)) {
				ms.store.Note(m.Name, inventory.EventDelayed, "cannot join etcd yet: "+err.Error())
				ms.schedule.retry()
			} else if err != nil {
				ms.store.NoteError(m.Name, inventory.EventHeld, err)
				ms.schedule.retry()
			}
		}
	}
	probes.Wait()
	for i, m := range members {
		// etcd sends no event when it gains a quorum or a member catches up, so poll.
		if errs[i] != nil && ms.store.State(m.Name).InEtcd {
			ms.schedule.retry()
		}
	}
	if !slices.Contains(errs, nil) {
		return errNoQuorum
	}
	return ms.store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.EtcdFormed = true
		return nil
	})
}

func (ms *Membership) sendEtcd(ctx context.Context, rack *inventory.Rack, c candidate) error {
	record, err := ms.store.Cluster()
	if err == nil && !record.EtcdBegun {
		err = ms.claimCluster(ctx, rack, record, func(record *lifecycle.Cluster) { record.EtcdBegun = true })
	}
	if err != nil {
		return err
	}
	cluster, err := ms.conn.open()
	if err != nil {
		return err
	}
	step, err := ms.etcdStep(ctx, rack, cluster, c, record.EtcdFormed)
	if err != nil {
		return err
	}
	return ms.send(rack, c, "starting etcd", protocol.Step{Kind: protocol.Etcd, Etcd: step})
}

func (ms *Membership) etcdStep(
	ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate, formed bool,
) (protocol.EtcdStep, error) {
	if !formed {
		return cluster.FoundingStep(rack, c.Machine, ms.assets.EtcdVersion(rack))
	}
	if err := choreUnderWay(ms.store, rack, isCore); err != nil {
		return protocol.EtcdStep{}, transientError{err}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	step, err := cluster.Etcd(otherEtcdMembers(ms.store, rack, c.Name)).JoinStep(ctx, rack, c.Machine, ms.assets.EtcdVersion(rack))
	if err != nil {
		return step, transientError{err} // etcd takes one learner at a time, and none for some seconds after any change.
	}
	return step, nil
}

// A transientError is expected to clear without the operator.
type transientError struct{ error }

func (ms *Membership) checkEtcdMachine(ctx context.Context, rack *inventory.Rack, c candidate) error {
	cluster, err := ms.conn.open()
	if err == nil {
		err = reconcileEtcdMember(ctx, ms.store, rack, cluster, c)
	}
	// If the machine is a Node too, reconcileNode sets its phase.
	if rack.KubernetesOf(c.Machine) == nil && ctx.Err() == nil {
		ms.updatePhase(c, "etcd is", "healthy", err)
	}
	return err
}

// probeEtcd returns the version of the machine's etcd member, and an error unless
// the member votes in a quorum. It changes nothing.
func probeEtcd(ctx context.Context, db *store.Store, cluster *kube.Cluster, m inventory.Machine) (version string, err error) {
	ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
	defer cancel()
	return cluster.Etcd(nil).Probe(ctx, db.Address(m))
}

// reconcileEtcdMember is [probeEtcd] for a pass. It records the version, and promotes a learner that has caught up.
func reconcileEtcdMember(ctx context.Context, db *store.Store, rack *inventory.Rack, cluster *kube.Cluster, c candidate) error {
	version, err := probeEtcd(ctx, db, cluster, c.Machine)
	if errors.Is(err, kube.ErrLearner) {
		ctx, cancel := context.WithTimeout(ctx, etcdTimeout)
		defer cancel()
		if err = cluster.Etcd(otherEtcdMembers(db, rack, c.Name)).Promote(ctx, db.Address(c.Machine)); err != nil {
			err = fmt.Errorf("%w: %w", kube.ErrLearner, err)
		}
	}
	version = fmt.Sprintf("%.64s", version)
	if version == "" || version == db.State(c.Name).EtcdVersion {
		return err
	}
	return errors.Join(err, db.Record(c.Name, inventory.EventRunning, "it runs etcd "+version, func(state *lifecycle.State) error {
		state.EtcdVersion = version
		return nil
	}))
}

// probeStackedEtcd keeps the control planes' versions of etcd current, and reports a member that is not healthy.
func (ms *Membership) probeStackedEtcd(ctx context.Context, view *clusterView) {
	if view.cluster == nil || time.Since(ms.etcdProbedAt) < healthInterval {
		return
	}
	ms.etcdProbedAt = time.Now()
	var probes sync.WaitGroup
	defer probes.Wait()
	for _, m := range view.rack.Topology().ControlPlanes {
		// A dead machine would hold the pass up for the whole timeout.
		c := ms.agents.candidate(m)
		if lifecycle.HoldsEtcd(view.rack.Topology(), c.state) && !c.state.InEtcd && ms.agents.seenRecently(m.Name) {
			probes.Go(func() {
				// A chore restarts the member on purpose, and has its own health check.
				err := reconcileEtcdMember(ctx, ms.store, view.rack, view.cluster, c)
				if ctx.Err() == nil && choreUnderWay(ms.store, view.rack, isCore) == nil {
					ms.failures.report(task{m.Name, "its etcd member is not healthy"}, err)
				}
			})
		}
	}
}

// otherEtcdMembers lists the addresses of etcd's members, stacked or not, except the named machine's.
func otherEtcdMembers(db *store.Store, rack *inventory.Rack, name string) (addrs []netip.Addr) {
	for _, m := range rack.Machines {
		if m.Name != name && lifecycle.HoldsEtcd(rack.Topology(), db.State(m.Name)) {
			addrs = append(addrs, db.Address(m))
		}
	}
	return addrs
}

// etcdMachines lists the machines of an external etcd. It includes any that is being replaced, since the address stays.
func etcdMachines(db *store.Store, rack *inventory.Rack) (machines []inventory.Machine, addrs []netip.Addr) {
	for _, m := range rack.Topology().Etcd {
		if db.State(m.Name).Phase != inventory.PhaseRetired {
			machines, addrs = append(machines, m), append(addrs, m.Address)
		}
	}
	return machines, addrs
}
