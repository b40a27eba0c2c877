package store

import (
	"net/netip"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

func (f *fixture) checkPeer(name, addr string, mac ...inventory.MAC) error {
	m, _ := f.Machine(name)
	peer := inventory.Peer{Addr: netip.MustParseAddr(addr), OnLink: len(mac) > 0}
	if peer.OnLink {
		peer.MAC = mac[0]
	}
	return f.CheckPeer(m, peer)
}

func TestAPoolsAddressEnrolsItsMachineOnly(t *testing.T) {
	f := newFixture(t)
	w2, _ := f.Machine("w2")
	addr, err := f.Offer(w2.MACs[0], f.Rack().Network.Subnets)
	must(t, err)
	must(t, f.Lease(w2.MACs[0], addr, f.clock.Add(inventory.LeaseTime)))
	f.restart()
	must(t, f.checkPeer("w2", addr.String()))
	wantError(t, f.checkPeer("w2", addr.Next().String()), "its address is")
	wantError(t, f.checkPeer("w1", addr.String()), "its address is")
}

func TestBehindARouterAProxyGoesByTheMachinesDHCPRequests(t *testing.T) {
	f := newFixture(t, "dhcp: server", "dhcp: proxy", "pool: 192.0.2.100-192.0.2.199", "")
	wantError(t, f.checkPeer("w2", "192.0.2.50"), "no DHCP request")
	f.NoteProvenAddress("w2", netip.MustParseAddr("192.0.2.50"))
	must(t, f.checkPeer("w2", "192.0.2.50"))
	wantError(t, f.checkPeer("w2", "192.0.2.51"), "last seen at 192.0.2.50")
	// On the link, a DHCP request that only names the MAC proves nothing.
	wantError(t, f.checkPeer("w2", "192.0.2.50", inventory.MAC{2}), "not among its macs")
	f.clock = f.clock.Add(lifecycle.TicketLifetime)
	wantError(t, f.checkPeer("w2", "192.0.2.50"), "no DHCP request")
}

func TestWithNoDHCPToGoByWhatIsKnownStillCounts(t *testing.T) {
	f := newFixture(t, "dhcp: server", "dhcp: none", "pool: 192.0.2.100-192.0.2.199", "")
	must(t, f.checkPeer("w2", "192.0.2.50"))
	wantError(t, f.checkPeer("w2", "192.0.2.21"), "is w1's")
	wantError(t, f.checkPeer("w2", "192.0.2.1", inventory.MAC{}), "the appliance's own")

	// iPXE asked by the listed NIC, and then an unlisted one answers ARP for that address.
	w2, _ := f.Machine("w2")
	f.NoteBootAddress(w2, inventory.Peer{Addr: netip.MustParseAddr("192.0.2.60"), OnLink: true, MAC: w2.MACs[0]})
	must(t, f.checkPeer("w2", "192.0.2.60", inventory.MAC{2}))
	wantError(t, f.checkPeer("w2", "192.0.2.50"), "last seen at 192.0.2.60")
}

func TestAnotherScriptDoesNotStrandASlowBoot(t *testing.T) {
	f := newFixture(t)
	booting := f.ticket("w1")
	f.clock = f.clock.Add(lifecycle.TicketLifetime - time.Minute)
	f.ticket("w1")
	must(t, f.Enrol("w1", booting, "key"))
}
