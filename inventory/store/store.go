// Package store keeps the rack, the machines' states, the leases and the keys on disk, in bbolt.
package store

import (
	"cmp"
	"errors"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/internal/journal"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
)

// storeFormat changes whenever a stored value changes its meaning.
const storeFormat = 2

// Buckets, and what their keys and JSON values are.
const (
	statesBucket     = "states"     // machine name: State
	timelinesBucket  = "timelines"  // machine name: []Entry
	leasesBucket     = "leases"     // address: lease
	discoveredBucket = "discovered" // our name for an unlisted machine: discovered
	tokensBucket     = "tokens"     // name: StoredToken
	keysBucket       = "keys"       // name of a key file: its fingerprint

	rackKey    = "rack"    // in the meta bucket: Rack
	sourceKey  = "source"  // in the meta bucket: source
	epochKey   = "epoch"   // in the meta bucket: the epoch of the leases' journal
	clusterKey = "cluster" // in the meta bucket: Cluster
	upgradeKey = "upgrade" // in the meta bucket: UpgradeRecord
	rebootKey  = "reboot"  // in the meta bucket: RebootRecord
)

// Store is the inventory on disk. It is safe for concurrent use. A change is
// durable by the time its method returns, unless the method says otherwise.
// What packets and passes look up is also kept in memory.
type Store struct {
	// ReadSnippets is set before any other use. Without it, every change to a snippet needs a reinstall.
	ReadSnippets plan.Snippets

	db  *bolt.DB
	log *slog.Logger
	now func() time.Time

	rack    atomic.Pointer[inventory.Index]
	dropped atomic.Pointer[inventory.Index]
	cluster atomic.Pointer[lifecycle.Cluster]
	upgrade atomic.Pointer[inventory.UpgradeRecord]
	reboot  atomic.Pointer[inventory.RebootRecord]
	// settingsRevision follows that of source.
	settingsRevision atomic.Int64

	watchers watchers

	// writeMu is held across each write and the update of its copy in memory,
	// and is taken before any other lock.
	writeMu sync.Mutex
	source  source
	journal *journal.Journal

	journalState journalState
	writeErr     atomic.Pointer[error]

	stateMu      sync.RWMutex
	states       map[string]lifecycle.State
	discovered   map[string]discovered
	drifts       sync.Map // machine name: knownDrift
	snippetParts sync.Map // a digest of the snippets: what ReadSnippets returned
	traces       traceQueue
	contacts     contacts
	silent       Memo[[]string]

	leaseMu       sync.Mutex
	leases        leaseTable
	foreignLeases leaseTable
	seenAt        seenAtTable
	// leasesJudged is when a lease's end was last compared with the time.
	leasesJudged time.Time
}

// Open opens the database at path, creating or migrating it if need be. Only one
// process can have it open. Timeline entries are copied to log.
func Open(path string, log *slog.Logger) (*Store, error) {
	if err := refuseEmptied(path); err != nil {
		return nil, err
	}
	db, err := openDatabase(path, statesBucket, timelinesBucket, leasesBucket, keysBucket, discoveredBucket, tokensBucket)
	if err != nil {
		return nil, err
	}
	s := &Store{db: db, log: log, now: time.Now, foreignLeases: newLeaseTable(), leasesJudged: time.Now()}
	for _, notice := range s.RollbackNotices() {
		log.Warn(notice)
	}
	s.traces.recent = map[string]recentTraces{}
	s.watchers.anything.fire()
	s.watchers.shared.fire()
	rolledBackAt, _ := boltfile.DamagedMetaAt(db) // If the record cannot be read, neither can those below.
	journalled, err := s.openJournal()
	if err != nil {
		return nil, errors.Join(err, db.Close())
	}
	err = db.View(func(tx *bolt.Tx) error {
		rack, err := boltfile.Get[inventory.Rack](tx, boltfile.Meta, rackKey)
		if err != nil {
			return err
		}
		if s.source, err = boltfile.Get[source](tx, boltfile.Meta, sourceKey); err != nil {
			return err
		}
		rack.SetSnippetDigests(s.source.Snippets)
		s.settingsRevision.Store(s.source.SettingsRevision)
		s.rack.Store(inventory.NewIndex(&rack))
		if s.states, err = boltfile.All[lifecycle.State](tx, statesBucket); err != nil {
			return err
		}
		if err := cmp.Or(s.loadDropped(tx), loadKept(tx, clusterKey, &s.cluster),
			loadKept(tx, upgradeKey, &s.upgrade), loadKept(tx, rebootKey, &s.reboot)); err != nil {
			return err
		}
		if s.discovered, err = boltfile.All[discovered](tx, discoveredBucket); err != nil {
			return err
		}
		if s.leases, err = loadLeases(tx, journalled); err != nil {
			return err
		}
		return s.recoverLeases(tx, rolledBackAt)
	})
	if err != nil {
		s.journal.Close()
		return nil, errors.Join(err, db.Close())
	}
	s.announceLocked()
	return s, nil
}

// Close releases the database.
func (s *Store) Close() error {
	s.flushTraces()
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	defer s.journal.Close()
	s.leaseMu.Lock()
	s.leaseTimeLocked() // The next start cannot know that the clock was set.
	s.leaseMu.Unlock()
	return errors.Join(s.closeJournalLocked(), s.db.Close())
}

// Ping returns once a write and a lookup could both proceed. It blocks while the store is deadlocked, or its disk hangs.
func (s *Store) Ping() {
	s.update(func(*bolt.Tx) error { return errUnchanged }) //nolint:errcheck // An error is an answer too.
	s.Knows(inventory.MAC{})
	s.State("")
}

// errUnchanged ends a transaction that has nothing to write, without a sync.
var errUnchanged = errors.New("unchanged")

// update writes the pending traces first, so that timelines stay in order.
func (s *Store) update(change func(*bolt.Tx) error) error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	s.flushTracesLocked()
	return s.commitLocked(change)
}

func (s *Store) commitLocked(change func(*bolt.Tx) error) error {
	switch err := s.write(change); {
	case errors.Is(err, errUnchanged):
		return nil
	case err != nil:
		return err
	}
	s.announceLocked()
	return nil
}

// Rack returns the rack last applied, or an empty one. Callers must not change it.
func (s *Store) Rack() *inventory.Rack { return s.rack.Load().Rack }

// Index returns that rack with its lookups.
func (s *Store) Index() *inventory.Index { return s.rack.Load() }

// Machine returns the machine with that name, listed or dropped.
func (s *Store) Machine(name string) (inventory.Machine, bool) {
	m, ok := s.rack.Load().ByName(name)
	if !ok {
		m, ok = s.dropped.Load().ByName(name)
	}
	return m, ok
}

// MachineByMAC returns the machine that has mac, listed or dropped.
func (s *Store) MachineByMAC(mac inventory.MAC) (inventory.Machine, bool) {
	m, ok := s.rack.Load().ByMAC(mac)
	if !ok {
		m, ok = s.dropped.Load().ByMAC(mac)
	}
	return m, ok
}

// Cluster returns what is known of the cluster.
func (s *Store) Cluster() lifecycle.Cluster { return *s.cluster.Load() }

// UpdateCluster changes the cluster's record, unless change fails.
func (s *Store) UpdateCluster(change func(*lifecycle.Cluster) error) error {
	return updateKept(s, clusterKey, &s.cluster, change)
}

// updateKept is updateMeta for a record that is kept in memory too.
func updateKept[T any](s *Store, key string, kept *atomic.Pointer[T], change func(*T) error) error {
	return s.update(func(tx *bolt.Tx) error {
		record := *kept.Load()
		if err := change(&record); err != nil {
			return err
		} else if reflect.DeepEqual(&record, kept.Load()) {
			return errUnchanged
		}
		return putKept(tx, key, kept, record)
	})
}

func putKept[T any](tx *bolt.Tx, key string, kept *atomic.Pointer[T], record T) error {
	tx.OnCommit(func() { kept.Store(&record) })
	return boltfile.Put(tx, boltfile.Meta, key, record)
}

func loadKept[T any](tx *bolt.Tx, key string, kept *atomic.Pointer[T]) error {
	record, err := boltfile.Get[T](tx, boltfile.Meta, key)
	kept.Store(&record)
	return err
}

// updateMeta changes a record in the meta bucket. change must replace what that points at rather than edit it.
func updateMeta[T any](s *Store, key string, change func(*T) error) error {
	return s.update(func(tx *bolt.Tx) error {
		before, err := boltfile.Get[T](tx, boltfile.Meta, key)
		if err != nil {
			return err
		}
		after := before
		if err := change(&after); err != nil {
			return err
		}
		if reflect.DeepEqual(after, before) {
			return errUnchanged
		}
		return boltfile.Put(tx, boltfile.Meta, key, after)
	})
}
