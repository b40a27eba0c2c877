package reconcile

import (
	"context"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/helm"
)

// platformChanges is the cluster's line of an upgrade's plan.
func (p *UpgradePlanner) platformChanges(rack *inventory.Rack) []string {
	changes := []string{"the platform's controllers → " + p.Version}
	if !p.versions.chartsOutdated(rack) {
		return changes
	}
	recorded, err := p.store.PlatformCharts()
	if err != nil || recorded.IsZero() {
		return append(changes, "the charts → those of "+p.Version)
	}
	return append(changes, helm.ChartChanges(rack, recorded)...)
}

// platformBlocker says why an upgrade could not take the cluster to the daemon's charts.
func (p *UpgradePlanner) platformBlocker(ctx context.Context, view *clusterView) error {
	if view.unreachable != nil {
		return nil // The health gate checks again before the charts are upgraded.
	}
	api, err := view.cluster.API()
	if err != nil {
		return err
	}
	return p.checkChartUpgrade(ctx, view.rack, api)
}

func (p *UpgradePlanner) checkChartUpgrade(ctx context.Context, rack *inventory.Rack, api *rest.Config) error {
	if !p.versions.chartsOutdated(rack) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if err := helm.CheckChartUpgrade(ctx, api, rack); err != nil {
		return err
	}
	_, err := p.assets.RequireCharts(rack, helm.UpgradeCharts(rack))
	return err
}

// platformGate runs once every machine is upgraded. It checks that the charts can be
// upgraded and, afterwards, that they are applied.
func (u *Upkeep) platformGate(ctx context.Context, view *clusterView) error {
	switch {
	case u.versions.chartsOutdated(view.rack):
		// The push may be failing, over values that only the new charts know.
		return u.planner.platformBlocker(ctx, view)
	case !u.platform.hasPushed(view.rack):
		return errors.New("the platform has not been pushed yet")
	case view.rack.Platform.Chart != nil:
		return nil
	}
	api, err := view.cluster.API()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return helm.CheckPackagesApplied(ctx, api)
}

// platformImagesStage puts the images on a Node before any pod needs them, since the pod network cannot wait for a download.
func (u *Upkeep) platformImagesStage() stage {
	return stage{
		name: "pulling the platform's images", timeout: stepTimeout, run: u.pullPlatformImages,
		applies: func(j job) bool { return u.versions.lacksPlatformImages(j.rack, j.Machine, j.state) },
	}
}

func (u *Upkeep) pullPlatformImages(_ context.Context, j job) error {
	err := j.step(func() (none protocol.Step, err error) {
		images, err := u.assets.RequireCharts(j.rack, helm.UpgradeCharts(j.rack))
		if err != nil {
			return none, err
		}
		digest := u.versions.pullDigest(j.rack, j.state)
		own, err := u.assets.OwnImage()
		if err != nil {
			return none, fmt.Errorf("cannot make the controllers' image: %w", err)
		}
		step := protocol.Step{Kind: protocol.Prepare, Prepare: protocol.PrepareStep{Images: append(images, own)}}
		return step, u.store.SetPlatformPull(j.Name, store.PlatformPull{Digest: digest})
	})
	if err != nil {
		return err
	}
	// What counts is the list that the agent was sent, since the rack may have changed meanwhile.
	pull, err := u.store.PlatformPull(j.Name)
	if err != nil {
		return err
	}
	pull.Done = true
	return u.store.SetPlatformPull(j.Name, pull)
}
