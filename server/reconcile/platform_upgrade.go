package reconcile

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"

	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/helm"
)

// chartsDue reports whether an upgrade would take the cluster to the daemon's own charts.
func (l *Loop) chartsDue(rack *inventory.Rack) bool {
	return rack.Kubernetes != nil && rack.Platform.Chart == nil && l.controllersDue(rack)
}

// platformChanges is the cluster's line of an upgrade's plan.
func (l *Loop) platformChanges(rack *inventory.Rack) []string {
	changes := []string{"the platform's controllers → " + l.Version}
	if !l.chartsDue(rack) {
		return changes
	}
	recorded, err := l.store.PlatformCharts()
	if err != nil || recorded.IsZero() {
		return append(changes, "the charts → those of "+l.Version)
	}
	return append(changes, helm.ChartChanges(rack, recorded)...)
}

// platformBlocker says why an upgrade could not take the cluster to the daemon's charts.
func (l *Loop) platformBlocker(ctx context.Context, o *outlook) error {
	if o.unreachable != nil {
		return nil // The gate asks again before the charts move.
	}
	api, err := o.cluster.API()
	if err != nil {
		return err
	}
	return l.checkChartUpgrade(ctx, o.rack, api)
}

func (l *Loop) checkChartUpgrade(ctx context.Context, rack *inventory.Rack, api *rest.Config) error {
	if !l.chartsDue(rack) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if err := helm.CheckChartUpgrade(ctx, api, rack); err != nil {
		return err
	}
	_, err := l.assets.RequireCharts(rack, helm.UpgradeCharts(rack))
	return err
}

// platformGate is asked once every machine is done: first whether the platform may move, and then whether it has.
func (l *Loop) platformGate(ctx context.Context, o *outlook) error {
	switch {
	case l.chartsDue(o.rack):
		// The push may be failing, over values that only the new charts know.
		return l.platformBlocker(ctx, o)
	case !l.hasPushed(o.rack):
		return errors.New("the platform has not been pushed yet")
	case o.rack.Platform.Chart != nil:
		return nil
	}
	api, err := o.cluster.API()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return helm.CheckPackagesApplied(ctx, api)
}

// lacksPlatformImages reports whether a Node has yet to pull what the daemon's charts will run.
func (l *Loop) lacksPlatformImages(rack *inventory.Rack, m inventory.Machine, state lifecycle.State) bool {
	if !state.InCluster || !l.chartsDue(rack) {
		return false
	}
	pull, err := l.store.PlatformPull(m.Name)
	return err != nil || !pull.Done || pull.Digest != l.pullDigest(rack, state)
}

// pullDigest changes with the daemon, with the charts' images and with a reinstall of the machine.
func (l *Loop) pullDigest(rack *inventory.Rack, state lifecycle.State) string {
	return fmt.Sprintf("%.8x", sha256.Sum256(fmt.Appendln(nil, l.target(rack).Build, state.AgentKey, l.assets.ChartImages())))
}

// platformImagesStage puts the images on a Node before any pod needs them, since the pod network cannot wait for a download.
func (l *Loop) platformImagesStage() stage {
	return stage{
		name: "pulling the platform's images", patience: forAStep, run: l.pullPlatformImages,
		applies: func(j job) bool { return l.lacksPlatformImages(j.rack, j.Machine, j.state) },
	}
}

func (l *Loop) pullPlatformImages(_ context.Context, j job) error {
	err := j.step(func() (none protocol.Step, err error) {
		images, err := l.assets.RequireCharts(j.rack, helm.UpgradeCharts(j.rack))
		if err != nil {
			return none, err
		}
		digest := l.pullDigest(j.rack, j.state)
		own, err := l.assets.OwnImage()
		if err != nil {
			return none, fmt.Errorf("cannot make the controllers' image: %w", err)
		}
		step := protocol.Step{Kind: protocol.Prepare, Prepare: protocol.PrepareStep{Images: append(images, own)}}
		return step, l.store.SetPlatformPull(j.Name, store.PlatformPull{Digest: digest})
	})
	if err != nil {
		return err
	}
	// What counts is the list that the agent was sent, since the rack may have changed meanwhile.
	pull, err := l.store.PlatformPull(j.Name)
	if err != nil {
		return err
	}
	pull.Done = true
	return l.store.SetPlatformPull(j.Name, pull)
}
