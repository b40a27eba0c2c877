package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"runtime"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// arrears are the parts in which a machine is not what the rack and the daemon are.
type arrears struct{ agent, etcd, node, os, images bool }

func (l *Loop) arrearsOf(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) (a arrears) {
	build, _ := l.assets.Agent(m.Arch)
	a.agent = state.Running.Agent != build.SHA256
	a.os = state.Running.OS != rack.OS.Version && state.Running.OS != ""
	if k := rack.Kubernetes; k != nil {
		a.etcd = l.nextEtcd(rack, state) != ""
		a.node = state.InCluster && inventory.Older(state.KubernetesVersion(), k.Version)
		a.images = l.lacksPlatformImages(rack, m, state)
	}
	return a
}

// The order of an upgrade. Only the last goes in batches.
const (
	waveUnfinished = iota
	waveEtcd
	waveControlPlanes
	waveServices
	waveWorkers
)

// A visit is what an upgrade has yet to do on one machine.
type visit struct {
	candidate
	arrears
	wave int
	// early is true of a Node whose kubelet must wait: none may be newer than an API server, and those wait for etcd.
	early bool
}

// visits lists them in their order.
func (l *Loop) visits(rack *inventory.Rack) (all []visit) {
	var etcdBehind, controlPlaneBehind bool
	for _, m := range rack.Machines {
		c := l.candidate(m)
		v := visit{candidate: c, arrears: l.arrearsOf(rack, m, c.state)}
		if serves(rack, c.state) && (v.arrears != arrears{} || c.state.HalfUpgraded || c.state.Chore.Kind == inventory.ChoreUpgrade) {
			all = append(all, v)
			etcdBehind, controlPlaneBehind = etcdBehind || v.etcd, controlPlaneBehind || v.node && c.state.IsControlPlane()
		}
	}
	for i := range all {
		v := &all[i]
		v.early = v.node && (etcdBehind || controlPlaneBehind && !v.state.IsControlPlane())
		v.wave = v.findWave()
	}
	slices.SortStableFunc(all, func(a, b visit) int { return cmp.Compare(a.wave, b.wave) })
	return all
}

func (v visit) findWave() int {
	switch {
	case v.state.HalfUpgraded && (v.etcd || !v.early):
		return waveUnfinished
	case v.etcd || v.state.InEtcd && !v.state.InCluster:
		return waveEtcd
	case v.state.IsControlPlane():
		return waveControlPlanes
	case v.state.InEtcd || v.state.Has(inventory.DutyHAProxy):
		return waveServices
	}
	return waveWorkers
}

func (l *Loop) changesOf(rack *inventory.Rack, v visit) (changes []string) {
	add := func(due bool, format string, args ...any) {
		if due {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	add(v.agent && v.state.AgentVersion != l.Version, "agent %s → %s", v.state.AgentVersion, l.Version)
	add(v.agent && v.state.AgentVersion == l.Version, "agent → another build of %s", l.Version)
	if k := rack.Kubernetes; k != nil {
		path := l.etcdPath(rack, v.state)
		add(len(path) > 0, "etcd %s → %s", v.state.EtcdVersion, strings.Join(path, " → "))
		add(v.node, "Kubernetes %s → %s", v.state.KubernetesVersion(), k.Version)
	}
	add(v.os, "Flatcar %s → %s, with a restart", v.state.Running.OS, rack.OS.Version)
	add(len(changes) == 0 && v.images, "a download of the platform's images")
	add(len(changes) == 0, "a check of its health")
	return changes
}

func (l *Loop) target(rack *inventory.Rack) (target inventory.UpgradeTarget) {
	build, _ := l.assets.Agent(inventory.Arch(runtime.GOARCH))
	if target.OS, target.Build = rack.OS.Version, build.SHA256; rack.Kubernetes != nil {
		target.Kubernetes = rack.Kubernetes.Version
	}
	return target
}

// controllersDue reports whether the cluster's controllers are of another build than the daemon.
func (l *Loop) controllersDue(rack *inventory.Rack) bool {
	record, err := l.store.Cluster()
	return err == nil && record.Initialised() && record.ControllerBuild != l.target(rack).Build
}

func (l *Loop) pending(rack *inventory.Rack) []inventory.UpgradeItem {
	items := []inventory.UpgradeItem{}
	for _, v := range l.visits(rack) {
		items = append(items, inventory.UpgradeItem{Machine: v.Name, Changes: l.changesOf(rack, v)})
	}
	if l.controllersDue(rack) {
		items = append(items, inventory.UpgradeItem{Changes: l.platformChanges(rack)})
	}
	return items
}

// unresolved lists what keeps machines from matching the rack file, and will after an upgrade too.
func (l *Loop) unresolved(rack *inventory.Rack) (items []inventory.UpgradeItem) {
	for _, m := range l.store.Machines() {
		view, listed := l.store.View(m.Name)
		status := view.Status
		if !listed || status.Phase == inventory.PhaseRetired {
			continue
		}
		var differences []string
		if status.Dropped {
			differences = append(differences, "dropped from the rack file, so it is not upgraded; list it again, or remove it")
		}
		if len(status.Drift) > 0 {
			differences = append(differences, "drift, until it is reinstalled: "+strings.Join(status.Drift, ", "))
		}
		if status.Unconfigured != "" {
			reason, _, _ := strings.Cut(status.Unconfigured, "\n") // Read-only callers may not see a program's output.
			differences = append(differences, "not applied: "+reason)
		}
		if !serves(rack, l.store.State(m.Name)) {
			differences = append(differences, "not in service yet")
		} else if status.Stale != "" {
			differences = append(differences, "what it runs is not confirmed: "+status.Message)
		}
		if len(differences) > 0 {
			items = append(items, inventory.UpgradeItem{Machine: m.Name, Changes: differences})
		}
	}
	return items
}

// PlanUpgrade says what an upgrade would do, and what would keep it from starting. It changes nothing.
func (l *Loop) PlanUpgrade(ctx context.Context) inventory.UpgradePlan {
	plan, _ := l.planUpgrade(ctx, l.store.Rack(), false)
	return plan
}

// planUpgrade also returns the workloads that are unready now. With force, no drain blocks it.
func (l *Loop) planUpgrade(ctx context.Context, rack *inventory.Rack, force bool) (plan inventory.UpgradePlan, tolerated []string) {
	plan = inventory.UpgradePlan{Target: l.target(rack), Pending: l.pending(rack), Unresolved: l.unresolved(rack)}
	if len(plan.Pending) == 0 {
		return plan, nil
	}
	block := func(err error) {
		if err != nil && !slices.Contains(plan.Blockers, err.Error()) {
			plan.Blockers = append(plan.Blockers, err.Error())
		}
	}
	block(l.store.CheckSkew())
	block(l.checkDroppedSkew(rack))
	visits := l.visits(rack)
	for _, v := range visits {
		_, agentErr := l.assets.Agent(v.Arch)
		_, err := l.preparation(rack, v.Machine, v.state, v.arrears)
		block(cmp.Or(agentErr, err))
	}
	o := l.lookOut(ctx, rack)
	if o.unreachable == nil {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		pods, err := o.cluster.UnreadyPods(ctx, "")
		block(err)
		for _, pod := range pods {
			if !pod.Static && !slices.Contains(tolerated, pod.Workload) {
				tolerated = append(tolerated, pod.Workload)
				plan.Warnings = append(plan.Warnings, "the pod "+pod.Name+" is not Ready now, so its workload will hold nothing up")
			}
		}
	}
	block(l.platformBlocker(ctx, o))
	block(l.rackTrouble(ctx, o, tolerated))
	drains, err := l.forecastDrains(ctx, o, visits)
	block(err)
	if !force {
		plan.Blockers = append(plan.Blockers, drains.Blockers...)
	}
	plan.Warnings = slices.Concat(plan.Warnings, drains.Warnings, l.outageWarnings(rack, visits), l.clusterWarnings(rack))
	return plan, tolerated
}

func (l *Loop) outageWarnings(rack *inventory.Rack, visits []visit) (warnings []string) {
	topology := rack.Topology()
	for _, v := range visits {
		restarts, alone := v.os || v.node || v.etcd, ""
		switch {
		case v.os && inventory.Older(rack.OS.Version, v.state.Running.OS):
			warnings = append(warnings, v.Name+" goes back to an older Flatcar")
			continue
		case restarts && v.state.IsControlPlane() && (len(l.controlPlanesBeside(rack, v.Machine)) == 0 || topology.Owner == v.Name):
			alone = "no other control plane can stand in"
		case restarts && lifecycle.HoldsEtcd(topology, v.state) && len(l.etcdBeside(rack, v.Name)) < 2:
			alone = "etcd has no quorum without it"
		case v.os && v.Has(inventory.LoadBalancer) && len(topology.Balancers) == 1:
			alone = "it is the only load balancer"
		default:
			continue
		}
		warnings = append(warnings, fmt.Sprintf("the Kubernetes API is down for a while as %s is upgraded, since %s", v.Name, alone))
	}
	return warnings
}

func (l *Loop) halfUpgraded(rack *inventory.Rack) bool {
	return slices.ContainsFunc(rack.Machines, func(m inventory.Machine) bool { return l.store.State(m.Name).HalfUpgraded })
}

// rackTrouble is the gate between one machine and the next. Those on which an upgrade
// has failed are left out, with all pods, since it must get past them to mend them.
func (l *Loop) rackTrouble(ctx context.Context, o *outlook, tolerated []string) error {
	ctx, cancel := context.WithTimeout(ctx, 2*apiTimeout)
	defer cancel()
	unfinished := l.halfUpgraded(o.rack)
	for _, m := range o.rack.Machines {
		switch c := l.candidate(m); {
		case c.state.HalfUpgraded || c.state.Busy() || c.state.Phase == inventory.PhaseRetired:
		case !serves(o.rack, c.state) && isCore(m) && o.rack.Kubernetes != nil && l.store.AwaitsUpgrade(m) == nil:
			return fmt.Errorf("%s is not in service yet", m.Name)
		case !serves(o.rack, c.state):
		case o.nodes[m.Name].Cordoned():
			return fmt.Errorf("%s is still cordoned", m.Name)
		case unfinished && o.unreachable != nil:
			// The API may be down because of them, and mending them must not need it.
		default:
			if err := l.machineTrouble(ctx, o, c); err != nil {
				return err
			}
		}
	}
	if unfinished {
		return nil
	} else if o.rack.Kubernetes != nil && o.unreachable != nil {
		return o.unreachable
	}
	return o.podTrouble(ctx, "", tolerated)
}
