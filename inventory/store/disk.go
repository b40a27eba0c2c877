package store

import (
	"fmt"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// write runs a transaction, and remembers whether the disk took it.
func (s *Store) write(change func(*bolt.Tx) error) error {
	var changeErr error
	err := s.db.Update(func(tx *bolt.Tx) error {
		changeErr = change(tx)
		return changeErr
	})
	if changeErr == nil {
		s.writeErr.Store(&err)
	}
	return err
}

// setMeta replaces a record in the meta bucket, unless it has that value already.
func setMeta[T any](s *Store, key string, value T) error {
	return updateMeta(s, key, func(stored *T) error {
		*stored = value
		return nil
	})
}

// WriteError returns why the last write to the database failed, or nil if it succeeded.
func (s *Store) WriteError() error {
	if err := s.writeErr.Load(); err != nil {
		return *err
	}
	return nil
}

// ProbeDisk makes an empty write if the last one failed, so that [Store.WriteError] ends with its cause.
func (s *Store) ProbeDisk() {
	if s.WriteError() != nil {
		_ = s.update(func(*bolt.Tx) error { return nil }) // write keeps the error.
	}
}

const rollbackNoticeLifetime = 7 * 24 * time.Hour

// RollbackNotices says, for a week after a start has found it so, that the database may have lost its last transaction.
func (s *Store) RollbackNotices() []string {
	found, _ := boltfile.DamagedMetaAt(s.db) // If the record cannot be read, neither can others, which say so.
	if found.IsZero() || s.now().Sub(found) > rollbackNoticeLifetime {
		return nil
	}
	return []string{fmt.Sprintf("the database had a damaged meta page at %s, so the last change before that may be lost; "+
		"repeat it if it is missing, above all a revoked token or a cancelled erase, and check the appliance's disk",
		found.Format(time.RFC3339))}
}
