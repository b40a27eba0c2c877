// Package mirror fetches, verifies, stores and serves the files, charts and
// container images that a rack needs.
package mirror

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"sync"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
)

// Options are the daemon's settings that bear on assets.
type Options struct {
	// Dir is where the mirror keeps its files.
	Dir string
	// Executable is the daemon's own binary.
	Executable string
	// IPXEDir, if set, is the only source of iPXE.
	IPXEDir string
	// Offline forbids contacting any upstream.
	Offline bool
	Charts  inventory.ChartReader
	Log     *slog.Logger
}

// Mirror is the appliance's copy of everything that machines download.
type Mirror struct {
	opts   Options
	store  *blobs.Store
	client download.Client
	// agents has the daemon's binary for each architecture that it was found for.
	agents map[inventory.Arch]blobs.Blob
	// unfit says why one of those would not run.
	unfit map[inventory.Arch]string

	pulls    pulls
	arrivals chan struct{}
	// pruning is held for reading by whatever adds to the store.
	pruning sync.RWMutex
	// reading is held while charts are rendered.
	reading  sync.Mutex
	served   sync.Map // SHA-256: time.Time
	attempts sync.Map // an optional need's name: attempt
	// ownLayers spares copying a binary into its layer again.
	ownLayers sync.Map // the binary's blobs.Blob: the layer's
	// sysextImages spares reading an image at every status.
	sysextImages sync.Map // storedCopy: func() (sysext.Image, error)
	// nearest spares each retry the search for the versions around a missing one.
	nearest *cache.LRUExpireCache // a URL of the missing version: []string

	mu sync.Mutex
	// progress says, by the name of a need, why it is not yet met.
	progress map[string]inventory.AssetStatus
	meters   map[string]*download.Meter
	chartUse chartUse
	refresh  tagRefresh
	// enabledSysexts is as last given to [Mirror.SetEnabledSysexts].
	enabledSysexts map[inventory.Arch][]string
	// logged holds the failures of the last pass, which are not logged again.
	logged []string
}

// Open opens the mirror and adds the daemon's own binary to it.
func Open(opts Options) (*Mirror, error) {
	opts.Log = cmp.Or(opts.Log, slog.New(slog.DiscardHandler))
	store, err := blobs.Open(opts.Dir)
	if err != nil {
		return nil, err
	}
	m := &Mirror{
		opts:     opts,
		store:    store,
		client:   download.NewUpstreamClient(),
		pulls:    pulls{running: map[string]*pull{}, ended: cache.NewLRUExpireCache(maxRemembered)},
		nearest:  cache.NewLRUExpireCache(maxRemembered),
		arrivals: make(chan struct{}, 1),
		progress: map[string]inventory.AssetStatus{},
		meters:   map[string]*download.Meter{},
	}
	if err := m.checkIPXEDir(); err != nil {
		return nil, err
	}
	if m.agents, err = m.addAgents(); err != nil {
		return nil, fmt.Errorf("store the agent: %w", err)
	}
	return m, nil
}

// download stores a file under key, if it passes verify.
func (m *Mirror) download(ctx context.Context, key string, from download.Source, verify blobs.Verifier) error {
	b, err := m.store.Download(ctx, m.client, from, verify)
	if err != nil {
		return err
	}
	return m.store.SetName(key, b)
}
