package reconcile

import (
	"context"
	"errors"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// followNode keeps a member's Node as the rack file says, and its phase as the Node says.
func (l *Loop) followNode(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate, nodes map[string]kube.Node) {
	trouble := errors.New("the cluster has no Node of this name")
	node, registered := nodes[c.Name]
	if registered {
		// A machine that is ready has its labels, so a race with the kubelet is settled first.
		if !l.store.IsDropped(c.Name) && !l.mark(ctx, rack, cluster, c, node) {
			l.retry()
			return
		}
		trouble = node.CheckReady()
		if !c.state.Busy() && !c.state.HalfUpgraded {
			l.uncordon(ctx, cluster, c.Name, node)
		}
	}
	l.followReadiness(c, trouble)
}

// uncordon follows every chore that drains, however that has ended.
func (l *Loop) uncordon(ctx context.Context, cluster *kube.Cluster, name string, node kube.Node) {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	var err error
	if node.Cordoned() {
		err = cluster.Uncordon(ctx, name)
	}
	if err != nil {
		l.retry()
	}
	if !apierrors.IsConflict(err) {
		l.report(task{name, "cannot uncordon its Node, so it gets no new pods"}, err)
	}
}

// mark returns false if it should be tried again at once.
func (l *Loop) mark(ctx context.Context, rack *inventory.Rack, cluster *kube.Cluster, c candidate, node kube.Node) bool {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	changed, err := cluster.Mark(ctx, node, rack, c.Machine)
	if apierrors.IsConflict(err) {
		return false
	}
	l.report(task{c.Name, "cannot set its Node's labels, annotations and taints"}, err)
	if err == nil && changed {
		l.store.Note(c.Name, inventory.EventConfigured, "its Node's labels, annotations and taints are as the rack file says")
	}
	return true
}
