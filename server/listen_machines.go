package server

import (
	"context"
	"crypto/tls"
	"maps"
	"net"
	"net/http"
	"net/netip"
	"sync"

	"github.com/pilotlight/pilotlight/boot"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/internal/machineapi"
	"github.com/pilotlight/pilotlight/server/internal/sockets"
)

func (d *daemon) listenForMachines(rack *inventory.Rack, addrs []netip.Addr) error {
	addr := applianceAddress(rack, addrs)
	at := func(port uint16) netip.AddrPort { return netip.AddrPortFrom(addr, port) }
	d.loop.Mirror, d.loop.MirrorCA = at(tlsPort).String(), string(d.authority.PEM())
	d.loop.MirrorToken = d.authority.ChartToken()
	api := &machineapi.API{
		Store:         d.store,
		Assets:        d.assets,
		Authority:     d.authority,
		Version:       d.Version,
		Address:       at(tlsPort),
		StatusPage:    func() string { return d.statusPage },
		Configuration: d.loop.Configuration,
		Snapshot:      d.loop.Snapshots.Open,
		Await:         d.loop.Await,
		Log:           d.Log.With("component", "machine-api"),
	}
	services := boot.NewServices(boot.Config{
		Store:        d.store,
		Assets:       d.assets,
		Interface:    d.Interface,
		Addresses:    addrs,
		HTTP:         at(httpPort),
		LiveIgnition: api.LiveIgnition,
		Dropped:      d.drops.count,
		Log:          d.Log,
	})
	settings, err := d.authority.ServerConfig(addr.String())
	if err != nil {
		return err
	}

	claim, err := sockets.Claim(d.Interface)
	if err != nil {
		return err
	}
	d.closers = append(d.closers, func() { claim.Close() })

	udp := func(port uint16, serve func(context.Context, *net.UDPConn) error) func(context.Context, sockets.Set) error {
		return func(ctx context.Context, open sockets.Set) error { return serve(ctx, open.UDP[port]) }
	}
	d.ports = &machinePorts{iface: d.Interface, addrs: addrs, addr: addr, start: d.start, running: map[uint16]func(){}}
	d.ports.services = map[uint16]func(context.Context, sockets.Set) error{
		dhcpPort:       udp(dhcpPort, services.ServeDHCP),
		bootServerPort: udp(bootServerPort, services.ServeBootServer),
		tftpPort:       udp(tftpPort, services.ServeTFTP),
		ntpPort:        udp(ntpPort, services.ServeNTP),
		dnsPort: func(ctx context.Context, open sockets.Set) error {
			return services.ServeDNS(ctx, open.UDP[dnsPort], d.guard(open.TCP[dnsPort], "dns"))
		},
		httpPort: func(ctx context.Context, open sockets.Set) error {
			d.Log.Info("answering machines", "interface", d.Interface, "address", addr, "dhcp", d.store.Rack().Network.DHCP)
			return d.serveMachines(ctx, d.guard(open.TCP[httpPort], "http"), services.Handler())
		},
		tlsPort: func(ctx context.Context, open sockets.Set) error {
			return d.serveMachines(ctx, tls.NewListener(d.guard(open.TCP[tlsPort], "http"), settings), d.reclaiming(api.Handler()))
		},
	}
	return nil
}

func (d *daemon) serveMachines(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := d.httpServer(handler)
	countUnreadable(server, func() { d.drops.count("http") })
	return serveHTTP(ctx, listener, server)
}

func (d *daemon) guard(listener net.Listener, protocol string) net.Listener {
	return sockets.Guard(listener, d.store.IsMachine, func() { d.drops.count(protocol) })
}

// drops counts what was malformed or refused, which is never worth a log line each.
type drops struct {
	mu         sync.Mutex
	byProtocol map[string]uint64
}

func (d *drops) count(protocol string) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.byProtocol == nil {
		d.byProtocol = map[string]uint64{}
	}
	d.byProtocol[protocol]++
}

func (d *drops) counts() map[string]uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.byProtocol)
}
