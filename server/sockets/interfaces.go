package sockets

import (
	"fmt"
	"net"
	"net/netip"
	"strings"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// InterfaceAddresses returns the IPv4 addresses of a network interface.
func InterfaceAddresses(name string) ([]netip.Addr, error) {
	iface, err := net.InterfaceByName(name)
	if err != nil {
		return nil, fmt.Errorf("this host has no interface %q; give --interface one of: %s", name, interfaceNames())
	}
	assigned, err := iface.Addrs()
	if err != nil {
		return nil, err
	}
	var addrs []netip.Addr
	for _, a := range assigned {
		if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().Is4() {
			addrs = append(addrs, prefix.Addr())
		}
	}
	if len(addrs) == 0 {
		return nil, fmt.Errorf("%s has no IPv4 address; give it a fixed one in the rack's subnet, "+
			"as in: ip address add 192.0.2.1/24 dev %[1]s", name)
	}
	return addrs, nil
}

func interfaceNames() string {
	interfaces, _ := net.Interfaces()
	names := collect.Map(interfaces, func(iface net.Interface) string { return iface.Name })
	return strings.Join(names, ", ")
}
