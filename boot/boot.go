// Package boot takes a machine from power-off to an installed OS: DHCP, TFTP,
// iPXE, DNS, NTP and the asset mirror on the appliance, and the install on the machine.
package boot

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"net/netip"

	"github.com/pilotlight/pilotlight/boot/internal/dhcp"
	"github.com/pilotlight/pilotlight/boot/internal/dns"
	"github.com/pilotlight/pilotlight/boot/internal/ipxe"
	"github.com/pilotlight/pilotlight/boot/internal/netboot"
	"github.com/pilotlight/pilotlight/boot/internal/ntp"
	"github.com/pilotlight/pilotlight/boot/internal/tftp"
	"github.com/pilotlight/pilotlight/inventory"
)

// Config is what the services need to know.
type Config struct {
	Store  *inventory.Store
	Assets *Assets
	// Interface is the machines' network interface.
	Interface string
	// Addresses returns the one that machines call, and then the others that the interface has now.
	Addresses func() []netip.Addr
	// HTTP is where [Services.Handler] is served. Its address is the appliance's.
	HTTP netip.AddrPort
	// LiveIgnition renders a machine's config for a live boot.
	LiveIgnition func(m inventory.Machine, ticket, agentURL string, agent inventory.Asset) ([]byte, error)
	// Dropped is told of each packet that is malformed or refused.
	Dropped func(protocol string)
	Log     *slog.Logger
}

// Services are the protocols that firmware and the live system speak. Each
// Serve method blocks until its context ends, and all but DHCP's may run once for each address.
type Services struct {
	config  Config
	dhcp    *dhcp.Server
	netboot *netboot.Server
	tftp    *tftp.Server
	dns     *dns.Server
}

// NewServices returns services that are not yet running.
func NewServices(c Config) Services {
	baseURL := "http://" + c.HTTP.String()
	files := &netboot.Server{
		Store:        c.Store,
		Mirror:       c.Assets.mirror,
		BaseURL:      baseURL,
		LiveIgnition: c.LiveIgnition,
		Dropped:      func() { c.Dropped("http") },
	}
	return Services{
		config: c,
		dhcp: dhcp.New(dhcp.Config{
			Store:       c.Store,
			Interface:   c.Interface,
			Addresses:   c.Addresses,
			BaseURL:     baseURL,
			Dropped:     func() { c.Dropped("dhcp") },
			ScriptNamed: files.ScriptNamed,
			Log:         c.Log.With("component", "dhcp"),
		}),
		netboot: files,
		tftp: &tftp.Server{
			Open:    c.Assets.mirror.OpenLoader,
			Listed:  c.Store.IsMachine,
			Sent:    func(client netip.Addr, loader ipxe.Loader) { files.LoaderSent(client, loader, "TFTP") },
			Dropped: func() { c.Dropped("tftp") },
		},
		dns: &dns.Server{
			Store:      c.Store,
			Address:    c.HTTP.Addr(),
			ResolvConf: "/etc/resolv.conf",
			Dropped:    func() { c.Dropped("dns") },
		},
	}
}

// ServeDHCP answers as a server or a proxy. conn must hear the link's broadcasts.
func (s Services) ServeDHCP(ctx context.Context, conn *net.UDPConn) error {
	return s.dhcp.Serve(ctx, conn)
}

// ServeBootServer answers the requests that PXE firmware makes on port 4011.
func (s Services) ServeBootServer(ctx context.Context, conn *net.UDPConn) error {
	return s.dhcp.ServeBootServer(ctx, conn)
}

// ServeTFTP serves the iPXE loaders.
func (s Services) ServeTFTP(ctx context.Context, conn *net.UDPConn) error {
	return s.tftp.Serve(ctx, conn)
}

// ServeDNS answers the rack's subnets until ctx ends: its own names from the
// store, and all others by forwarding. The caller caps tcp's connections.
func (s Services) ServeDNS(ctx context.Context, udp *net.UDPConn, tcp net.Listener) error {
	return s.dns.Serve(ctx, udp, tcp)
}

// ServeNTP tells the rack's subnets this host's time until ctx ends.
func (s Services) ServeNTP(ctx context.Context, conn *net.UDPConn) error {
	return ntp.Server{Store: s.config.Store, Dropped: func() { s.config.Dropped("ntp") }}.Serve(ctx, conn)
}

// Handler serves the loaders, the iPXE scripts, the assets and the live Ignition configs.
func (s Services) Handler() http.Handler { return s.netboot.Handler() }
