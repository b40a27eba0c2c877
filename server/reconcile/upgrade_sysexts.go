package reconcile

import (
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
)

// sysextPayloads returns what flatcar-update demands beside the OS's own payload, or says why the
// update would break one of the machine's extensions. An error that waiting cannot mend is fatal.
func (p *UpgradePlanner) sysextPayloads(rack *inventory.Rack, m inventory.Machine, running inventory.Running) (payloads []inventory.Asset, err error) {
	if bound := running.Sysexts.VersionBound; len(bound) > 0 {
		return nil, fatalError{fmt.Errorf("%s has the sysext %s, which works only on Flatcar %s; list an image for Flatcar %s under sysexts, and run `pilotlight replace %[1]s`",
			m.Name, bound[0], running.OS, rack.OS.Version)}
	}
	// An older agent reports none. The rack file speaks for it in the plan, and it is replaced before the download.
	listed := rack.OfficialSysextsOf(m)
	names := slices.Concat(listed, running.Sysexts.Official)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !inventory.ValidSysextName(name) {
			return nil, fatalError{fmt.Errorf("%s lists %q in %s, which is not an extension's name; remove it there", m.Name, name, inventory.EnabledSysextsPath)}
		}
		payload, status := p.assets.SysextUpdate(rack, m.Arch, name)
		switch {
		case status.Ready:
			payloads = append(payloads, payload)
		case status.Failed && !slices.Contains(listed, name):
			return nil, fatalError{fmt.Errorf("%s has %s in %s, and so needs %s: %s (a bundle has it only if the rack file lists `%[2]s: {official: true}` under sysexts)",
				m.Name, name, inventory.EnabledSysextsPath, status.Name, status.Message)}
		default:
			return nil, fmt.Errorf("waiting for %s: %s", status.Name, status.Message)
		}
	}
	return payloads, nil
}
