package rackfile

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// Linux allows more, but not all of that is plain text to networkd.
var interfaceName = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9_.-]{0,14}$`)

var kernelNICName = regexp.MustCompile(`^(eth|en[opsx])[0-9][0-9a-z]*$`)

const (
	lacpMode = "802.3ad"
	// defaultMTU is that of Ethernet, and minIPv6MTU the least that IPv6 runs on.
	defaultMTU, minIPv6MTU = 1500, 1280
)

var (
	// bondModes are in the order of the numbers that the kernel also knows them by.
	bondModes   = []string{"balance-rr", "active-backup", "balance-xor", "broadcast", lacpMode, "balance-tlb", "balance-alb"}
	hashedModes = []string{"balance-xor", lacpMode, "balance-tlb"}
)

// link checks what one level says of an interface.
func (v *validator) link(path, name string, link inventory.Interface) {
	if !interfaceName.MatchString(name) || slices.Contains([]string{"lo", "all", "default"}, name) {
		v.Addf(path, "%q must be an interface name such as bond0: a letter, then at most 14 letters, digits, dots and hyphens", name)
	}
	if link.Device != "" && !interfaceName.MatchString(link.Device) {
		v.Addf(path+".device", "%q is not an interface name such as eno2", link.Device)
	}
	if link.Bond != nil {
		v.bond(path+".bond", *link.Bond)
	}
	if vlan := link.VLAN; vlan != nil && (vlan.ID < 0 || vlan.ID > 4094) {
		v.Addf(path+".vlan.id", "must be between 1 and 4094")
	}
	v.mtu(path+".mtu", link.MTU)
	for i, addr := range link.Addresses {
		pointToPoint := addr.Bits() >= 31 || addr.Addr().Is6()
		if !usable(addr.Addr()) || !pointToPoint && !inventory.IsHost(addr, addr.Addr()) {
			v.Addf(yamldoc.Item(path+".addresses", i), "must be a host's address with its prefix length, such as 198.51.100.11/24")
		}
	}
	for i, network := range link.Networks {
		switch at := yamldoc.Item(path+".networks", i); {
		case !usable(network.Addr()):
			v.Addf(at, "must be a network such as 198.51.100.0/24")
		case network != network.Masked():
			v.Addf(at, "%s has host bits set; did you mean %s, or addresses?", network, network.Masked())
		case slices.ContainsFunc(link.Networks[:i], network.Overlaps):
			v.Addf(at, "%s overlaps an earlier one", network)
		}
	}
	for i, server := range link.DNS {
		if !usable(server) && !server.IsLoopback() {
			v.Addf(yamldoc.Item(path+".dns", i), "must be a name server's address")
		}
	}
	for i, domain := range link.Search {
		if !inventory.IsDomain(strings.ToLower(strings.TrimSuffix(domain, "."))) {
			v.Addf(yamldoc.Item(path+".search", i), "%q is not a domain name such as example.com", domain)
		}
	}
	for i, route := range link.Routes {
		v.route(yamldoc.Item(path+".routes", i), route)
	}
}

// usable refuses a zone, which would be free text in a network file.
func usable(addr netip.Addr) bool {
	return addr.Zone() == "" && !addr.Is4In6() && (addr.IsGlobalUnicast() || addr.IsLinkLocalUnicast())
}

func (v *validator) mtu(path string, mtu int) {
	if mtu != 0 && (mtu < 576 || mtu > 65535) {
		v.Addf(path, "must be between 576 and 65535")
	}
}

func (v *validator) bond(path string, bond inventory.Bond) {
	switch mode := strings.ToLower(bond.Mode); {
	case mode == "lacp":
		v.Addf(path+".mode", "Linux calls LACP %q; use that", lacpMode)
	case len(mode) == 1 && mode >= "0" && mode <= "6":
		v.Addf(path+".mode", "use the name of mode %s, %q", mode, bondModes[mode[0]-'0'])
	case mode != "":
		oneOf(v, path+".mode", bond.Mode, bondModes...)
	}
	optionalOneOf(v, path+".hashPolicy", bond.HashPolicy, "layer2", "layer2+3", "layer3+4", "encap2+3", "encap3+4")
	optionalOneOf(v, path+".lacpRate", bond.LACPRate, "slow", "fast")
}

func (v *validator) route(path string, route inventory.Route) {
	switch to := netip.Prefix(route.To); {
	case v.unread[path+".to"] || v.unread[path+".via"]:
	case !to.IsValid() && !route.Via.IsValid():
		v.Addf(path+".via", "is required for a default route")
	case to != to.Masked():
		v.Addf(path+".to", "%s has host bits set; did you mean %s?", to, to.Masked())
	case to.Addr().Is6() && route.Via.Is4(): // Linux does route IPv4 by way of an IPv6 router.
		v.Addf(path+".via", "%s and %s must both be IPv4, or both IPv6", route.Via, to)
	}
	if route.Metric < 0 || route.Metric >= 1<<31 {
		v.Addf(path+".metric", "must be between 0 and %d", 1<<31-1)
	}
}
