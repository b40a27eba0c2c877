// Package sitedhcp deals with DHCP servers that are not ours: it finds them,
// and writes the settings with which they send firmware to the appliance.
package sitedhcp

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/insomniacslk/dhcp/iana"

	"github.com/pilotlight/pilotlight/inventory"
)

const (
	// attempts outlasts a lost broadcast.
	attempts = 3
	// maxOffers bounds what a hostile link can make the probe remember.
	maxOffers = 16
)

// Offer is what one server would give to PXE firmware.
type Offer struct {
	Server netip.Addr
	// Address is zero from a proxyDHCP server.
	Address  netip.Addr
	BootFile string
}

// Probe broadcasts a DISCOVER, and gathers offers for the whole wait. It sends
// no REQUEST, so it takes no lease. Its socket is raw, which leaves port 68 to
// the host's own client, and hears a server whose address has no route.
func Probe(ctx context.Context, iface string, wait time.Duration) ([]Offer, error) {
	link, err := net.InterfaceByName(iface)
	if err != nil {
		return nil, err
	}
	discover, err := newDiscover(link.HardwareAddr)
	if err != nil {
		return nil, err
	}
	conn, err := nclient4.NewRawUDPConn(iface, dhcpv4.ClientPort)
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { conn.Close() })()

	var offers []Offer
	for range attempts {
		_, err := conn.WriteTo(discover.ToBytes(), nclient4.DefaultServers)
		if err == nil {
			offers, err = gather(conn, discover, offers, wait/attempts)
		}
		if err != nil {
			return nil, cmp.Or(ctx.Err(), err)
		}
	}
	slices.SortFunc(offers, func(a, b Offer) int { return a.Server.Compare(b.Server) })
	return offers, nil
}

// newDiscover poses as UEFI firmware, since proxyDHCP servers answer nothing
// else. The MAC is the interface's: a made-up one can trip a switch's port security.
func newDiscover(mac net.HardwareAddr) (*dhcpv4.DHCPv4, error) {
	return dhcpv4.NewDiscovery(mac,
		dhcpv4.WithBroadcast(true),
		dhcpv4.WithOption(dhcpv4.OptClassIdentifier("PXEClient:Arch:00007:UNDI:003016")),
		dhcpv4.WithOption(dhcpv4.OptClientArch(iana.Arch(7))),
		dhcpv4.WithGeneric(dhcpv4.OptionClientNetworkInterfaceIdentifier, []byte{1, 3, 16}),
		dhcpv4.WithGeneric(dhcpv4.OptionClientMachineIdentifier, make([]byte, 17)),
		dhcpv4.WithRequestedOptions(dhcpv4.OptionBootfileName),
	)
}

// gather adds the offers that arrive within wait, one of each kind from each server.
func gather(conn net.PacketConn, discover *dhcpv4.DHCPv4, offers []Offer, wait time.Duration) ([]Offer, error) {
	if err := conn.SetReadDeadline(time.Now().Add(wait)); err != nil {
		return nil, err
	}
	packet := make([]byte, 4096)
	for {
		n, from, err := conn.ReadFrom(packet)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			return offers, nil
		} else if err != nil {
			return nil, err
		}
		offer, ok := offerIn(packet[:n], from.(*net.UDPAddr).IP, discover.TransactionID)
		repeats := func(o Offer) bool { return o.Server == offer.Server && o.Address.IsValid() == offer.Address.IsValid() }
		if ok && len(offers) < maxOffers && !slices.ContainsFunc(offers, repeats) {
			offers = append(offers, offer)
		}
	}
}

func offerIn(packet []byte, from net.IP, transaction dhcpv4.TransactionID) (Offer, bool) {
	reply, err := dhcpv4.FromBytes(packet)
	if err != nil || reply.TransactionID != transaction || reply.MessageType() != dhcpv4.MessageTypeOffer {
		return Offer{}, false
	}
	return Offer{
		Server:   cmp.Or(inventory.AddrOf(reply.ServerIdentifier()), inventory.AddrOf(from)), // The sender may be a relay.
		Address:  inventory.AddrOf(reply.YourIPAddr),
		BootFile: cmp.Or(reply.BootFileName, strings.TrimRight(reply.BootFileNameOption(), "\x00")),
	}, true
}
