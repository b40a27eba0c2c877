package store

import (
	"errors"
	"net/netip"
	"strings"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// A restored database does not know what has been leased since its backup.

const (
	// setAsidePrefix begins the holder of an address that the old appliance, or a lost journal, may have leased.
	setAsidePrefix = "set aside "
	maxSetAside    = 256
)

func (l lease) isSetAside() bool { return strings.HasPrefix(l.Holder, setAsidePrefix) }

// setAsideAddresses keeps the pools off what may be in use, until any lease of the old appliance's has run
// out: those that it may have renewed, and the half of the unused addresses that it would have given first.
func (s *Store) setAsideAddresses(tx *bolt.Tx, taken, now time.Time) error {
	// A backup has every lease in its database, though one of the first release does not say that it needs no journal.
	var err error
	s.journalState.loss = journalLoss{}
	if s.leases, err = loadLeases(tx, nil); err != nil {
		return err
	}

	var errs []error
	hold := func(addr netip.Addr, holder string) {
		errs = append(errs,
			boltfile.Put(tx, leasesBucket, addr.String(), lease{Address: addr, Holder: holder, Expires: now.Add(inventory.LeaseTime)}))
	}
	for addr, l := range s.leases.byAddress {
		if !l.forGood() && !l.expired(taken) {
			hold(addr, l.Holder)
		}
	}
	for _, subnet := range s.Rack().Network.Subnets {
		var unused []netip.Addr
		for addr := subnet.Pool.First(); subnet.Pool.Contains(addr) && len(unused) < 2*maxSetAside; addr = addr.Next() {
			if l, known := s.leases.byAddress[addr]; !known || l.isSetAside() && l.expired(taken) {
				unused = append(unused, addr)
			}
		}
		for _, addr := range unused[:len(unused)/2] {
			hold(addr, setAsidePrefix+addr.String())
		}
	}
	leases, err := loadLeases(tx, nil)
	tx.OnCommit(func() { s.leases = leases })
	return errors.Join(append(errs, err)...)
}

// Reclaim gives a machine for good the pool's address that its agent is calling from, unless
// someone else has that. One that was installed after a backup has it on its disk, and will not ask.
func (s *Store) Reclaim(name string, addr netip.Addr) error {
	if !s.reclaim(name, addr) {
		return nil
	}
	return s.SyncLeases()
}

func (s *Store) reclaim(name string, addr netip.Addr) (changed bool) {
	m, _ := s.Machine(name)
	if !pools(s.Rack(), addr) || m.Address.IsValid() || s.State(name).Installation != nil {
		return false
	}
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	now := s.leaseTimeLocked().UTC()
	l, held := s.leases.byAddress[addr]
	if l.forGood() || held && l.Holder != name && !l.isSetAside() && !l.offered && !l.expired(now) {
		return false
	}
	// Its firmware may have been given another meanwhile.
	if other := s.leases.byHolder[name]; other.forGood() {
		other.Expires = now.Add(inventory.LeaseTime)
		s.leases.store(other)
	}
	s.leases.store(lease{Address: addr, Holder: name})
	return true
}

// pools reports whether addr is in one of the rack's pools.
func pools(r *inventory.Rack, addr netip.Addr) bool {
	subnet, _ := r.SubnetOf(addr)
	return subnet.Pool.Contains(addr)
}
