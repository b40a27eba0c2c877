package agent

import (
	"net/netip"
	"os"
	"path/filepath"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/node"
)

func TestAnEarlierInstallsContainerdGetsTheCertificate(t *testing.T) {
	const (
		appliance = "[host.\"https://192.0.2.1:8443\"]\n  capabilities = [\"pull\", \"resolve\"]\n  ca = \"/etc/pilotlight/ca.crt\"\n"
		client    = "  client = [[\"/var/lib/pilotlight/agent.crt\", \"/var/lib/pilotlight/agent.key\"]]\n"
		mirror    = "[host.\"https://mirror.example.com\"]\n"
		edited    = appliance + "  client = \"/etc/own.pem\"\n"
	)
	s := system{node.Host{Root: t.TempDir()}}
	for registry, text := range map[string]struct{ before, after string }{
		"_default":  {appliance, appliance + client},
		"docker.io": {"skip_verify = true\n" + appliance + mirror, "skip_verify = true\n" + appliance + client + mirror},
		"quay.io":   {edited, edited},
		"ghcr.io":   {mirror, mirror},
	} {
		name := filepath.Join(s.Path(inventory.RegistriesDir), registry, "hosts.toml")
		if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(name, []byte(text.before), 0o600); err != nil {
			t.Fatal(err)
		}
		for range 2 {
			err := s.identifyToRegistry(netip.MustParseAddrPort("192.0.2.1:8443"))
			if got, _ := os.ReadFile(name); err != nil || string(got) != text.after {
				t.Errorf("%s: got %v and:\n%s", registry, err, got)
			}
		}
	}
}
