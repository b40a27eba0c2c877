package sandbox

import (
	"errors"
	"io/fs"
	"net"
	"net/netip"
	"os"

	"github.com/vishvananda/netlink"
)

// Bridge is the LAN's switch, and the appliance's interface.
const Bridge = "br0"

// Appliance is the bridge's address, in a range reserved for documentation.
var Appliance = netip.MustParsePrefix("192.0.2.1/24")

// ApplianceMAC is the bridge's. Were it not set, it would change as ports come and go.
var ApplianceMAC = net.HardwareAddr{2, 0, 0, 0, 0, 1}

func buildLAN() error {
	// Both settings belong to this namespace. The LAN switches, and does no more.
	for _, setting := range []string{"ipv4/ip_forward", "bridge/bridge-nf-call-iptables"} {
		if err := os.WriteFile("/proc/sys/net/"+setting, []byte("0"), 0); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return err
		}
	}
	loopback, err := netlink.LinkByName("lo")
	if err != nil {
		return err
	}
	if err := netlink.LinkSetUp(loopback); err != nil {
		return err
	}

	bridge := &netlink.Bridge{LinkAttrs: netlink.NewLinkAttrs()}
	bridge.Name = Bridge
	bridge.Flags = net.FlagUp
	bridge.HardwareAddr = ApplianceMAC
	if err := netlink.LinkAdd(bridge); err != nil {
		return err
	}
	address, err := netlink.ParseAddr(Appliance.String())
	if err != nil {
		return err
	}
	return netlink.AddrAdd(bridge, address)
}

// Route has the appliance reach network through a router on the LAN.
func Route(network netip.Prefix, router netip.Addr) error {
	return netlink.RouteAdd(&netlink.Route{
		Dst: &net.IPNet{IP: network.Addr().AsSlice(), Mask: net.CIDRMask(network.Bits(), 32)},
		Gw:  router.AsSlice(),
	})
}

// Plug creates link, and connects it to the LAN.
func Plug(link netlink.Link) error {
	bridge, err := netlink.LinkByName(Bridge)
	if err != nil {
		return err
	}
	link.Attrs().MasterIndex = bridge.Attrs().Index
	if err := netlink.LinkAdd(link); err != nil {
		return err
	}
	return netlink.LinkSetUp(link)
}
