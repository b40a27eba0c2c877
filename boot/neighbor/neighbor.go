// Package neighbor asks the kernel where the other end of a connection is.
package neighbor

import (
	"errors"
	"fmt"
	"net/netip"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/inventory"
)

// Locate describes a peer that the appliance has just exchanged packets with,
// and that is therefore in the ARP table unless it is behind a router.
func Locate(addr netip.Addr) (inventory.Peer, error) {
	peer := inventory.Peer{Addr: addr}
	entries, err := netlink.NeighList(0, netlink.FAMILY_V4)
	for tries := 0; errors.Is(err, netlink.ErrDumpInterrupted) && tries < 3; tries++ {
		entries, err = netlink.NeighList(0, netlink.FAMILY_V4)
	}
	if err != nil {
		return peer, fmt.Errorf("read the ARP table: %w", err)
	}
	for _, entry := range entries {
		resolved := entry.State&(unix.NUD_NOARP|unix.NUD_FAILED|unix.NUD_INCOMPLETE) == 0 && len(entry.HardwareAddr) == len(peer.MAC)
		if resolved && entry.IP.Equal(addr.AsSlice()) {
			peer.OnLink, peer.MAC = true, inventory.MAC(entry.HardwareAddr)
			return peer, nil
		}
	}
	// The appliance's own programs have no entry either.
	routes, _ := netlink.RouteGet(addr.AsSlice())
	peer.OnLink = len(routes) > 0 && routes[0].Type == unix.RTN_LOCAL
	return peer, nil
}
