package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math"
	"reflect"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/helm"
)

// recheckInterval notices a file that has been removed from under the store.
const recheckInterval = time.Minute

var fetchBackoff = wait.Backoff{Duration: 5 * time.Second, Factor: 2, Cap: 5 * time.Minute, Steps: math.MaxInt}

// AssetFetcher keeps the mirror filled with what the rack needs.
type AssetFetcher struct {
	store    *store.Store
	assets   *mirror.Mirror
	log      *slog.Logger
	conn     *ClusterConnection
	versions *versions
	passDue  chan struct{}

	// syncDue is signalled to fetch what is missing without waiting for the next retry.
	syncDue chan struct{}
}

// run keeps the rack's assets complete. It runs in the background, so that a long
// download delays only the machines that need the file.
func (f *AssetFetcher) run(ctx context.Context) {
	for backoff := fetchBackoff; ctx.Err() == nil; {
		f.pinOSVersion(ctx)
		rack, delay := f.store.Rack(), recheckInterval
		if f.sync(ctx, rack) {
			backoff = fetchBackoff
		} else {
			delay = backoff.Step()
		}
		signal(f.passDue)
		awaitNewRack(ctx, f.store, rack, delay, f.syncDue)
	}
}

// sync is cancelled when the rack's upstreams change, since the operator may be replacing a slow upstream.
func (f *AssetFetcher) sync(ctx context.Context, rack *inventory.Rack) (complete bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for changed := f.store.Changed(); reflect.DeepEqual(f.store.Rack().Upstreams, rack.Upstreams) && await(ctx, changed, nil); {
			changed = f.store.Changed()
		}
	}()
	record, err := f.store.Cluster()
	if err = cmp.Or(err, f.assets.ClassifyOwnImage(record.ControllerImage)); err != nil {
		f.log.Error("cannot record that the controllers' image is public", "component", "assets", "error", err)
	}
	f.mirrorRecordedCharts(rack)
	f.assets.SetEnabledSysexts(f.enabledSysexts(rack))
	return f.assets.Sync(ctx, rack)
}

func (f *AssetFetcher) pinOSVersion(ctx context.Context) {
	rack := f.store.Rack()
	if version, known := f.assets.Resolve(ctx, rack); known {
		if err := f.store.Pin(rack.OS.Channel, version); err != nil {
			f.log.Error("cannot pin the version", "component", "assets", "error", err)
		}
	}
}

// Sync retries the missing assets now.
func (f *AssetFetcher) Sync() {
	f.assets.Requeue()
	signal(f.syncDue)
}

// ErrUseUnknown is returned by [AssetFetcher.Prune] when the assets in use cannot be determined.
var ErrUseUnknown = errors.New("cannot tell which assets are in use, so none is pruned")

// Prune removes what neither the rack nor the cluster uses.
func (f *AssetFetcher) Prune(ctx context.Context, dryRun bool) (none inventory.AssetReport, err error) {
	rack := f.store.Rack()
	if rack.Name == "" {
		return none, fmt.Errorf("%w: there is no rack yet", ErrUseUnknown)
	}
	images, err := f.imagesInCluster(ctx)
	if err != nil {
		return none, fmt.Errorf("%w: %w", ErrUseUnknown, err)
	}
	f.mirrorRecordedCharts(rack)
	return f.assets.Prune(rack, images, dryRun)
}

// imagesInCluster lists the images that the cluster uses. It returns nil if no cluster has been started.
func (f *AssetFetcher) imagesInCluster(ctx context.Context) ([]string, error) {
	record, err := f.store.Cluster()
	if err != nil {
		return nil, err
	} else if record.ControllerImage == "" {
		return nil, checkNoUnknownCluster(f.store, f.store.Rack(), record)
	}
	cluster, err := f.conn.Get()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	images, err := cluster.Images(ctx)
	return append(images, record.ControllerImage), err
}

// mirrorRecordedCharts has the mirror keep the cluster's charts and images as well as the daemon's own, until the upgrade.
func (f *AssetFetcher) mirrorRecordedCharts(rack *inventory.Rack) (changed bool) {
	recorded, err := f.store.PlatformCharts()
	if err != nil {
		return false // The push reports it.
	}
	if !f.versions.controllersOutdated(rack) {
		recorded = inventory.PlatformCharts{}
	}
	return f.assets.SetChartReader(rack, helm.ChartReaderWith(recorded))
}

// enabledSysexts lists the official extensions of the machines that wait for an OS update.
func (f *AssetFetcher) enabledSysexts(rack *inventory.Rack) map[inventory.Arch][]string {
	names := map[inventory.Arch][]string{}
	for _, m := range rack.Machines {
		state := f.store.State(m.Name)
		if inService(rack, state) && state.Running.OS != rack.OS.Version && len(state.Running.Sysexts.Official) > 0 {
			names[m.Arch] = append(names[m.Arch], state.Running.Sysexts.Official...)
		}
	}
	return names
}
