package reconcile

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"runtime"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// versions compares what the machines and the cluster run with what the rack file and the daemon call for.
type versions struct {
	store  *store.Store
	assets *mirror.Mirror
}

// etcdPath lists the versions that the machine's member has yet to run.
func (v *versions) etcdPath(rack *inventory.Rack, state lifecycle.State) []string {
	if rack.Kubernetes == nil || !lifecycle.HoldsEtcd(rack.Topology(), state) {
		return nil
	}
	return rack.Kubernetes.EtcdPath(state.EtcdVersion, v.assets.EtcdVersion(rack))
}

// nextEtcd returns the version that the machine's member can be given by itself now, if any.
func (v *versions) nextEtcd(rack *inventory.Rack, state lifecycle.State) string {
	if rack.Kubernetes == nil || !lifecycle.HoldsEtcd(rack.Topology(), state) {
		return ""
	}
	var running []string
	for _, m := range rack.Machines {
		running = append(running, v.store.State(m.Name).EtcdVersion)
	}
	return lifecycle.NextEtcd(rack.Kubernetes, state, v.assets.EtcdVersion(rack), running)
}

// etcdutlImage names an image whose etcdutl suits the machine's current or future etcd member.
func (v *versions) etcdutlImage(rack *inventory.Rack, state lifecycle.State) string {
	k, target := rack.Kubernetes, v.assets.EtcdVersion(rack)
	runs := state.EtcdVersion
	if runs == "" {
		// The member has not answered since an earlier release built it, and so has that release's version.
		record, _ := v.store.Cluster()
		runs = k.At(cmp.Or(state.KubernetesVersion(), record.Kubernetes, k.Version)).OldestEtcd()
	}
	through, _ := k.EtcdStepping()
	for _, version := range []string{target, through} {
		if inventory.SameMinor(version, runs) && v.assets.RequireEtcd(rack, version) == nil {
			return k.EtcdImage(version)
		}
	}
	return k.EtcdImage(runs) // The machine may still have the image that it runs.
}

// chartsOutdated reports whether an upgrade would take the cluster to the daemon's own charts.
func (v *versions) chartsOutdated(rack *inventory.Rack) bool {
	return rack.Kubernetes != nil && rack.Platform.Chart == nil && v.controllersOutdated(rack)
}

// lacksPlatformImages reports whether a Node has yet to pull what the daemon's charts will run.
func (v *versions) lacksPlatformImages(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) bool {
	if !state.InCluster || !v.chartsOutdated(rack) {
		return false
	}
	pull, err := v.store.PlatformPull(m.Name)
	return err != nil || !pull.Done || pull.Digest != v.pullDigest(rack, state)
}

// pullDigest changes with the daemon, with the charts' images and with a reinstall of the machine.
func (v *versions) pullDigest(rack *inventory.Rack, state lifecycle.State) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, v.target(rack).Build, state.AgentKey, v.assets.ChartImages())))
}

// outdated says which parts of a machine differ from what the rack file and the daemon call for.
type outdated struct{ agent, etcd, node, os, images bool }

func (v *versions) outdatedOn(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) (a outdated) {
	build, _ := v.assets.Agent(m.Arch)
	a.agent = state.Running.Agent != build.SHA256
	a.os = state.Running.OS != rack.OS.Version && state.Running.OS != ""
	if k := rack.Kubernetes; k != nil {
		a.etcd = v.nextEtcd(rack, state) != ""
		a.node = state.InCluster && inventory.Older(state.KubernetesVersion(), k.Version)
		a.images = v.lacksPlatformImages(rack, m, state)
	}
	return a
}

func (v *versions) target(rack *inventory.Rack) (target inventory.UpgradeTarget) {
	build, _ := v.assets.Agent(inventory.Arch(runtime.GOARCH))
	target.OS, target.Build = rack.OS.Version, build.SHA256
	if rack.Kubernetes != nil {
		target.Kubernetes = rack.Kubernetes.Version
	}
	return target
}

// controllersOutdated reports whether the cluster's controllers are of another build than the daemon.
func (v *versions) controllersOutdated(rack *inventory.Rack) bool {
	record, err := v.store.Cluster()
	return err == nil && record.Initialised() && record.ControllerBuild != v.target(rack).Build
}
