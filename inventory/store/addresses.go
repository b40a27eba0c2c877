package store

import (
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
)

// Address returns where the machine is: the address on its disk, its fixed one,
// the pool's that it has kept or, under another DHCP server, the one that it was
// last seen at. It is the zero Addr while none is known.
func (s *Store) Address(m inventory.Machine) netip.Addr {
	if state := s.State(m.Name); state.Installed() && state.Installation != nil && state.Installation.Address.IsValid() {
		return state.Installation.Address
	}
	if m.Address.IsValid() {
		return m.Address
	}
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	if l := s.leases.byHolder[m.Name]; l.forGood() {
		return l.Address
	}
	return s.foreignLeases.byHolder[m.Name].Address
}

// MachineByAddress returns the machine that has addr.
func (s *Store) MachineByAddress(addr netip.Addr) (inventory.Machine, bool) {
	for _, index := range [...]*inventory.Index{s.rack.Load(), s.dropped.Load()} {
		if m, ok := index.ByAddress(addr); ok {
			return m, true
		}
	}
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	if l, leased := s.leases.byAddress[addr]; leased {
		return s.Machine(l.Holder)
	}
	return s.Machine(s.foreignLeases.byAddress[addr].Holder)
}

// IsMachine reports whether a listed machine has addr.
func (s *Store) IsMachine(addr netip.Addr) bool {
	_, found := s.MachineByAddress(addr)
	return found
}

// NoteAddress notes that a machine has addr from another DHCP server. That is kept
// in memory only, since an agent is heard from twice a minute.
func (s *Store) NoteAddress(name string, addr netip.Addr) {
	if name == "" || !addr.IsValid() || !s.Rack().Network.ForeignDHCP() {
		return
	}
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	s.foreignLeases.put(lease{Address: addr, Holder: name, offered: true})
}

// Knows reports whether mac is listed, or has had an address from a pool.
func (s *Store) Knows(mac inventory.MAC) bool {
	_, listed := s.MachineByMAC(mac)
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	return listed || s.leases.byHolder[mac.String()].Address.IsValid()
}

// FullPools lists the pools in which every address is held.
func (s *Store) FullPools() (full []inventory.Pool) {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	now := s.leaseTimeLocked()
	for _, subnet := range s.Rack().Network.Subnets {
		var held uint32
		for addr, l := range s.leases.byAddress {
			if subnet.Pool.Contains(addr) && !l.expired(now) {
				held++
			}
		}
		if held > 0 && held == subnet.Pool.Size() {
			full = append(full, subnet.Pool)
		}
	}
	return full
}

// Leases returns the pools' addresses that are in use, in order.
func (s *Store) Leases() []inventory.LeaseView {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	views, now := []inventory.LeaseView{}, s.leaseTimeLocked()
	for _, l := range s.leases.byAddress {
		if !l.offered && !l.expired(now) {
			views = append(views, inventory.LeaseView{Address: l.Address, Holder: l.Holder, Expires: l.Expires})
		}
	}
	slices.SortFunc(views, func(a, b inventory.LeaseView) int { return a.Address.Compare(b.Address) })
	return views
}

// Endpoint returns where the API is, and its address if that is known.
func (s *Store) Endpoint() (inventory.Endpoint, netip.Addr) {
	t := s.Rack().Topology()
	if front := t.Front(); t.Endpoint == (inventory.Endpoint{}) && len(front) > 0 {
		addr := s.Address(front[0])
		return t.Endpoint.At(addr), addr
	}
	return t.Endpoint, t.Address
}
