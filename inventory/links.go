package inventory

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Links are a machine's interfaces with nothing left to a default.
type Links struct {
	ByName map[string]Interface
	// Primary names the one that carries the machine's own address.
	Primary string
}

// ResolveLinks resolves the interfaces of a machine that has macs, netboots by bootMAC and has addr.
func ResolveLinks(given map[string]Interface, macs []MAC, bootMAC MAC, addr netip.Addr) Links {
	links := make(map[string]Interface, len(given)+1)
	booting := BootInterface
	for name, link := range collect.InOrder(given) {
		if link.Bond != nil {
			link.Bond = link.Bond.resolved(macs, bootMAC)
		}
		if name != BootInterface && slices.Contains(link.NICs(), bootMAC) {
			booting, link = name, link.Over(given[BootInterface])
		}
		links[name] = link
	}
	boot := links[BootInterface]
	if delete(links, BootInterface); booting == BootInterface {
		boot.MAC = bootMAC
		links[BootInterface] = boot
	}

	primary := booting
	for name, link := range links {
		if vlan := link.VLAN; vlan != nil && cmp.Or(vlan.Parent, BootInterface) == BootInterface {
			link.VLAN = &VLAN{vlan.ID, booting}
			links[name] = link
		}
		if link.Holds(addr) {
			primary = name
		}
	}
	// A NIC that is matched by its name may be the one that booted, so that one is not claimed for nothing.
	_, described := given[BootInterface]
	if primary != BootInterface && !described && len(Links{ByName: links}.VLANsOn(BootInterface)) == 0 {
		delete(links, BootInterface)
	}
	return Links{links, primary}
}

// resolved pins the bond's MAC, which the kernel would take from whichever member came up first.
func (b Bond) resolved(macs []MAC, bootMAC MAC) *Bond {
	b.Members = collect.Or(b.Members, macs)
	switch {
	case b.MAC != MAC{}:
	case slices.Contains(b.Members, bootMAC):
		b.MAC = bootMAC
	case len(b.Members) > 0:
		b.MAC = b.Members[0]
	}
	return &b
}

// VLANsOn lists the VLANs that an interface carries, sorted.
func (l Links) VLANsOn(parent string) (names []string) {
	for name, link := range collect.InOrder(l.ByName) {
		if link.VLAN != nil && link.VLAN.Parent == parent {
			names = append(names, name)
		}
	}
	return names
}

// OtherAddresses lists those that m's interfaces have to themselves.
func (r *Rack) OtherAddresses(m Machine) (addrs []netip.Addr) {
	for _, link := range collect.InOrder(r.SettingsOf(m).Interfaces) {
		for _, prefix := range link.Addresses {
			if addr := prefix.Addr(); addr != m.Address && !addr.IsLinkLocalUnicast() {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs
}

// NICs lists the NICs that the interface claims by their MACs.
func (i Interface) NICs() []MAC {
	switch {
	case i.Bond != nil:
		return i.Bond.Members
	case i.MAC != MAC{}:
		return []MAC{i.MAC}
	}
	return nil
}

// Holds reports whether addr is among the interface's addresses.
func (i Interface) Holds(addr netip.Addr) bool {
	return slices.ContainsFunc(i.Addresses, func(p netip.Prefix) bool { return p.Addr() == addr })
}
