package reconcile

import (
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
)

// sysextPayloads returns what flatcar-update demands beside the OS's own payload, or says why the
// update would break one of the machine's extensions. An error that waiting cannot mend is fatal.
func (l *Loop) sysextPayloads(rack *inventory.Rack, m inventory.Machine, running inventory.Running) (payloads []inventory.Asset, err error) {
	if bound := running.Sysexts.VersionBound; len(bound) > 0 {
		return nil, fatal{fmt.Errorf("%s has the sysext %s, which works only on Flatcar %s; list an image for Flatcar %s under sysexts, and run `pilotlight replace %[1]s`",
			m.Name, bound[0], running.OS, rack.OS.Version)}
	}
	// An older agent reports none. The rack file speaks for it in the plan, and it is replaced before the download.
	listed := rack.OfficialSysextsOf(m)
	names := slices.Concat(listed, running.Sysexts.Official)
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if !inventory.ValidSysextName(name) {
			return nil, fatal{fmt.Errorf("%s lists %q in %s, which is not an extension's name; remove it there", m.Name, name, inventory.EnabledSysextsPath)}
		}
		payload, status := l.assets.SysextUpdate(rack, m.Arch, name)
		switch {
		case status.Ready:
			payloads = append(payloads, payload)
		case status.Failed && !slices.Contains(listed, name):
			return nil, fatal{fmt.Errorf("%s has %s in %s, and so needs %s: %s (a bundle has it only if the rack file lists `%[2]s: {official: true}` under sysexts)",
				m.Name, name, inventory.EnabledSysextsPath, status.Name, status.Message)}
		default:
			return nil, fmt.Errorf("waiting for %s: %s", status.Name, status.Message)
		}
	}
	return payloads, nil
}

// enabledSysexts lists the official extensions of the machines that wait for an OS update.
func (l *Loop) enabledSysexts(rack *inventory.Rack) map[inventory.Arch][]string {
	names := map[inventory.Arch][]string{}
	for _, m := range rack.Machines {
		state := l.store.State(m.Name)
		if serves(rack, state) && state.Running.OS != rack.OS.Version && len(state.Running.Sysexts.Official) > 0 {
			names[m.Arch] = append(names[m.Arch], state.Running.Sysexts.Official...)
		}
	}
	return names
}
