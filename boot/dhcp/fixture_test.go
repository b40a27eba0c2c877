package dhcp

import (
	"bytes"
	"log/slog"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// m1 has the MAC and the address of the machine in the captures.
const rackFile = `apiVersion: pilotlight/v1
kind: Rack
name: demo
os: {version: 4593.2.5}
network:
  dhcp: server
  subnets:
    - {cidr: 192.0.2.0/24, gateway: 192.0.2.254, mtu: 9000}
    - {cidr: 198.51.100.0/24, gateway: 198.51.100.1, dns: [198.51.100.53], pool: 198.51.100.10-198.51.100.11}
machines:
  - {name: m1, macs: ["52:54:00:00:00:01", "52:54:00:00:01:01"], arch: amd64, address: 192.0.2.156}
  - {name: pooled, macs: ["52:54:00:00:00:02"]}
`

const (
	m1          = "52:54:00:00:00:01"
	pooled      = "52:54:00:00:00:02"
	unlistedMAC = "02:00:00:00:00:01"

	scriptURL = "http://192.0.2.1:8080/boot.ipxe"
)

var proxyMode = []string{"dhcp: server", "dhcp: proxy", ", pool: 198.51.100.10-198.51.100.11", ""}

type fixture struct {
	*Server
	t         testing.TB
	database  string
	log       bytes.Buffer
	addresses []netip.Addr
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// newFixture serves rackFile, with each old text replaced by the new one after it.
func newFixture(t testing.TB, oldNew ...string) *fixture {
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "rack.yaml"), []byte(strings.NewReplacer(oldNew...).Replace(rackFile)), 0o600))
	file, err := rackfile.Read(filepath.Join(dir, "rack.yaml"))
	must(t, err)
	f := &fixture{t: t, database: filepath.Join(dir, "inventory.db"), addresses: []netip.Addr{netip.MustParseAddr("192.0.2.1")}}
	db, err := store.Open(f.database, slog.New(slog.DiscardHandler))
	must(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.Apply(file)
	must(t, err)
	f.Server = New(Config{
		Store:     db,
		Addresses: func() []netip.Addr { return f.addresses },
		BaseURL:   "http://192.0.2.1:8080",
		Dropped:   func() {},
		Log:       slog.New(slog.NewTextHandler(&f.log, nil)),
	})
	return f
}

func packetOf(mac string, kind dhcpv4.MessageType, modifiers ...dhcpv4.Modifier) []byte {
	hardware, _ := net.ParseMAC(mac)
	request, _ := dhcpv4.New(append([]dhcpv4.Modifier{dhcpv4.WithHwAddr(hardware), dhcpv4.WithMessageType(kind)}, modifiers...)...)
	return request.ToBytes()
}

// send passes a packet through the server, and returns the reply as a client would read it.
func (f *fixture) send(packet []byte, port int) *dhcpv4.DHCPv4 {
	f.t.Helper()
	request, err := parse(packet)
	must(f.t, err)
	var reply *dhcpv4.DHCPv4
	if port == dhcpv4.ServerPort {
		reply = f.answer(request, netip.Addr{})
	} else {
		reply = f.exchange(request, netip.Addr{}).asBootServer()
	}
	if reply == nil {
		return nil
	}
	received, err := dhcpv4.FromBytes(reply.ToBytes())
	must(f.t, err)
	return received
}

func (f *fixture) ask(mac string, kind dhcpv4.MessageType, modifiers ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	f.t.Helper()
	return f.send(packetOf(mac, kind, modifiers...), dhcpv4.ServerPort)
}

func (f *fixture) discover(mac string, modifiers ...dhcpv4.Modifier) *dhcpv4.DHCPv4 {
	f.t.Helper()
	return f.ask(mac, dhcpv4.MessageTypeDiscover, modifiers...)
}

// want compares a reply's type, address and destination, or "silence".
func (f *fixture) want(what string, reply *dhcpv4.DHCPv4, want string) {
	f.t.Helper()
	got := "silence"
	if reply != nil {
		to, _ := destination(reply)
		got = reply.MessageType().String() + " " + reply.YourIPAddr.String() + " to " + to.String()
	}
	if got != want {
		f.t.Errorf("%s: got %s, want %s", what, got, want)
	}
}

func (f *fixture) wantOnTimeline(machine, text string) {
	f.t.Helper()
	timeline, err := f.store().Timeline(machine)
	must(f.t, err)
	for _, entry := range timeline {
		if strings.Contains(entry.Message, text) {
			return
		}
	}
	f.t.Errorf("%q is not in %+v", text, timeline)
}

func (f *fixture) markInstalled(machine string) {
	must(f.t, f.store().Record(machine, inventory.EventOperator, "installed", func(s *lifecycle.State) error {
		s.InstalledAt, s.Installation = time.Now(), &lifecycle.Installation{}
		return nil
	}))
}

func option(code uint8, value string) dhcpv4.Modifier {
	return dhcpv4.WithGeneric(dhcpv4.GenericOptionCode(code), []byte(value))
}

func requesting(addr string) dhcpv4.Modifier {
	return dhcpv4.WithOption(dhcpv4.OptRequestedIPAddress(net.ParseIP(addr)))
}

func choosing(server string) dhcpv4.Modifier {
	return dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.ParseIP(server)))
}

func having(addr string) dhcpv4.Modifier { return dhcpv4.WithClientIP(net.ParseIP(addr)) }

func through(relay string) dhcpv4.Modifier { return dhcpv4.WithGatewayIP(net.ParseIP(relay)) }

func pxe(arch byte) dhcpv4.Modifier {
	return func(d *dhcpv4.DHCPv4) {
		option(60, "PXEClient")(d)
		option(93, string([]byte{0, arch}))(d)
	}
}

var (
	relayed = through("198.51.100.1")
	isIPXE  = option(77, "iPXE")
)

func (f *fixture) store() *store.Store { return f.Store.(*store.Store) }
