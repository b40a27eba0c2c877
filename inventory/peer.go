package inventory

import "net/netip"

// Peer is the other end of a connection.
type Peer struct {
	Addr netip.Addr
	// OnLink is true if no router lies between it and the appliance.
	OnLink bool
	// MAC is known for a peer that is on the link, unless that is the appliance itself.
	MAC MAC
}
