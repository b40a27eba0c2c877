package rackfile

import (
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

func (v *validator) discovery() {
	network := v.rack.Network
	hasPool := slices.ContainsFunc(network.Subnets, func(s inventory.Subnet) bool { return s.Pool != inventory.Pool{} })
	if v.rack.Discovery && !hasPool && !network.ForeignDHCP() && !v.partlyRead["network"] {
		v.Addf("discovery", "needs a pool in network.subnets, from which unlisted machines get their addresses")
	}
}

// maxDomainBytes, with [inventory.MaxSubnetServers], keeps a DHCP reply within the 576 bytes that every client must accept.
const maxDomainBytes = 80

func subnetPath(i int) string { return yamldoc.Item("network.subnets", i) }

func (v *validator) network() {
	oneOf(v, "network.dhcp", v.rack.Network.DHCP, inventory.DHCPServer, inventory.DHCPProxy, inventory.DHCPNone)
	v.domain()
	subnets := v.rack.Network.Subnets
	if len(subnets) == 0 {
		v.Addf("network.subnets", "needs at least one subnet, such as {cidr: 192.0.2.0/24}")
	}
	for i, subnet := range subnets {
		path := subnetPath(i)
		v.servers(path+".dns", subnet.DNS)
		v.servers(path+".ntp", subnet.NTP)
		v.mtu(path+".mtu", subnet.MTU)
		if subnet.Pool != (inventory.Pool{}) && v.rack.Network.ForeignDHCP() {
			v.Addf(path+".pool", "needs dhcp: server, since with %s another server gives out the addresses", v.rack.Network.DHCP)
		}
		if !v.cidr(path+".cidr", subnet.CIDR, 30) {
			continue
		}
		v.apart(path+".cidr", subnet.CIDR, subnets[:i])

		pool := subnet.Pool
		poolFits := inventory.IsHost(subnet.CIDR, pool.First()) && inventory.IsHost(subnet.CIDR, pool.Last())
		if pool != (inventory.Pool{}) && !poolFits {
			v.Addf(path+".pool", "%s is not within the host addresses of %s", pool, subnet.CIDR)
		}
		if gateway := subnet.Gateway; inventory.IsHost(subnet.CIDR, gateway) {
			v.claim(path+".gateway", gateway, subnet)
		} else if gateway.IsValid() {
			v.Addf(path+".gateway", "%s is not a host address of %s", gateway, subnet.CIDR)
		}
	}
}

func (v *validator) domain() {
	const path = "network.domain"
	domain := v.rack.Network.Domain
	switch {
	case domain == v.rack.DefaultDomain():
		// It is as good as the rack's name.
	case len(domain) > maxDomainBytes || !inventory.IsDomain(domain):
		v.Addf(path, "%q is not a domain name of at most %d characters, such as %s", domain, maxDomainBytes, v.rack.DefaultDomain())
	case strings.HasSuffix("."+domain, ".local"):
		v.Addf(path, "%q is under .local, which Flatcar's resolver keeps for multicast DNS; use one such as %s", domain, v.rack.DefaultDomain())
	}
}

func (v *validator) servers(path string, addrs []netip.Addr) {
	if len(addrs) > inventory.MaxSubnetServers {
		v.Addf(path, "may list at most %d servers", inventory.MaxSubnetServers)
	}
	for i, addr := range addrs {
		if !addr.Is4() {
			v.Addf(yamldoc.Item(path, i), "must be an IPv4 address")
		}
	}
}

func (v *validator) cidr(path string, cidr netip.Prefix, maxBits int) bool {
	switch {
	case !cidr.IsValid():
		v.Addf(path, "is required; use a network such as 192.0.2.0/24")
	case !cidr.Addr().Is4():
		v.Addf(path, "%s is not an IPv4 network", cidr)
	case cidr != cidr.Masked():
		v.Addf(path, "%s has host bits set; did you mean %s?", cidr, cidr.Masked())
	case cidr.Bits() > maxBits:
		v.Addf(path, "%s is too small; use a /%d or larger", cidr, maxBits)
	default:
		return true
	}
	return false
}

// apart checks that cidr overlaps none of the subnets.
func (v *validator) apart(path string, cidr netip.Prefix, subnets []inventory.Subnet) {
	for i, subnet := range subnets {
		if cidr.Overlaps(subnet.CIDR) {
			v.Addf(path, "%s overlaps %s, %s", cidr, subnetPath(i), subnet.CIDR)
		}
	}
}

// fixedAddress checks an address that one thing in the rack has to itself.
func (v *validator) fixedAddress(path string, addr netip.Addr) {
	unreadable := func(s inventory.Subnet) bool { return !s.CIDR.IsValid() }
	switch subnet, found := v.rack.SubnetOf(addr); {
	case !found && slices.ContainsFunc(v.rack.Network.Subnets, unreadable):
		// It may belong to the subnet that has been reported already.
	case !found:
		v.Addf(path, "%s is in none of network.subnets", addr)
	case !inventory.IsHost(subnet.CIDR, addr):
		v.Addf(path, "%s is not a host address of %s", addr, subnet.CIDR)
	default:
		v.claim(path, addr, subnet)
	}
}

func (v *validator) claim(path string, addr netip.Addr, subnet inventory.Subnet) {
	switch owner, taken := v.addressOwners[addr]; {
	case taken:
		v.Addf(path, "%s is already used by %s", addr, owner)
	case subnet.Pool.Contains(addr):
		v.Addf(path, "%s is inside the pool %s; move it, or shrink the pool", addr, subnet.Pool)
	default:
		v.addressOwners[addr] = path
	}
}
