package push

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Only the daemon that built the cluster or last upgraded it pushes its own charts. Any other
// pushes the charts that the cluster has, so that starting it changes no version and restarts no pod.

// chartsToPush returns the charts that the cluster has, or the zero value if the daemon's own are to be pushed.
func (p *Pusher) chartsToPush(
	ctx context.Context, rack *inventory.Rack, api *rest.Config, record lifecycle.Cluster,
) (own inventory.PlatformCharts, err error) {
	if record.ControllerBuild == p.Target(rack).Build {
		return own, nil
	}
	if err := p.recordCharts(ctx, rack, api); err != nil {
		return own, err
	}
	return p.Store.PlatformCharts()
}

// recordCharts copies the cluster's charts to the store, for the times when the API does not answer.
// This also corrects a database that was restored, or that has no record.
func (p *Pusher) recordCharts(ctx context.Context, rack *inventory.Rack, api *rest.Config) error {
	deployed, err := helm.DeployedCharts(ctx, api)
	if err == nil && !deployed.IsZero() {
		err = p.Store.SetPlatformCharts(deployed)
	}
	if err != nil {
		return fmt.Errorf("record the cluster's charts: %w", err)
	}
	if p.MirrorRecordedCharts(rack) {
		p.Schedule.Fetch.Send()
	}
	return nil
}

// Changes lists what an upgrade to the daemon's own charts would change.
func (p *Pusher) Changes(rack *inventory.Rack) []string {
	recorded, err := p.Store.PlatformCharts()
	if err != nil || recorded.IsZero() {
		return []string{"the charts → those of " + p.Version}
	}
	return helm.ChartChanges(rack, recorded)
}

// Images lists what the daemon's own charts run, or says which chart or image is missing.
func (p *Pusher) Images(rack *inventory.Rack) ([]string, error) {
	return p.Mirror.RequireCharts(rack, helm.UpgradeCharts(rack))
}

// CheckUpgrade says why the cluster could not be taken to the daemon's own charts.
func (p *Pusher) CheckUpgrade(ctx context.Context, rack *inventory.Rack) error {
	api, err := p.Cluster.API()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	if err := helm.CheckChartUpgrade(ctx, api, rack); err != nil {
		return err
	}
	_, err = p.Images(rack)
	return err
}

// CheckApplied returns nil once the rack's platform is pushed, and the Package operator has applied it.
func (p *Pusher) CheckApplied(ctx context.Context, rack *inventory.Rack) error {
	if !p.hasPushed(rack) {
		return ErrPushDue
	}
	api, err := p.Cluster.API()
	if err != nil || rack.Platform.Chart != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	return packages.CheckApplied(ctx, api)
}
