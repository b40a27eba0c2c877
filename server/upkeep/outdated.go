package upkeep

import (
	"crypto/sha256"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// nextEtcd returns the version that the machine's member can be given by itself now, if any.
func (u *Upgrades) nextEtcd(rack *inventory.Rack, state lifecycle.State) string {
	if rack.Kubernetes == nil || !lifecycle.HoldsEtcd(rack.Topology(), state) {
		return ""
	}
	running := collect.Map(rack.Machines, func(m inventory.Machine) string { return u.Store.State(m.Name).EtcdVersion })
	return lifecycle.NextEtcd(rack.Kubernetes, state, u.Assets.EtcdVersion(rack), running)
}

// lacksPlatformImages reports whether a Node has yet to pull what the daemon's charts will run.
func (u *Upgrades) lacksPlatformImages(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) bool {
	if !state.InCluster || !u.ChartsOutdated(rack) {
		return false
	}
	pull, err := u.Store.PlatformPull(m.Name)
	return err != nil || !pull.Done || pull.Digest != u.pullDigest(rack, state)
}

// pullDigest changes with the daemon, with the charts' images and with a reinstall of the machine.
func (u *Upgrades) pullDigest(rack *inventory.Rack, state lifecycle.State) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, u.Target(rack).Build, state.AgentKey, u.Assets.ChartImages())))
}

// outdated says which parts of a machine differ from what the rack file and the daemon call for.
type outdated struct {
	agent, etcd, node, os, images bool
	// system and kubeadm are the costs of its changed settings, if it has any.
	system, kubeadm inventory.Cost
	// proxy and upload are true of the control plane that is to update kube-proxy's ConfigMap, and kubeadm's.
	proxy, upload bool
}

func (o outdated) settings() inventory.Cost { return o.system.Max(o.kubeadm) }

// reboots reports whether the machine reboots, for a new release or for its settings.
func (o outdated) reboots() bool { return o.os || o.settings() == inventory.CostReboot }

// restarts reports whether the upgrade disturbs the Node's pods.
func (o outdated) restarts() bool { return o.node || o.reboots() }

func (u *Upgrades) outdatedOn(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) (due outdated) {
	build, _ := u.Assets.Agent(m.Arch)
	due.agent = state.Running.Agent != build.SHA256
	due.os = state.Running.OS != rack.OS.Version && state.Running.OS != ""
	if k := rack.Kubernetes; k != nil {
		due.etcd = u.nextEtcd(rack, state) != ""
		due.node = state.InCluster && inventory.Older(state.KubernetesVersion(), k.Version)
		due.images = u.lacksPlatformImages(rack, m, state)
	}
	drift := u.Store.Drift(rack, m, state)
	// What needs no restart does not wait for an upgrade.
	if cost := drift.System().Cost(); cost.Exceeds(inventory.CostNone) {
		due.system = cost
	}
	if state.InCluster && rack.Kubernetes != nil {
		due.kubeadm = drift.Kubeadm().Cost()
	}
	if state.IsControlPlane() {
		due.proxy, due.upload = u.uploads(rack, m.Name)
	}
	return due
}
