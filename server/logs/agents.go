package logs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// ErrNotEnrolled refuses a caller whose key is not the machine's current one.
var ErrNotEnrolled = errors.New("this key is not the one that is enrolled for the machine")

// NoteReport records whether an agent has said that it serves logs.
func (r *Relay) NoteReport(name, key string, servesLogs bool) {
	_ = r.withAgent(name, key, func(a *agent) { a.old = !servesLogs })
}

func (r *Relay) withAgent(name, key string, use func(*agent)) error {
	if !r.isCurrent(name, key) {
		return ErrNotEnrolled
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	use(r.agentLocked(name, key))
	return nil
}

// Poll waits for a reader of the machine's log. The request is empty if none has come. A poll writes
// nothing to the store, and no change there wakes it.
func (r *Relay) Poll(ctx context.Context, name, key string) (request protocol.LogRequest, err error) {
	wake := make(chan struct{}, 1)
	err = r.withAgent(name, key, func(a *agent) {
		// An earlier poll may be from before a power cut, and would swallow a request.
		a.wakeLocked()
		a.wake, a.polledAt, a.old = wake, time.Now(), false
		request = a.takeRequestLocked()
	})
	if err != nil || request.ID != "" {
		return request, err
	}
	select {
	case <-ctx.Done():
	case <-time.After(protocol.MaxWait):
	case <-wake:
		err = r.withAgent(name, key, func(a *agent) {
			if a.wake == wake {
				request = a.takeRequestLocked()
			}
		})
	}
	return request, err
}

func (a *agent) takeRequestLocked() protocol.LogRequest {
	for _, s := range a.streams {
		if !s.asked {
			s.asked = true
			return s.request
		}
	}
	return protocol.LogRequest{}
}

// Deliver waits for the chunk's reader to take it.
func (r *Relay) Deliver(ctx context.Context, name, key string, chunk protocol.LogChunk) (protocol.LogReceipt, error) {
	var s *stream
	err := r.withAgent(name, key, func(a *agent) {
		if i := slices.IndexFunc(a.streams, func(s *stream) bool { return s.request.ID == chunk.ID }); i >= 0 {
			s = a.streams[i]
		}
	})
	if s == nil {
		return protocol.LogReceipt{Stop: true}, err
	}
	select {
	case s.chunks <- chunk:
		return protocol.LogReceipt{Taken: true}, nil
	case <-s.closed:
		return protocol.LogReceipt{Stop: true}, nil
	case <-ctx.Done():
	case <-time.After(protocol.MaxWait):
	}
	return protocol.LogReceipt{}, nil
}
