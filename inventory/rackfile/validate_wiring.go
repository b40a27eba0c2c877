package rackfile

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// wiring checks one machine's interfaces, as it inherits them.
type wiring struct {
	*validator
	index   int
	machine inventory.Machine
	links   inventory.Links
	// nics names the interface that has claimed each NIC.
	nics    map[inventory.MAC]string
	devices map[string]string
	tags    map[inventory.VLAN]string
}

func (v *validator) wiring(i int, given map[string]inventory.Interface) {
	m := v.rack.Machines[i]
	if len(given) == 0 {
		return
	}
	var bootMAC inventory.MAC
	if len(m.MACs) > 0 {
		bootMAC = m.MACs[0]
	}
	w := wiring{
		v, i, m, inventory.ResolveLinks(given, m.MACs, bootMAC, m.Address), map[inventory.MAC]string{}, map[string]string{},
		map[inventory.VLAN]string{},
	}
	for name, link := range collect.InOrder(given) {
		// A fault is shown where the interface is last spoken of.
		path := w.pathOf(name, func(inventory.Interface) bool { return true })
		if resolved, ok := w.links.ByName[name]; ok && name != inventory.BootInterface {
			link.Bond, link.VLAN = resolved.Bond, resolved.VLAN
		}
		// A machine that only adds its addresses is not at fault for what the interface is.
		described := cmp.Or(w.pathOf(name, func(l inventory.Interface) bool {
			return l.MAC != inventory.MAC{} || l.Device != "" || l.Bond != nil || l.VLAN != nil || l.MTU != 0
		}), path)
		if !v.partlyRead[path] && !v.partlyRead[described] {
			if len(m.MACs) > 0 { // A bond's members and a VLAN's parent follow from them.
				w.kind(described, name, link)
			}
			w.addresses(path, name, link)
		}
	}
}

// pathOf returns the path of an interface at the last level where it has something, or "".
func (w wiring) pathOf(name string, has func(inventory.Interface) bool) string {
	found := false
	at := func(s inventory.Settings) bool {
		link, given := s.Interfaces[name]
		found = given && has(link)
		return found
	}
	if level := origin(w.rack, w.index, at); found || at(w.rack.Settings) {
		return level + "interfaces." + name
	}
	return ""
}

func (w wiring) kind(path, name string, link inventory.Interface) {
	given := []bool{link.MAC != inventory.MAC{}, link.Device != "", link.Bond != nil, link.VLAN != nil}
	kinds := collect.Count(given, func(is bool) bool { return is })
	switch {
	case name == inventory.BootInterface && kinds > 0:
		w.Addf(path, "is whichever NIC netboots, so it takes no mac, device, bond or vlan; give this interface another name")
	case name == inventory.BootInterface:
	case kinds != 1:
		w.Addf(path, "needs exactly one of mac, device, bond and vlan; a bond's own address goes in bond.mac")
	case link.Device != "":
		if other, taken := w.devices[link.Device]; taken {
			w.Addf(path+".device", "%s is already used by the interface %s", link.Device, other)
		}
		w.devices[link.Device] = name
	case link.MAC == inventory.MAC{} && kernelNICName.MatchString(name):
		w.Addf(path, "is a name that the kernel gives to NICs; call a bond or a VLAN something like bond0 or vlan100")
	case link.VLAN != nil:
		w.vlan(path, name, link)
	case link.Bond != nil:
		w.bondMode(path+".bond", *link.Bond)
		w.claimNICs(path+".bond.members", name, link.NICs())
		if pinned := link.Bond.MAC; slices.Contains(w.machine.MACs, pinned) && !slices.Contains(link.Bond.Members, pinned) {
			w.Addf(path+".bond.mac", "%s is a NIC that is not in the bond; use a member's MAC, or a new one", pinned)
		} else if !slices.Contains(link.Bond.Members, pinned) {
			w.claimNICs(path+".bond.mac", name, []inventory.MAC{link.Bond.MAC})
		}
	default:
		w.claimNICs(path+".mac", name, link.NICs())
	}
}

func (w wiring) bondMode(path string, bond inventory.Bond) {
	switch {
	case bond.Mode == "":
		oneOf(w.validator, path+".mode", "", bondModes...)
	case !slices.Contains(bondModes, bond.Mode):
	case bond.LACPRate != "" && bond.Mode != lacpMode:
		w.Addf(path+".lacpRate", "has a meaning only with mode: %s", lacpMode)
	case bond.HashPolicy != "" && !slices.Contains(hashedModes, bond.Mode):
		w.Addf(path+".hashPolicy", "has a meaning only with the modes %s", strings.Join(hashedModes, ", "))
	}
}

func (w wiring) claimNICs(path, name string, macs []inventory.MAC) {
	for _, mac := range macs {
		if other, taken := w.nics[mac]; taken {
			w.Addf(path, "%s of %s belongs to %s already; a bond without members takes all of a machine's macs", mac, w.machine.Name, other)
		} else if !slices.Contains(w.machine.MACs, mac) {
			w.mac(path, mac)
		}
		w.nics[mac] = name
	}
}

func (w wiring) vlan(path, name string, link inventory.Interface) {
	vlan := *link.VLAN
	parent, found := w.links.ByName[vlan.Parent]
	mtu, parentMTU := link.MTU, parent.MTU
	if subnet, _ := w.rack.SubnetOf(w.machine.Address); vlan.Parent == w.links.Primary || name == w.links.Primary {
		parentMTU = cmp.Or(parentMTU, subnet.MTU)
		if name == w.links.Primary {
			mtu = cmp.Or(mtu, subnet.MTU)
		}
	}
	switch other, taken := w.tags[vlan]; {
	case vlan.ID == 0:
		w.Addf(path+".vlan.id", "is required; use a tag between 1 and 4094")
	case !found || parent.VLAN != nil:
		w.Addf(path+".vlan.parent", "%q must name a NIC or a bond under interfaces, or be %s", vlan.Parent, inventory.BootInterface)
	case taken:
		w.Addf(path+".vlan.id", "%s has the tag %d on %s already", other, vlan.ID, vlan.Parent)
	case mtu > cmp.Or(parentMTU, defaultMTU):
		w.Addf(path+".mtu", "is more than that of its parent; raise the mtu of %s too", vlan.Parent)
	}
	w.tags[vlan] = name
}

func (w wiring) addresses(path, name string, link inventory.Interface) {
	networkPath := func(network netip.Prefix) string {
		return w.pathOf(name, func(l inventory.Interface) bool { return slices.Contains(l.Networks, network) })
	}
	for _, addr := range link.Addresses {
		typed := w.pathOf(name, func(l inventory.Interface) bool { return slices.Contains(l.Addresses, addr) })
		switch at := networkPath(addr.Masked()); {
		case !usable(addr.Addr()):
		case typed != "":
			w.address(path+".addresses", link, addr)
		case at != "":
			w.address(at+".networks", link, addr)
		}
	}
	for _, network := range link.Networks {
		if _, err := w.rack.AddressIn(network, w.machine); usable(network.Addr()) && network == network.Masked() {
			w.Addf(networkPath(network)+".networks", "%v; give that machine its address there, under its own interfaces", err)
		}
	}
	if len(link.Networks) > 0 {
		return // Without those addresses, its routers would seem wrong too.
	}
	var subnets []netip.Prefix
	// Without MACs, any interface may turn out to be the primary one.
	if primary := w.links.ByName[w.links.Primary]; name == w.links.Primary || len(w.machine.MACs) == 0 ||
		name == inventory.BootInterface && slices.Contains(primary.NICs(), w.machine.MACs[0]) {
		for _, subnet := range w.rack.Network.Subnets {
			if !w.machine.Address.IsValid() || subnet.CIDR.Contains(w.machine.Address) {
				subnets = append(subnets, subnet.CIDR)
			}
		}
	}
	router := func(path string, via netip.Addr) { w.router(path, name, link, subnets, via) }
	router(path+".gateway", link.Gateway)
	for _, route := range link.Routes {
		router(path+".routes", route.Via)
	}
	if link.DHCP != nil && !*link.DHCP && name == w.links.Primary && !w.machine.Address.IsValid() && w.rack.Network.ForeignDHCP() {
		w.Addf(path+".dhcp", "is false, but %s has no address; give it one", w.machine.Name)
	}
}

// router checks a gateway of a link, which is also in subnets. Hosting providers
// have theirs outside a machine's network, but elsewhere that is likely a typo.
func (w wiring) router(path, name string, link inventory.Interface, subnets []netip.Prefix, via netip.Addr) {
	const outside = "%s is in none of the networks that %s has on %s"
	ofFamily := slices.DeleteFunc(slices.Clone(link.Addresses), func(p netip.Prefix) bool { return p.Addr().Is4() != via.Is4() })
	direct := func(r inventory.Route) bool { return !r.Via.IsValid() && netip.Prefix(r.To).Contains(via) }
	switch {
	case !via.IsValid():
	case via == w.machine.Address || link.Holds(via):
		w.Addf(path, "%s is the address of %s itself; use the router's", via, w.machine.Name)
	case !usable(via):
		w.Addf(path, "%q cannot be a router's address", via)
	case link.Adjoins(via), slices.ContainsFunc(subnets, func(p netip.Prefix) bool { return p.Contains(via) }):
	case slices.ContainsFunc(link.Routes, direct), slices.ContainsFunc(ofFamily, netip.Prefix.IsSingleIP):
	case len(ofFamily) == 0:
		w.Addf(path, outside+"; if it is on that link all the same, add routes: [{to: %s}]", via, w.machine.Name, name,
			netip.PrefixFrom(via, via.BitLen()))
	default:
		w.Warnf(path, outside+", and is taken to be on that link all the same", via, w.machine.Name, name)
	}
}

func (w wiring) address(path string, link inventory.Interface, addr netip.Prefix) {
	subnet, inRack := w.rack.SubnetOf(addr.Addr())
	switch k := w.rack.Kubernetes; {
	case addr.Addr().Is6() && link.MTU != 0 && link.MTU < minIPv6MTU:
		w.Addf(path, "IPv6 needs an mtu of at least %d", minIPv6MTU)
	case inRack && addr.Bits() != subnet.CIDR.Bits() && (!addr.IsSingleIP() || addr.Addr() == w.machine.Address):
		w.Addf(path, "%s is in the subnet %s; did you mean %s/%d?", addr, subnet.CIDR, addr.Addr(), subnet.CIDR.Bits())
	case !inRack && slices.ContainsFunc(w.rack.Network.Subnets, func(s inventory.Subnet) bool { return addr.Overlaps(s.CIDR) }):
		w.Addf(path, "%s overlaps one of network.subnets; use a longer prefix", addr)
	case !inRack && k != nil && (addr.Overlaps(k.PodCIDR) || addr.Overlaps(k.ServiceCIDR)):
		w.Addf(path, "%s overlaps kubernetes.podCIDR or kubernetes.serviceCIDR", addr)
	case addr.Addr() == w.machine.Address || addr.Addr().IsLinkLocalUnicast():
	case w.addressOwners[addr.Addr()] == path && strings.HasSuffix(path, ".networks"):
		w.Addf(path, "%s would go to %s and to another machine with that host number; give one of them its own address there", addr, w.machine.Name)
	case w.addressOwners[addr.Addr()] == path:
		w.Addf(path, "%s would go to more than one machine; list it under a machine's own interfaces", addr)
	default:
		w.claim(path, addr.Addr(), subnet)
	}
}
