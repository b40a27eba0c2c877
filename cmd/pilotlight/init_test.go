package main

import (
	"net/netip"
	"regexp"
	"testing"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/host"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

func TestStarterIsValidAsWrittenAndWithItsExamples(t *testing.T) {
	examples := regexp.MustCompile(`(?m)^# (discovery:|kubernetes:|machines:|  )`)
	for _, tc := range []struct{ host, other, pool string }{
		{"192.0.2.1/24", "192.0.2.254", "192.0.2.128-192.0.2.253"},
		{"192.0.2.200/24", "192.0.2.20", "192.0.2.110-192.0.2.199"},
		{"172.16.9.1/12", "172.16.0.1", "172.16.9.128-172.16.9.254"},
		{"192.0.2.1/29", "192.0.2.6", "192.0.2.4-192.0.2.5"},
		{"192.0.2.1/30", "192.0.2.2", ""},
	} {
		network := host.Network{Interface: "eth1", Address: netip.MustParsePrefix(tc.host), Gateway: netip.MustParseAddr(tc.other)}
		network.InUse = []netip.Addr{network.Address.Addr(), network.Gateway}
		for _, mode := range []inventory.DHCPMode{inventory.DHCPProxy, inventory.DHCPServer, inventory.DHCPNone} {
			s := starter{Name: "123", DHCP: mode, Host: network, Free: network.FreeAddresses()}
			text, err := s.render()
			if err != nil || s.Free.Pool != tc.pool {
				t.Errorf("%s, %s: pool %q, %v", tc.host, mode, s.Free.Pool, err)
			} else if tc.pool != "" {
				if file, err := rackfile.Parse(examples.ReplaceAll(text, []byte("$1"))); err != nil || len(file.Rack.Machines) != 2 {
					t.Errorf("%s, %s, with the examples: %v", tc.host, mode, err)
				}
			}
		}
	}
}
