package fleet

import (
	"context"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// Events start all work. Timers only retry what has failed, and poll what sends no events.
const (
	RetryDelay = time.Second
	// HealthInterval is how soon a silent etcd or API is noticed.
	HealthInterval = 10 * time.Second
)

// Schedule says when the daemon's slow work is next due.
type Schedule struct {
	// Fetch wakes the download of assets, and Push the platform's push.
	Fetch, Push Signal
	// Pass fires when the reconcile loop's next pass is due.
	Pass *time.Timer

	mu       sync.Mutex
	nextPass time.Time
}

func newSchedule() *Schedule {
	return &Schedule{Fetch: NewSignal(), Push: NewSignal(), Pass: time.NewTimer(0)}
}

// BeginPass forgets all requests for a pass, since this one will serve them.
func (s *Schedule) BeginPass() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.nextPass = time.Now().Add(HealthInterval)
	s.Pass.Reset(HealthInterval)
}

// PassBy brings the next pass forward to t, if that is earlier.
func (s *Schedule) PassBy(t time.Time) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.Before(s.nextPass) {
		s.nextPass = t
		s.Pass.Reset(time.Until(t))
	}
}

// PassNow asks for a pass, after an event that does not change the store.
func (s *Schedule) PassNow() { s.PassBy(time.Now()) }

// Retry asks for another pass, after a failure whose end no event will announce.
func (s *Schedule) Retry() { s.PassBy(time.Now().Add(RetryDelay)) }

// A Signal wakes one worker. Several signals that find the worker busy count as one.
type Signal chan struct{}

// NewSignal returns a signal that has not been sent.
func NewSignal() Signal { return make(Signal, 1) }

// Send never blocks.
func (s Signal) Send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Await blocks until either channel is ready, and returns false if ctx has ended.
func Await(ctx context.Context, event <-chan struct{}, timer <-chan time.Time) bool {
	select {
	case <-ctx.Done():
	case <-event:
	case <-timer:
	}
	return ctx.Err() == nil
}

// AwaitNewRack blocks until the rack is replaced, interrupt is signalled, or limit has passed.
func (f *Fleet) AwaitNewRack(ctx context.Context, rack *inventory.Rack, limit time.Duration, interrupt Signal) {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	for changed := f.Store.Changed(); f.Store.Rack() == rack; changed = f.Store.Changed() {
		select {
		case <-changed:
		case <-interrupt:
			return
		case <-ctx.Done():
			return
		}
	}
}
