package inventory

import (
	"errors"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// source is what is known of a rack beyond its fields.
type source struct {
	Snippets map[Snippet]string `json:"snippets,omitempty"`
	// File is the digest of the last rack that the daemon read from a file itself.
	File string `json:"file,omitempty"`
	// Current is what "current" has been found to be in each channel.
	Current map[string]string `json:"current,omitempty"`
	// Edited is true if the API has changed the rack since.
	Edited bool `json:"edited,omitempty"`
}

// Plan returns what [Store.Apply] would change or refuse.
func (s *Store) Plan(file *RackFile) (changes []Change, err error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	changes, _, err = s.planLocked(s.pinnedLocked(file))
	return changes, err
}

func (s *Store) planLocked(file *RackFile) ([]Change, passwords, error) {
	cluster, err := s.Cluster()
	if err != nil {
		return nil, nil, err
	}
	next := indexRack(file.Rack)
	changes := plan{s.rack.Load(), next, s.states, cluster, s.now(), file.Consent}.changes()
	logins, ofPasswords, err := s.planPasswords(file, s.droppedAfterLocked(next).Machines)
	return append(changes, ofPasswords...), logins, err
}

// Apply replaces the stored rack, all or nothing, and changes no machine's
// state. If any change is refused, the error is a [Problems].
func (s *Store) Apply(file *RackFile) ([]Change, error) {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	asWritten, file := file, s.pinnedLocked(file)
	changes, logins, err := s.planLocked(file)
	if err != nil {
		return nil, err
	}
	if refused := Refusals(changes); len(refused) > 0 {
		return changes, file.Locate(refused)
	}
	from := source{Snippets: file.Rack.digests, File: s.source.File, Current: s.source.Current, Edited: file.path == ""}
	if file.path != "" {
		from.File = asWritten.digest()
	}
	if len(changes) == 0 && from.File == s.source.File {
		return nil, nil
	}

	defer s.eraseReplacedLocked()
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	next, now := indexRack(file.Rack), s.leaseTimeLocked()
	dropped := s.droppedAfterLocked(next)
	var leases leaseTable
	err = s.db.Update(func(tx *bolt.Tx) (err error) {
		if err := s.fold(tx, s.leases.unfolded); err != nil {
			return err
		}
		if err := realignLeases(tx, s.rack.Load(), next, s.states, now); err != nil {
			return err
		}
		leases, err = loadLeases(tx, nil)
		return errors.Join(err,
			boltfile.Put(tx, boltfile.Meta, rackKey, file.Rack),
			boltfile.Put(tx, boltfile.Meta, sourceKey, from),
			boltfile.Put(tx, boltfile.Meta, droppedKey, dropped.Machines),
			boltfile.Put(tx, boltfile.Meta, passwordsKey, logins),
		)
	})
	if err != nil {
		return nil, err
	}
	s.leases, s.source = leases, from
	s.dropped.Store(dropped)
	s.rack.Store(next)
	s.announce()
	return changes, nil
}

// HasApplied reports whether this is, unchanged, the last file that was applied
// from the daemon's own disk. The API may have changed the rack since.
func (s *Store) HasApplied(file *RackFile) bool {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.source.File == file.digest()
}

// Edited reports whether the rack was last changed through the API.
func (s *Store) Edited() bool {
	s.writeMu.Lock()
	defer s.writeMu.Unlock()
	return s.source.Edited
}
