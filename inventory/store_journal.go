package inventory

import (
	"crypto/rand"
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
// is full, when a rack is applied, and when the store is closed.
const journalSuffix = "-leases"

// openJournal returns what a crash has left in the journal, oldest first. It folds
// nothing, so that the store opens on a full disk. The next new lease does that.
func (s *Store) openJournal() (journalled []lease, err error) {
	epoch, err := boltfile.Read[string](s.db, boltfile.Meta, epochKey)
	if err != nil {
		return nil, err
	}
	var records [][]byte
	if s.journal, records, err = journal.Open(s.db.Path()+journalSuffix, epoch); err != nil {
		return nil, err
	}
	for _, record := range records {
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
	for addr, l := range leases {
		if err := boltfile.Put(tx, leasesBucket, addr.String(), l); err != nil {
			return err
		}
	}
	epoch := rand.Text()
	tx.OnCommit(func() { s.journal.Restart(epoch) })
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
	if err != nil || s.journal.Append(record) != nil {
		return s.foldLocked()
	}
	s.strike(batch, s.leases.unsynced)
	return nil
}

func (s *Store) foldLocked() error {
	batch := s.copyOf(s.leases.unfolded)
	if len(batch) == 0 {
		return nil
	}
	if err := s.db.Update(func(tx *bolt.Tx) error { return s.fold(tx, batch) }); err != nil {
		return err
	}
	s.strike(batch, s.leases.unsynced)
	s.strike(batch, s.leases.unfolded)
	return nil
}

func (s *Store) copyOf(leases map[netip.Addr]lease) map[netip.Addr]lease {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	return maps.Clone(leases)
}

// strike takes the leases that were written off a list, unless they have changed since.
func (s *Store) strike(written, from map[netip.Addr]lease) {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	maps.DeleteFunc(from, func(addr netip.Addr, l lease) bool { return written[addr] == l })
}
