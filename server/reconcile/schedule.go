package reconcile

import (
	"context"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// Events start every step. Timers only retry what has failed, and poll what sends no events.
const (
	retryDelay = time.Second
	// healthInterval is how soon a silent etcd or API is noticed.
	healthInterval = 10 * time.Second
	// debounceDelay gathers a burst of changes into one pass.
	debounceDelay = 100 * time.Millisecond
)

// A schedule says when the next pass starts if no event comes first. Only the goroutine that makes the passes uses it.
type schedule struct{ nextPass time.Time }

// passNoLaterThan brings the next pass forward to t, if that is earlier.
func (s *schedule) passNoLaterThan(t time.Time) {
	if t.Before(s.nextPass) {
		s.nextPass = t
	}
}

// retry asks for another pass, after a failure whose end no event will announce.
func (s *schedule) retry() { s.passNoLaterThan(time.Now().Add(retryDelay)) }

// awaitNewRack blocks until the rack is replaced, interrupt is signalled, or limit has passed.
func awaitNewRack(ctx context.Context, db *store.Store, rack *inventory.Rack, limit time.Duration, interrupt <-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for changed := db.Changed(); db.Rack() == rack; changed = db.Changed() {
		select {
		case <-changed:
		case <-interrupt:
			return
		case <-ctx.Done():
			return
		}
	}
}

// await blocks until either channel is ready, and returns false if ctx has ended.
func await(ctx context.Context, event <-chan struct{}, timer <-chan time.Time) bool {
	select {
	case <-ctx.Done():
	case <-event:
	case <-timer:
	}
	return ctx.Err() == nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
