package inventory

import (
	"fmt"
	"strings"
)

const (
	// The live system's root may fill half the memory, and must hold about
	// 1.5 GB of Flatcar, its disk image and the sysexts. This is what is left of
	// 4 GiB once firmware and kernel have had their share.
	installMemoryBytes = 3500 << 20
	// imageBytes is Flatcar's disk image, unpacked.
	imageBytes = 8.5e9
	// imageSectorBytes is the unit in which the image's partition table counts.
	imageSectorBytes = 512
)

// Fit says why Flatcar cannot be installed to one of the machine's disks, and
// what to do about it. A figure that was not reported passes.
func (h Hardware) Fit(disk Disk) error {
	switch {
	case h.MemoryBytes > 0 && h.MemoryBytes < installMemoryBytes:
		return fmt.Errorf("the machine has %.1f GiB of memory, too little to hold the live system and the image; give it 4 GiB or more",
			float64(h.MemoryBytes)/(1<<30))
	case disk.SectorBytes > 0 && disk.SectorBytes != imageSectorBytes:
		return fmt.Errorf("%s has logical sectors of %d bytes, and Flatcar boots only from sectors of %d; "+
			"reformat it with `nvme format` or its controller's setup, or name another disk", disk, disk.SectorBytes, imageSectorBytes)
	case disk.SizeBytes > 0 && disk.SizeBytes < imageBytes:
		return fmt.Errorf("%s is too small for Flatcar's image of %.1f GB; name a larger disk", disk, imageBytes/1e9)
	}
	for _, other := range h.Disks {
		if other.Flatcar && other.Path != disk.Path {
			return fmt.Errorf("%s has Flatcar's partition labels, and the new system could mistake it for its own disk; "+
				"wipe or remove it", other)
		}
	}
	if len(h.FlatcarMedia) > 0 {
		return fmt.Errorf("the removable disk %s has Flatcar's partition labels, and the new system could mistake it for its own disk; "+
			"unplug it, or detach it in the BMC", h.FlatcarMedia[0])
	}
	for _, holder := range disk.Holders {
		if len(holder.AlsoOn) > 0 {
			return fmt.Errorf("%s is part of %s (%s), which is also on %s and would be damaged; "+
				"take the disk out of it, as with `mdadm` or `vgreduce`, clear it with `wipefs`, or name another disk",
				disk, holder.Path, holder.Type, strings.Join(holder.AlsoOn, ", "))
		}
	}
	return nil
}
