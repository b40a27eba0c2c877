package agent

import (
	"errors"
	"net/netip"
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"github.com/pilotlight/pilotlight/ignition"
	"github.com/pilotlight/pilotlight/inventory"
)

// identifyToRegistry has containerd show the agent's certificate to the appliance, on a machine
// that was installed without that. containerd reads these files at each pull, so it needs no restart.
func (s system) identifyToRegistry(appliance netip.AddrPort) error {
	names, err := filepath.Glob(filepath.Join(s.Path(inventory.RegistriesDir), "*", "hosts.toml"))
	for _, name := range names {
		before, readErr := os.ReadFile(name)
		err = errors.Join(err, readErr)
		if after := ignition.WithClientCertificate(string(before), appliance); after != string(before) {
			err = errors.Join(err, renameio.WriteFile(name, []byte(after), 0o644))
		}
	}
	return err
}
