package dhcp

import (
	"bytes"
	"fmt"
	"log/slog"
	"net/netip"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
)

const (
	request = dhcpv4.MessageTypeRequest

	toAll   = " to 255.255.255.255:68"
	toRelay = " to 198.51.100.1:67"
)

// take leases the pool's next address through the relay.
func (f *fixture) take(mac string) *dhcpv4.DHCPv4 {
	f.t.Helper()
	offer := f.discover(mac, relayed)
	if offer == nil {
		f.t.Fatalf("%s got no offer", mac)
		return nil
	}
	return f.ask(mac, request, relayed, choosing("192.0.2.1"), requesting(offer.YourIPAddr.String()))
}

func TestEveryStateOfAClient(t *testing.T) {
	f := newFixture(t)
	const own, granted, refused = "192.0.2.156", "ACK 192.0.2.156 to 192.0.2.156:68", "NAK 0.0.0.0" + toAll
	f.want("selecting", f.ask(m1, request, choosing("192.0.2.1"), requesting(own)), granted)
	f.want("rebooting", f.ask(m1, request, requesting(own)), granted)
	f.want("renewing or rebinding", f.ask(m1, request, having(own)), granted)
	f.want("informing", f.ask(m1, dhcpv4.MessageTypeInform, having(own)), "ACK 0.0.0.0 to 192.0.2.156:68")

	f.want("rebooting with a stale address", f.ask(m1, request, requesting("192.0.2.7")), refused)
	f.want("rebooting from another network", f.ask(m1, request, requesting("203.0.113.7")), refused)
	f.want("renewing a stale address", f.ask(m1, request, having("192.0.2.7")), refused)
	f.want("moved behind a relay", f.ask(m1, request, relayed, requesting(own)), "NAK 0.0.0.0"+toRelay)

	f.want("choosing another server", f.ask(m1, request, choosing("192.0.2.2"), requesting("192.0.2.7")), "silence")
	f.wantOnTimeline("m1", "another DHCP server, 192.0.2.2")
}

func TestAnUnlistedClientGetsNothingWithoutAPool(t *testing.T) {
	f := newFixture(t)
	f.want("discovering", f.discover(unlistedMAC, pxe(7)), "silence")
	f.want("rebooting", f.ask(unlistedMAC, request, requesting("192.0.2.7")), "silence")
	f.want("renewing another server's lease", f.ask(unlistedMAC, request, having("203.0.113.7")), "silence")
	f.want("informing", f.ask(unlistedMAC, dhcpv4.MessageTypeInform, having("192.0.2.7")), "silence")
	if !strings.Contains(f.log.String(), unlistedMAC) {
		t.Error("the log does not name it")
	}
	if offer := f.discover(unlistedMAC, relayed, pxe(7)); offer == nil || offer.BootFileName != "" {
		t.Errorf("from a pool, it should get an address and no boot file: %v", offer)
	}
}

func TestOptions(t *testing.T) {
	f := newFixture(t)
	describe := func(r *dhcpv4.DHCPv4) string {
		return fmt.Sprintf("%v %v %v %v %v %d %v", r.SubnetMask(), r.Router(), r.DNS(), r.NTPServers(),
			[]string{r.HostName(), r.DomainName()},
			r.Options.Get(dhcpv4.OptionInterfaceMTU), r.IPAddressLeaseTime(0))
	}
	for want, reply := range map[string]*dhcpv4.DHCPv4{
		"ffffff00 [192.0.2.254] [192.0.2.1] [192.0.2.1] [m1 demo.internal] [35 40] 12h0m0s": f.discover(m1),
		"ffffff00 [198.51.100.1] [198.51.100.53] [192.0.2.1] [pooled ] [] 12h0m0s":          f.discover(pooled, relayed),
		"ffffff00 [192.0.2.254] [192.0.2.1] [] [ ] [] 12h0m0s":                              f.discover(m1, option(55, "\x00\x06")),
		"ffffff00 [192.0.2.254] [192.0.2.1] [192.0.2.1] [m1 demo.internal] [35 40] 0s": f.ask(m1, dhcpv4.MessageTypeInform,
			having("192.0.2.156")),
		"ffffff00 [192.0.2.254] [] [] [m1 ] [35 40] 12h0m0s": newFixture(t, "dhcp: server",
			"serveDNS: no\n  serveNTP: false").discover(m1),
	} {
		if got := describe(reply); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAPoolFillsAndFrees(t *testing.T) {
	f := newFixture(t)
	const second, third = "02:00:00:00:00:02", "02:00:00:00:00:03"
	f.want("the first", f.take(unlistedMAC), "ACK 198.51.100.10"+toRelay)
	f.want("the second", f.take(second), "ACK 198.51.100.11"+toRelay)
	f.ask(third, dhcpv4.MessageTypeRelease, having("198.51.100.10"))
	if len(f.store().FullPools()) != 1 {
		t.Error("a client released another's address")
	}
	f.ask(unlistedMAC, dhcpv4.MessageTypeRelease, having("198.51.100.10"))
	f.want("after a release", f.take(third), "ACK 198.51.100.10"+toRelay)
	f.want("the one that released it", f.ask(unlistedMAC, request, relayed, choosing("192.0.2.1"), requesting("198.51.100.10")),
		"NAK 0.0.0.0"+toRelay)

	f.want("one too many", f.discover(pooled, relayed), "silence")
	f.wantOnTimeline("pooled", "the pool is full")
	if !strings.Contains(f.log.String(), "level=WARN") {
		t.Errorf("the log has no warning: %s", &f.log)
	}
}

func TestADeclinedAddressIsLeftAlone(t *testing.T) {
	f := newFixture(t)
	decline := func(mac, addr string) { f.ask(mac, dhcpv4.MessageTypeDecline, choosing("192.0.2.1"), requesting(addr)) }
	f.take(pooled)
	decline(unlistedMAC, "198.51.100.10")
	f.want("after another's decline", f.take(pooled), "ACK 198.51.100.10"+toRelay)
	decline(pooled, "198.51.100.10")
	f.want("after its own", f.take(pooled), "ACK 198.51.100.11"+toRelay)
	f.want("anyone else", f.discover(unlistedMAC, relayed), "silence")

	f.markInstalled("pooled")
	decline(pooled, "198.51.100.11")
	f.want("once it is on a disk", f.take(pooled), "ACK 198.51.100.11"+toRelay)
	f.wantOnTimeline("pooled", "something else is using the machine's address")
}

func TestRelaysAndSharedLinksChooseTheSubnet(t *testing.T) {
	f := newFixture(t)
	f.want("an unknown relay", f.discover(pooled, through("203.0.113.1")), "silence")
	f.wantOnTimeline("pooled", "through 203.0.113.1")
	f.want("a machine on the wrong side", f.discover(m1, relayed), "silence")
	f.wantOnTimeline("m1", "asked on 198.51.100.0/24")

	selection := option(82, "\x05\x04\xc6\x33\x64\x00")
	f.want("link selection", f.discover(pooled, through("203.0.113.1"), selection), "OFFER 198.51.100.10 to 203.0.113.1:67")

	f.addresses = append(f.addresses, netip.MustParseAddr("198.51.100.2"))
	f.want("a second subnet on our link", f.discover(unlistedMAC), "OFFER 198.51.100.11 to 198.51.100.11:68")
}

func TestNoAcknowledgementLeavesBeforeItsLeaseIsOnDisk(t *testing.T) {
	f := newFixture(t)
	commit := func(ack *dhcpv4.DHCPv4, send func(*dhcpv4.DHCPv4)) {
		acks := make(chan *dhcpv4.DHCPv4, 1)
		acks <- ack
		close(acks)
		f.commit(acks, send)
	}

	// A copy of the files is what a crash at that moment would leave.
	crashed := filepath.Join(t.TempDir(), filepath.Base(f.database))
	commit(f.take(unlistedMAC), func(*dhcpv4.DHCPv4) {
		must(t, os.CopyFS(filepath.Dir(crashed), os.DirFS(filepath.Dir(f.database))))
	})
	db, err := store.Open(crashed, slog.New(slog.DiscardHandler))
	must(t, err)
	defer db.Close()
	if mac, _ := inventory.ParseMAC(unlistedMAC); !db.Knows(mac) {
		t.Error("the lease was acknowledged, and then lost")
	}

	must(t, f.store().Close())
	commit(f.take("02:00:00:00:00:02"), func(*dhcpv4.DHCPv4) { t.Error("acknowledged a lease that could not be stored") })
	var sent bool
	if commit(f.ask(m1, request, requesting("192.0.2.156")), func(*dhcpv4.DHCPv4) { sent = true }); !sent {
		t.Error("a fixed address needs no write, and was not acknowledged")
	}
}

func TestAFloodOfMACsGrowsNothing(t *testing.T) {
	f := newFixture(t)
	before, err := os.ReadFile(f.database)
	must(t, err)
	journalBefore, err := os.ReadFile(f.database + "-leases")
	must(t, err)
	for i := range 20_000 {
		f.discover(fmt.Sprintf("02:00:00:01:%02x:%02x", i>>8, i&255), relayed, pxe(7))
	}
	must(t, f.Store.SyncLeases())
	if journal, err := os.ReadFile(f.database + "-leases"); err != nil || !bytes.Equal(journal, journalBefore) {
		t.Errorf("the journal changed: %v", err)
	}
	if after, _ := os.ReadFile(f.database); !bytes.Equal(before, after) {
		t.Error("the database changed")
	}
	if lines := strings.Count(f.log.String(), "\n"); lines > 100 {
		t.Errorf("the log has %d lines", lines)
	}
	f.want("a listed machine meanwhile", f.take(pooled), "ACK 198.51.100.10"+toRelay)
}
