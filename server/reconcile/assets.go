package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	firstFetchRetry = 5 * time.Second
	lastFetchRetry  = 5 * time.Minute
	// recheckInterval notices a file that has been removed from under the store.
	recheckInterval = time.Minute
)

// fetchAssets keeps the rack's assets complete. It runs beside the passes, so
// that a long download holds up no machine that does not need it.
func (l *Loop) fetchAssets(ctx context.Context) {
	for retry := firstFetchRetry; ctx.Err() == nil; {
		l.pinCurrent(ctx)
		rack, wait := l.store.Rack(), recheckInterval
		if l.sync(ctx, rack) {
			retry = firstFetchRetry
		} else {
			wait, retry = retry, min(2*retry, lastFetchRetry)
		}
		signal(l.wake)
		l.awaitAnother(ctx, rack, wait, l.syncDue)
	}
}

// sync gives up once the rack names other upstreams, which may be the way around a slow one.
func (l *Loop) sync(ctx context.Context, rack *inventory.Rack) (complete bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		defer cancel()
		for changed := l.store.Changed(); reflect.DeepEqual(l.store.Rack().Upstreams, rack.Upstreams) && await(ctx, changed, nil); {
			changed = l.store.Changed()
		}
	}()
	record, err := l.store.Cluster()
	if err = cmp.Or(err, l.assets.ClassifyOwnImage(record.ControllerImage)); err != nil {
		l.log.Error("cannot record that the controllers' image is public", "component", "assets", "error", err)
	}
	l.mirrorRecordedCharts(rack)
	l.assets.SetEnabledSysexts(l.enabledSysexts(rack))
	return l.assets.Sync(ctx, rack)
}

func (l *Loop) pinCurrent(ctx context.Context) {
	rack := l.store.Rack()
	if version, known := l.assets.Resolve(ctx, rack); known {
		if err := l.store.Pin(rack.OS.Channel, version); err != nil {
			l.log.Error("cannot pin the version", "component", "assets", "error", err)
		}
	}
}

// SyncAssets has what is missing tried again now.
func (l *Loop) SyncAssets() {
	l.assets.Requeue()
	signal(l.syncDue)
}

// ErrUseUnknown is returned by [Loop.PruneAssets] while there is no telling what is in use.
var ErrUseUnknown = errors.New("cannot tell which assets are in use, so none is pruned")

// PruneAssets removes what neither the rack nor the cluster uses.
func (l *Loop) PruneAssets(ctx context.Context, dryRun bool) (none inventory.AssetReport, err error) {
	rack := l.store.Rack()
	if rack.Name == "" {
		return none, fmt.Errorf("%w: there is no rack yet", ErrUseUnknown)
	}
	images, err := l.imagesInCluster(ctx)
	if err != nil {
		return none, fmt.Errorf("%w: %w", ErrUseUnknown, err)
	}
	l.mirrorRecordedCharts(rack)
	return l.assets.Prune(rack, images, dryRun)
}

// imagesInCluster returns nil if none has been begun.
func (l *Loop) imagesInCluster(ctx context.Context) ([]string, error) {
	record, err := l.store.Cluster()
	if err != nil {
		return nil, err
	} else if record.ControllerImage == "" {
		return nil, l.signOfCluster(l.store.Rack(), record)
	}
	cluster, err := l.Cluster()
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	images, err := cluster.Images(ctx)
	return append(images, record.ControllerImage), err
}
