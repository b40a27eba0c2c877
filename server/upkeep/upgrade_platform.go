package upkeep

import (
	"cmp"
	"context"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// platformDue is false while a Node is in maintenance, since the platform's pods could not be replaced there.
func (u *Upgrades) platformDue(rack *inventory.Rack) bool {
	return u.ControllersOutdated(rack) && len(u.nodesInMaintenance(rack)) == 0
}

// platformChanges is the cluster's line of an upgrade's plan.
func (u *Upgrades) platformChanges(rack *inventory.Rack) []string {
	changes := []string{"the platform's controllers → " + u.Version}
	if u.ChartsOutdated(rack) {
		changes = append(changes, u.platform.Changes(rack)...)
	}
	return changes
}

// platformGate runs once every machine is upgraded. It checks that the charts can be
// upgraded and, afterwards, that they are applied.
func (u *Upgrades) platformGate(ctx context.Context, rack *inventory.Rack) error {
	if u.ChartsOutdated(rack) {
		return u.platform.CheckUpgrade(ctx, rack) // The push may be failing, over values that only the new charts know.
	}
	return u.platform.CheckApplied(ctx, rack)
}

func (u *Upgrades) pullImagesStep(_ context.Context, j job) (none protocol.Step, err error) {
	images, err := u.platform.Images(j.Rack)
	if err != nil {
		return none, err
	}
	digest := u.pullDigest(j.Rack, j.State)
	own, err := u.Assets.OwnImage()
	if err != nil {
		return none, fmt.Errorf("cannot make the controllers' image: %w", err)
	}
	step := protocol.Step{Kind: protocol.Prepare, Prepare: protocol.PrepareStep{Images: append(images, own)}}
	return step, u.Store.SetPlatformPull(j.Name, store.PlatformPull{Digest: digest})
}

func (u *Upgrades) recordImagesPulled(_ context.Context, j job) error {
	// What counts is the list that the agent was sent, since the rack may have changed meanwhile.
	pull, err := u.Store.PlatformPull(j.Name)
	if err := cmp.Or(j.stepResult(), err); err != nil {
		return err
	}
	pull.Done = true
	return u.Store.SetPlatformPull(j.Name, pull)
}

// replaceControllers has the next push use the daemon's own image and charts.
func (u *Upgrades) replaceControllers(rack *inventory.Rack, upgrade inventory.UpgradeRecord) error {
	image, err := u.Assets.OwnImage()
	if err != nil {
		return u.setState(inventory.UpgradeHalted, "cannot make the controllers' image: "+err.Error())
	}
	defer u.Schedule.Push.Send()
	return ignoreInterrupted(u.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.ControllerImage, record.ControllerBuild = image, u.Target(rack).Build
		return u.checkRunning(upgrade)
	}))
}
