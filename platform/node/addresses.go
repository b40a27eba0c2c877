package node

import (
	"net"
	"net/netip"
)

// Address is a unicast address, and the interface that has it.
type Address struct {
	IP        netip.Addr
	Interface net.Interface
}

// Addresses lists this machine's addresses, but for loopback and link-local ones.
func Addresses() (all []Address) {
	interfaces, _ := net.Interfaces()
	for _, iface := range interfaces {
		assigned, _ := iface.Addrs()
		for _, a := range assigned {
			if prefix, err := netip.ParsePrefix(a.String()); err == nil && prefix.Addr().IsGlobalUnicast() {
				all = append(all, Address{prefix.Addr(), iface})
			}
		}
	}
	return all
}
