package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// A healthChecker asks machines and the cluster whether they are healthy. It changes nothing.
type healthChecker struct {
	store  *store.Store
	agents *WaitingAgents
}

// isCore reports whether the API depends on the machine.
func isCore(m inventory.Machine) bool {
	return slices.ContainsFunc(m.Roles, func(role inventory.Role) bool { return role != inventory.Worker })
}

// inService reports whether the machine has finished provisioning for its roles.
func inService(rack *inventory.Rack, state lifecycle.State) bool {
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

// checkMachine checks the machine's agent, etcd member, Node, API server and load balancer, where it has them.
func (h *healthChecker) checkMachine(ctx context.Context, view *clusterView, c candidate) error {
	topology, addr := view.rack.Topology(), h.store.Address(c.Machine)
	if !h.agents.seenRecently(c.Name) {
		return fmt.Errorf("the agent of %s is silent", c.Name)
	}
	if lifecycle.HoldsEtcd(topology, c.state) && view.cluster != nil {
		if _, err := probeEtcd(ctx, h.store, view.cluster, c.Machine); err != nil {
			return fmt.Errorf("etcd on %s: %w", c.Name, err)
		}
	}
	if errors.Is(view.unreachable, ErrNoCluster) {
		return nil
	} else if view.cluster == nil {
		return view.unreachable
	}
	if c.state.InCluster {
		if err := view.checkNode(c); err != nil {
			return err
		}
	}
	if c.state.IsControlPlane() {
		if err := view.cluster.Answers(ctx, netip.AddrPortFrom(addr, topology.BindPort)); err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
	}
	if c.state.Has(inventory.DutyHAProxy) && c.Has(inventory.LoadBalancer) {
		endpoint, _ := h.store.Endpoint()
		if err := view.cluster.Answers(ctx, netip.AddrPortFrom(addr, endpoint.Port())); err != nil {
			return fmt.Errorf("the balancer on %s: %w", c.Name, err)
		}
	}
	return nil
}

func (view *clusterView) checkNode(c candidate) error {
	node, registered := view.nodes[c.Name]
	switch {
	case view.unreachable != nil:
		return view.unreachable
	case !registered:
		return fmt.Errorf("the cluster has no Node %s", c.Name)
	}
	return node.Runs(c.state)
}

// checkPods checks that one Node's pods are Ready or, if node is empty, that all pods are. Static pods are never tolerated.
func (view *clusterView) checkPods(ctx context.Context, node string, tolerated []string) error {
	if errors.Is(view.unreachable, ErrNoCluster) {
		return nil // Any cluster that the machines are in is somebody else's.
	} else if view.unreachable != nil {
		return view.unreachable
	}
	pods, err := view.cluster.UnreadyPods(ctx, node)
	for _, pod := range pods {
		if pod.Static || !slices.Contains(tolerated, pod.Workload) {
			return fmt.Errorf("the pod %s is not Ready", pod.Name)
		}
	}
	return err
}

func anyHalfUpgraded(db *store.Store, rack *inventory.Rack) bool {
	return slices.ContainsFunc(rack.Machines, func(m inventory.Machine) bool { return db.State(m.Name).HalfUpgraded })
}

// checkRack is the health check between one machine's upgrade and the next. If an upgrade has failed on a machine, that
// machine and all pods are skipped, since the upgrade must pass this check to repair them.
func (h *healthChecker) checkRack(ctx context.Context, view *clusterView, tolerated []string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*apiTimeout)
	defer cancel()
	unfinished := anyHalfUpgraded(h.store, view.rack)
	for _, m := range view.rack.Machines {
		switch c := h.agents.candidate(m); {
		case c.state.HalfUpgraded || c.state.Busy() || c.state.Phase == inventory.PhaseRetired:
		case !inService(view.rack, c.state) && isCore(m) && view.rack.Kubernetes != nil && h.store.AwaitsUpgrade(m) == nil:
			return fmt.Errorf("%s is not in service yet", m.Name)
		case !inService(view.rack, c.state):
		case view.nodes[m.Name].Cordoned():
			return fmt.Errorf("%s is still cordoned", m.Name)
		case unfinished && view.unreachable != nil:
			// The API may be down because of the half-upgraded machines, and their repair must not need it.
		default:
			if err := h.checkMachine(ctx, view, c); err != nil {
				return err
			}
		}
	}
	if unfinished {
		return nil
	} else if view.rack.Kubernetes != nil && view.unreachable != nil {
		return view.unreachable
	}
	return view.checkPods(ctx, "", tolerated)
}
