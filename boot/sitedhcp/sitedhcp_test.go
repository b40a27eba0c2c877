package sitedhcp

import (
	"encoding/json"
	"flag"
	"net"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/insomniacslk/dhcp/dhcpv4"

	"github.com/pilotlight/pilotlight/inventory"
)

var update = flag.Bool("update", false, "rewrite testdata; then try the new texts in the real programs")

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

var (
	appliance = netip.MustParseAddrPort("192.0.2.1:8080")
	demo      = &inventory.Rack{Name: "demo", Machines: []inventory.Machine{
		{MACs: []inventory.MAC{{0x52, 0x54, 0, 0, 0, 1}}},
		{MACs: []inventory.MAC{{0x52, 0x54, 0, 0, 0, 2}, {0x52, 0x54, 0, 0, 1, 2}}},
	}}
)

// The files hold texts with which the real programs gave each client its file.
func TestSettings(t *testing.T) {
	texts, err := Settings(appliance, demo)
	must(t, err)
	for _, program := range []string{"dnsmasq", "kea", "dhcpd"} {
		path := filepath.Join("testdata", program+".conf")
		if *update {
			must(t, os.WriteFile(path, []byte(texts[program]), 0o644))
		}
		want, err := os.ReadFile(path)
		must(t, err)
		if diff := cmp.Diff(string(want), texts[program]); diff != "" {
			t.Errorf("%s (-want +got):\n%s", program, diff)
		}
	}
}

func TestNoSettingsApplyToEveryClient(t *testing.T) {
	if texts, err := Settings(appliance, nil); err == nil {
		t.Errorf("with no rack, got %v", texts)
	}
	guards := map[string]string{"dnsmasq": "tag:pilotlight,", "kea": "member('pilotlight')", "dhcpd": "match hardware;"}
	for _, rack := range []*inventory.Rack{{Name: "empty"}, demo} {
		texts, err := Settings(appliance, rack)
		must(t, err)
		for program, guard := range guards {
			if text := texts[program]; !strings.Contains(text, guard) {
				t.Errorf("for the rack %v:\n%s", rack, text)
			}
		}
		if kea := regexp.MustCompile(`(?m)^ *//.*`).ReplaceAllString(texts["kea"], ""); !json.Valid([]byte("{" + kea + `"subnet4": []}`)) {
			t.Errorf("this is not the start of a JSON object:\n%s", kea)
		}
	}
}

func reply(t testing.TB, modifiers ...dhcpv4.Modifier) []byte {
	message, err := dhcpv4.New(append([]dhcpv4.Modifier{
		dhcpv4.WithTransactionID(dhcpv4.TransactionID{1}), dhcpv4.WithMessageType(dhcpv4.MessageTypeOffer),
	}, modifiers...)...)
	must(t, err)
	return message.ToBytes()
}

func TestOfferIn(t *testing.T) {
	addr, ip := netip.MustParseAddr, net.ParseIP
	for name, c := range map[string]struct {
		packet []byte
		want   Offer
	}{
		"relayed": {
			reply(t, dhcpv4.WithOption(dhcpv4.OptServerIdentifier(ip("198.51.100.2"))), dhcpv4.WithYourIP(ip("192.0.2.50"))),
			Offer{Server: addr("198.51.100.2"), Address: addr("192.0.2.50")},
		},
		"proxy": {
			reply(t, dhcpv4.WithOption(dhcpv4.OptBootFileName("a.efi\x00"))), Offer{Server: addr("192.0.2.2"), BootFile: "a.efi"},
		},
		"another client's": {packet: reply(t, dhcpv4.WithTransactionID(dhcpv4.TransactionID{2}))},
		"no offer":         {packet: reply(t, dhcpv4.WithMessageType(dhcpv4.MessageTypeNak))},
		"cut short":        {packet: reply(t)[:100]},
	} {
		if got, ok := offerIn(c.packet, ip("192.0.2.2"), dhcpv4.TransactionID{1}); got != c.want || ok != (c.want != Offer{}) {
			t.Errorf("%s: got %+v, %v; want %+v", name, got, ok, c.want)
		}
	}
}

func FuzzOfferIn(f *testing.F) {
	f.Add(reply(f, dhcpv4.WithOption(dhcpv4.OptServerIdentifier(net.IPv4(192, 0, 2, 3)))))
	f.Fuzz(func(t *testing.T, packet []byte) {
		if offer, ok := offerIn(packet, net.IPv4(192, 0, 2, 2), dhcpv4.TransactionID{1}); ok != offer.Server.Is4() {
			t.Errorf("got %+v, %v", offer, ok)
		}
	})
}
