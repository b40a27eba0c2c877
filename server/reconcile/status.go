package reconcile

import (
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// StatusBoard assembles the rack's status from what the last pass and the other parts have seen.
type StatusBoard struct {
	store     *store.Store
	assets    *mirror.Mirror
	log       *slog.Logger
	platform  *PlatformPusher
	snapshots *SnapshotKeeper
	failures  *failures

	// mu guards the results of the last pass. It is taken before the mu of platform or snapshots, never after.
	mu            sync.Mutex
	clusterStatus inventory.ClusterStatus
	warnings      []string
	unrestorable  bool
}

// Get returns what the last pass saw. Every open stream calls it each second.
func (b *StatusBoard) Get() inventory.RackStatus {
	rack := b.store.Rack()
	status := inventory.RackStatus{Name: rack.Name, Assets: b.assets.Status(rack), Silent: b.store.Silent(), Notices: b.failures.notices()}
	upgrade, err := b.store.Upgrade()
	if err != nil {
		status.Notices = append(status.Notices, "cannot read the upgrade's record: "+err.Error())
	}
	status.Upgrade = upgrade.State
	switch upgrade.State {
	case inventory.UpgradeHalted:
		status.Notices = append(status.Notices, "the upgrade has halted: "+upgrade.Reason)
	case inventory.UpgradeRunning, inventory.UpgradePaused:
		status.Notices = append(status.Notices, fmt.Sprintf("an upgrade is %s; see `pilotlight upgrade status`", upgrade.State))
	}

	b.mu.Lock()
	defer b.mu.Unlock()
	status.Snapshot, err = b.snapshots.state()
	if err != nil {
		status.Notices = append(status.Notices, "the last snapshot of etcd failed: "+err.Error())
	}
	status.Notices = append(status.Notices, b.warnings...)
	status.Unrestorable = b.unrestorable
	if rack.Kubernetes != nil {
		platform, pushed := b.platform.state()
		status.Cluster, status.Platform = new(b.clusterStatus), &platform
		// The Packages are as they were when the API last answered.
		if !status.Cluster.Ready && status.Platform.Deployed {
			status.Platform = &inventory.PlatformStatus{Message: "unknown until the Kubernetes API answers"}
		}
		// Otherwise, a client that applies a rack and then waits would see the previous rack as deployed.
		status.Platform.Deployed = status.Platform.Deployed && samePlatform(pushed, rack)
	}
	return status
}

func (b *StatusBoard) setCluster(status inventory.ClusterStatus) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if status.Ready != b.clusterStatus.Ready {
		b.log.Info(status.Message, "component", "cluster")
	}
	b.clusterStatus = status
}

// clusterWarnings lists what is wrong with the cluster but stops nothing today.
func clusterWarnings(db *store.Store, rack *inventory.Rack) (warnings []string) {
	if rack.Kubernetes == nil {
		return nil
	}
	for _, err := range []error{checkRestorable(db, rack), rack.Kubernetes.EndedWarning(time.Now()), checkContainerd(db, rack)} {
		if err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	return warnings
}

// updateWarnings caches the warnings, because the status is read too often to look at every machine.
func (b *StatusBoard) updateWarnings(rack *inventory.Rack) {
	warnings, unrestorable := clusterWarnings(b.store, rack), checkRestorable(b.store, rack) != nil
	b.mu.Lock()
	defer b.mu.Unlock()
	b.warnings, b.unrestorable = warnings, unrestorable
}

// checkRestorable names the first etcd member that could not restore a snapshot.
func checkRestorable(db *store.Store, rack *inventory.Rack) error {
	for _, m := range rack.Machines {
		if state := db.State(m.Name); state.Running.RestoreError != "" && lifecycle.HoldsEtcd(rack.Topology(), state) {
			return fmt.Errorf("a snapshot of etcd could not be restored, since %s has no etcdutl that works: %s", m.Name,
				state.Running.RestoreError)
		}
	}
	return nil
}

// checkContainerd checks the versions that Nodes report. It skips Nodes that await an OS update, which brings another containerd.
func checkContainerd(db *store.Store, rack *inventory.Rack) error {
	nodes := map[string]int{} // by version
	for _, m := range rack.Machines {
		if state := db.State(m.Name); state.Has(inventory.DutyNode) && state.Running.OS == rack.OS.Version {
			nodes[state.Running.Containerd]++
		}
	}
	for _, version := range slices.Sorted(maps.Keys(nodes)) {
		if err := rack.Kubernetes.ContainerdWarning(version); err != nil {
			return fmt.Errorf("on %d of the Nodes, %w", nodes[version], err)
		}
	}
	return nil
}
