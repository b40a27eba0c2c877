package install

import (
	"context"
	"net/netip"
	"slices"
	"time"

	"github.com/bougou/go-ipmi"
)

const (
	// IPMI leaves the channels from 1 to 11 to the maker. Most use 1 for the LAN, HPE 2, and Intel 1 to 3.
	lastChannel = 11

	bmcCommandTimeout, bmcTimeout = 2 * time.Second, 10 * time.Second
)

// BMCAddresses asks the machine's own BMC through /dev/ipmi0, which needs no login. It changes nothing there.
// It returns nothing if there is no BMC, or the BMC has no IPv4 address.
func BMCAddresses(ctx context.Context) []netip.Addr {
	ctx, cancel := context.WithTimeout(ctx, bmcTimeout)
	defer cancel()
	bmc, err := ipmi.NewOpenClient()
	if err != nil || bmc.WithTimeout(bmcCommandTimeout).Connect(ctx) != nil {
		return nil
	}
	defer bmc.Close(ctx)
	return lanAddresses(ctx, bmc)
}

type lanConfig interface {
	GetLanConfigParamFor(ctx context.Context, channel uint8, param ipmi.LanConfigParameter) error
}

// lanAddresses tries each channel, since one that is no LAN refuses the command.
func lanAddresses(ctx context.Context, bmc lanConfig) (addrs []netip.Addr) {
	for channel := uint8(1); channel <= lastChannel && ctx.Err() == nil; channel++ {
		var param ipmi.LanConfigParam_IP
		if bmc.GetLanConfigParamFor(ctx, channel, &param) != nil {
			continue
		}
		// The USB link to the host has the same link-local address in every machine.
		if addr, _ := netip.AddrFromSlice(param.IP.To4()); addr.IsGlobalUnicast() && !slices.Contains(addrs, addr) {
			addrs = append(addrs, addr)
		}
	}
	return addrs
}
