package store

import (
	"maps"
	"net/netip"
	"time"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
)

// lease gives a pool's address to a machine, by name, or to an unlisted MAC.
type lease struct {
	Address netip.Addr `json:"address"`
	Holder  string     `json:"holder"`
	// Expires is zero for a lease that is kept for good.
	Expires time.Time `json:"expires,omitzero"`

	// offered is true until the client takes the address up. An offer is never stored.
	offered bool
}

func (l lease) forGood() bool { return l.Address.IsValid() && l.Expires.IsZero() }

// expired is also true of the zero lease, which an address that nobody holds has.
func (l lease) expired(now time.Time) bool { return !l.forGood() && now.After(l.Expires) }

// leaseTable holds the leases and offers. With one entry to an address, it
// cannot outgrow the pools, however many MACs ask.
type leaseTable struct {
	byAddress map[netip.Addr]lease
	byHolder  map[string]lease
	// unfolded holds the leases that are not in the database, and unsynced those that are not in the journal either.
	unfolded, unsynced map[netip.Addr]lease
	scans              map[inventory.Pool]scan
}

// scan is how far the search of a pool has come.
type scan struct {
	next netip.Addr
	// fullUntil spares a flood of requests from each searching a full pool.
	fullUntil time.Time
}

func newLeaseTable() leaseTable {
	return leaseTable{map[netip.Addr]lease{}, map[string]lease{}, map[netip.Addr]lease{}, map[netip.Addr]lease{}, map[inventory.Pool]scan{}}
}

// loadLeases reads the database's leases, and lays the journal's over them.
func loadLeases(tx *bolt.Tx, journalled []lease) (leaseTable, error) {
	table := newLeaseTable()
	stored, err := boltfile.All[lease](tx, leasesBucket)
	for _, l := range journalled {
		stored[l.Address.String()], table.unfolded[l.Address] = l, l
	}
	for _, l := range stored {
		// A client that has moved has left an older lease behind.
		if other, ok := table.byHolder[l.Holder]; !ok || l.forGood() || other.expired(l.Expires) {
			table.byHolder[l.Holder] = l
		}
		table.byAddress[l.Address] = l
	}
	return table, err
}

// put displaces the address's former holder, and any other offer to this one.
// The holder's other leases run on, since it may still be using them.
func (t leaseTable) put(l lease) {
	if former := t.byAddress[l.Address].Holder; t.byHolder[former].Address == l.Address {
		delete(t.byHolder, former)
	}
	if other := t.byHolder[l.Holder]; other.offered {
		delete(t.byAddress, other.Address)
	}
	t.byAddress[l.Address], t.byHolder[l.Holder] = l, l
}

// store is put, for a lease that must reach the disk.
func (t leaseTable) store(l lease) {
	t.put(l)
	t.unfolded[l.Address], t.unsynced[l.Address] = l, l
}

// setExpiry makes a lease or an offer last until then, and leaves its holder's other leases as they are.
func (t leaseTable) setExpiry(addr netip.Addr, until time.Time) {
	l := t.byAddress[addr]
	l.Expires = until
	if t.byHolder[l.Holder].Address == addr {
		t.byHolder[l.Holder] = l
	}
	t.byAddress[addr] = l
	if !l.offered {
		t.unfolded[addr], t.unsynced[addr] = l, l
	}
}

// upcoming returns up to limit addresses, in the order in which free would.
func (t leaseTable) upcoming(pool inventory.Pool, now time.Time, limit int) (addrs []netip.Addr) {
	addr := t.scans[pool].next
	for left := pool.Size(); left > 0 && len(addrs) < limit; left-- {
		if !pool.Contains(addr) {
			addr = pool.First()
		}
		if t.byAddress[addr].expired(now) {
			addrs = append(addrs, addr)
		}
		addr = addr.Next()
	}
	return addrs
}

// free returns an address that nobody holds. It goes round the pool, so that an
// expired lease stays available to its holder for as long as possible.
func (t leaseTable) free(pool inventory.Pool, now time.Time) (netip.Addr, bool) {
	if now.Before(t.scans[pool].fullUntil) {
		return netip.Addr{}, false
	}
	addr, found := t.search(pool, func(l lease) bool { return l.expired(now) })
	if !found {
		t.scans[pool] = scan{t.scans[pool].next, now.Add(time.Second)}
	}
	return addr, found
}

// merelyOffered returns an address that its client has not taken up, or that has been set aside.
func (t leaseTable) merelyOffered(pool inventory.Pool) (netip.Addr, bool) {
	return t.search(pool, func(l lease) bool { return l.offered || l.isSetAside() })
}

func (t leaseTable) search(pool inventory.Pool, available func(lease) bool) (netip.Addr, bool) {
	position := t.scans[pool]
	for range pool.Size() {
		if !pool.Contains(position.next) {
			position.next = pool.First()
		}
		addr := position.next
		position.next = addr.Next()
		if available(t.byAddress[addr]) {
			t.scans[pool] = position
			return addr, true
		}
	}
	return netip.Addr{}, false
}

// minClockStep is more than any time service slews between two requests.
const minClockStep = time.Minute

// leaseTimeLocked returns the time by which to judge leases. A client counts its lease
// down whatever our clock does, so when that has been set, the expiries follow.
func (s *Store) leaseTimeLocked() time.Time {
	now := s.now()
	// Round drops the monotonic reading, and leaves what the wall clock says.
	if step := now.Round(0).Sub(s.leasesJudged.Round(0)) - now.Sub(s.leasesJudged); step.Abs() >= minClockStep {
		s.log.Warn("the system clock has jumped, and lease expiry times move with it", "component", "dhcp", "by", step.Round(time.Second))
		s.leases.shift(step, now)
	}
	s.leasesJudged = now
	return now
}

// shift errs towards holding an address. A lease from before this start may have been dated by
// a clock that was right, and none has longer to run than a new one.
func (t leaseTable) shift(by time.Duration, now time.Time) {
	latest := now.UTC().Add(inventory.LeaseTime)
	for addr, l := range maps.Clone(t.byAddress) {
		if l.forGood() {
			continue
		}
		if by > 0 || l.offered {
			l.Expires = l.Expires.Round(0).Add(by)
		}
		if l.Expires.After(latest) {
			l.Expires = latest
		}
		t.setExpiry(addr, l.Expires)
	}
}
