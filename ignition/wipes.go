package ignition

import (
	"encoding/json"

	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// WipedDisks returns the disks with data that a machine's snippets would erase, beside the one that its selector names.
func WipedDisks(rack *inventory.Rack, m inventory.Machine, hardware inventory.Hardware) []inventory.Disk {
	// With no install disk, or a broken snippet, there will be no install.
	installDisk, _ := m.Disk.Select(hardware)
	snippets, _ := snippetsOf(rack, m)
	s := snippets.Storage
	config, _ := json.Marshal(types.Config{Storage: types.Storage{Disks: s.Disks, Raid: s.Raid, Luks: s.Luks, Filesystems: s.Filesystems}})
	return hardware.WipedBy(config, installDisk)
}
