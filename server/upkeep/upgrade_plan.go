package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// A machineUpgrade is what an upgrade has yet to do on one machine.
type machineUpgrade struct {
	fleet.Machine
	outdated
	wave int
	// kubeletWaits is true of a Node whose kubelet must wait: none may be newer than an API server, and API servers wait for etcd.
	kubeletWaits bool
}

// machineUpgrades lists the machines that are left to upgrade, in order.
func (u *Upgrades) machineUpgrades(rack *inventory.Rack) (all []machineUpgrade) {
	var etcdBehind, controlPlaneBehind bool
	for _, m := range rack.Machines {
		c := u.Machine(m)
		v := machineUpgrade{Machine: c, outdated: u.outdatedOn(rack, m, c.State)}
		if v.isDue(rack) && !c.State.InMaintenance() {
			all = append(all, v)
			etcdBehind, controlPlaneBehind = etcdBehind || v.etcd, controlPlaneBehind || v.node && c.State.IsControlPlane()
		}
	}
	for i := range all {
		v := &all[i]
		v.kubeletWaits = v.node && (etcdBehind || controlPlaneBehind && !v.State.IsControlPlane())
		v.wave = v.findWave()
		if v.wave == waveControlPlanes && plan.OnlyReadsEncrypted(v.State) && u.keyReadOnly(rack, v.Name) {
			v.wave = waveServices // Its second round waits for the others' first.
		}
	}
	slices.SortStableFunc(all, func(a, b machineUpgrade) int { return cmp.Compare(a.wave, b.wave) })
	return all
}

func (v machineUpgrade) findWave() int {
	switch {
	case v.State.HalfUpgraded && (v.etcd || !v.kubeletWaits):
		return waveUnfinished
	case v.etcd:
		return waveEtcd
	}
	return waveOf(v.State)
}

func (v machineUpgrade) isDue(rack *inventory.Rack) bool {
	return fleet.InService(rack, v.State) && (v.outdated != outdated{} || v.State.HalfUpgraded || v.State.Chore.Kind == inventory.ChoreUpgrade)
}

func (u *Upgrades) changesOf(rack *inventory.Rack, v machineUpgrade) (changes []string) {
	add := func(due bool, format string, args ...any) {
		if due {
			changes = append(changes, fmt.Sprintf(format, args...))
		}
	}
	add(v.agent && v.State.AgentVersion != u.Version, "agent %s → %s", v.State.AgentVersion, u.Version)
	add(v.agent && v.State.AgentVersion == u.Version, "agent → another build of %s", u.Version)
	if k := rack.Kubernetes; k != nil {
		path := u.EtcdPath(rack, v.State)
		add(len(path) > 0, "etcd %s → %s", v.State.EtcdVersion, strings.Join(path, " → "))
		add(v.node, "Kubernetes %s → %s", v.State.KubernetesVersion(), k.Version)
	}
	add(v.os, "Flatcar %s → %s, with a restart", v.State.Running.OS, rack.OS.Version)
	drift := u.Store.Drift(rack, v.Machine.Machine, v.State)
	if v.system == "" {
		drift = drift.Kubeadm()
	}
	fields := collect.Filter(drift.Fields(), func(field string) bool { return !slices.Contains(drift.Reinstall().Fields(), field) })
	add(v.settings() != "", "%s, with %s", inventory.ListFields(fields), v.settings().Text())
	add(v.proxy, "kube-proxy's settings, for the cluster")
	add(v.upload, "kubeadm's ConfigMaps, for the cluster")
	add(len(changes) == 0 && v.images, "a download of the platform's images")
	add(len(changes) == 0, "a check of its health")
	return changes
}

func (u *Upgrades) pending(rack *inventory.Rack) []inventory.UpgradeItem {
	items := []inventory.UpgradeItem{}
	for _, v := range u.machineUpgrades(rack) {
		items = append(items, inventory.UpgradeItem{Machine: v.Name, Changes: u.changesOf(rack, v)})
	}
	if u.platformDue(rack) {
		items = append(items, inventory.UpgradeItem{Changes: u.platformChanges(rack)})
	}
	return items
}

// unresolved lists what keeps machines from matching the rack file, and will after an upgrade too.
func (u *Upgrades) unresolved(rack *inventory.Rack) (items []inventory.UpgradeItem) {
	for _, m := range u.Store.Machines() {
		view, listed := u.Store.View(m.Name)
		status := view.Status
		if !listed || status.Phase == inventory.PhaseRetired {
			continue
		}
		var differences []string
		if status.Dropped {
			differences = append(differences, "dropped from the rack file, so it is not upgraded; list it again, or remove it")
		}
		if len(status.Reinstall) > 0 {
			differences = append(differences, "drift, until `pilotlight replace --drifted` reinstalls it: "+strings.Join(status.Reinstall, ", "))
		}
		if status.Unconfigured != "" {
			reason, _, _ := strings.Cut(status.Unconfigured, "\n") // Read-only callers may not see a program's output.
			differences = append(differences, "not applied: "+reason)
		}
		switch v := (machineUpgrade{Machine: u.Machine(m)}); {
		case !fleet.InService(rack, v.State):
			differences = append(differences, "not in service yet")
		case v.State.InMaintenance():
			if v.outdated = u.outdatedOn(rack, m, v.State); v.isDue(rack) {
				differences = append(differences, "left out while it is in maintenance: "+strings.Join(u.changesOf(rack, v), "; "))
			}
		case status.Stale != "":
			differences = append(differences, "what it runs is not confirmed: "+status.Message)
		}
		if len(differences) > 0 {
			items = append(items, inventory.UpgradeItem{Machine: m.Name, Changes: differences})
		}
	}
	if away := u.nodesInMaintenance(rack); len(away) > 0 && u.ControllersOutdated(rack) {
		waits := "the platform is not upgraded while a Node is in maintenance: " + strings.Join(away, ", ")
		items = append(items, inventory.UpgradeItem{Changes: []string{waits}})
	}
	return items
}

// Plan says what an upgrade would do, and what would keep it from starting. It changes nothing.
func (u *Upgrades) Plan(ctx context.Context) inventory.UpgradePlan {
	plan, _ := u.plan(ctx, u.Store.Rack(), false)
	return plan
}

// plan also returns the workloads that are unready now. With force, no drain blocks it.
func (u *Upgrades) plan(ctx context.Context, rack *inventory.Rack, force bool) (plan inventory.UpgradePlan, tolerated []string) {
	plan = inventory.UpgradePlan{Target: u.Target(rack), Pending: u.pending(rack), Unresolved: u.unresolved(rack)}
	if len(plan.Pending) == 0 {
		return plan, nil
	}
	block := func(err error) {
		if err != nil && !slices.Contains(plan.Blockers, err.Error()) {
			plan.Blockers = append(plan.Blockers, err.Error())
		}
	}
	block(u.checkNoReboot())
	block(u.checkUpgradeCanSkip(rack))
	block(u.Store.CheckSkew())
	block(u.checkDroppedSkew(rack))
	upgrades := u.machineUpgrades(rack)
	for _, v := range upgrades {
		_, agentErr := u.Assets.Agent(v.Arch)
		_, err := u.downloads(rack, v.Machine, v.outdated)
		if err == nil && v.system != "" {
			_, err = u.checkSystem(rack, v.Machine, v.outdated)
		}
		block(cmp.Or(agentErr, err))
	}
	view := u.View(ctx, rack)
	tolerated, unready, err := u.unreadyWorkloads(ctx, view, nil)
	block(err)
	// While the API is down, the health gate checks this before the charts are upgraded.
	if view.Unreachable == nil && u.ChartsOutdated(rack) {
		block(u.platform.CheckUpgrade(ctx, rack))
	}
	block(u.CheckRack(ctx, view, tolerated, nil))
	drained := collect.Filter(upgrades, func(v machineUpgrade) bool { return v.restarts() && u.canDrain(view, v.Machine) })
	drains, err := forecastDrains(ctx, view, collect.Map(drained, func(v machineUpgrade) string { return v.Name }), force)
	block(err)
	plan.Blockers = append(plan.Blockers, drains.Blockers...)
	plan.Warnings = slices.Concat(unready, drains.Warnings, u.outageWarnings(rack, upgrades), u.Warnings(rack))
	return plan, tolerated
}

func (u *Upgrades) outageWarnings(rack *inventory.Rack, upgrades []machineUpgrade) (warnings []string) {
	for _, v := range upgrades {
		stops := stoppage{apiServer: v.restarts() || v.etcd || v.kubeadm != "", etcd: v.restarts() || v.etcd, balancer: v.reboots()}
		if v.os && inventory.Older(rack.OS.Version, v.State.Running.OS) {
			warnings = append(warnings, v.Name+" goes back to an older Flatcar")
		}
		if reason := u.outageWithout(rack, v.Machine, stops); reason != "" {
			warnings = append(warnings, fmt.Sprintf("the Kubernetes API is down for a while as %s is upgraded, since %s", v.Name, reason))
		}
	}
	return warnings
}

// checkDroppedSkew blocks an upgrade that would leave a Node that was dropped from the rack file on another minor version.
func (u *Upgrades) checkDroppedSkew(rack *inventory.Rack) error {
	for _, m := range u.Store.Dropped() {
		state := u.Store.State(m.Name)
		if state.InCluster && rack.Kubernetes != nil && !inventory.SameMinor(state.KubernetesVersion(), rack.Kubernetes.Version) {
			return fmt.Errorf("%s would stay on Kubernetes %s, since it was dropped from the rack file; list it again, "+
				"or run `pilotlight remove %[1]s`",
				m.Name, state.KubernetesVersion())
		}
	}
	return nil
}

// Status returns the latest upgrade, and what is left to do.
func (u *Upgrades) Status() inventory.UpgradeStatus {
	rack := u.Store.Rack()
	return inventory.UpgradeStatus{UpgradeRecord: u.Store.Upgrade(), Pending: u.pending(rack), Unresolved: u.unresolved(rack)}
}
