package store

import (
	"encoding/json"
	"errors"
	"maps"
	"net/netip"
	"os"
	"slices"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/internal/journal"
)

// A new lease goes first to a journal beside the database, whose records are
// each a JSON list of leases. They are folded into the database when the journal
// is full, when a lease is outside its scope, when a rack is applied, and when the store is closed.
const journalSuffix = "-leases"

// journalState is guarded by writeMu.
type journalState struct {
	scope journalScope
	// holders has the holder of each address that is in the journal.
	holders map[netip.Addr]string
	// loss does not change once the store is in use, so it may be read without the lock.
	loss journalLoss
}

// openJournal returns what a crash has left in the journal, oldest first. It folds
// nothing, so that the store opens on a full disk. The next new lease does that.
func (s *Store) openJournal() (journalled []lease, err error) {
	epoch, err := boltfile.Read[string](s.db, boltfile.Meta, epochKey)
	if err != nil {
		return nil, err
	}
	var contents journal.Contents
	if s.journal, contents, err = journal.Open(s.db.Path()+journalSuffix, epoch); err != nil {
		return nil, err
	}
	s.journalState = journalState{holders: map[netip.Addr]string{}, loss: journalLoss{Damage: contents.Damage}}
	for _, record := range contents.Records {
		var leases []lease
		if err := json.Unmarshal(record, &leases); err != nil {
			s.journal.Close()
			return nil, err
		}
		journalled = append(journalled, leases...)
	}
	return journalled, nil
}

// refuseEmptied tells a database that has lost everything from one that was killed
// before its first write, after which the journal is made.
func refuseEmptied(path string) error {
	if info, err := os.Stat(path); err == nil && info.Size() == 0 {
		if _, err := os.Stat(path + journalSuffix); err == nil {
			return boltfile.Damaged(path, errors.New("it is empty"))
		}
	}
	return nil
}

// fold writes leases, which must include all of the journal's, and empties that.
func (s *Store) fold(tx *bolt.Tx, leases map[netip.Addr]lease) error {
	if s.journalState.scope.Since.IsZero() {
		return s.foldInto(tx, leases, journal.Closed) // It may hold nothing before it has a scope.
	}
	return s.foldInto(tx, leases, journal.NewEpoch())
}

// foldInto is fold, with the journal's next epoch.
func (s *Store) foldInto(tx *bolt.Tx, leases map[netip.Addr]lease, epoch string) error {
	for addr, l := range leases {
		if err := boltfile.Put(tx, leasesBucket, addr.String(), l); err != nil {
			return err
		}
	}
	if loss := s.journalState.loss; loss.Damage != "" {
		if err := boltfile.Put(tx, boltfile.Meta, lossKey, loss); err != nil {
			return err
		}
	}
	tx.OnCommit(func() {
		s.journal.Restart(epoch)
		clear(s.journalState.holders)
	})
	return boltfile.Put(tx, boltfile.Meta, epochKey, epoch)
}

// SyncLeases writes every lease that is not yet on disk, all at once, so that a
// burst of clients shares one wait for the disk.
func (s *Store) SyncLeases() error {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	batch := s.copyOf(s.leases.unsynced)
	if len(batch) == 0 {
		return nil
	}
	record, err := json.Marshal(slices.Collect(maps.Values(batch)))
	if err != nil || !s.inScopeLocked(batch) || s.journal.Append(record) != nil {
		return s.foldLocked()
	}
	s.markWritten(batch, s.leases.unsynced)
	return nil
}

// LeasePending reports whether the lease of addr has yet to reach the disk.
func (s *Store) LeasePending(addr netip.Addr) bool {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	_, pending := s.leases.unsynced[addr]
	return pending
}

// foldLocked also gives the journal a new scope.
func (s *Store) foldLocked() error {
	batch := s.copyOf(s.leases.unfolded)
	if len(batch) == 0 {
		return nil
	}
	scope := s.nextScope()
	err := s.write(func(tx *bolt.Tx) error {
		return errors.Join(s.foldInto(tx, batch, journal.NewEpoch()), boltfile.Put(tx, boltfile.Meta, scopeKey, scope))
	})
	if err != nil {
		return err
	}
	s.journalState.scope = scope
	s.markWritten(batch, s.leases.unsynced, s.leases.unfolded)
	return nil
}

// closeJournalLocked makes the database whole without the journal's file, for a clean stop or a copy.
// The next new lease opens the journal again.
func (s *Store) closeJournalLocked() error {
	batch := s.copyOf(s.leases.unfolded)
	if len(batch) == 0 && s.journal.Epoch() == journal.Closed {
		return nil
	}
	if err := s.write(func(tx *bolt.Tx) error { return s.foldInto(tx, batch, journal.Closed) }); err != nil {
		return err
	}
	s.markWritten(batch, s.leases.unsynced, s.leases.unfolded)
	return nil
}

func (s *Store) copyOf(leases map[netip.Addr]lease) map[netip.Addr]lease {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	return maps.Clone(leases)
}

// markWritten takes the leases that were written off the lists, unless they have changed since.
func (s *Store) markWritten(written map[netip.Addr]lease, lists ...map[netip.Addr]lease) {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	for _, list := range lists {
		maps.DeleteFunc(list, func(addr netip.Addr, l lease) bool { return written[addr] == l })
	}
}
