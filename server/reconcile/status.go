package reconcile

import (
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
)

// Status returns what the last pass saw. Every open stream calls it each second.
func (l *Loop) Status() inventory.RackStatus {
	rack := l.store.Rack()
	status := inventory.RackStatus{Name: rack.Name, Assets: l.assets.Status(rack), Silent: l.store.Silent(), Notices: l.failures.notices()}
	upgrade, err := l.store.Upgrade()
	if err != nil {
		status.Notices = append(status.Notices, "cannot read the upgrade's record: "+err.Error())
	}
	switch status.Upgrade = upgrade.State; upgrade.State {
	case inventory.UpgradeHalted:
		status.Notices = append(status.Notices, "the upgrade has halted: "+upgrade.Reason)
	case inventory.UpgradeRunning, inventory.UpgradePaused:
		status.Notices = append(status.Notices, fmt.Sprintf("an upgrade is %s; see `pilotlight upgrade status`", upgrade.State))
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	if status.Snapshot = l.latestSnapshot; l.snapshotTrouble != nil {
		status.Notices = append(status.Notices, "the last snapshot of etcd failed: "+l.snapshotTrouble.Error())
	}
	status.Notices = append(status.Notices, l.warnings...)
	status.Unrestorable = l.unrestorable
	if rack.Kubernetes != nil {
		status.Cluster, status.Platform = new(l.clusterStatus), new(l.platformStatus)
		// The Packages are as they were when the API last answered.
		if !status.Cluster.Ready && status.Platform.Deployed {
			status.Platform = &inventory.PlatformStatus{Message: "unknown until the Kubernetes API answers"}
		}
		// Or whoever applies a rack and then waits would be told of the one before.
		status.Platform.Deployed = status.Platform.Deployed && samePlatform(l.pushed, rack)
	}
	return status
}

func (l *Loop) setCluster(status inventory.ClusterStatus) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if status.Ready != l.clusterStatus.Ready {
		l.log.Info(status.Message, "component", "cluster")
	}
	l.clusterStatus = status
}

func (l *Loop) setPlatform(status inventory.PlatformStatus) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.platformStatus = status
}
