package upkeep

import (
	"context"
	"errors"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// What every workflow does before it stops a machine, or a part of one: the drain, and the check that the cluster goes on.

// drain is one try at a stage that empties the machine's Node.
func drain(ctx context.Context, j job) error {
	if j.Unreachable != nil {
		return j.Unreachable
	}
	err := j.Cluster.Drain(ctx, j.Name, j.chore.Force)
	if errors.Is(err, lifecycle.ErrUndrainable) {
		return fatalError{err}
	}
	return err
}

// drainIfAlive only cordons a dead Node, which could never confirm that its pods have stopped.
func drainIfAlive(ctx context.Context, j job) error {
	if j.Unreachable == nil && !isAlive(j.View, j.Name) {
		return j.Cluster.Cordon(ctx, j.Name)
	}
	return drain(ctx, j)
}

func isAlive(view *fleet.View, name string) bool {
	node, registered := view.Nodes[name]
	return registered && node.NotReady == nil
}

// canDrain is false of a cluster's only Node, whose pods have nowhere to go, and of a Node that
// is already drained for an upgrade which has broken the API.
func (e *engine) canDrain(view *fleet.View, m fleet.Machine) bool {
	if !m.State.InCluster || view.NoCluster() || m.State.HalfUpgraded && view.Unreachable != nil {
		return false
	}
	return slices.ContainsFunc(view.Rack.Machines, func(other inventory.Machine) bool {
		return other.Name != m.Name && e.Store.State(other.Name).InCluster
	})
}

var (
	errNoOtherAnswers  = errors.New("no other control plane answers, or those that do are in maintenance")
	errNoOtherBalancer = errors.New("no other load balancer answers, or those that do are in maintenance")
)

// checkCanStop runs just before a disruptive step, since another machine may have died during the drain. The only
// control plane, or one of fewer than three members of etcd, has to stop regardless, and [engine.outageWithout] warns of that.
func (e *engine) checkCanStop(ctx context.Context, j job) error {
	if j.Cluster == nil {
		return nil
	}
	switch topology := j.Rack.Topology(); {
	case j.State.IsControlPlane() && e.isLast(ctx, j.Cluster, j.Machine, e.OtherControlPlanes(j.Rack, j.Name), topology.BindPort):
		return errNoOtherAnswers
	case e.isLastBalancer(ctx, j.Cluster, j.Rack, j.Machine):
		return errNoOtherBalancer
	case !lifecycle.HoldsEtcd(topology, j.State) || len(e.OtherEtcdMembers(j.Rack, j.Name)) < 2:
		return nil
	}
	return e.Etcd(j.View, j.Machine.Machine).CheckQuorum(ctx, fleet.Stopped)
}

// isLast reports whether the machine answers on a port for which it has peers, and none of those stands in.
func (e *engine) isLast(ctx context.Context, cluster *fleet.Cluster, m fleet.Machine, peers []netip.Addr, port uint16) bool {
	return len(peers) > 0 && !e.anyStandsIn(ctx, cluster, peers, port) && anyAnswers(ctx, cluster, []netip.Addr{e.Store.Address(m.Machine)}, port)
}

func (e *engine) isLastBalancer(ctx context.Context, cluster *fleet.Cluster, rack *inventory.Rack, m fleet.Machine) bool {
	endpoint, _ := e.Store.Endpoint()
	return m.State.Has(inventory.DutyHAProxy) && m.Has(inventory.LoadBalancer) &&
		e.isLast(ctx, cluster, m, e.otherBalancers(rack, m.Name), endpoint.Port())
}

func (e *engine) otherBalancers(rack *inventory.Rack, name string) (addrs []netip.Addr) {
	for _, m := range rack.Topology().Balancers {
		if state := e.Store.State(m.Name); m.Name != name && state.Has(inventory.DutyHAProxy) && fleet.InService(rack, state) {
			addrs = append(addrs, e.Store.Address(m))
		}
	}
	return addrs
}

// anyStandsIn does not count a machine in maintenance, which may be switched off at any moment.
func (e *engine) anyStandsIn(ctx context.Context, cluster *fleet.Cluster, addrs []netip.Addr, port uint16) bool {
	absent := e.CoreInMaintenance(e.Store.Rack())
	present := slices.DeleteFunc(slices.Clone(addrs), func(addr netip.Addr) bool { return slices.Contains(absent, addr) })
	return anyAnswers(ctx, cluster, present, port)
}

func anyAnswers(ctx context.Context, cluster *fleet.Cluster, addrs []netip.Addr, port uint16) bool {
	return slices.ContainsFunc(addrs, func(addr netip.Addr) bool { return cluster.Answers(ctx, netip.AddrPortFrom(addr, port)) == nil })
}

// A stoppage is the parts of a machine that stop.
type stoppage struct{ apiServer, etcd, balancer bool }

var wholeMachine = stoppage{true, true, true}

// outageWithout says why the Kubernetes API is down during a stoppage, or returns "" if it stays up.
func (e *engine) outageWithout(rack *inventory.Rack, m fleet.Machine, stops stoppage) string {
	switch topology := rack.Topology(); {
	case stops.apiServer && m.State.IsControlPlane() && (len(e.OtherControlPlanes(rack, m.Name)) == 0 || topology.Owner == m.Name):
		return "no other control plane can stand in"
	case stops.etcd && lifecycle.HoldsEtcd(topology, m.State) && len(e.OtherEtcdMembers(rack, m.Name)) < 2:
		return "etcd has no quorum without it"
	case stops.balancer && m.Has(inventory.LoadBalancer) && len(e.otherBalancers(rack, m.Name)) == 0:
		return "it is the only load balancer"
	}
	return ""
}
