package store

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// offerHold is how long an offered address is kept for the client's request.
	offerHold = time.Minute
	// declineHold is how long an address that something else is using is left alone.
	declineHold = time.Hour
)

// Offer returns the address for mac on a link, which carries one subnet or
// more, and holds it for a minute.
func (s *Store) Offer(mac inventory.MAC, link []inventory.Subnet) (netip.Addr, error) {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()

	m, listed := s.MachineByMAC(mac)
	holder, now := holderOf(m, mac), s.leaseTimeLocked()
	held := s.leases.byHolder[holder]
	switch own := s.ownAddress(m, holder); {
	case slices.ContainsFunc(link, func(subnet inventory.Subnet) bool { return subnet.CIDR.Contains(own) }):
		if own == held.Address && held.expired(now.Add(offerHold)) {
			held.Expires = now.Add(offerHold)
			s.leases.put(held)
		}
		return own, nil
	case m.Address.IsValid() || held.forGood():
		return netip.Addr{}, fmt.Errorf("%w: %s asked on %s, but its address is %s", inventory.ErrNoAddress, holder, link[0].CIDR, own)
	}

	var full inventory.Pool
	for _, subnet := range link {
		addr, found := s.leases.free(subnet.Pool, now)
		if !found && listed {
			// A flood of made-up MACs must not keep the rack's own machines out.
			addr, found = s.leases.merelyOffered(subnet.Pool)
		}
		if found {
			s.leases.put(lease{Address: addr, Holder: holder, Expires: now.Add(offerHold), offered: true})
			return addr, nil
		}
		full = cmp.Or(full, subnet.Pool)
	}
	if full == (inventory.Pool{}) {
		return netip.Addr{}, fmt.Errorf("%w: %s has no pool", inventory.ErrNoAddress, link[0].CIDR)
	}
	return netip.Addr{}, fmt.Errorf("%w: %s", inventory.ErrPoolFull, full)
}

// Lease confirms that addr is mac's until the given time. The client must not
// be told so until [Store.SyncLeases] has succeeded. A listed machine keeps its
// address for good, because its install makes the address static.
func (s *Store) Lease(mac inventory.MAC, addr netip.Addr, until time.Time) error {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()

	s.leaseTimeLocked() // until is by the clock as it is now, and must not be moved.
	m, listed := s.MachineByMAC(mac)
	holder := holderOf(m, mac)
	own := s.ownAddress(m, holder)
	if !listed && s.leases.byAddress[addr].Holder == holder {
		own = addr // One MAC may be on several VLANs.
	}
	switch {
	case !own.IsValid():
		return inventory.ErrNoAddress
	case own != addr:
		return inventory.ErrWrongAddress
	case m.Address.IsValid() || s.leases.byHolder[holder].forGood():
	case listed:
		s.leases.store(lease{Address: addr, Holder: holder})
	default:
		s.leases.store(lease{Address: addr, Holder: holder, Expires: until.UTC()})
	}
	return nil
}

// Release ends an unlisted client's lease. It may still get the address back.
func (s *Store) Release(mac inventory.MAC, addr netip.Addr) {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	if now, l := s.leaseTimeLocked(), s.leases.byAddress[addr]; l.Holder == mac.String() && !l.offered {
		l.Expires = now.UTC().Add(-time.Nanosecond)
		s.leases.store(l)
	}
}

// Decline takes a pool's address out of use for a while, because mac found
// something else using it. It reports whether mac will now be offered another,
// which is not so if the address is fixed or already written to a disk.
func (s *Store) Decline(mac inventory.MAC, addr netip.Addr) bool {
	m, _ := s.MachineByMAC(mac)
	if s.State(m.Name).Installation != nil {
		return false
	}
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	if l := s.leases.byAddress[addr]; l.Holder != holderOf(m, mac) || l.offered {
		return false
	}
	s.leases.store(lease{Address: addr, Holder: "declined " + addr.String(), Expires: s.leaseTimeLocked().UTC().Add(declineHold)})
	return true
}

func (s *Store) ownAddress(m inventory.Machine, holder string) netip.Addr {
	return cmp.Or(m.Address, s.leases.byHolder[holder].Address)
}

// holderOf keys a lease on the machine, so that all its NICs and every DHCP
// client it runs get one address. A name cannot be mistaken for a MAC.
func holderOf(m inventory.Machine, mac inventory.MAC) string {
	return cmp.Or(m.Name, mac.String())
}
