package agent

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	pullTimeout = 10 * time.Minute
	repullAfter = 15 * time.Second
)

// imageStore is the machine's containerd.
type imageStore interface {
	Pull(ctx context.Context, image string) error
	PrepareRestore(ctx context.Context, image string) error
}

// puller fetches images ahead of their use, in the background, so that no step waits for them.
type puller struct {
	store imageStore
	log   *slog.Logger
	// wanted holds the latest step, until run takes it up.
	wanted chan protocol.ConfigureStep

	mu           sync.Mutex
	failed       []inventory.PullFailure
	restoreError string
}

func newPuller(store imageStore, log *slog.Logger) *puller {
	return &puller{store: store, log: log, wanted: make(chan protocol.ConfigureStep, 1)}
}

// want replaces what is to be fetched. Calls must not overlap.
func (p *puller) want(step protocol.ConfigureStep) {
	select {
	case <-p.wanted:
	default:
	}
	p.wanted <- step
}

// failures returns what went wrong at the last try.
func (p *puller) failures() (pulls []inventory.PullFailure, restoreError string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.failed, p.restoreError
}

func (p *puller) run(ctx context.Context) {
	var missing protocol.ConfigureStep
	var retry <-chan time.Time
	for {
		select {
		case <-ctx.Done():
			return
		case missing = <-p.wanted:
		case <-retry:
		}
		missing, retry = p.fetch(ctx, missing), nil
		if len(missing.Images) > 0 || missing.EtcdutlImage != "" {
			retry = time.After(repullAfter)
		}
	}
}

// fetch tries each image once, and returns what is still missing.
func (p *puller) fetch(ctx context.Context, wanted protocol.ConfigureStep) (missing protocol.ConfigureStep) {
	try := func(do func(context.Context, string) error, image string) error {
		ctx, cancel := context.WithTimeout(ctx, pullTimeout)
		defer cancel()
		return do(ctx, image)
	}
	earlier, _ := p.failures()
	var failed []inventory.PullFailure
	for _, image := range wanted.Images {
		err := try(p.store.Pull, image)
		if err == nil {
			continue
		}
		if !slices.ContainsFunc(earlier, func(f inventory.PullFailure) bool { return f.Image == image }) {
			p.log.Warn("cannot pre-pull an image; will retry", "image", image, "error", err)
		}
		missing.Images, failed = append(missing.Images, image), append(failed, inventory.PullFailure{Image: image, Error: err.Error()})
	}
	var restoreError string
	if image := wanted.EtcdutlImage; image != "" {
		if err := try(p.store.PrepareRestore, image); err != nil {
			missing.EtcdutlImage, restoreError = image, err.Error()
		}
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.failed, p.restoreError = failed, restoreError
	return missing
}
