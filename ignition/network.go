package ignition

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strconv"

	"github.com/coreos/go-systemd/v22/unit"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	// minIPv6MTU is what networkd raises a smaller one to, on a link with any IPv6 address.
	minIPv6MTU = 1280
)

// network writes networkd's files. The first that matches a link decides, so
// NICs matched by MAC come before those matched by name, and the spare ones last.
func (c *config) network(n Node) {
	links := inventory.ResolveLinks(n.Rack.SettingsOf(n.Machine).Interfaces, n.Machine.MACs, n.BootMAC, n.Address)
	spare := slices.Clone(n.Machine.MACs)
	for name, link := range collect.InOrder(links.ByName) {
		var ntp []netip.Addr
		if name == links.Primary {
			link, ntp = c.primary(n, link, hasDefaultRoute(links))
		} else if slices.Contains(links.VLANsOn(name), links.Primary) {
			subnet, _ := n.Rack.SubnetOf(n.Address)
			link.MTU = cmp.Or(link.MTU, subnet.MTU) // A VLAN's cannot be more than its parent's.
		}
		sections := addressing(link, ntp, links.VLANsOn(name), name == links.Primary)

		switch {
		case link.Bond != nil:
			c.bond(name, link)
			c.networkFile("10", name+".network", section("Match", "Name", name), sections...)
		case link.VLAN != nil:
			c.networkFile("10", name+".netdev", section("NetDev", "Name", name, "Kind", "vlan"), section("VLAN", "Id", strconv.Itoa(link.VLAN.ID)))
			c.networkFile("10", name+".network", section("Match", "Name", name), sections...)
		case link.Device != "":
			c.networkFile("11", name+".network", section("Match", "Name", link.Device), sections...)
		default:
			c.networkFile("10", name+".network", matchNICs(link.MAC), sections...)
		}
		spare = slices.DeleteFunc(spare, func(mac inventory.MAC) bool { return slices.Contains(link.NICs(), mac) })
	}
	// Flatcar would run DHCP on the other NICs, and be given the same address again.
	if len(spare) > 0 {
		c.networkFile("12", "spare.network", matchNICs(spare...), section("Link", "Unmanaged", "yes"))
	}
}

func (c *config) networkFile(order, name string, first *unit.UnitSection, rest ...*unit.UnitSection) {
	c.file(NetworkDir+order+"-pilotlight-"+name, c.systemdText(append([]*unit.UnitSection{first}, rest...)...))
}

// matchNICs goes by MAC because names vary with the driver. The type keeps out
// the bonds and VLANs that take the same MAC.
func matchNICs(macs ...inventory.MAC) *unit.UnitSection {
	match := section("Match")
	addEach(match, "MACAddress", macs)
	add(match, "Type", "ether")
	return match
}

func (c *config) bond(name string, link inventory.Interface) {
	bond := link.Bond
	// Without a monitor, a bond never notices that a cable is out.
	options := section("Bond", "Mode", bond.Mode, "MIIMonitorSec", "100ms")
	if bond.HashPolicy != "" {
		add(options, "TransmitHashPolicy", bond.HashPolicy)
	}
	if bond.LACPRate != "" {
		add(options, "LACPTransmitRate", bond.LACPRate)
	}
	c.networkFile("10", name+".netdev", section("NetDev", "Name", name, "Kind", "bond", "MACAddress", bond.MAC.String()), options)

	// Members take the bond's MAC, and must still match when networkd restarts.
	members := bond.Members
	if !slices.Contains(members, bond.MAC) {
		members = append(slices.Clip(members), bond.MAC)
	}
	c.networkFile("10", name+"@members.network", matchNICs(members...), section("Network", "Bond", name))
}

// primary adds what the machine's address and subnet say to the link that carries them.
// That needs nothing from DHCP, so that the node outlives the appliance.
func (c *config) primary(n Node, link inventory.Interface, routed bool) (_ inventory.Interface, ntp []netip.Addr) {
	subnet, found := n.Rack.SubnetOf(n.Address)
	if link.UsesDHCP() || !n.Address.IsValid() && n.Rack.Network.DHCP != inventory.DHCPServer {
		link.DHCP = new(true)
		return link, nil
	}
	if !found {
		c.fail(fmt.Errorf("the address of %s is in none of the rack's subnets", n.Machine.Name))
	}
	if !link.Holds(n.Address) {
		link.Addresses = append(slices.Clip(link.Addresses), netip.PrefixFrom(n.Address, subnet.CIDR.Bits()))
	}
	link.MTU = cmp.Or(link.MTU, subnet.MTU)

	switch k := n.Rack.KubernetesOf(n.Machine); {
	case routed:
	case subnet.Gateway.IsValid():
		link.Routes = append(slices.Clip(link.Routes), inventory.Route{Via: subnet.Gateway})
	case k != nil:
		// The kernel wants a route for a packet before kube-proxy may rewrite it.
		link.Routes = append(slices.Clip(link.Routes), inventory.Route{To: inventory.Destination(k.ServiceCIDR)})
	}

	appliance := n.Agent.Appliance.Addr()
	dns, ntp := n.Rack.Network.ServersOf(subnet, appliance)
	// Flatcar has no fallback, and CoreDNS will not start without a server.
	dns = collect.Or(dns, []netip.Addr{cmp.Or(subnet.Gateway, appliance)})
	link.DNS = collect.Or(link.DNS, dns)
	if slices.Contains(link.DNS, appliance) && n.Rack.Network.HasDNS() {
		link.Search = append(slices.Clip(link.Search), n.Rack.Network.Domain)
	}
	return link, ntp
}

// hasDefaultRoute reports whether the user gave one for IPv4, which then takes the subnet's place.
func hasDefaultRoute(links inventory.Links) bool {
	for name, link := range links.ByName {
		addressed := name == links.Primary || link.UsesDHCP() || len(link.Addresses) > 0
		isDefault := func(r inventory.Route) bool { return r.Via.Is4() && netip.Prefix(r.To).Bits() <= 0 && r.Metric == 0 }
		if addressed && (link.Gateway.Is4() || slices.ContainsFunc(link.Routes, isDefault)) {
			return true
		}
	}
	return false
}

// addressing returns all of a link's .network file but its match.
func addressing(link inventory.Interface, ntp []netip.Addr, vlans []string, primary bool) []*unit.UnitSection {
	network := section("Network")
	sections := []*unit.UnitSection{network}
	if link.UsesDHCP() {
		add(network, "DHCP", "ipv4")
		// The live system asks by its MAC. Asking by networkd's DUID would get another address.
		dhcp := section("DHCPv4", "ClientIdentifier", "mac", "UseMTU", strconv.FormatBool(link.MTU == 0), "UseDNS",
			strconv.FormatBool(len(link.DNS) == 0))
		if !primary {
			add(dhcp, "RouteMetric", "2048") // Twice the usual, so that the primary link's routes win.
		}
		sections = append(sections, dhcp)
	}
	onlyCarriesVLANs := !link.UsesDHCP() && len(link.Addresses) == 0
	if onlyCarriesVLANs || link.MTU != 0 && link.MTU < minIPv6MTU {
		add(network, "LinkLocalAddressing", "no")
	}
	addEach(network, "Address", link.Addresses)
	addEach(network, "DNS", link.DNS)
	addEach(network, "Domains", link.Search)
	addEach(network, "NTP", ntp)
	addEach(network, "VLAN", vlans)
	if link.MTU != 0 {
		sections = append(sections, section("Link", "MTUBytes", strconv.Itoa(link.MTU)))
	}

	if link.Gateway.IsValid() {
		sections = append(sections, routeSection(link, inventory.Route{Via: link.Gateway}))
	}
	for _, route := range link.Routes {
		sections = append(sections, routeSection(link, route))
	}
	return sections
}

func routeSection(link inventory.Interface, route inventory.Route) *unit.UnitSection {
	s := section("Route")
	to := netip.Prefix(route.To)
	if to.IsValid() {
		add(s, "Destination", to.String())
	}
	if route.Via.IsValid() {
		add(s, "Gateway", route.Via.String())
		// Without this, networkd waits for a route to the gateway.
		if !link.Adjoins(route.Via) {
			add(s, "GatewayOnLink", "yes")
		}
	} else if to.Addr().Is4() { // IPv6 routes have no scope.
		add(s, "Scope", "link")
	}
	if route.Metric != 0 {
		add(s, "Metric", strconv.Itoa(route.Metric))
	}
	return s
}
