package reconcile

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// The waves of an upgrade, in order. Only workers are upgraded in batches.
const (
	waveUnfinished = iota
	waveEtcd
	waveControlPlanes
	waveServices
	waveWorkers
)

// UpgradePlanner works out what an upgrade has left to do, and what blocks it. It changes nothing.
type UpgradePlanner struct {
	// Version is the daemon's version.
	Version string

	store    *store.Store
	assets   *mirror.Mirror
	conn     *ClusterConnection
	versions *versions
	agents   *WaitingAgents
	health   *healthChecker
}

// A machineUpgrade is what an upgrade has yet to do on one machine.
type machineUpgrade struct {
	candidate
	outdated
	wave int
	// kubeletWaits is true of a Node whose kubelet must wait: none may be newer than an API server, and API servers wait for etcd.
	kubeletWaits bool
}

// machineUpgrades lists the machines that are left to upgrade, in order.
func (p *UpgradePlanner) machineUpgrades(rack *inventory.Rack) (all []machineUpgrade) {
	var etcdBehind, controlPlaneBehind bool
	for _, m := range rack.Machines {
		c := p.agents.candidate(m)
		v := machineUpgrade{candidate: c, outdated: p.versions.outdatedOn(rack, m, c.state)}
		if inService(rack, c.state) && (v.outdated != outdated{} || c.state.HalfUpgraded || c.state.Chore.Kind == inventory.ChoreUpgrade) {
			all = append(all, v)
			etcdBehind, controlPlaneBehind = etcdBehind || v.etcd, controlPlaneBehind || v.node && c.state.IsControlPlane()
		}
	}
	for i := range all {
		v := &all[i]
		v.kubeletWaits = v.node && (etcdBehind || controlPlaneBehind && !v.state.IsControlPlane())
		v.wave = v.findWave()
	}
	slices.SortStableFunc(all, func(a, b machineUpgrade) int { return cmp.Compare(a.wave, b.wave) })
	return all
}

func (v machineUpgrade) findWave() int {
	switch {
	case v.state.HalfUpgraded && (v.etcd || !v.kubeletWaits):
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

func (p *UpgradePlanner) changesOf(rack *inventory.Rack, v machineUpgrade) (changes []string) {
	add := func(due bool, format string, args ...any) {
		if due {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	add(v.agent && v.state.AgentVersion != p.Version, "agent %s → %s", v.state.AgentVersion, p.Version)
	add(v.agent && v.state.AgentVersion == p.Version, "agent → another build of %s", p.Version)
	if k := rack.Kubernetes; k != nil {
		path := p.versions.etcdPath(rack, v.state)
		add(len(path) > 0, "etcd %s → %s", v.state.EtcdVersion, strings.Join(path, " → "))
		add(v.node, "Kubernetes %s → %s", v.state.KubernetesVersion(), k.Version)
	}
	add(v.os, "Flatcar %s → %s, with a restart", v.state.Running.OS, rack.OS.Version)
	add(len(changes) == 0 && v.images, "a download of the platform's images")
	add(len(changes) == 0, "a check of its health")
	return changes
}

func (p *UpgradePlanner) pending(rack *inventory.Rack) []inventory.UpgradeItem {
	items := []inventory.UpgradeItem{}
	for _, v := range p.machineUpgrades(rack) {
		items = append(items, inventory.UpgradeItem{Machine: v.Name, Changes: p.changesOf(rack, v)})
	}
	if p.versions.controllersOutdated(rack) {
		items = append(items, inventory.UpgradeItem{Changes: p.platformChanges(rack)})
	}
	return items
}

// unresolved lists what keeps machines from matching the rack file, and will after an upgrade too.
func (p *UpgradePlanner) unresolved(rack *inventory.Rack) (items []inventory.UpgradeItem) {
	for _, m := range p.store.Machines() {
		view, listed := p.store.View(m.Name)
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
		if !inService(rack, p.store.State(m.Name)) {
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

// Plan says what an upgrade would do, and what would keep it from starting. It changes nothing.
func (p *UpgradePlanner) Plan(ctx context.Context) inventory.UpgradePlan {
	plan, _ := p.plan(ctx, p.store.Rack(), false)
	return plan
}

// plan also returns the workloads that are unready now. With force, no drain blocks it.
func (p *UpgradePlanner) plan(ctx context.Context, rack *inventory.Rack, force bool) (plan inventory.UpgradePlan, tolerated []string) {
	plan = inventory.UpgradePlan{Target: p.versions.target(rack), Pending: p.pending(rack), Unresolved: p.unresolved(rack)}
	if len(plan.Pending) == 0 {
		return plan, nil
	}
	block := func(err error) {
		if err != nil && !slices.Contains(plan.Blockers, err.Error()) {
			plan.Blockers = append(plan.Blockers, err.Error())
		}
	}
	block(p.store.CheckSkew())
	block(p.checkDroppedSkew(rack))
	upgrades := p.machineUpgrades(rack)
	for _, v := range upgrades {
		_, agentErr := p.assets.Agent(v.Arch)
		_, err := p.prepareStep(rack, v.Machine, v.state, v.outdated)
		block(cmp.Or(agentErr, err))
	}
	view := p.conn.view(ctx, rack)
	if view.unreachable == nil {
		ctx, cancel := context.WithTimeout(ctx, apiTimeout)
		defer cancel()
		pods, err := view.cluster.UnreadyPods(ctx, "")
		block(err)
		for _, pod := range pods {
			if !pod.Static && !slices.Contains(tolerated, pod.Workload) {
				tolerated = append(tolerated, pod.Workload)
				plan.Warnings = append(plan.Warnings, "the pod "+pod.Name+" is not Ready now, so its workload will hold nothing up")
			}
		}
	}
	block(p.platformBlocker(ctx, view))
	block(p.health.checkRack(ctx, view, tolerated))
	drains, err := p.forecastDrains(ctx, view, upgrades)
	block(err)
	if !force {
		plan.Blockers = append(plan.Blockers, drains.Blockers...)
	}
	plan.Warnings = slices.Concat(plan.Warnings, drains.Warnings, p.outageWarnings(rack, upgrades), clusterWarnings(p.store, rack))
	return plan, tolerated
}

func (p *UpgradePlanner) outageWarnings(rack *inventory.Rack, upgrades []machineUpgrade) (warnings []string) {
	topology := rack.Topology()
	for _, v := range upgrades {
		restarts, alone := v.os || v.node || v.etcd, ""
		switch {
		case v.os && inventory.Older(rack.OS.Version, v.state.Running.OS):
			warnings = append(warnings, v.Name+" goes back to an older Flatcar")
			continue
		case restarts && v.state.IsControlPlane() && (len(otherControlPlanes(p.store, rack, v.Machine)) == 0 || topology.Owner == v.Name):
			alone = "no other control plane can stand in"
		case restarts && lifecycle.HoldsEtcd(topology, v.state) && len(otherEtcdMembers(p.store, rack, v.Name)) < 2:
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

// checkDroppedSkew blocks an upgrade that would leave a Node that was dropped from the rack file on another minor version.
func (p *UpgradePlanner) checkDroppedSkew(rack *inventory.Rack) error {
	for _, m := range p.store.Dropped() {
		state := p.store.State(m.Name)
		if state.InCluster && rack.Kubernetes != nil && !inventory.SameMinor(state.KubernetesVersion(), rack.Kubernetes.Version) {
			return fmt.Errorf("%s would stay on Kubernetes %s, since it was dropped from the rack file; list it again, "+
				"or run `pilotlight remove %[1]s`",
				m.Name, state.KubernetesVersion())
		}
	}
	return nil
}

// Status returns the latest upgrade, and what is left to do.
func (p *UpgradePlanner) Status() (inventory.UpgradeStatus, error) {
	record, err := p.store.Upgrade()
	rack := p.store.Rack()
	return inventory.UpgradeStatus{UpgradeRecord: record, Pending: p.pending(rack), Unresolved: p.unresolved(rack)}, err
}

// forecastDrains says what would keep the drains of an upgrade from finishing.
func (p *UpgradePlanner) forecastDrains(ctx context.Context, view *clusterView, upgrades []machineUpgrade) (kube.DrainForecast, error) {
	if view.unreachable != nil {
		return kube.DrainForecast{}, nil
	}
	var drained []string
	for _, v := range upgrades {
		if (v.node || v.os) && canDrain(p.store, job{candidate: v.candidate, clusterView: view}) {
			drained = append(drained, v.Name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return view.cluster.ForecastDrains(ctx, drained)
}
