package server

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/pilotlight/pilotlight/boot/dhcp"
	"github.com/pilotlight/pilotlight/boot/dns"
	"github.com/pilotlight/pilotlight/boot/ipxe"
	"github.com/pilotlight/pilotlight/boot/netboot"
	"github.com/pilotlight/pilotlight/boot/ntp"
	"github.com/pilotlight/pilotlight/boot/tftp"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/machineapi"
	"github.com/pilotlight/pilotlight/server/sockets"
)

func (d *daemon) listenForMachines(rack *inventory.Rack, addrs []netip.Addr) error {
	addr, err := d.chooseAddress(rack, addrs)
	if err != nil {
		return err
	}
	d.ports = &machinePorts{iface: d.Interface, addr: addr, start: d.start, running: map[netip.AddrPort]func(){}}
	d.ports.link.Store(new(readLink(d.Interface)))
	d.ports.failed.Store(new([]string))
	at := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(addr, port) }
	d.planner.Address, d.pusher.Registry = at(tlsPort), at(tlsPort).String()
	d.pusher.RegistryCA, d.pusher.RegistryToken = string(d.authority.PEM()), d.authority.ChartToken()
	api := &machineapi.API{
		Store: d.store, Assets: d.assets, Authority: d.authority, Planner: d.planner, Log: d.Log.With("component", "machine-api"),
		Logs: d.logs,
	}
	baseURL := "http://" + at(httpPort).String()
	bootFiles := &netboot.Server{
		Store: d.store, Mirror: d.assets, BaseURL: baseURL, LiveIgnition: d.planner.LiveIgnition, Dropped: d.drops.counter("http"),
	}
	dhcpServer := dhcp.New(dhcp.Config{
		Store:       d.store,
		Interface:   d.Interface,
		Addresses:   d.ports.addresses,
		BaseURL:     baseURL,
		Dropped:     d.drops.counter("dhcp"),
		ScriptNamed: bootFiles.ScriptNamed,
		Log:         d.Log.With("component", "dhcp"),
	})
	tftpServer := &tftp.Server{
		Open:    d.assets.OpenLoader,
		Listed:  d.store.IsMachine,
		Sent:    func(client netip.Addr, loader ipxe.Loader) { bootFiles.LoaderSent(client, loader, "TFTP") },
		Dropped: d.drops.counter("tftp"),
	}
	dnsServer := &dns.Server{Store: d.store, Address: addr, ResolvConf: "/etc/resolv.conf", Dropped: d.drops.counter("dns")}
	ntpServer := ntp.Server{Rack: d.store.Rack, Dropped: d.drops.counter("ntp")}

	claim, err := sockets.Claim(d.Interface)
	if err != nil {
		return err
	}
	d.closers = append(d.closers, func() { claim.Close() })

	udp := func(serve func(context.Context, *net.UDPConn) error) service {
		return func(ctx context.Context, at netip.AddrPort, open sockets.Set) error {
			return serve(ctx, open.UDP[at.Port()])
		}
	}
	// A port's limits are shared by all of its addresses.
	guardDNS, guardHTTP, guardTLS := d.guard("dns"), d.guard("http"), d.guard("http")
	files, machineAPI := bootFiles.Handler(), api.Handler()
	d.ports.services = map[uint16]service{
		dhcpPort:       udp(dhcpServer.Serve),
		bootServerPort: udp(dhcpServer.ServeBootServer),
		tftpPort:       udp(tftpServer.Serve),
		ntpPort:        udp(ntpServer.Serve),
		dnsPort: func(ctx context.Context, _ netip.AddrPort, open sockets.Set) error {
			return dnsServer.Serve(ctx, open.UDP[dnsPort], guardDNS.Wrap(open.TCP[dnsPort]))
		},
		httpPort: func(ctx context.Context, at netip.AddrPort, open sockets.Set) error {
			d.Log.Info("answering machines",
				"interface", d.Interface, "address", at.Addr(), "advertised", addr, "dhcp", d.store.Rack().Network.DHCP)
			return d.serveMachines(ctx, guardHTTP.Wrap(open.TCP[httpPort]), files)
		},
		tlsPort: func(ctx context.Context, at netip.AddrPort, open sockets.Set) error {
			settings, err := d.authority.ServerConfig(at.Addr().String())
			if err != nil {
				return err
			}
			return d.serveMachines(ctx, tls.NewListener(guardTLS.Wrap(open.TCP[tlsPort]), settings), machineAPI)
		},
	}
	d.parts = append(d.parts, d.followInterface)
	return nil
}

func (d *daemon) serveMachines(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := d.httpServer(handler)
	countUnreadable(server, d.drops.counter("http"))
	return serveHTTP(ctx, listener, server)
}

func (d *daemon) guard(protocol string) *sockets.Guard {
	return sockets.MachineGuard(d.store.IsMachine, d.drops.counter(protocol))
}

// drops counts what was malformed or refused, which is never worth a log line each.
type drops struct {
	mu         sync.Mutex
	byProtocol map[string]uint64
}

func (d *drops) counter(protocol string) func() {
	return func() {
		d.mu.Lock()
		defer d.mu.Unlock()
		d.byProtocol[protocol]++
	}
}

func (d *drops) counts() map[string]uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.byProtocol)
}
