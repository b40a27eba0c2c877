package store

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// A broadcast wakes all who have asked for its channel since it last fired.
type broadcast struct{ next atomic.Pointer[chan struct{}] }

func (b *broadcast) channel() <-chan struct{} { return *b.next.Load() }

func (b *broadcast) fire() {
	if waiting := b.next.Swap(new(make(chan struct{}))); waiting != nil {
		close(*waiting)
	}
}

// sharedRecords are what concerns every machine. Each is replaced when it changes.
type sharedRecords struct {
	rack, dropped *inventory.Index
	cluster       *lifecycle.Cluster
	upgrade       *inventory.UpgradeRecord
}

type watchers struct {
	anything, shared broadcast
	announced        sharedRecords
	byMachine        sync.Map // machine name: chan struct{}
}

// Changed returns a channel that is closed at the next change to the rack, a
// machine's state or the cluster. Take it before reading what it guards.
func (s *Store) Changed() <-chan struct{} { return s.watchers.anything.channel() }

// SharedChanged is [Store.Changed] without the machines' states.
func (s *Store) SharedChanged() <-chan struct{} { return s.watchers.shared.channel() }

// StateChanged is [Store.Changed] for one machine's state alone.
func (s *Store) StateChanged(name string) <-chan struct{} {
	changed, _ := s.watchers.byMachine.LoadOrStore(name, make(chan struct{}))
	return changed.(chan struct{})
}

func (s *Store) announceLocked() {
	w := &s.watchers
	if now := (sharedRecords{s.rack.Load(), s.dropped.Load(), s.cluster.Load(), s.upgrade.Load()}); now != w.announced {
		w.announced = now
		w.shared.fire()
	}
	w.anything.fire()
}

func (s *Store) announceState(name string) {
	if changed, watched := s.watchers.byMachine.LoadAndDelete(name); watched {
		close(changed.(chan struct{}))
	}
}

// A Revision stays equal for as long as what is worked out from all machines need not be worked out again.
type Revision struct {
	changed  <-chan struct{}
	contacts uint64
	period   int64
}

// What changes with time alone, such as a deadline, is noticed within agePerMachine for each machine, and within maxAge.
const (
	agePerMachine = 5 * time.Millisecond
	maxAge        = 20 * time.Second
)

// Revision returns the current one. Take it before reading what it guards.
func (s *Store) Revision() Revision {
	age := min(agePerMachine*time.Duration(len(s.Rack().Machines)), maxAge)
	return Revision{s.Changed(), s.contacts.news.Load(), s.now().Truncate(age).UnixNano()}
}

// A Memo keeps one value for as long as the store's revision lasts. It is safe for concurrent use.
type Memo[T any] struct {
	mu       sync.Mutex
	revision Revision
	value    T
}

// Get returns the value, which callers must not change.
func (m *Memo[T]) Get(s *Store, compute func() T) T {
	m.mu.Lock()
	defer m.mu.Unlock()
	if revision := s.Revision(); revision != m.revision {
		m.revision, m.value = revision, compute()
	}
	return m.value
}
