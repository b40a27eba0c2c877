package boot

import (
	"context"
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/boot/internal/sitedhcp"
	"github.com/pilotlight/pilotlight/inventory"
)

// DHCPOffer is what a DHCP server would give to PXE firmware.
type DHCPOffer struct {
	Server netip.Addr
	// Address is zero from a proxyDHCP server.
	Address  netip.Addr
	BootFile string
}

// ProbeDHCP returns an offer from each server on an interface's link that
// answers in time. It takes no lease, and does not reach servers on this host.
func ProbeDHCP(ctx context.Context, iface string, wait time.Duration) ([]DHCPOffer, error) {
	heard, err := sitedhcp.Probe(ctx, iface, wait)
	offers := make([]DHCPOffer, len(heard))
	for i, offer := range heard {
		offers[i] = DHCPOffer(offer)
	}
	return offers, err
}

// DHCPSettings returns, by the name of a DHCP server program, the text that
// makes it send firmware to the appliance whose [Config.HTTP] is given. The
// text covers only the rack's MACs, so a nil rack is an error.
func DHCPSettings(http netip.AddrPort, rack *inventory.Rack) (map[string]string, error) {
	return sitedhcp.Settings(http, rack)
}
