package store

import (
	"net/netip"
	"slices"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

const scopeKey = "journal-scope" // in the meta bucket: journalScope

// journalScope says which leases the journal may hold: renewals of the database's
// leases, and new ones of a few named addresses. Any other goes to the database, with
// a new scope. So if the journal is lost, the database knows which addresses may be in use.
type journalScope struct {
	// Since is the time at which a lease must not have expired, to count as renewable.
	Since time.Time `json:"since"`
	// Addresses are the free ones that may be leased, in order.
	Addresses []netip.Addr `json:"addresses"`
}

// nextScope names the addresses that the pools will lease next: those on offer, and then the
// next free ones. It leaves half of them out, so that a pool goes on serving after a loss.
func (s *Store) nextScope() journalScope {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	now := s.leaseTimeLocked()
	scope := journalScope{Since: now.UTC()}
	var offered []netip.Addr
	for addr, l := range s.leases.byAddress {
		if l.offered && !l.expired(now) {
			offered = append(offered, addr)
		}
	}
	slices.SortFunc(offered, netip.Addr.Compare)
	for _, subnet := range s.Rack().Network.Subnets {
		next := slices.DeleteFunc(slices.Clone(offered), func(addr netip.Addr) bool { return !subnet.Pool.Contains(addr) })
		next = append(next, s.leases.upcoming(subnet.Pool, now, 2*maxSetAside)...)
		scope.Addresses = append(scope.Addresses, next[:min(len(next)/2, maxSetAside)]...)
	}
	slices.SortFunc(scope.Addresses, netip.Addr.Compare)
	return scope
}

// inScopeLocked reports whether the journal may hold all of batch.
func (s *Store) inScopeLocked(batch map[netip.Addr]lease) (inside bool) {
	scope := s.journalState.scope
	err := s.db.View(func(tx *bolt.Tx) error {
		for addr, l := range batch {
			// An address has one holder in a journal. A loss could otherwise give it back to the earlier one.
			holder, known := s.journalState.holders[addr]
			if !known {
				stored, err := boltfile.Get[lease](tx, leasesBucket, addr.String())
				if err != nil {
					return err
				}
				if !stored.expired(scope.Since) {
					holder = stored.Holder
				} else if _, named := slices.BinarySearchFunc(scope.Addresses, addr, netip.Addr.Compare); named {
					holder = l.Holder
				}
			}
			if holder != l.Holder {
				return nil
			}
			s.journalState.holders[addr] = holder
		}
		inside = true
		return nil
	})
	return inside && err == nil
}
