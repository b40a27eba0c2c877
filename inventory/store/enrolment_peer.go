package store

import (
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// CheckPeer returns a [lifecycle.ErrImpostor] if the daemon can tell that peer is not m's live system.
func (s *Store) CheckPeer(m inventory.Machine, peer inventory.Peer) error {
	var reason string
	if s.Rack().Network.ForeignDHCP() {
		reason = s.mismatchUnderForeignDHCP(m, peer)
	} else {
		reason = s.mismatchByLease(m, peer.Addr)
	}
	if reason == "" {
		return nil
	}
	return fmt.Errorf("%w: %s is not %s: %s", lifecycle.ErrImpostor, peer.Addr, m.Name, reason)
}

// mismatchByLease needs no more than the address. Each of a machine's NICs is leased
// the same one, with or without a relay, and a live system has no bond or VLAN.
func (s *Store) mismatchByLease(m inventory.Machine, addr netip.Addr) (reason string) {
	s.leaseMu.Lock()
	defer s.leaseMu.Unlock()
	switch own := s.ownAddress(m, m.Name); {
	case addr == own || s.leases.byAddress[addr].Holder == m.Name:
		return ""
	case own.IsValid():
		return "its address is " + own.String()
	}
	return "it has not leased an address from the appliance; boot it from the network"
}

// mismatchUnderForeignDHCP cannot insist on a fixed address, since the site's server may lease the live system another.
func (s *Store) mismatchUnderForeignDHCP(m inventory.Machine, peer inventory.Peer) (reason string) {
	rack, seen := s.rack.Load(), s.seenAt.recent(m.Name, s.now())
	i := slices.IndexFunc(seen, func(at seenAt) bool { return at.addr == peer.Addr })
	owner, taken := rack.ByAddress(peer.Addr)
	_, inRack := rack.SubnetOf(peer.Addr)
	switch {
	case peer.Addr == m.Address:
		return ""
	case peer.OnLink && peer.MAC == inventory.MAC{}:
		return "that address is the appliance's own"
	// Linux answers ARP for any of its addresses on any NIC, so the one that iPXE used counts too.
	case peer.OnLink && (slices.Contains(m.MACs, peer.MAC) || i >= 0 && seen[i].byARP):
		return ""
	case peer.OnLink:
		return fmt.Sprintf("that address is at %s, which is not among its macs in the rack file", peer.MAC)
	case taken:
		return "that address is " + owner.Name + "'s"
	case i >= 0:
		return ""
	case len(seen) > 0:
		return "it was last seen at " + seen[len(seen)-1].addr.String()
	case rack.Network.DHCP == inventory.DHCPProxy:
		return "the appliance has seen no DHCP request from it; relay its network's DHCP to the appliance, or set network.dhcp to none"
	case !inRack:
		return "that address is in none of network.subnets"
	}
	return ""
}

// NoteBootAddress is [Store.NoteAddress] for a request for m's script, which anyone can make.
func (s *Store) NoteBootAddress(m inventory.Machine, peer inventory.Peer) {
	byARP := peer.OnLink && slices.Contains(m.MACs, peer.MAC)
	if byARP {
		s.seenAt.add(m.Name, seenAt{peer.Addr, true, s.now()})
	}
	if byARP || !s.State(m.Name).Installed() && s.CheckPeer(m, peer) == nil {
		s.NoteAddress(m.Name, peer.Addr)
	}
}

// NoteProvenAddress is [Store.NoteAddress] for an address that one of the machine's MACs has
// asked DHCP for, or from which its live agent has reported a pinned serial.
func (s *Store) NoteProvenAddress(name string, addr netip.Addr) {
	if name != "" && addr.IsValid() {
		s.seenAt.add(name, seenAt{addr, false, s.now()})
	}
	s.NoteAddress(name, addr)
}

// maxSeenAt leaves room for an address on each NIC, for the firmware and for the live system.
const maxSeenAt = 16

// seenAt is an address that a booting machine has had from another DHCP server.
type seenAt struct {
	addr  netip.Addr
	byARP bool
	time  time.Time
}

// seenAtTable keeps them, oldest first, for as long as a boot may take. After
// a restart of the daemon, a machine that is refused boots again and is seen again.
type seenAtTable struct {
	mu     sync.Mutex
	byName map[string][]seenAt
}

func (t *seenAtTable) add(name string, at seenAt) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.byName == nil {
		t.byName = map[string][]seenAt{}
	}
	seen := t.byName[name]
	if i := slices.IndexFunc(seen, func(old seenAt) bool { return old.addr == at.addr }); i >= 0 {
		at.byARP = at.byARP || seen[i].byARP && seen[i].isRecent(at.time)
		seen = slices.Delete(seen, i, i+1)
	}
	seen = append(seen, at)
	t.byName[name] = seen[max(len(seen)-maxSeenAt, 0):]
}

func (t *seenAtTable) recent(name string, now time.Time) []seenAt {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(t.byName[name]), func(at seenAt) bool { return !at.isRecent(now) })
}

func (at seenAt) isRecent(now time.Time) bool { return now.Sub(at.time) < lifecycle.TicketLifetime }
