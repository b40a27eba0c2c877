package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net/netip"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/boot/sitedhcp"
	"github.com/pilotlight/pilotlight/inventory"
)

const (
	dhcpCheck = "other DHCP"
	// probeWait outlasts dnsmasq, which pings an address for 3 s before it offers it.
	probeWait = 5 * time.Second
)

// DHCP probes the link for other servers, and reports whether it saw one. The
// mode is empty if no rack is known.
func (h Host) DHCP(ctx context.Context, mode inventory.DHCPMode) (checks []Check, seen bool) {
	offers, err := sitedhcp.Probe(ctx, h.Interface, probeWait)
	if errors.Is(err, fs.ErrPermission) {
		return []Check{Warn.Of(dhcpCheck, "not checked; run as root, or with the capability CAP_NET_RAW")}, false
	} else if err != nil {
		return []Check{Fail.Of(dhcpCheck, "cannot probe %s: %v", h.Interface, err)}, false
	}
	// With dhcp: none the site's server may be on this host, where no probe arrives.
	if mode == inventory.DHCPNone && len(offers) == 0 {
		for _, holder := range holdersOf("udp", netip.AddrPortFrom(netip.IPv4Unspecified(), 67)) {
			if holder.pid != 0 && !holder.hasOpen(h.Database) {
				return []Check{
					Warn.Of(dhcpCheck, "none on the link, but %s listens on this host; make sure that it serves %s", holder, h.Interface),
				}, true
			}
		}
	}
	return judgeOffers(mode, offers), len(offers) > 0
}

func judgeOffers(mode inventory.DHCPMode, offers []sitedhcp.Offer) []Check {
	var leasing []string
	var rivals []Check
	for _, offer := range offers {
		if offer.Address.IsValid() {
			leasing = append(leasing, fmt.Sprintf("%s offers %s", offer.Server, offer.Address))
		}
		switch {
		case !offer.Address.IsValid():
			rivals = append(rivals,
				Warn.Of(dhcpCheck, "%s is a proxyDHCP server, which firmware may follow; have it ignore the rack's MACs", offer.Server))
		case mode == inventory.DHCPProxy && offer.BootFile != "":
			rivals = append(rivals, Warn.Of(dhcpCheck,
				"%s names the boot file %q, which firmware may prefer; have it name none for the rack's MACs",
				offer.Server, offer.BootFile))
		}
	}
	return append([]Check{judgeLeasing(mode, strings.Join(leasing, ", "))}, rivals...)
}

func judgeLeasing(mode inventory.DHCPMode, offers string) Check {
	needed := mode == inventory.DHCPProxy || mode == inventory.DHCPNone
	switch {
	case offers == "" && needed:
		return Fail.Of(dhcpCheck, "no server offered an address, and dhcp: %s needs one; "+
			"start it, have it answer this interface's MAC, or set network.dhcp: server", mode)
	case offers == "":
		return OK.Of(dhcpCheck, "no other server offered an address")
	case needed:
		return OK.Of(dhcpCheck, "%s", offers)
	case mode == inventory.DHCPServer:
		return Fail.Of(dhcpCheck, "%s, and would race with dhcp: server; stop it, or set network.dhcp to proxy or none", offers)
	}
	return Warn.Of(dhcpCheck, "%s; a rack on this link needs network.dhcp set to proxy or none", offers)
}
