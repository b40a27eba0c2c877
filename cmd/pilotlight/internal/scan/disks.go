package scan

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// diskChoice narrows down a machine's disks, in the order of its fields.
type diskChoice struct {
	inventory.DiskSelector
	smallest, first bool
}

func parseDiskChoice(text string) (c diskChoice, err error) {
	var size []string
	for word := range strings.SplitSeq(text, ",") {
		switch word = strings.TrimSpace(word); inventory.DiskKind(word) {
		case "":
		case "smallest":
			c.smallest = true
		case "first":
			c.first = true
		case inventory.NVMe, inventory.SSD, inventory.HDD:
			if c.Kind != "" {
				return c, fmt.Errorf("--disk takes one kind, not %s and %s", c.Kind, word)
			}
			c.Kind = inventory.DiskKind(word)
		default:
			size = append(size, word)
		}
	}
	if c.Size = strings.Join(size, ", "); c.Size != "" && inventory.CheckDiskSize(c.Size) != nil {
		return c, fmt.Errorf("--disk takes smallest, first, nvme, ssd, hdd and sizes such as 480GB or <1TB, with commas between; not %q", c.Size)
	}
	return c, nil
}

// choose returns the selector for the one disk that is meant, or says why the choice is open.
func (c diskChoice) choose(all []inventory.Disk) (_ inventory.DiskSelector, open string) {
	if len(all) == 0 {
		if c.smallest || c.first || c.DiskSelector == (inventory.DiskSelector{}) {
			open = "the BMC shows no disks, so the install goes ahead only if just one can be meant"
		}
		return c.DiskSelector, open
	}
	disks := inventory.FilterDisks(all, c.mayMatch)
	sizeless := func(d inventory.Disk) bool { return d.SizeBytes <= 0 }
	unranked := c.smallest && len(disks) > 1 && slices.ContainsFunc(disks, sizeless)
	if c.smallest && len(disks) > 0 && !slices.ContainsFunc(disks, sizeless) {
		least := slices.MinFunc(disks, func(a, b inventory.Disk) int { return cmp.Compare(a.SizeBytes, b.SizeBytes) })
		c.Size = sizeOf(least).Size
		disks = inventory.FilterDisks(disks, c.mayMatch)
	}
	unsure := func(d inventory.Disk) bool { return !c.Matches(d) || c.Size != "" && sizeless(d) }
	// Linux may take a volume of SSDs for a hard disk, and the kind would then leave only the other disk.
	meanwhile := c.DiskSelector
	if len(disks) > 1 && slices.ContainsFunc(disks, func(d inventory.Disk) bool { return d.Model == bmc.RAIDVolume }) {
		meanwhile.Kind = ""
	}
	switch {
	case len(disks) == 0:
		return meanwhile, "no disk matches --disk, so the install will wait; correct disk in the file"
	case unranked, unsure(disks[0]), !c.first && slices.ContainsFunc(disks, unsure):
		return meanwhile, "the BMC does not show the size or kind of a disk that could be meant, and the install waits unless " +
			"Linux sees only one; scan again with another --disk, or take disk.serial from `pilotlight explain`"
	case len(disks) > 1 && !c.first:
		return meanwhile, "several disks could be meant, and the install waits unless Linux sees only one; " +
			"scan again with --disk, such as --disk smallest or --disk smallest,first"
	case disks[0].Serial != "":
		return inventory.DiskSelector{Serial: disks[0].Serial}, ""
	case len(all) == 1 && c == diskChoice{}:
		return inventory.DiskSelector{}, ""
	case disks[0].SizeBytes > 0 && collect.Count(all, sizeOf(disks[0]).Matches) == 1:
		return sizeOf(disks[0]), ""
	}
	return meanwhile, "the BMC cannot tell the disk's serial, and the install waits if Linux sees several like it; " +
		"boot the machine, and take disk.serial from `pilotlight explain`"
}

// mayMatch rules out no disk by what the BMC does not show, such as a RAID volume's kind.
func (c diskChoice) mayMatch(d inventory.Disk) bool {
	if d.SizeBytes <= 0 {
		c.Size = ""
	}
	d.Kind = cmp.Or(d.Kind, c.Kind)
	return c.Matches(d)
}

func sizeOf(d inventory.Disk) inventory.DiskSelector {
	return inventory.DiskSelector{Size: fmt.Sprintf("%.0fGB", float64(d.SizeBytes)/1e9)}
}

// describeDisks returns such as "2 x 960GB nvme, 480GB RAID volume".
func describeDisks(disks []inventory.Disk) []string {
	each := collect.Map(disks, func(d inventory.Disk) string {
		return strings.Join(strings.Fields(fmt.Sprint(sizeOf(d).Size, " ", d.Kind, " ", d.Model)), " ")
	})
	return collect.Map(collect.Unique(each), func(text string) string {
		if n := collect.Count(each, func(other string) bool { return other == text }); n > 1 {
			return fmt.Sprint(n, " x ", text)
		}
		return text
	})
}
