package fleet

import (
	"cmp"
	"runtime"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// These compare what the machines and the cluster run with what the rack file and the daemon call for.

// EtcdPath lists the versions that the machine's member has yet to run.
func (f *Fleet) EtcdPath(rack *inventory.Rack, state lifecycle.State) []string {
	if rack.Kubernetes == nil || !lifecycle.HoldsEtcd(rack.Topology(), state) {
		return nil
	}
	return rack.Kubernetes.EtcdPath(state.EtcdVersion, f.Assets.EtcdVersion(rack))
}

// EtcdutlImage names an image whose etcdutl suits the machine's current or future etcd member.
func (f *Fleet) EtcdutlImage(rack *inventory.Rack, state lifecycle.State) string {
	k, target := rack.Kubernetes, f.Assets.EtcdVersion(rack)
	runs := state.EtcdVersion
	if runs == "" {
		// The member has not answered since an earlier release built it, and so has that release's version.
		runs = k.At(cmp.Or(state.KubernetesVersion(), f.Store.Cluster().Kubernetes, k.Version)).OldestEtcd()
	}
	through, _ := k.EtcdStepping()
	for _, version := range []string{target, through} {
		if inventory.SameMinor(version, runs) && f.Assets.RequireEtcd(rack, version) == nil {
			return k.EtcdImage(version)
		}
	}
	return k.EtcdImage(runs) // The machine may still have the image that it runs.
}

// ChartsOutdated reports whether an upgrade would take the cluster to the daemon's own charts.
func (f *Fleet) ChartsOutdated(rack *inventory.Rack) bool {
	return rack.Kubernetes != nil && rack.Platform.Chart == nil && f.ControllersOutdated(rack)
}

// Target returns the versions that an upgrade takes the rack to.
func (f *Fleet) Target(rack *inventory.Rack) (target inventory.UpgradeTarget) {
	build, _ := f.Assets.Agent(inventory.Arch(runtime.GOARCH))
	target.OS, target.Build, target.Settings = rack.OS.Version, build.SHA256, f.Store.SettingsRevision()
	if rack.Kubernetes != nil {
		target.Kubernetes = rack.Kubernetes.Version
	}
	return target
}

// ControllersOutdated reports whether the cluster's controllers are of another build than the daemon.
func (f *Fleet) ControllersOutdated(rack *inventory.Rack) bool {
	record := f.Store.Cluster()
	return record.Initialised() && record.ControllerBuild != f.Target(rack).Build
}

// KubeadmImages lists the images of a Kubernetes release that a Node may have to run, apart from etcd.
func KubeadmImages(rack *inventory.Rack, state lifecycle.State, version string) []string {
	k := rack.Kubernetes.At(version)
	if !state.Has(inventory.DutyControlPlane) {
		return k.NodeImages()
	}
	return k.Images()
}

// StacksEtcd reports whether the machine was installed as a control plane that runs etcd too.
func StacksEtcd(rack *inventory.Rack, state lifecycle.State) bool {
	return state.Has(inventory.DutyControlPlane) && len(rack.Topology().Etcd) == 0
}
