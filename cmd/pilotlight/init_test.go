package main

import (
	"fmt"
	"net/netip"
	"os"
	"path/filepath"
	"regexp"
	"testing"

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
		host := hostNetwork{Interface: "eth1", Address: netip.MustParsePrefix(tc.host), Gateway: netip.MustParseAddr(tc.other)}
		host.inUse = []netip.Addr{host.Address.Addr(), host.Gateway}
		for _, mode := range []inventory.DHCPMode{inventory.DHCPProxy, inventory.DHCPServer, inventory.DHCPNone} {
			s := starter{Name: "123", DHCP: mode, Host: host, Free: host.freeAddresses()}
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

func TestNameServersLookBehindAStub(t *testing.T) {
	stub, behind := filepath.Join(t.TempDir(), "stub"), filepath.Join(t.TempDir(), "behind")
	for path, text := range map[string]string{
		stub:   "nameserver 127.0.0.53\n",
		behind: "# nameserver 192.0.2.1\nnameserver 2001:db8::1\nnameserver\t192.0.2.2\r\nnameserver 192.0.2.2\nnameserver\nnameserver 192.0.2.3",
	} {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	if got := fmt.Sprint(nameServers("absent", stub, behind)); got != "[192.0.2.2 192.0.2.3]" {
		t.Error(got)
	}
}
