package inventory

import (
	"encoding/binary"
	"fmt"
	"maps"
	"net/netip"
	"slices"
)

// AddressIn returns the address in network that has the host number of m's own address in its subnet.
func (r *Rack) AddressIn(network netip.Prefix, m Machine) (netip.Prefix, error) {
	subnet, found := r.SubnetOf(m.Address)
	if !found || !m.Address.Is4() || !network.IsValid() {
		return netip.Prefix{}, fmt.Errorf("%s has no address in network.subnets to take the host number from", m.Name)
	}
	number := binary.BigEndian.Uint32(m.Address.AsSlice()) & (1<<(32-subnet.CIDR.Bits()) - 1)
	bytes := network.Masked().Addr().AsSlice()
	last := bytes[len(bytes)-4:]
	binary.BigEndian.PutUint32(last, binary.BigEndian.Uint32(last)|number)
	addr, _ := netip.AddrFromSlice(bytes)
	if hostBits := addr.BitLen() - network.Bits(); number>>hostBits != 0 || addr.Is4() && !IsHost(network, addr) {
		return netip.Prefix{}, fmt.Errorf("%s has the host number %d, which does not fit in %s", m.Name, number, network)
	}
	return netip.PrefixFrom(addr, network.Bits()), nil
}

// openNetworks returns those of the interface's networks in which it has no address yet.
func (i Interface) openNetworks() []netip.Prefix {
	return slices.DeleteFunc(slices.Clone(i.Networks), func(network netip.Prefix) bool {
		return slices.ContainsFunc(i.Addresses, func(p netip.Prefix) bool { return network.Contains(p.Addr()) })
	})
}

// numbered turns networks into m's addresses in them, so that the two spellings are the same to all that
// follows. One in which m can have no address stays, for validation to find.
func (r *Rack) numbered(m Machine, given map[string]Interface) map[string]Interface {
	links, shared := given, true
	for name, link := range given {
		if len(link.Networks) == 0 {
			continue
		}
		open := link.openNetworks()
		link.Addresses, link.Networks = slices.Clip(link.Addresses), nil
		for _, network := range open {
			if addr, err := r.AddressIn(network, m); err == nil {
				link.Addresses = append(link.Addresses, addr)
			} else {
				link.Networks = append(link.Networks, network)
			}
		}
		if shared {
			links, shared = maps.Clone(given), false
		}
		links[name] = link
	}
	return links
}
