package bmc

import (
	"cmp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// The Models of the disks that are not plain drives.
const (
	RAIDVolume = "RAID volume"
	BehindRAID = "behind RAID"
)

type storageController struct{ SupportedRAIDTypes, SupportedDeviceProtocols []string }

func (c storageController) hasRAID() bool {
	return slices.ContainsFunc(c.SupportedRAIDTypes, func(level string) bool { return level != "None" })
}

type storage struct {
	Drives               []link
	StorageControllers   []storageController
	Controllers, Volumes link
}

type volume struct {
	RAIDType, VolumeType string
	CapacityBytes        int64
	Links                struct{ Drives []link }
}

// raw is true of a drive that is passed through, which Dell lists as a volume too.
func (v volume) raw() bool {
	return v.RAIDType == "None" || v.RAIDType == "" && v.VolumeType == "RawDevice"
}

type drive struct {
	link
	SerialNumber, Protocol, MediaType string
	CapacityBytes                     int64
	Status                            struct{ State string }
}

func (s *surveyor) disks(collection link) (disks []inventory.Disk) {
	gaps := len(s.gaps)
	for _, subsystem := range members[storage](s, collection) {
		disks = append(disks, s.disksOf(subsystem)...)
	}
	if len(s.gaps) > gaps {
		return nil // The only disk, or the smallest, cannot be told from a part of them.
	}
	return disks
}

func (s *surveyor) disksOf(subsystem storage) (disks []inventory.Disk) {
	controllers := subsystem.StorageControllers
	if len(controllers) == 0 && len(subsystem.Drives) > 0 {
		controllers = members[storageController](s, subsystem.Controllers)
	}
	hasRAID := slices.ContainsFunc(controllers, storageController.hasRAID)
	volumes := map[string]volume{} // by their drives
	for _, v := range members[volume](s, subsystem.Volumes) {
		if !v.raw() {
			hasRAID = true
			disks = append(disks, inventory.Disk{Model: RAIDVolume, SizeBytes: v.CapacityBytes})
		}
		for _, member := range v.Links.Drives {
			volumes[strings.TrimSuffix(member.Path, "/")] = v
		}
	}
	for _, d := range followAll[drive](s, subsystem.Drives) {
		v, inVolume := volumes[strings.TrimSuffix(d.Path, "/")]
		if d.Status.State == "Absent" || d.Protocol == "USB" || inVolume && !v.raw() {
			continue
		}
		if d.Protocol == "" && len(controllers) == 1 { // Supermicro names it only there.
			d.Protocol = strings.Join(controllers[0].SupportedDeviceProtocols, " ")
		}
		kinds := map[string]inventory.DiskKind{"NVMe": inventory.NVMe, "PCIe": inventory.NVMe, "SSD": inventory.SSD, "HDD": inventory.HDD}
		disk := inventory.Disk{SizeBytes: d.CapacityBytes, Kind: cmp.Or(kinds[d.Protocol], kinds[d.MediaType])}
		if hasRAID && !inVolume {
			disk.Model = BehindRAID // The controller may pass it through, keep it as a spare or hide it.
		} else if d.Protocol != "SAS" { // A SAS drive may give Linux a longer serial than it gives the BMC.
			disk.Serial = s.pinnable(d.SerialNumber)
		}
		disks = append(disks, disk)
	}
	return disks
}
