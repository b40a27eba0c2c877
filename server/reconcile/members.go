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

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// holdMembers tells the machines that could join why they cannot.
func (l *Loop) holdMembers(rack *inventory.Rack, record lifecycle.Cluster) {
	for _, m := range rack.Machines {
		switch c := l.candidate(m); {
		case m.Has(inventory.ControlPlane) && !record.Initialised() && (record.Initialiser == "" || record.Initialiser == m.Name):
			// Its timeline is the business of initialise.
		case !l.dueAsNode(rack, c):
		case m.Has(inventory.ControlPlane) && record.Initialised() && len(l.controlPlanesBeside(rack, m)) == 0:
			l.store.NoteError(m.Name, inventory.EventHeld, errLeftAlone)
		case m.Has(inventory.ControlPlane) && !record.Initialised():
			l.store.Note(m.Name, inventory.EventDelayed, fmt.Sprintf(
				"waiting for the Kubernetes API, which only %s may start; if it cannot, `pilotlight install %[1]s --erase` lets another", record.Initialiser))
		default:
			l.store.Note(m.Name, inventory.EventDelayed, "waiting for the Kubernetes API")
		}
	}
}

var (
	errLeftAlone  = errors.New("it has left the cluster, which has no other control plane and is never initialised twice")
	errNotItsTurn = errors.New("control planes join one at a time")
)

// controlPlanesBeside lists the addresses of the other control planes that are in the cluster.
func (l *Loop) controlPlanesBeside(rack *inventory.Rack, m inventory.Machine) (addrs []netip.Addr) {
	for _, other := range rack.Topology().ControlPlanes {
		if state := l.store.State(other.Name); other.Name != m.Name && state.IsControlPlane() {
			addrs = append(addrs, l.store.Address(other))
		}
	}
	return addrs
}

// joinUnderWay names a control plane that is joining, other than the named one. It returns nil if there is none.
func (l *Loop) joinUnderWay(rack *inventory.Rack, name string) error {
	for _, m := range rack.Topology().ControlPlanes {
		if other := l.candidate(m); m.Name != name && !other.idle && other.state.Bootstrapping(time.Now()) {
			return fmt.Errorf("%s is joining", m.Name)
		}
	}
	return nil
}

// tendMembers joins the machines that are due, and follows their Nodes.
func (l *Loop) tendMembers(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, nodes map[string]kube.Node) {
	for _, m := range slices.Concat(rack.Machines, l.store.Dropped()) {
		switch c := l.candidate(m); {
		case c.state.InCluster:
			l.followNode(ctx, rack, cluster, c, nodes)
		case l.dueAsNode(rack, c):
			if err := l.sendJoin(ctx, rack, cluster, c); err != nil {
				l.store.Note(m.Name, inventory.EventDelayed, "cannot join yet: "+err.Error())
				if !errors.Is(err, errNotItsTurn) {
					l.retry()
				}
			}
		}
	}
	l.approveKubelets(ctx, cluster)
}

func (l *Loop) sendJoin(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if c.Has(inventory.ControlPlane) {
		if err := l.admitControlPlane(ctx, rack, cluster, c); err != nil {
			return err
		}
	}
	step, err := cluster.JoinStep(ctx, rack, c.Machine, c.state.Installation.Address)
	if err != nil {
		return err
	}
	return l.send(rack, c, "joining the cluster", protocol.Step{Kind: protocol.Join, Kubeadm: step})
}

// admitControlPlane lets them in one at a time, since etcd takes one new member at a time.
func (l *Loop) admitControlPlane(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate) error {
	if err := cmp.Or(l.joinUnderWay(rack, c.Name), l.choreUnderWay(rack, isCore)); err != nil {
		return fmt.Errorf("%w, and %w", err, errNotItsTurn)
	}
	others := l.controlPlanesBeside(rack, c.Machine)
	if len(others) == 0 {
		return errLeftAlone
	}
	if err := l.align(ctx, rack, cluster); err != nil {
		return err
	}
	if len(rack.Topology().Etcd) == 0 {
		return cluster.Etcd(others).MakeRoom(ctx, c.state.Installation.Address, func(name string) bool {
			// Only a member that we installed, and that the operator has since had erased, is gone for good.
			state := l.store.State(name)
			return name != c.Name && (state.InCluster || !state.BootstrapAt.IsZero() && state.Has(inventory.DutyControlPlane) || state.RetiredKey == "")
		})
	}
	return nil
}

func (l *Loop) approveKubelets(ctx context.Context, cluster *kube.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	pending, err := cluster.ApproveKubelets(ctx, func(node string) []netip.Addr {
		m, listed := l.store.Machine(node)
		if state := l.store.State(node); listed && state.Has(inventory.DutyNode) {
			return append([]netip.Addr{l.store.Address(m)}, state.Installation.Others...)
		}
		return nil
	})
	if !apierrors.IsConflict(err) {
		l.report(task{failure: "cannot read the kubelets' certificate requests"}, err)
	}
	if err != nil {
		l.retry()
		return
	}
	for _, m := range l.store.Rack().Machines {
		l.report(task{m.Name, "its kubelet gets no serving certificate, so `kubectl logs` will fail"}, pending[m.Name])
	}
}
