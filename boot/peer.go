package boot

import (
	"net/netip"

	"github.com/pilotlight/pilotlight/boot/internal/neighbor"
	"github.com/pilotlight/pilotlight/inventory"
)

// LocatePeer describes the other end of a connection that is open.
func LocatePeer(addr netip.Addr) (inventory.Peer, error) { return neighbor.Locate(addr) }
