package reconcile

import (
	"context"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/platform/helm"
)

// Only the daemon that built the cluster or last upgraded it pushes its own charts. Any other
// pushes the charts that the cluster has, so that starting it changes no version and restarts no pod.

// chartsToPush returns the charts that the cluster has, or the zero value if the daemon's own are to be pushed.
func (p *PlatformPusher) chartsToPush(
	ctx context.Context, rack *inventory.Rack, api *rest.Config, record lifecycle.Cluster,
) (own inventory.PlatformCharts, err error) {
	if record.ControllerBuild == p.versions.target(rack).Build {
		return own, nil
	}
	if err := p.recordCharts(ctx, rack, api); err != nil {
		return own, err
	}
	return p.store.PlatformCharts()
}

// recordCharts copies the cluster's charts to the store, for the times when the API does not answer.
// This also corrects a database that was restored, or that has no record.
func (p *PlatformPusher) recordCharts(ctx context.Context, rack *inventory.Rack, api *rest.Config) error {
	deployed, err := helm.DeployedCharts(ctx, api)
	if err == nil && !deployed.IsZero() {
		err = p.store.SetPlatformCharts(deployed)
	}
	if err != nil {
		return fmt.Errorf("record the cluster's charts: %w", err)
	}
	if p.fetcher.mirrorRecordedCharts(rack) {
		signal(p.fetcher.syncDue)
	}
	return nil
}
