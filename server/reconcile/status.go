package reconcile

import (
	"cmp"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
)

// Status returns what the last pass saw. It is asked for every second while a stream is open, so it looks at no machine.
func (l *Loop) Status() inventory.RackStatus {
	rack, p := l.Store.Rack(), l.latest.Load()
	status := inventory.RackStatus{Name: rack.Name, Silent: l.Store.Silent(), Notices: l.Failures.Notices(), Unrestorable: p.unrestorable}
	upgrade := l.Store.Upgrade()
	status.Upgrade = upgrade.State
	switch upgrade.State {
	case inventory.UpgradeHalted:
		status.Notices = append(status.Notices, "the upgrade has halted: "+upgrade.Reason)
	case inventory.UpgradeRunning, inventory.UpgradePaused:
		status.Notices = append(status.Notices, fmt.Sprintf("an upgrade is %s; see `pilotlight upgrade status`", upgrade.State))
	}
	reboot := l.Store.Reboot()
	status.Reboot = reboot.State
	switch reboot.State {
	case inventory.UpgradeHalted:
		status.Notices = append(status.Notices,
			"the reboot has halted: "+reboot.Reason+"; `pilotlight reboot --resume` carries on, and `--pause` leaves it at that")
	case inventory.UpgradeRunning:
		status.Notices = append(status.Notices, "machines are being rebooted; see `pilotlight reboot --status`")
	}
	var err error
	if status.Snapshot, err = l.upkeep.Snapshots.Latest(); err != nil {
		status.Notices = append(status.Notices, "the last snapshot of etcd failed: "+err.Error())
	}
	status.Notices = append(status.Notices, p.warnings...)
	if rack.Kubernetes != nil {
		status.Cluster, status.Platform = new(p.cluster), new(l.platform.Status(rack))
		status.Cluster.Message = cmp.Or(p.cluster.Message, "the Kubernetes API has not been checked yet")
		// The Packages are as they were when the API last answered.
		if !p.cluster.Ready && (status.Platform.Deployed || len(status.Platform.Packages) > 0) {
			status.Platform = &inventory.PlatformStatus{Message: "unknown until the Kubernetes API answers"}
		}
	}
	return status
}
