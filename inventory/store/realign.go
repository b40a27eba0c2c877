package store

import (
	"errors"
	"reflect"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// leasesAlike reports whether two racks would give every client the same address.
func leasesAlike(a, b *inventory.Rack) bool {
	return reflect.DeepEqual(a.Network, b.Network) && slices.EqualFunc(a.Machines, b.Machines, func(a, b inventory.Machine) bool {
		return a.Name == b.Name && a.Address == b.Address && slices.Equal(a.MACs, b.MACs)
	})
}

// realignLeases fits the leases to a new rack, and keeps the pools off every
// address that is written on a disk.
func realignLeases(tx *bolt.Tx, before, after *inventory.Index, states map[string]lifecycle.State, now time.Time) error {
	leases, err := boltfile.All[lease](tx, leasesBucket)
	if err != nil {
		return err
	}
	var errs []error
	for key, l := range leases {
		if !pools(after.Rack, l.Address) {
			errs = append(errs, boltfile.Delete(tx, leasesBucket, key))
		} else if moved := l.carried(before, after, now); moved != l {
			errs = append(errs, boltfile.Put(tx, leasesBucket, key, moved))
		}
	}
	for name, state := range states {
		if on := state.Installation; on != nil && pools(after.Rack, on.Address) {
			errs = append(errs, boltfile.Put(tx, leasesBucket, on.Address.String(), lease{Address: on.Address, Holder: name}))
		}
	}
	return errors.Join(errs...)
}

// carried follows a lease's client into the new rack, in which it may have
// gained a name, lost one, or been given a fixed address. Whichever it is, the
// client goes on using the address until its lease ends.
func (l lease) carried(before, after *inventory.Index, now time.Time) lease {
	if m, listed := after.ByName(l.Holder); listed && !m.Address.IsValid() {
		return l
	}
	if l.forGood() {
		l.Expires = now.UTC().Add(inventory.LeaseTime)
	}
	if m, listed := before.ByName(l.Holder); listed && len(m.MACs) > 0 {
		l.Holder = m.MACs[0].String()
	}
	if mac, err := inventory.ParseMAC(l.Holder); err == nil {
		if m, listed := after.ByMAC(mac); listed && !m.Address.IsValid() {
			l.Holder = m.Name
		}
	}
	return l
}
