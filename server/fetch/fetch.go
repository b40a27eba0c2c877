// Package fetch keeps the mirror filled with what the rack and its cluster need.
package fetch

import (
	"context"
	"errors"
	"fmt"
	"math"
	"reflect"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/helm"
	"github.com/pilotlight/pilotlight/platform/kube"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// recheckInterval notices a file that has been removed from under the store.
const recheckInterval = time.Minute

var fetchBackoff = wait.Backoff{Duration: 5 * time.Second, Factor: 2, Cap: 5 * time.Minute, Steps: math.MaxInt}

// Fetcher downloads and prunes assets.
type Fetcher struct {
	*fleet.Fleet
	Mirror  *mirror.Mirror
	Cluster *kube.Connection
}

// Run keeps the rack's assets complete. It runs in the background, so that a long
// download delays only the machines that need the file.
func (f *Fetcher) Run(ctx context.Context) error {
	for backoff := fetchBackoff; ctx.Err() == nil; {
		f.pinOSVersion(ctx)
		rack, delay := f.Store.Rack(), recheckInterval
		if f.sync(ctx, rack) {
			backoff = fetchBackoff
		} else {
			delay = backoff.Step()
		}
		f.Schedule.PassNow()
		f.AwaitNewRack(ctx, rack, delay, f.Schedule.Fetch)
	}
	return nil
}

// Unpack keeps the rack's disk images ready to be written. Each takes a core for a minute or two, so it runs beside the downloads.
func (f *Fetcher) Unpack(ctx context.Context) error {
	for ctx.Err() == nil {
		rack := f.Store.Rack()
		if f.Mirror.Unpack(ctx, rack) {
			f.Schedule.PassNow()
		}
		f.AwaitNewRack(ctx, rack, recheckInterval, f.Mirror.Arrivals())
	}
	return nil
}

// whileSameUpstreams ends when the rack's upstreams change, since the operator may be replacing a slow upstream.
func (f *Fetcher) whileSameUpstreams(ctx context.Context, rack *inventory.Rack) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancel(ctx)
	go func() {
		defer cancel()
		for changed := f.Store.Changed(); sameUpstreams(f.Store.Rack(), rack) && fleet.Await(ctx, changed, nil); {
			changed = f.Store.Changed()
		}
	}()
	return ctx, cancel
}

func (f *Fetcher) sync(ctx context.Context, rack *inventory.Rack) (complete bool) {
	ctx, cancel := f.whileSameUpstreams(ctx, rack)
	defer cancel()
	if err := f.Mirror.ClassifyOwnImage(f.Store.Cluster().ControllerImage); err != nil {
		f.Log.Error("cannot record that the controllers' image is public", "component", "assets", "error", err)
	}
	f.MirrorRecordedCharts(rack)
	f.Mirror.SetEnabledSysexts(f.enabledSysexts(rack))
	complete = f.Mirror.Sync(ctx, rack)
	if complete && rack.Kubernetes != nil && !f.Store.Cluster().Started() {
		_, _ = f.Mirror.OwnImage() // The cluster's start would wait for it, and reports any failure.
	}
	return complete
}

func sameUpstreams(a, b *inventory.Rack) bool {
	return reflect.DeepEqual(a.Upstreams, b.Upstreams) && slices.Equal(a.TrustedCAs, b.TrustedCAs)
}

func (f *Fetcher) pinOSVersion(ctx context.Context) {
	rack := f.Store.Rack()
	if version, known := f.Mirror.Resolve(ctx, rack); known {
		if err := f.Store.Pin(rack.OS.Channel, version); err != nil {
			f.Log.Error("cannot pin the Flatcar version", "component", "assets", "error", err)
		}
	}
}

// Sync retries the missing assets now.
func (f *Fetcher) Sync() {
	f.Mirror.Requeue()
	f.Schedule.Fetch.Send()
}

// ErrUseUnknown is returned by [Fetcher.Prune] when the assets in use cannot be determined.
var ErrUseUnknown = errors.New("cannot tell which assets are in use, so none is pruned")

// Prune removes what neither the rack nor the cluster uses.
func (f *Fetcher) Prune(ctx context.Context, dryRun bool) (none inventory.AssetReport, err error) {
	rack := f.Store.Rack()
	if rack.Name == "" {
		return none, fmt.Errorf("%w: there is no rack yet", ErrUseUnknown)
	}
	images, err := f.imagesInCluster(ctx)
	if err != nil {
		return none, fmt.Errorf("%w: %w", ErrUseUnknown, err)
	}
	f.MirrorRecordedCharts(rack)
	return f.Mirror.Prune(rack, images, dryRun)
}

// imagesInCluster lists the images that the cluster uses. It returns nil if no cluster has been started.
func (f *Fetcher) imagesInCluster(ctx context.Context) ([]string, error) {
	record := f.Store.Cluster()
	if record.ControllerImage == "" {
		return nil, f.CheckNoUnknownCluster(f.Store.Rack())
	}
	cluster, err := f.Cluster.Get()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	images, err := cluster.Images(ctx)
	return append(images, record.ControllerImage), err
}

// MirrorRecordedCharts has the mirror keep the cluster's charts and images as well as the daemon's own, until the upgrade.
func (f *Fetcher) MirrorRecordedCharts(rack *inventory.Rack) (changed bool) {
	recorded, err := f.Store.PlatformCharts()
	if err != nil {
		return false // The push reports it.
	}
	if !f.ControllersOutdated(rack) {
		recorded = inventory.PlatformCharts{}
	}
	return f.Mirror.SetChartReader(rack, helm.ChartReaderWith(recorded))
}

// enabledSysexts lists the official extensions of the machines that wait for an OS update.
func (f *Fetcher) enabledSysexts(rack *inventory.Rack) map[inventory.Arch][]string {
	names := map[inventory.Arch][]string{}
	for _, m := range rack.Machines {
		state := f.Store.State(m.Name)
		if fleet.InService(rack, state) && state.Running.OS != rack.OS.Version && len(state.Running.Sysexts.Official) > 0 {
			names[m.Arch] = append(names[m.Arch], state.Running.Sysexts.Official...)
		}
	}
	return names
}
