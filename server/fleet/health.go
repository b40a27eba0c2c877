package fleet

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// InService reports whether the machine has finished provisioning for its roles.
func InService(rack *inventory.Rack, state lifecycle.State) bool {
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

// CheckMachine checks the machine's agent, etcd member, Node, API server and load balancer, where it has them. It changes nothing.
func (f *Fleet) CheckMachine(ctx context.Context, view *View, m Machine) error {
	topology, addr := view.Rack.Topology(), f.Store.Address(m.Machine)
	if !f.Agents.SeenRecently(m.Name) {
		return fmt.Errorf("the agent of %s is silent", m.Name)
	}
	if lifecycle.HoldsEtcd(topology, m.State) && view.Cluster != nil {
		if _, err := f.Etcd(view, m.Machine).probe(ctx, addr); err != nil {
			return fmt.Errorf("etcd on %s: %w", m.Name, err)
		}
	}
	if view.NoCluster() {
		return nil
	} else if view.Cluster == nil {
		return view.Unreachable
	}
	if m.State.InCluster {
		if err := view.checkNode(m); err != nil {
			return err
		}
	}
	if m.State.IsControlPlane() {
		if err := view.Cluster.Answers(ctx, netip.AddrPortFrom(addr, topology.BindPort)); err != nil {
			return fmt.Errorf("%s: %w", m.Name, err)
		}
	}
	if m.State.Has(inventory.DutyHAProxy) && m.Has(inventory.LoadBalancer) {
		endpoint, _ := f.Store.Endpoint()
		if err := view.Cluster.Answers(ctx, netip.AddrPortFrom(addr, endpoint.Port())); err != nil {
			return fmt.Errorf("the balancer on %s: %w", m.Name, err)
		}
	}
	return nil
}

func (v *View) checkNode(m Machine) error {
	node, registered := v.Nodes[m.Name]
	switch {
	case v.Unreachable != nil:
		return v.Unreachable
	case !registered:
		return fmt.Errorf("the cluster has no Node %s", m.Name)
	}
	return node.Runs(m.State)
}

// CheckPods checks that one Node's pods are Ready or, if node is empty, that all pods are. It passes over the
// tolerated workloads, though never a static pod, and every pod on a Node of which excused, if set, is true.
func (v *View) CheckPods(ctx context.Context, node string, tolerated []string, excused func(node string) bool) error {
	if v.NoCluster() {
		return nil // Any cluster that the machines are in is somebody else's.
	} else if v.Unreachable != nil {
		return v.Unreachable
	}
	pods, err := v.Cluster.UnreadyPods(ctx, node)
	for _, pod := range pods {
		if (pod.Static || !slices.Contains(tolerated, pod.Workload)) && (excused == nil || !excused(pod.Node)) {
			return fmt.Errorf("the pod %s is not Ready", pod.Name)
		}
	}
	return err
}

// AnyHalfUpgraded reports whether an upgrade has changed a machine, and not seen it healthy since.
func (f *Fleet) AnyHalfUpgraded(rack *inventory.Rack) bool {
	return slices.ContainsFunc(rack.Machines, func(m inventory.Machine) bool { return f.Store.State(m.Name).HalfUpgraded })
}

// Excuses reports whether the rack's health does not depend on a machine: it is in the list, or in maintenance.
func (f *Fleet) Excuses(excused []string, name string) bool {
	return slices.Contains(excused, name) || f.Store.State(name).InMaintenance()
}

// CheckRack is the health check between one batch of a rollout and the next. If an upgrade has failed on a machine, that
// machine and all pods are skipped, since the upgrade must pass this check to repair them.
func (f *Fleet) CheckRack(ctx context.Context, view *View, tolerated, excused []string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*APITimeout)
	defer cancel()
	unfinished := f.AnyHalfUpgraded(view.Rack)
	for _, entry := range view.Rack.Machines {
		if !f.Excuses(excused, entry.Name) {
			if err := f.checkInRack(ctx, view, f.Machine(entry), unfinished); err != nil {
				return err
			}
		}
	}
	if unfinished {
		return nil
	} else if view.Rack.Kubernetes != nil && view.Unreachable != nil {
		return view.Unreachable
	}
	return view.CheckPods(ctx, "", tolerated, func(node string) bool { return f.Excuses(excused, node) })
}

// Unhealthy says, by name, why each machine would fail [Fleet.CheckRack].
func (f *Fleet) Unhealthy(ctx context.Context, view *View) map[string]error {
	ctx, cancel := context.WithTimeout(ctx, 2*APITimeout)
	defer cancel()
	unhealthy, unfinished := map[string]error{}, f.AnyHalfUpgraded(view.Rack)
	for _, entry := range view.Rack.Machines {
		if !f.Excuses(nil, entry.Name) {
			if err := f.checkInRack(ctx, view, f.Machine(entry), unfinished); err != nil {
				unhealthy[entry.Name] = err
			}
		}
	}
	return unhealthy
}

func (f *Fleet) checkInRack(ctx context.Context, view *View, m Machine, unfinished bool) error {
	switch inService := InService(view.Rack, m.State); {
	case m.State.HalfUpgraded || m.State.Busy() || m.State.Phase == inventory.PhaseRetired:
	case !inService && IsCore(m.Machine) && view.Rack.Kubernetes != nil && f.Store.AwaitsUpgrade(m.Machine) == nil:
		return fmt.Errorf("%s is not in service yet", m.Name)
	case !inService && m.State.Entrusted && (m.State.Bootstrapping(time.Now()) || !f.Agents.SeenRecently(m.Name)):
		// It may be a member of etcd by now, and nobody knows of which version.
		return fmt.Errorf("%s has been told to join, and has not reported back", m.Name)
	case !inService:
	case view.Nodes[m.Name].Cordoned:
		return fmt.Errorf("%s is still cordoned", m.Name)
	case unfinished && view.Unreachable != nil:
		// The API may be down because of the half-upgraded machines, and their repair must not need it.
	default:
		return f.CheckMachine(ctx, view, m)
	}
	return nil
}
