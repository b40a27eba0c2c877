// Package host reads the network and the user accounts of the host that the CLI runs on.
package host

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/boot/dns"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Network is what the kernel and the resolver already know of one interface.
type Network struct {
	Interface string
	Address   netip.Prefix
	// Leased is true if the address will expire, as one from DHCP does.
	Leased  bool
	Gateway netip.Addr
	DNS     []netip.Addr
	// Others are the interfaces that could have been meant, if none was named.
	Others []string

	// InUse are the addresses that this host knows to be taken.
	InUse []netip.Addr

	defaultRoute *netlink.Route
}

// ReadNetwork describes the named interface. Without a name it takes the only one, or else that of the default route.
func ReadNetwork(name string) (Network, error) {
	links, err := netlink.LinkList()
	if err != nil {
		return Network{}, fmt.Errorf("list this host's interfaces: %w", err)
	}
	var usable []Network
	for _, link := range links {
		network, err := networkOf(link)
		if err != nil {
			return network, fmt.Errorf("read the addresses of %s: %w", link.Attrs().Name, err)
		}
		if network.Address.IsValid() && (link.Attrs().Flags&net.FlagUp != 0 || network.Interface == name) {
			usable = append(usable, network)
		} else if network.Interface == name {
			return network, fmt.Errorf("%s has no IPv4 subnet for machines; add one, as in: ip address add 192.0.2.1/24 dev %[1]s", name)
		}
	}
	network, err := chooseNetwork(usable, name)
	// The second file has the servers behind systemd-resolved's stub.
	network.DNS = nameServers("/etc/resolv.conf", "/run/systemd/resolve/resolv.conf")
	network.InUse = append(network.InUse, network.DNS...)
	return network, err
}

func chooseNetwork(usable []Network, name string) (Network, error) {
	var names []string
	var chosen *Network
	for i, n := range usable {
		names = append(names, n.Interface)
		if n.Interface == name {
			return n, nil
		}
		if len(usable) == 1 || n.defaultRoute != nil && (chosen == nil || n.defaultRoute.Priority < chosen.defaultRoute.Priority) {
			chosen = &usable[i]
		}
	}
	switch {
	case len(usable) == 0 && name == "":
		return Network{}, errors.New("no interface is up with an IPv4 subnet; add one, as in: ip address add 192.0.2.1/24 dev eth1")
	case name != "":
		others := cmp.Or(strings.Join(names, ", "), "none")
		return Network{}, fmt.Errorf("this host has no interface %q; those with an IPv4 subnet are: %s", name, others)
	case chosen == nil:
		return Network{}, fmt.Errorf("say with --interface which interface faces the machines: %s", strings.Join(names, ", "))
	}
	chosen.Others = slices.DeleteFunc(names, func(other string) bool { return other == chosen.Interface })
	return *chosen, nil
}

// networkOf leaves Address empty if the link has no subnet with room for a machine.
func networkOf(link netlink.Link) (Network, error) {
	n := Network{Interface: link.Attrs().Name}
	addrs, err := netlink.AddrList(link, unix.AF_INET)
	if err != nil {
		return n, err
	}
	for _, a := range addrs {
		bits, _ := a.Mask.Size()
		addr := inventory.AddrOf(a.IP)
		n.InUse = append(n.InUse, addr)
		if !n.Address.IsValid() && addr.IsGlobalUnicast() && bits <= 30 {
			n.Address, n.Leased = netip.PrefixFrom(addr, bits), a.Flags&unix.IFA_F_PERMANENT == 0
		}
	}
	routes, err := netlink.RouteList(link, unix.AF_INET)
	if err != nil {
		return n, err
	}
	for _, route := range routes {
		gateway := inventory.AddrOf(route.Gw)
		isDefault := route.Dst == nil || route.Dst.String() == "0.0.0.0/0"
		n.InUse = append(n.InUse, gateway)
		if isDefault && n.defaultRoute == nil {
			n.defaultRoute = &route
			if n.Address.Contains(gateway) {
				n.Gateway = gateway
			}
		}
	}
	neighbours, _ := netlink.NeighList(link.Attrs().Index, unix.AF_INET) // They only improve a guess.
	for _, neighbour := range neighbours {
		if len(neighbour.HardwareAddr) > 0 {
			n.InUse = append(n.InUse, inventory.AddrOf(neighbour.IP))
		}
	}
	return n, nil
}

// nameServers returns those that other machines could use, from the first file that has any.
func nameServers(paths ...string) (servers []netip.Addr) {
	const most = 3 // as many as a resolver asks
	usable := func(addr netip.Addr) bool { return addr.Is4() && addr.IsGlobalUnicast() }
	for _, path := range paths {
		servers = collect.Unique(collect.Filter(dns.NameServers(path), usable))
		if len(servers) > 0 {
			break
		}
	}
	return servers[:min(len(servers), most)]
}

// FreeAddresses are a pool, and two addresses outside it. All are empty in a subnet with no room.
type FreeAddresses struct {
	Pool, First, Second string
}

// FreeAddresses takes the longest run that is not known to be in use, within the host's own /24.
// Its upper half is the pool, and the rest is for fixed addresses.
func (n Network) FreeAddresses() FreeAddresses {
	near := netip.PrefixFrom(n.Address.Addr(), max(n.Address.Bits(), 24)).Masked()
	var longest, run []netip.Addr
	for addr := near.Addr().Next(); near.Contains(addr.Next()); addr = addr.Next() {
		if slices.Contains(n.InUse, addr) {
			run = nil
		} else if run = append(run, addr); len(run) > len(longest) {
			longest = run
		}
	}
	if len(longest) < 4 {
		return FreeAddresses{}
	}
	pool := longest[len(longest)/2].String() + "-" + longest[len(longest)-1].String()
	return FreeAddresses{pool, longest[0].String(), longest[1].String()}
}
