package store

import (
	"cmp"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// Reboot returns the record of the latest reboot.
func (s *Store) Reboot() inventory.RebootRecord {
	record := *s.reboot.Load()
	record.State = cmp.Or(record.State, inventory.UpgradeNone)
	return record
}

// UpdateReboot changes that record, unless change fails.
func (s *Store) UpdateReboot(change func(*inventory.RebootRecord) error) error {
	return updateKept(s, rebootKey, &s.reboot, func(record *inventory.RebootRecord) error {
		record.State = cmp.Or(record.State, inventory.UpgradeNone)
		return change(record)
	})
}

// forgetReboot keeps a backup from rebooting machines once more.
func forgetReboot(tx *bolt.Tx) error {
	return boltfile.Put(tx, boltfile.Meta, rebootKey, inventory.RebootRecord{})
}
