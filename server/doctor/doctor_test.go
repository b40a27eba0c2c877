package doctor

import (
	"fmt"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/boot/sitedhcp"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/sockets"
)

// expect matches the checks, as lines of "result message", against the whole pattern.
func expect(t *testing.T, pattern string, checks ...Check) {
	t.Helper()
	var lines []string
	for _, check := range checks {
		lines = append(lines, fmt.Sprint(check.Result, " ", check.Message))
	}
	if got := strings.Join(lines, "\n"); !regexp.MustCompile("^" + pattern + ".*$").MatchString(got) {
		t.Errorf("got:\n%s\nwant:\n%s", got, pattern)
	}
}

func TestLink(t *testing.T) {
	link := func(flags net.Flags) Check { return Link(&net.Interface{Name: "eth1", Flags: flags}) }
	expect(t, "fail .*ip link set eth1 up", link(net.FlagBroadcast))
	expect(t, "fail eth1 has no carrier", link(net.FlagBroadcast|net.FlagUp))
	expect(t, "fail eth1 cannot broadcast", link(net.FlagUp|net.FlagRunning))
	expect(t, "ok", link(net.FlagBroadcast|net.FlagUp|net.FlagRunning))
}

func TestClock(t *testing.T) {
	in := func(year int) time.Time { return time.Date(year, 6, 1, 0, 0, 0, 0, time.UTC) }
	expect(t, "ok 2027-06-01", judgeClock(in(2027), true))
	expect(t, "warn .*not synchronised", judgeClock(in(2027), false))
	expect(t, "fail 1970.* cannot be right", judgeClock(in(1970), false))
	expect(t, "fail 2099.* cannot be right", judgeClock(in(2099), false))
}

func TestDisk(t *testing.T) {
	expect(t, "fail only 0.1 GB", judgeSpace("data", 0.1, true))
	expect(t, "warn 2.0 GB", judgeSpace("data", 2, false))
	expect(t, "ok 2.0 GB", judgeSpace("data", 2, true))
	expect(t, "ok 9.0 GB", judgeSpace("data", 9, false))
	expect(t, ".* GB free for .*/not/yet", Disk(filepath.Join(t.TempDir(), "not", "yet"), true))
	expect(t, "fail .*not a directory", Disk("doctor.go", true))
}

func TestAssets(t *testing.T) {
	expect(t, "ok all 1 ", Assets([]inventory.AssetStatus{{Name: "a", Ready: true}})...)
	expect(t, "warn a, c, d and 2 more: queued; .*\nfail b: 404\nwarn g: being fetched", Assets([]inventory.AssetStatus{
		{Name: "a", Message: "queued"}, {Name: "b", Failed: true, Message: "404"},
		{Name: "c", Message: "queued"}, {Name: "d", Message: "queued"},
		{Name: "e", Message: "queued"}, {Name: "f", Message: "queued"}, {Name: "g", Message: "being fetched"}, {Name: "h", Ready: true},
	})...)
}

func TestOtherServers(t *testing.T) {
	site := sitedhcp.Offer{Server: netip.MustParseAddr("192.0.2.2"), Address: netip.MustParseAddr("192.0.2.50")}
	proxy := sitedhcp.Offer{Server: netip.MustParseAddr("192.0.2.3")}
	booting := sitedhcp.Offer{Server: site.Server, Address: site.Address, BootFile: "site.efi"}
	judge := func(mode inventory.DHCPMode, offers ...sitedhcp.Offer) []Check { return judgeOffers(mode, offers) }

	expect(t, "ok no other", judge(inventory.DHCPServer)...)
	expect(t, "fail 192.0.2.2 offers 192.0.2.50", judge(inventory.DHCPServer, site)...)
	expect(t, "ok no other.*\nwarn 192.0.2.3 is a proxyDHCP", judge(inventory.DHCPServer, proxy)...)
	expect(t, "ok 192.0.2.2 offers", judge(inventory.DHCPProxy, site)...)
	expect(t, "ok .*\nwarn .*site.efi", judge(inventory.DHCPProxy, booting)...)
	expect(t, "fail no server.*\nwarn", judge(inventory.DHCPProxy, proxy)...)
	expect(t, "ok 192.0.2.2 offers", judge(inventory.DHCPNone, booting)...)
	expect(t, "fail no server", judge(inventory.DHCPNone)...)
	expect(t, "ok no other", judge("")...)
	expect(t, "warn 192.0.2.2 offers", judge("", site)...)
}

func TestAPortsHolderIsNamed(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	port := sockets.Port{Service: "DNS", Network: "tcp", Addr: listener.Addr().(*net.TCPAddr).AddrPort()}
	host := Host{Database: filepath.Join(t.TempDir(), "db")}
	expect(t, fmt.Sprintf(`fail \S+ \(pid %d\) has this port: cannot serve DNS`, os.Getpid()), host.Port(port))

	if err := os.WriteFile("/proc/self/comm", []byte("systemd-resolved"), 0); err != nil {
		t.Fatal(err)
	}
	expect(t, "fail DNS needs this port, but systemd-resolve .*DNSStubListenerExtra", host.Port(port))

	database, err := os.Create(host.Database)
	if err != nil {
		t.Fatal(err)
	}
	defer database.Close()
	expect(t, "ok the running daemon", host.Port(port))

	// The stub's own address is not the appliance's.
	port.Addr = netip.AddrPortFrom(netip.MustParseAddr("127.0.8.1"), port.Addr.Port())
	expect(t, "ok free", host.Port(port))
}
