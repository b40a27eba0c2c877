package agent

import (
	"bytes"
	"context"
	"net"

	"github.com/pilotlight/pilotlight/inventory"
)

// dialFrom connects from the address of a NIC, if that works. The live system runs DHCP on every
// NIC, and the route may lead through one whose address the appliance does not know as the machine's.
func dialFrom(nic inventory.MAC) func(ctx context.Context, network, address string) (net.Conn, error) {
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		if ip := addressOf(nic); ip != nil {
			bound := net.Dialer{Timeout: dialTimeout, LocalAddr: &net.TCPAddr{IP: ip}}
			if conn, err := bound.DialContext(ctx, network, address); err == nil {
				return conn, nil
			}
		}
		return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	}
}

func addressOf(nic inventory.MAC) net.IP {
	interfaces, _ := net.Interfaces()
	for _, iface := range interfaces {
		if !bytes.Equal(iface.HardwareAddr, nic[:]) {
			continue
		}
		assigned, _ := iface.Addrs()
		for _, addr := range assigned {
			if network, ok := addr.(*net.IPNet); ok && network.IP.To4() != nil && network.IP.IsGlobalUnicast() {
				return network.IP
			}
		}
	}
	return nil
}
