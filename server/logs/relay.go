// Package logs relays machines' journals from their agents to readers. It stores none of the text.
package logs

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
)

const (
	// answerTimeout is longer than an agent waits between its tries at a daemon that has restarted.
	answerTimeout = 10 * time.Second
	// silenceTimeout allows for a machine that is overloaded, which is when its log is wanted.
	silenceTimeout = 30 * time.Second
)

// The reasons why a log cannot be read, apart from a failure on the machine.
var (
	ErrNoAgent   = errors.New("no agent answers")
	ErrOldAgent  = errors.New("its agent is of an earlier release, which cannot serve logs")
	ErrTooMany   = errors.New("too many logs are being read")
	ErrNoEntries = errors.New("the journal has no entries")
)

// A Relay joins readers with agents. It is safe for concurrent use.
type Relay struct {
	store *store.Store

	mu     sync.Mutex
	agents map[string]*agent
	open   int
}

// An agent is what this run of the daemon knows of the holder of a machine's key.
type agent struct {
	key string
	// old is true if its last report did not offer logs.
	old      bool
	polledAt time.Time
	// wake belongs to its latest poll.
	wake    chan struct{}
	streams []*stream
}

type stream struct {
	request protocol.LogRequest
	// asked is true once a poll has been given the request.
	asked bool
	// chunks has no buffer, which is what holds the agent back.
	chunks chan protocol.LogChunk
	closed chan struct{}
}

// New returns a relay for the store's machines.
func New(db *store.Store) *Relay { return &Relay{store: db, agents: map[string]*agent{}} }

// Copy writes the entries that the query chooses to w, as the machine sends them: the text is not to be trusted.
// With Follow it goes on until ctx ends, and while the log is quiet it makes empty writes.
func (r *Relay) Copy(ctx context.Context, w io.Writer, name string, query inventory.LogQuery) error {
	if err := query.Validate(); err != nil {
		return err
	}
	s := &stream{
		request: protocol.LogRequest{ID: rand.Text(), Query: query}, chunks: make(chan protocol.LogChunk), closed: make(chan struct{}),
	}
	a, err := r.add(name, s)
	if err != nil {
		return err
	}
	defer r.remove(a, s)

	empty := true
	for timeout := answerTimeout; ; timeout = silenceTimeout {
		chunk, err := r.receive(ctx, name, a.key, s, timeout)
		if err != nil {
			return err
		}
		if len(chunk.Text) > 0 || query.Follow && !chunk.Last {
			empty = false
			if _, err := w.Write(chunk.Text); err != nil {
				return err
			}
		}
		switch {
		case !chunk.Last:
		case chunk.Error != "":
			return fmt.Errorf("%.1000s", chunk.Error)
		case empty && query.Unit != "" && query.Since == "" && (query.Lines == nil || *query.Lines > 0):
			return fmt.Errorf("%w for the unit %s; check its name", ErrNoEntries, query.Unit)
		default:
			return nil
		}
	}
}

func (r *Relay) receive(ctx context.Context, name, key string, s *stream, timeout time.Duration) (none protocol.LogChunk, err error) {
	for expired := time.After(timeout); ; {
		stateChanged, rackChanged := r.store.StateChanged(name), r.store.SharedChanged()
		if !r.isCurrent(name, key) {
			return none, fmt.Errorf("%w: the key of the one that was asked has been revoked", ErrNoAgent)
		}
		select {
		case chunk := <-s.chunks:
			return chunk, nil
		case <-ctx.Done():
			return none, context.Cause(ctx)
		case <-expired:
			return none, fmt.Errorf("%w: nothing came for %s; the machine may be off or rebooting, see `pilotlight explain %s`",
				ErrNoAgent, timeout, name)
		case <-stateChanged:
		case <-rackChanged:
		}
	}
}

func (r *Relay) isCurrent(name, key string) bool {
	_, known := r.store.Machine(name)
	return known && key != "" && r.store.State(name).AgentKey == key
}

// add refuses at once what is known to be hopeless.
func (r *Relay) add(name string, s *stream) (*agent, error) {
	m, known := r.store.View(name)
	state := r.store.State(name)
	if !known || state.AgentKey == "" {
		return nil, fmt.Errorf("%w: none is enrolled; see `pilotlight explain %s`", ErrNoAgent, name)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	a := r.agentLocked(name, state.AgentKey)
	// An agent that hangs in a step is silent, and still polls.
	polls := time.Since(a.polledAt) < protocol.MaxWait+answerTimeout
	switch {
	case m.Status.Stale == inventory.StaleOff, m.Status.Stale == inventory.StaleSilent && !polls:
		return nil, fmt.Errorf("%w: %s; see `pilotlight explain %s`", ErrNoAgent, m.Status.Message, name)
	case a.old && state.Installed():
		return nil, fmt.Errorf("%w; `pilotlight upgrade` replaces it", ErrOldAgent)
	case a.old:
		return nil, fmt.Errorf("%w; the live system gets the current one at its next network boot", ErrOldAgent)
	case len(a.streams) >= inventory.MaxLogStreamsPerMachine:
		return nil, fmt.Errorf("%w: the limit is %d for one machine", ErrTooMany, inventory.MaxLogStreamsPerMachine)
	case r.open >= inventory.MaxLogStreams:
		return nil, fmt.Errorf("%w: the limit is %d for the rack", ErrTooMany, inventory.MaxLogStreams)
	}
	r.open++
	a.streams = append(a.streams, s)
	a.wakeLocked()
	return a, nil
}

func (r *Relay) remove(a *agent, s *stream) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.open--
	a.streams = slices.DeleteFunc(a.streams, func(other *stream) bool { return other == s })
	close(s.closed)
}

// agentLocked starts afresh for a new key, so that no agent sees what another was asked.
func (r *Relay) agentLocked(name, key string) *agent {
	if a := r.agents[name]; a == nil || a.key != key {
		r.agents[name] = &agent{key: key}
	}
	return r.agents[name]
}

func (a *agent) wakeLocked() {
	select {
	case a.wake <- struct{}{}:
	default:
	}
}
