package store

import bolt "go.etcd.io/bbolt"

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
