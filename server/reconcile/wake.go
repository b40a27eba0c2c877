package reconcile

import (
	"context"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// Events start every step. The clock only repeats what has failed, and looks at what sends no events.
const (
	retryPause = time.Second
	// healthInterval is how soon a silent etcd or API is noticed.
	healthInterval = 10 * time.Second
	// burstPause gathers a burst of changes into one pass.
	burstPause = 100 * time.Millisecond
)

// passBy asks, during a pass, for the next to come no later than t.
func (l *Loop) passBy(t time.Time) {
	if t.Before(l.nextPass) {
		l.nextPass = t
	}
}

// retry asks for another pass, after a failure whose end no event will announce.
func (l *Loop) retry() { l.passBy(time.Now().Add(retryPause)) }

// keepWatching passes a watch's events on to listener, from when there is a cluster until ctx ends.
func (l *Loop) keepWatching(ctx context.Context, watch func(*kube.Cluster, context.Context, func()) error, listener chan struct{}) {
	for ctx.Err() == nil {
		changed := l.store.Changed()
		cluster, err := l.Cluster()
		if err != nil {
			await(ctx, changed, time.After(healthInterval))
			continue
		}
		// The loop's own calls say why the API does not answer.
		_ = watch(cluster, ctx, func() { signal(listener) })
		await(ctx, nil, time.After(retryPause))
	}
}

// awaitAnother blocks until the rack is replaced or nudge is signalled, for a while at most.
func (l *Loop) awaitAnother(ctx context.Context, rack *inventory.Rack, limit time.Duration, nudge <-chan struct{}) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for changed := l.store.Changed(); l.store.Rack() == rack; changed = l.store.Changed() {
		select {
		case <-changed:
		case <-nudge:
			return
		case <-ctx.Done():
			return
		}
	}
}

// await blocks until either channel is ready, and returns false if ctx has ended.
func await(ctx context.Context, event <-chan struct{}, alarm <-chan time.Time) bool {
	select {
	case <-ctx.Done():
	case <-event:
	case <-alarm:
	}
	return ctx.Err() == nil
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
