package server

import (
	"fmt"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"
	"github.com/insomniacslk/dhcp/dhcpv4/nclient4"
	"github.com/vishvananda/netlink"
)

// diagnose wants a line of "result name: message" for each pattern, and none
// for a pattern that starts with "!".
func diagnose(t *testing.T, opts Options, patterns ...string) Diagnosis {
	t.Helper()
	d, err := Diagnose(t.Context(), opts)
	must(t, err)
	var report strings.Builder
	for _, check := range d.Checks {
		fmt.Fprintf(&report, "%s %s: %s\n", check.Result, check.Name, check.Message)
	}
	for _, pattern := range patterns {
		positive, negated := strings.CutPrefix(pattern, "!")
		if regexp.MustCompile("(?m)^"+positive).MatchString(report.String()) == negated {
			t.Errorf("want %q in:\n%s", pattern, &report)
		}
	}
	return d
}

// plugInSiteDHCP puts a server on rack0's link, and counts what it hears other than DISCOVERs.
func plugInSiteDHCP(t *testing.T) (others *atomic.Int32) {
	bridge, err := netlink.LinkByName("rack0")
	must(t, err)
	must(t, netlink.LinkAdd(&netlink.Veth{LinkAttrs: netlink.LinkAttrs{Name: "port0", MasterIndex: bridge.Attrs().Index}, PeerName: "site0"}))
	for _, name := range []string{"port0", "site0"} {
		must(t, netlink.LinkSetUp(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Name: name}}))
	}
	eventually(t, func() error {
		for _, name := range []string{"port0", "rack0"} {
			if link, err := netlink.LinkByName(name); err != nil || link.Attrs().OperState != netlink.OperUp {
				return fmt.Errorf("%s has no carrier", name)
			}
		}
		return nil
	})
	conn, err := nclient4.NewRawUDPConn("site0", dhcpv4.ServerPort)
	must(t, err)
	t.Cleanup(func() { conn.Close() })
	others = new(atomic.Int32)
	go func() {
		packet := make([]byte, 1500)
		for n, _, err := conn.ReadFrom(packet); err == nil; n, _, err = conn.ReadFrom(packet) {
			request, err := dhcpv4.FromBytes(packet[:n])
			if err != nil || request.MessageType() != dhcpv4.MessageTypeDiscover {
				others.Add(1)
				continue
			}
			offer, _ := dhcpv4.NewReplyFromRequest(request, dhcpv4.WithMessageType(dhcpv4.MessageTypeOffer),
				dhcpv4.WithYourIP(net.IPv4(10, 0, 0, 50)), dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.IPv4(10, 0, 0, 1))))
			_, _ = conn.WriteTo(offer.ToBytes(), &net.UDPAddr{IP: net.IPv4bcast, Port: dhcpv4.ClientPort})
		}
	}()
	return others
}

// fileStamps lists everything under dir, with its size and time.
func fileStamps(t *testing.T, dir string) (stamps string) {
	must(t, filepath.Walk(dir, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			stamps += fmt.Sprintln(path, info.Size(), info.ModTime())
		}
		return err
	}))
	return stamps
}

func TestDoctorBeforeTheFirstStart(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "name: w2", "name: w2\n    arch: arm64", "dhcp: server", "dhcp: server\n  serveNTP: false")
	others := plugInSiteDHCP(t)
	squatter, err := net.ListenPacket("udp", ":53")
	must(t, err)
	defer squatter.Close()

	d := diagnose(t, r.opts,
		"ok rack: demo", "ok interface", "ok address: .* 192.0.2.1$", "ok UDP 67: free", "ok TCP 53: free", "!.*UDP 123",
		fmt.Sprintf(`fail UDP 53: .*\(pid %d\)`, os.Getpid()),
		"fail other DHCP: 10.0.0.1 offers 10.0.0.50, and would race",
		`fail assets: the agent \(arm64\): no build`, `fail assets: iPXE \(arm64\): .* holds no iPXE`,
		"warn assets: Flatcar .*: queued; let the daemon run", `!.*(agent|iPXE) \(amd64\)`,
	)
	if len(d.Settings) != 3 || d.Failures < 4 || others.Load() != 0 {
		t.Errorf("got %d settings and %d failures, and the site's server heard %d other messages", len(d.Settings), d.Failures, others.Load())
	}
	if d := diagnose(t, Options{DataDir: r.opts.DataDir, Interface: "rack0"}, "warn rack: .*give --rack"); len(d.Settings) > 0 {
		t.Errorf("with no rack, got %d settings", len(d.Settings))
	}
	if _, err := os.Stat(r.opts.DataDir); err == nil {
		t.Error("the data directory was created")
	}
}

func TestDoctorWithADaemon(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t).start()
	d := diagnose(t, Options{DataDir: r.opts.DataDir, Interface: "rack0"},
		"ok rack: demo, from the running daemon", "ok UDP 67: the running daemon", "ok TCP 8443: the running daemon",
		"ok other DHCP: no other", "ok assets", "!(warn|fail) (UDP|TCP)",
	)
	if len(d.Settings) > 0 {
		t.Errorf("nobody needs these settings: %v", d.Settings)
	}

	r.stop()
	before := fileStamps(t, r.opts.DataDir)
	r.opts.Interface = ""
	diagnose(t, r.opts, "warn interface: not checked", "ok assets")
	diagnose(t, Options{DataDir: r.opts.DataDir}, "warn rack: .*cannot reach the daemon", "warn assets: not checked")
	if after := fileStamps(t, r.opts.DataDir); after != before {
		t.Errorf("the data directory was:\n%s\nand is:\n%s", before, after)
	}
}

func TestDoctorOnTheWrongInterface(t *testing.T) {
	if !isolated(t) {
		return
	}
	r := newRack(t, "dhcp: server", "dhcp: none", "pool:", "#")
	text, err := DHCPSettings(t.Context(), r.opts, "dnsmasq")
	if err != nil || !strings.Contains(text, "http://192.0.2.1:8080/boot.ipxe") || !strings.Contains(text, "52:54:00:00:01:02") {
		t.Errorf("got %v and:\n%s", err, text)
	}
	_, err = DHCPSettings(t.Context(), r.opts, "udhcpd")
	wantError(t, err, "use one of: dhcpd, dnsmasq, kea")

	// Without the rack's MACs, the settings would take over the site's netboot.
	rackless := Options{DataDir: r.opts.DataDir, Interface: "rack0"}
	if text, err := DHCPSettings(t.Context(), rackless, "dnsmasq"); text != "" || err == nil || !strings.Contains(err.Error(), "--rack") {
		t.Errorf("with no rack, got %v and:\n%s", err, text)
	}

	r.opts.Interface = "rack1"
	diagnose(t, r.opts, "fail interface: .*one of: .*rack0")
	must(t, netlink.LinkAdd(&netlink.Bridge{LinkAttrs: netlink.LinkAttrs{Name: "rack1"}}))
	diagnose(t, r.opts, "fail interface: rack1 is down", "fail address: rack1 has no IPv4 address", "!.*(UDP|other DHCP)")
	addAddress(t, "rack1", "198.51.100.1/24")
	diagnose(t, r.opts, "fail address: network.subnets: none contains 198.51.100.1")
	addAddress(t, "rack1", "192.0.2.5/32")
	if d := diagnose(t, r.opts, "ok address: .* 192.0.2.5", "ok UDP 69", "!.*UDP 67"); !strings.Contains(d.Settings["kea"], "192.0.2.5") {
		t.Errorf("dhcp: none needs settings, and got %v", d.Settings)
	}
}
