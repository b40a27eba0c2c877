package inventory

import (
	"encoding/json"
	"path"
	"regexp"
	"slices"
	"strings"
)

// ignitionStorage is the part of an Ignition config that can destroy data.
type ignitionStorage struct {
	Disks []struct {
		Device     string
		WipeTable  bool
		Partitions []struct {
			Label              string
			WipePartitionEntry bool
			ShouldExist        *bool
		}
	}
	Raid []struct {
		Name    string
		Devices []string
	}
	Luks []struct {
		Name, Device string
		WipeVolume   bool
	}
	Filesystems []struct {
		Device         string
		WipeFilesystem bool
	}
}

// WipedBy returns the disks, other than the install disk, that hold something and that an Ignition
// config would erase. A device that it does not name by a disk's stable link could be on any of them.
func (h Hardware) WipedBy(config []byte, installDisk Disk) []Disk {
	var parsed struct{ Storage ignitionStorage }
	_ = json.Unmarshal(config, &parsed) // Ignition erases nothing for a config that it cannot read.
	devices := parsed.Storage.wipedDevices()
	return FilterDisks(h.Disks, func(disk Disk) bool {
		mayBeOn := func(device string) bool {
			return disk.hasLink(device) || !slices.ContainsFunc(h.Disks, func(other Disk) bool { return other.hasLink(device) })
		}
		return !disk.Blank && disk.Path != installDisk.Path && slices.ContainsFunc(devices, mayBeOn)
	})
}

var partitionOfLink = regexp.MustCompile(`-part\d+$`)

// hasLink reports whether device is a stable name of the disk, or of one of its partitions.
func (d Disk) hasLink(device string) bool {
	return slices.Contains(d.Links, partitionOfLink.ReplaceAllString(device, ""))
}

// wipedDevices leaves out the install disk's OEM partition, which the install has just written.
func (s ignitionStorage) wipedDevices() (devices []string) {
	for _, disk := range s.Disks {
		wiped := disk.WipeTable
		for _, p := range disk.Partitions {
			wiped = wiped || p.WipePartitionEntry || p.ShouldExist != nil && !*p.ShouldExist
		}
		if wiped {
			devices = append(devices, disk.Device)
		}
	}
	// Ignition creates an array by force, whatever its members hold.
	for _, raid := range s.Raid {
		devices = append(devices, raid.Devices...)
	}
	for _, luks := range s.Luks {
		if luks.WipeVolume {
			devices = append(devices, luks.Device)
		}
	}
	for _, fs := range s.Filesystems {
		if fs.WipeFilesystem && path.Base(fs.Device) != "OEM" {
			devices = append(devices, fs.Device)
		}
	}
	return s.beneath(devices)
}

// beneath replaces each device that the config itself makes by those that it is made of.
func (s ignitionStorage) beneath(devices []string) (bottom []string) {
	seen := map[string]bool{}
	for i := 0; i < len(devices); i++ {
		device := devices[i]
		if seen[device] {
			continue
		}
		seen[device] = true
		if parts := s.partsOf(device); len(parts) > 0 {
			devices = append(devices, parts...)
		} else {
			bottom = append(bottom, device)
		}
	}
	return bottom
}

func (s ignitionStorage) partsOf(device string) []string {
	for _, raid := range s.Raid {
		if device == "/dev/md/"+raid.Name {
			return raid.Devices
		}
	}
	for _, luks := range s.Luks {
		if device == "/dev/mapper/"+luks.Name || device == "/dev/disk/by-id/dm-name-"+luks.Name {
			return []string{luks.Device}
		}
	}
	label, byLabel := strings.CutPrefix(device, "/dev/disk/by-partlabel/")
	for _, disk := range s.Disks {
		for _, p := range disk.Partitions {
			if byLabel && p.Label == label {
				return []string{disk.Device}
			}
		}
	}
	return nil
}
