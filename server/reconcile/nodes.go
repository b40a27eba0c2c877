package reconcile

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// reconcileNode updates a member's Node from the rack file, and the member's phase from the Node.
func (ms *Membership) reconcileNode(
	ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate, nodes map[string]kube.Node,
) {
	notReady := errors.New("the cluster has no Node of this name")
	node, registered := nodes[c.Name]
	if registered {
		// A machine must have its labels before it counts as ready, so a conflict with the kubelet is retried first.
		if !ms.store.IsDropped(c.Name) && !ms.labelNode(ctx, rack, cluster, c, node) {
			ms.schedule.retry()
			return
		}
		notReady = node.CheckReady()
		if !c.state.Busy() && !c.state.HalfUpgraded {
			ms.uncordon(ctx, cluster, c.Name, node)
		}
	}
	ms.updateNodePhase(c, notReady)
}

// uncordon lifts the cordon after any chore that drains, however the chore has ended.
func (ms *Membership) uncordon(ctx context.Context, cluster *kube.Cluster, name string, node kube.Node) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var err error
	if node.Cordoned() {
		err = cluster.Uncordon(ctx, name)
	}
	if err != nil {
		ms.schedule.retry()
	}
	if !apierrors.IsConflict(err) {
		ms.failures.report(task{name, "cannot uncordon its Node, so it gets no new pods"}, err)
	}
}

// labelNode sets the Node's labels, annotations and taints. It returns false after a conflict, which calls for a retry.
func (ms *Membership) labelNode(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate, node kube.Node) bool {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	changed, err := cluster.Mark(ctx, node, rack, c.Machine)
	if apierrors.IsConflict(err) {
		return false
	}
	ms.failures.report(task{c.Name, "cannot set its Node's labels, annotations and taints"}, err)
	if err == nil && changed {
		ms.store.Note(c.Name, inventory.EventConfigured, "its Node's labels, annotations and taints are as the rack file says")
	}
	return true
}

// reconcileBalancers updates the phase of the machines that are only load balancers.
func (ms *Membership) reconcileBalancers(rack *inventory.Rack) {
	topology := rack.Topology()
	for _, m := range topology.Balancers {
		switch c := ms.agents.candidate(m); {
		case rack.KubernetesOf(m) != nil || topology.RunsEtcd(m) || !c.state.Has(inventory.DutyHAProxy):
		case c.state.Unconfigured != "":
			ms.updatePhase(c, "the balancer is", "configured", errors.New(c.state.Unconfigured))
		case c.state.Configured != "":
			ms.updatePhase(c, "the balancer is", "configured", nil)
		}
	}
}

// updatePhase moves a machine between ready and failed. err is the result of its health check.
func (ms *Membership) updatePhase(c candidate, subject, goodState string, err error) {
	switch {
	case c.state.Busy() || c.state.HalfUpgraded: // The chore sets the phase.
	case err == nil && c.state.Phase != inventory.PhaseReady:
		ms.store.Note(c.Name, inventory.EventReady, subject+" "+goodState)
	case err != nil && c.state.Phase == inventory.PhaseJoining:
		ms.store.Note(c.Name, inventory.EventDelayed, subject+" not "+goodState+" yet: "+err.Error())
	case err != nil && (c.state.Phase != inventory.PhaseFailed || c.state.Obstacle.Cause == inventory.CausePodNetwork):
		ms.store.NoteError(c.Name, inventory.EventFailed, inventory.CauseUnhealthy.Errorf("%s not %s: %v", subject, goodState, err))
	}
}
