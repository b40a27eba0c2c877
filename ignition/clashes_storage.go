package ignition

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"

	"github.com/coreos/ignition/v2/config/util"
	"github.com/coreos/ignition/v2/config/v3_4/types"

	"github.com/pilotlight/pilotlight/inventory"
)

// Flatcar's image has nine partitions, of which ROOT is the last.
const (
	oemPartition, rootPartition = 6, 9
	// rootMiB is more than ROOT has in any supported release, before it grows.
	rootMiB = 2200
)

// systemLabels are those by which Flatcar finds the partitions that it boots from.
var systemLabels = []string{"ROOT", "USR-A", "USR-B", "EFI-SYSTEM", "BIOS-BOOT"}

func (in *inspection) storage(s types.Storage) {
	for i, fs := range s.Filesystems {
		at, label := fmt.Sprintf("storage.filesystems[%d]", i), *cmp.Or(fs.Label, new(""))
		switch format := *cmp.Or(fs.Format, new("ext4")); {
		case util.IsTrue(fs.WipeFilesystem) && in.isSystem(fs.Device), format != "ext4" && in.isRoot(fs.Device):
			in.reformats(at+".device", fs.Device)
		case !in.isSystem(fs.Device) && slices.Contains(systemLabels, label):
			in.Addf(at+".label", "Flatcar would take this for its own %s; use another label", label)
		case fs.Path != nil && !in.isRoot(fs.Device):
			in.mount(at+".path", *fs.Path)
		}
	}
	for i, luks := range s.Luks {
		if in.isSystem(*cmp.Or(luks.Device, new(""))) {
			in.reformats(fmt.Sprintf("storage.luks[%d].device", i), *luks.Device)
		}
	}
	for i, raid := range s.Raid {
		for j, device := range raid.Devices {
			if in.isSystem(string(device)) {
				in.reformats(fmt.Sprintf("storage.raid[%d].devices[%d]", i, j), string(device))
			}
		}
	}
	for i, disk := range s.Disks {
		in.partitions(fmt.Sprintf("storage.disks[%d]", i), disk)
	}
}

func (in *inspection) reformats(at, device string) {
	in.Addf(at, "this reformats %s, where Flatcar and the machine's identity have just been installed; use another device", device)
}

func (in *inspection) partitions(at string, disk types.Disk) {
	labelled := func(p types.Partition) bool { return slices.Contains(systemLabels, *cmp.Or(p.Label, new(""))) }
	_, installDisk := in.partitionOf(disk.Device)
	installDisk = installDisk || slices.ContainsFunc(disk.Partitions, labelled)
	if installDisk && util.IsTrue(disk.WipeTable) {
		in.Addf(at+".wipeTable", "%s is the disk that Flatcar is installed to; use another", disk.Device)
		return
	}
	for j, p := range disk.Partitions {
		label, size := *cmp.Or(p.Label, new("ROOT")), *cmp.Or(p.SizeMiB, new(0))
		replaced := util.IsTrue(p.WipePartitionEntry) || util.IsFalse(p.ShouldExist)
		growsRoot := cmp.Or(p.Number, rootPartition) == rootPartition && label == "ROOT" && !replaced && (size == 0 || size >= rootMiB)
		if installDisk && (labelled(p) || p.Number > 0 && p.Number <= rootPartition) && !growsRoot {
			in.Addf(fmt.Sprintf("%s.partitions[%d]", at, j),
				"this changes one of Flatcar's partitions; only resize: true may, to make ROOT %d MiB or more", rootMiB)
		}
	}
}

func (in *inspection) isRoot(device string) bool {
	number, _ := in.partitionOf(device)
	return number == rootPartition || path.Base(device) == "ROOT"
}

// isSystem leaves out OEM, which Ignition is done with before it formats anything.
func (in *inspection) isSystem(device string) bool {
	number, onDisk := in.partitionOf(device)
	return onDisk && number <= rootPartition && number != oemPartition || slices.Contains(systemLabels, path.Base(device))
}

// WipedDisks returns the disks with data that a machine's snippets would erase, beside the one that its selector names.
func WipedDisks(rack *inventory.Rack, m inventory.Machine, hardware inventory.Hardware) []inventory.Disk {
	// With no install disk, or a broken snippet, there will be no install.
	installDisk, _ := m.Disk.Select(hardware)
	snippets, _ := snippetsOf(rack, m)
	s := snippets.Storage
	config, _ := json.Marshal(types.Config{Storage: types.Storage{Disks: s.Disks, Raid: s.Raid, Luks: s.Luks, Filesystems: s.Filesystems}})
	return hardware.WipedBy(config, installDisk)
}
