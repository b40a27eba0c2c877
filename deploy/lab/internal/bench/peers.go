package bench

import (
	"context"
	"embed"
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"runtime"
	"text/template"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/upstream"
)

const (
	dhcpPort   = 67
	tftpPort   = 69
	nginxPort  = 80
	daemonPort = 8080
)

//go:embed config
var configFiles embed.FS

var configs = template.Must(template.ParseFS(configFiles, "config/*"))

// settings are what the files under config/ are filled in from.
type settings struct {
	Dir, Interface      string
	Server              netip.Addr
	Subnet              netip.Prefix
	PoolFirst, PoolLast netip.Addr
	Machines            []machine
	Cores               int
	Files               string // a directory to serve
	OSVersion           string
	Upstream            *upstream.Addresses
	Image               string // one to mirror from docker.io
	Offline             bool   // even with an Upstream
}

type machine struct {
	MAC     net.HardwareAddr
	Address netip.Addr
}

func machineName(i int) string { return fmt.Sprintf("m%05d", i) }

func listedMAC(i int) net.HardwareAddr   { return scatteredMAC(1, i) }
func unlistedMAC(i int) net.HardwareAddr { return scatteredMAC(2, i) }

// scatteredMAC returns a different MAC for each i, as an odd factor does. dnsmasq
// hashes a MAC to choose its address, and offers consecutive ones the same.
func scatteredMAC(series byte, i int) net.HardwareAddr {
	return binary.BigEndian.AppendUint32(net.HardwareAddr{2, series}, uint32(i)*0x9e3779b1)
}

func (l *link) settings(machines int) settings {
	c := settings{Interface: l.name(), Server: l.server(), Subnet: l.subnet(), Cores: runtime.NumCPU()}
	c.PoolFirst, c.PoolLast = l.pool()
	for i := range machines {
		c.Machines = append(c.Machines, machine{listedMAC(i), l.machine(i)})
	}
	return c
}

// configure prepares a server whose directory has the named file of config/.
func (s *stage) configure(name, config string, c settings) (*server, error) {
	server, err := s.newServer(name)
	if err != nil {
		return nil, err
	}
	file, err := os.Create(server.path(config))
	if err != nil {
		return nil, err
	}
	c.Dir = server.dir
	return server, errors.Join(configs.ExecuteTemplate(file, config+".tmpl", c), file.Close())
}

// dnsmasq serves c.Files by TFTP if that is set, and otherwise DHCP.
func (s *stage) dnsmasq(ctx context.Context, c settings) (*server, error) {
	server, err := s.configure("dnsmasq", "dnsmasq.conf", c)
	if err != nil {
		return nil, err
	}
	if err := server.start([]string{s.Peers.libraries()}, s.Peers.program("dnsmasq"), "--conf-file="+server.path("dnsmasq.conf")); err != nil {
		return nil, err
	}
	if c.Files != "" {
		return server, server.awaitPort(ctx, "udp", tftpPort)
	}
	return server, server.awaitPort(ctx, "udp", dhcpPort)
}

func (s *stage) kea(ctx context.Context, c settings) (*server, error) {
	server, err := s.configure("Kea", "kea.json", c)
	if err != nil {
		return nil, err
	}
	env := []string{s.Peers.libraries(), "KEA_PIDFILE_DIR=" + server.dir, "KEA_LOCKFILE_DIR=" + server.dir, "KEA_DHCP_DATA_DIR=" + server.dir}
	if err := server.start(env, s.Peers.program("kea-dhcp4"), "-c", server.path("kea.json")); err != nil {
		return nil, err
	}
	return server, server.awaitPort(ctx, "udp", dhcpPort)
}

func (s *stage) nginx(ctx context.Context, files string) (*server, error) {
	c := s.link.settings(0)
	c.Files = files
	server, err := s.configure("nginx", "nginx.conf", c)
	if err != nil {
		return nil, err
	}
	err = server.start([]string{s.Peers.libraries()}, s.Peers.program("nginx"), "-p", server.dir, "-e", "stderr", "-c",
		server.path("nginx.conf"))
	if err != nil {
		return nil, err
	}
	return server, server.awaitPort(ctx, "tcp", nginxPort)
}
