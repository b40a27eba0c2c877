package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// An outlook is the rack and its cluster, as of one moment.
type outlook struct {
	rack *inventory.Rack
	// cluster is nil until its keys have been made, and nodes while the API is unreachable.
	cluster     *kube.Cluster
	nodes       map[string]kube.Node
	unreachable error
}

func (l *Loop) lookOut(ctx context.Context, rack *inventory.Rack) *outlook {
	o := &outlook{rack: rack, unreachable: ErrNoCluster}
	record, err := l.store.Cluster()
	if err == nil && record.Started() {
		o.cluster, err = l.open()
	}
	if err != nil {
		o.unreachable = err
	}
	if err != nil || !record.Initialised() {
		return o
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if o.nodes, o.unreachable = o.cluster.Nodes(ctx); o.unreachable != nil {
		o.unreachable = fmt.Errorf("the Kubernetes API does not answer: %w", o.unreachable)
	}
	return o
}

// isCore reports whether the API depends on the machine.
func isCore(m inventory.Machine) bool {
	return slices.ContainsFunc(m.Roles, func(role inventory.Role) bool { return role != inventory.Worker })
}

// serves reports whether the machine has got as far as it will.
func serves(rack *inventory.Rack, state lifecycle.State) bool {
	switch {
	case state.Running.Agent == "":
		return false
	case rack.Kubernetes == nil:
		return true
	case state.Has(inventory.DutyNode):
		return state.InCluster
	case state.Has(inventory.DutyEtcd):
		return state.InEtcd
	}
	return state.Has(inventory.DutyHAProxy)
}

// etcdBeside lists the addresses of etcd's members, stacked or not, but the named one's.
func (l *Loop) etcdBeside(rack *inventory.Rack, name string) (addrs []netip.Addr) {
	for _, m := range rack.Machines {
		if m.Name != name && lifecycle.HoldsEtcd(rack.Topology(), l.store.State(m.Name)) {
			addrs = append(addrs, l.store.Address(m))
		}
	}
	return addrs
}

// machineTrouble asks each thing that the machine runs for the cluster whether it is well. It changes nothing.
func (l *Loop) machineTrouble(ctx context.Context, o *outlook, c candidate) error {
	topology, addr := o.rack.Topology(), l.store.Address(c.Machine)
	if !l.desk.heard(c.Name) {
		return fmt.Errorf("the agent of %s is silent", c.Name)
	}
	if lifecycle.HoldsEtcd(topology, c.state) && o.cluster != nil {
		if _, err := l.probeEtcd(ctx, o.cluster, c.Machine); err != nil {
			return fmt.Errorf("etcd on %s: %w", c.Name, err)
		}
	}
	if errors.Is(o.unreachable, ErrNoCluster) {
		return nil
	} else if o.cluster == nil {
		return o.unreachable
	}
	if c.state.InCluster {
		if err := o.nodeTrouble(c); err != nil {
			return err
		}
	}
	if c.state.IsControlPlane() {
		if err := o.cluster.Answers(ctx, netip.AddrPortFrom(addr, topology.BindPort)); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	if c.state.Has(inventory.DutyHAProxy) && c.Has(inventory.LoadBalancer) {
		endpoint, _ := l.store.Endpoint()
		if err := o.cluster.Answers(ctx, netip.AddrPortFrom(addr, endpoint.Port())); err != nil {
			return fmt.Errorf("the balancer on %s: %w", c.Name, err)
		}
	}
	return nil
}

func (o *outlook) nodeTrouble(c candidate) error {
	node, registered := o.nodes[c.Name]
	switch {
	case o.unreachable != nil:
		return o.unreachable
	case !registered:
		return fmt.Errorf("the cluster has no Node %s", c.Name)
	}
	return node.Runs(c.state)
}

// podTrouble looks at one Node's pods or, if node is empty, at all. A control plane's are never tolerated.
func (o *outlook) podTrouble(ctx context.Context, node string, tolerated []string) error {
	if errors.Is(o.unreachable, ErrNoCluster) {
		return nil // Any cluster that the machines are in is somebody else's.
	} else if o.unreachable != nil {
		return o.unreachable
	}
	pods, err := o.cluster.UnreadyPods(ctx, node)
	for _, pod := range pods {
		if pod.Static || !slices.Contains(tolerated, pod.Workload) {
			return fmt.Errorf("the pod %s is not Ready", pod.Name)
		}
	}
	return err
}

// drain is one try at a stage that empties the machine's Node.
func (j job) drain(ctx context.Context) error {
	if j.unreachable != nil {
		return j.unreachable
	}
	err := j.cluster.Drain(ctx, j.Name, j.chore.Force)
	if errors.Is(err, kube.ErrUndrainable) {
		return fatal{err}
	}
	return err
}
