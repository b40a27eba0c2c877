package server

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync/atomic"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/sockets"
)

// The machines' ports.
const (
	dnsPort        = 53
	dhcpPort       = 67
	tftpPort       = 69
	ntpPort        = 123
	bootServerPort = 4011
	httpPort       = 8080
	tlsPort        = 8443
)

// portsFor lists what the daemon opens on the machines' interface, and so what doctor checks.
func portsFor(network inventory.Network, addr netip.Addr) (ports []sockets.Port) {
	add := func(service, transport string, addr netip.Addr, port uint16) {
		ports = append(ports, sockets.Port{Service: service, Network: transport, Addr: netip.AddrPortFrom(addr, port)})
	}
	if network.DHCP != inventory.DHCPNone {
		add("DHCP", "udp", netip.IPv4Unspecified(), dhcpPort)
	}
	add("TFTP", "udp", addr, tftpPort)
	// In every mode, since any DHCP server's reply can send firmware here.
	add("PXE", "udp", addr, bootServerPort)
	if network.HasDNS() {
		add("DNS", "udp", addr, dnsPort)
		add("DNS", "tcp", addr, dnsPort)
	}
	if network.HasNTP() {
		add("NTP", "udp", addr, ntpPort)
	}
	add("boot files", "tcp", addr, httpPort)
	add("the machine API", "tcp", addr, tlsPort)
	return ports
}

// service serves one address and port, on the sockets that it has in the set, until ctx ends.
type service func(ctx context.Context, at netip.AddrPort, open sockets.Set) error

// machinePorts keeps open the ports that the rack calls for, on every address of the interface.
// A nil one has none. Once the daemon runs, open, serve and follow need its applying lock.
type machinePorts struct {
	iface string
	// addr is the address that is given out.
	addr     netip.Addr
	services map[uint16]service
	start    func(part) (stop func())
	running  map[netip.AddrPort]func()

	// link is the interface as the running ports know it.
	link atomic.Pointer[linkState]
	// failed says why each port that should be open is not.
	failed atomic.Pointer[[]string]
}

// addresses returns the one that is given out, and then the interface's others.
func (p *machinePorts) addresses() []netip.Addr { return withFirst(p.addr, p.link.Load().addrs) }

// unopened lists the ports of addr that are not being served, and that the interface could have.
func (p *machinePorts) unopened(network inventory.Network, addr netip.Addr) []sockets.Port {
	link := p.link.Load()
	return slices.DeleteFunc(portsFor(network, addr), func(port sockets.Port) bool {
		if port.Addr.Addr().IsUnspecified() {
			return p.running[port.Addr] != nil || link.index == 0 || addr != p.addr
		}
		return p.running[port.Addr] != nil || !link.has(addr)
	})
}

// open opens the ports that the rack needs on the address that is given out, and that are not being served.
func (p *machinePorts) open(rack *inventory.Rack) (sockets.Set, error) {
	if p == nil {
		return sockets.Set{}, nil
	}
	if addr := applianceAddress(rack, p.addresses()); addr != p.addr {
		return sockets.Set{}, fmt.Errorf("moves the appliance from %s to %s, which takes a restart of the daemon with --rack", p.addr, addr)
	}
	return sockets.Open(p.iface, p.unopened(rack.Network, p.addr)...)
}

// serve starts on the ports that open returned, and has all others follow the network.
func (p *machinePorts) serve(opened sockets.Set, network inventory.Network) {
	if p == nil {
		return
	}
	for _, port := range p.unopened(network, p.addr) {
		p.run(port.Addr, opened)
	}
	p.follow(network)
}

func (p *machinePorts) run(at netip.AddrPort, opened sockets.Set) {
	if p.running[at] == nil { // DNS has two sockets on one port.
		p.running[at] = p.start(func(ctx context.Context) error {
			defer opened.ClosePort(at.Port())
			return p.services[at.Port()](ctx, at, opened)
		})
	}
}

// follow closes and opens ports until they fit the network, and the interface as it is now.
// Those of the address that is given out stay open while it is gone, and work again when it is back.
func (p *machinePorts) follow(network inventory.Network) {
	link := readLink(p.iface)
	before := p.link.Swap(&link)
	wanted := map[netip.AddrPort]bool{}
	for _, addr := range p.addresses() {
		for _, port := range portsFor(network, addr) {
			// A wildcard socket is bound to the device, and its packet socket has an error once that has been down.
			stale := port.Addr.Addr().IsUnspecified() && (link.index != before.index || link.up != before.up)
			wanted[port.Addr] = !stale
		}
	}
	for at, stop := range p.running {
		if !wanted[at] {
			stop()
			delete(p.running, at)
		}
	}

	var failed []string
	for _, addr := range p.addresses() {
		for _, ports := range byNumber(p.unopened(network, addr)) {
			if opened, err := sockets.Open(p.iface, ports...); err != nil {
				failed = append(failed, err.Error())
			} else {
				p.run(ports[0].Addr, opened)
			}
		}
	}
	p.failed.Store(&failed)
}

// byNumber groups neighbours that have the same port number.
func byNumber(ports []sockets.Port) (groups [][]sockets.Port) {
	for i, port := range ports {
		if i == 0 || port.Addr != ports[i-1].Addr {
			groups = append(groups, nil)
		}
		groups[len(groups)-1] = append(groups[len(groups)-1], port)
	}
	return groups
}
