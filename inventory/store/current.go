package store

import (
	"errors"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/internal/collect"
)

// Pin replaces "current" with a version, in the stored rack and in every later one of that channel.
func (s *Store) Pin(channel, version string) error {
	return s.update(func(tx *bolt.Tx) error {
		rack, from := *s.Rack(), s.source
		if rack.OS != (inventory.OS{Channel: channel, Version: inventory.CurrentVersion}) {
			return errUnchanged
		}
		rack.OS.Version, from.Current = version, collect.Merge(from.Current, map[string]string{channel: version}, collect.Replace)
		tx.OnCommit(func() {
			s.source = from
			s.rack.Store(inventory.NewIndex(&rack))
		})
		return errors.Join(boltfile.Put(tx, boltfile.Meta, rackKey, &rack), boltfile.Put(tx, boltfile.Meta, sourceKey, from))
	})
}

// pinnedLocked fills in what a file leaves to the store: the version that "current" is, and withheld passwords.
func (s *Store) pinnedLocked(file *inventory.RackFile) *inventory.RackFile {
	pinned := *file
	pinned.Rack = file.Rack.WithPasswordsOf(s.Rack())
	if version, known := s.source.Current[file.Rack.OS.Channel]; known && file.Rack.OS.Version == inventory.CurrentVersion {
		pinned.Rack.OS.Version = version
	}
	return &pinned
}
