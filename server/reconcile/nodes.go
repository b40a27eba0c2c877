package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/netip"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// reconcileNodes brings the members' Nodes and phases in line with each other.
func (l *Loop) reconcileNodes(ctx context.Context, view *fleet.View) {
	for _, entry := range view.Rack.MachinesWith(l.Store.Dropped()) {
		if m := l.Machine(entry); m.State.InCluster {
			l.reconcileNode(ctx, view, m)
		} else if m.State.Phase == inventory.PhaseRetired && view.Nodes[m.Name].NotReady != nil {
			l.deleteRetiredNode(ctx, view, m.Name)
		}
	}
	l.approveKubelets(ctx, view.Cluster)
}

// deleteRetiredNode deletes a Node that has come back, with a restore or because its machine was powered on once more.
func (l *Loop) deleteRetiredNode(ctx context.Context, view *fleet.View, name string) {
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	l.Failures.Report(name, "cannot delete its Node", view.Cluster.DeleteNode(ctx, name))
}

// reconcileNode updates a member's Node from the rack file, and the member's phase from the Node.
func (l *Loop) reconcileNode(ctx context.Context, view *fleet.View, m fleet.Machine) {
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	notReady := errors.New("the cluster has no Node of this name")
	if m.State.Phase != inventory.PhaseJoining {
		notReady = fmt.Errorf("%w; if `snapshots restore` has failed, run it again, and otherwise reboot the machine", notReady)
	}
	if node, registered := view.Nodes[m.Name]; registered {
		// A machine must have its labels before it counts as ready, so a conflict with the kubelet is retried first.
		if !l.Store.IsDropped(m.Name) && !l.labelNode(ctx, view, m) {
			l.Schedule.Retry()
			return
		}
		notReady = node.NotReady
		l.reconcileCordon(ctx, view.Cluster, m, node)
	}
	l.updateNodePhase(m, notReady)
}

// reconcileCordon keeps a machine in maintenance cordoned, even after a restore of etcd or a `kubectl uncordon`.
// Any other cordon of ours is lifted after its chore, however that has ended.
func (l *Loop) reconcileCordon(ctx context.Context, cluster *fleet.Cluster, m fleet.Machine, node lifecycle.Node) {
	switch {
	case m.State.Maintenance != nil && !node.Unschedulable:
		l.report(m.Name, "cannot cordon its Node, so it gets new pods in its maintenance", cluster.Cordon(ctx, m.Name))
	case node.Cordoned && m.State.Maintenance == nil && !m.State.Busy() && !m.State.HalfUpgraded:
		l.report(m.Name, "cannot uncordon its Node, so it gets no new pods", cluster.Uncordon(ctx, m.Name))
	}
}

// report retries a task that has failed. A conflict is no failure worth showing.
func (l *Loop) report(machine, meaning string, err error) {
	if err != nil {
		l.Schedule.Retry()
	}
	if !errors.Is(err, lifecycle.ErrConflict) {
		l.Failures.Report(machine, meaning, err)
	}
}

// labelNode sets the Node's labels, annotations and taints. It returns false after a conflict, which calls for a retry.
func (l *Loop) labelNode(ctx context.Context, view *fleet.View, m fleet.Machine) bool {
	changed, err := view.Cluster.Label(ctx, view.Rack, m.Machine)
	if errors.Is(err, lifecycle.ErrConflict) {
		return false
	}
	l.Failures.Report(m.Name, "cannot set its Node's labels, annotations and taints", err)
	if err == nil && changed {
		l.Store.Note(m.Name, inventory.EventConfigured, "its Node's labels, annotations and taints are as the rack file says")
	}
	return true
}

func (l *Loop) approveKubelets(ctx context.Context, cluster *fleet.Cluster) {
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	pending, err := cluster.ApproveKubelets(ctx, func(node string) []netip.Addr {
		m, listed := l.Store.Machine(node)
		if state := l.Store.State(node); listed && state.Has(inventory.DutyNode) {
			return append([]netip.Addr{l.Store.Address(m)}, state.Installation.Others...)
		}
		return nil
	})
	if l.report("", "cannot read the kubelets' certificate requests", err); err != nil {
		return
	}
	for _, m := range l.Store.Rack().Machines {
		l.Failures.Report(m.Name, "its kubelet gets no serving certificate, so `kubectl logs` will fail", pending[m.Name])
	}
}
