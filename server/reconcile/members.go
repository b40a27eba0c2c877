package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// Membership starts etcd and the cluster, joins machines to them, and keeps each member's phase current.
// It has no lock, because only passes change its state.
type Membership struct {
	store    *store.Store
	assets   *mirror.Mirror
	conn     *ClusterConnection
	versions *versions
	agents   *WaitingAgents
	platform *PlatformPusher
	failures *failures
	schedule *schedule

	// etcdProbedAt is when the stacked etcd members were last asked for their versions.
	etcdProbedAt time.Time
}

// explainWaiting notes on the timeline of each machine that is ready to join why it cannot.
func (ms *Membership) explainWaiting(rack *inventory.Rack, record lifecycle.Cluster) {
	for _, m := range rack.Machines {
		switch c := ms.agents.candidate(m); {
		case m.Has(inventory.ControlPlane) && !record.Initialised() && (record.Initialiser == "" || record.Initialiser == m.Name):
			// initialise writes this machine's timeline.
		case !ms.readyForKubeadm(rack, c):
		case m.Has(inventory.ControlPlane) && record.Initialised() && len(otherControlPlanes(ms.store, rack, m)) == 0:
			ms.store.NoteError(m.Name, inventory.EventHeld, errNoOtherControlPlane)
		case m.Has(inventory.ControlPlane) && !record.Initialised():
			ms.store.Note(m.Name, inventory.EventDelayed, fmt.Sprintf(
				"waiting for the Kubernetes API, which only %s may start; if it cannot, `pilotlight install %[1]s --erase` lets another",
				record.Initialiser))
		default:
			ms.store.Note(m.Name, inventory.EventDelayed, "waiting for the Kubernetes API")
		}
	}
}

var (
	errNoOtherControlPlane = errors.New("it has left the cluster, which has no other control plane and is never initialised twice")
	errOneAtATime          = errors.New("control planes join one at a time")
)

// otherControlPlanes lists the addresses of the other control planes that are in the cluster.
func otherControlPlanes(db *store.Store, rack *inventory.Rack, m inventory.Machine) (addrs []netip.Addr) {
	for _, other := range rack.Topology().ControlPlanes {
		if state := db.State(other.Name); other.Name != m.Name && state.IsControlPlane() {
			addrs = append(addrs, db.Address(other))
		}
	}
	return addrs
}

// reconcileMembers joins the machines that are ready, and reconciles the Nodes of those that have joined.
func (ms *Membership) reconcileMembers(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, nodes map[string]kube.Node) {
	for _, m := range slices.Concat(rack.Machines, ms.store.Dropped()) {
		switch c := ms.agents.candidate(m); {
		case c.state.InCluster:
			ms.reconcileNode(ctx, rack, cluster, c, nodes)
		case ms.readyForKubeadm(rack, c):
			if err := ms.sendJoin(ctx, rack, cluster, c); err != nil {
				ms.store.Note(m.Name, inventory.EventDelayed, "cannot join yet: "+err.Error())
				if !errors.Is(err, errOneAtATime) {
					ms.schedule.retry()
				}
			}
		}
	}
	ms.approveKubelets(ctx, cluster)
}

func (ms *Membership) sendJoin(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if c.Has(inventory.ControlPlane) {
		if err := ms.admitControlPlane(ctx, rack, cluster, c); err != nil {
			return err
		}
	}
	step, err := cluster.JoinStep(ctx, rack, c.Machine, c.state.Installation.Address)
	if err != nil {
		return err
	}
	return ms.send(rack, c, "joining the cluster", protocol.Step{Kind: protocol.Join, Kubeadm: step})
}

// admitControlPlane lets control planes join one at a time, since etcd takes one new member at a time.
func (ms *Membership) admitControlPlane(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate) error {
	if err := cmp.Or(ms.agents.joinUnderWay(rack, c.Name), choreUnderWay(ms.store, rack, isCore)); err != nil {
		return fmt.Errorf("%w, and %w", err, errOneAtATime)
	}
	others := otherControlPlanes(ms.store, rack, c.Machine)
	if len(others) == 0 {
		return errNoOtherControlPlane
	}
	if err := alignKubeadmConfig(ctx, ms.store, ms.assets, rack, cluster); err != nil {
		return err
	}
	if len(rack.Topology().Etcd) == 0 {
		return cluster.Etcd(others).MakeRoom(ctx, c.state.Installation.Address, func(name string) bool {
			// Only a member that we installed, and that the operator has since had erased, is gone for good.
			state := ms.store.State(name)
			return name != c.Name && (state.InCluster || !state.BootstrapAt.IsZero() && state.Has(inventory.DutyControlPlane) ||
				state.RetiredKey == "")
		})
	}
	return nil
}

func (ms *Membership) approveKubelets(ctx context.Context, cluster *kube.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	pending, err := cluster.ApproveKubelets(ctx, func(node string) []netip.Addr {
		m, listed := ms.store.Machine(node)
		if state := ms.store.State(node); listed && state.Has(inventory.DutyNode) {
			return append([]netip.Addr{ms.store.Address(m)}, state.Installation.Others...)
		}
		return nil
	})
	if !apierrors.IsConflict(err) {
		ms.failures.report(task{failure: "cannot read the kubelets' certificate requests"}, err)
	}
	if err != nil {
		ms.schedule.retry()
		return
	}
	for _, m := range ms.store.Rack().Machines {
		ms.failures.report(task{m.Name, "its kubelet gets no serving certificate, so `kubectl logs` will fail"}, pending[m.Name])
	}
}

// readyToJoin reports whether the machine could take its next step now. If the agent is waiting and
// something else blocks the step, the reason goes on the machine's timeline.
func (ms *Membership) readyToJoin(rack *inventory.Rack, c candidate) bool {
	if !c.idle {
		return false
	}
	if c.state.EraseArmed(time.Now()) {
		ms.store.Note(c.Name, inventory.EventDelayed, "it does not join the cluster while its erase is armed")
		return false
	}
	if at := c.state.RetryAt(); time.Now().Before(at) {
		ms.schedule.passNoLaterThan(at)
		return false
	}
	if err := c.preflight(rack); err != nil {
		ms.store.NoteError(c.Name, inventory.EventHeld, err)
		return false
	}
	if err := ms.assets.RequireImages(rack, c.Arch); err != nil {
		ms.store.NoteError(c.Name, inventory.EventDelayed, inventory.CauseAssetMissing.Errorf("%v", err))
		ms.schedule.retry() // The download of other assets may end long after these have arrived.
		return false
	}
	return true
}

// readyForKubeadm is readyToJoin for a machine whose next step is kubeadm init or kubeadm join.
func (ms *Membership) readyForKubeadm(rack *inventory.Rack, c candidate) bool {
	return rack.KubernetesOf(c.Machine) != nil && (c.state.InEtcd || !rack.Topology().RunsEtcd(c.Machine)) && ms.readyToJoin(rack, c)
}

// send records a step, and then delivers it. If the agent has stopped waiting, send does
// neither. rack is the rack that the step was built from.
func (ms *Membership) send(rack *inventory.Rack, c candidate, message string, step protocol.Step) (err error) {
	c.waiter.deliver(func() protocol.Step {
		err = ms.store.Record(c.Name, inventory.EventJoin, message, func(state *lifecycle.State) error {
			if state.AgentKey != c.waiter.key {
				return errors.New("its agent has changed")
			}
			if state.Busy() || state.EraseArmed(time.Now()) {
				return errors.New("it is about to be replaced or erased")
			}
			// No apply can come between this check and the record, against which later applies are checked.
			if !sameClusterSettings(ms.store.Rack(), rack) {
				return errors.New("the rack has just changed")
			}
			state.Entrusted = state.Entrusted || step.Kind == protocol.Etcd || c.Has(inventory.ControlPlane)
			if step.Kind != protocol.Etcd {
				state.BootstrapAt = time.Now().UTC()
			}
			return nil
		})
		if err != nil {
			return idle
		}
		return step
	})
	return err
}

// alignKubeadmConfig makes kubeadm's next join or upgrade follow the rack file.
func alignKubeadmConfig(ctx context.Context, db *store.Store, assets *mirror.Mirror, rack *inventory.Rack, cluster *kube.Cluster) error {
	record, err := db.Cluster()
	if err != nil {
		return err
	}
	_, members := etcdMachines(db, rack)
	return cluster.Align(ctx, rack, record.Kubernetes, assets.EtcdVersion(rack), members)
}

// recordClusterVersion stores the newest version that a control plane reports, which also corrects a restored database.
func recordClusterVersion(db *store.Store, rack *inventory.Rack) error {
	return db.UpdateCluster(func(record *lifecycle.Cluster) error {
		for _, m := range rack.Topology().ControlPlanes {
			state := db.State(m.Name)
			reached := cmp.Or(state.Running.Kubeadm, state.KubernetesVersion())
			if state.IsControlPlane() && lifecycle.MayHaveKeys(rack, m, state) &&
				(record.Kubernetes == "" || inventory.Older(record.Kubernetes, reached)) {
				record.Kubernetes = reached
			}
		}
		return nil
	})
}
