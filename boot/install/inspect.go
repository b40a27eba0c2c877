// Package install is the agent's work on a live machine: finding its disks,
// writing Flatcar to one of them, and wiping them.
package install

import (
	"context"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"syscall"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// Inspect describes the machine. It writes nothing.
func Inspect(ctx context.Context, run protocol.Runner) (inventory.Hardware, error) {
	var memory syscall.Sysinfo_t
	if err := syscall.Sysinfo(&memory); err != nil {
		return inventory.Hardware{}, err
	}
	devices, err := listBlockDevices(ctx, run)
	if err != nil {
		return inventory.Hardware{}, err
	}
	// The system's serial is the one on the label, and that a BMC shows.
	const dmi = "/sys/class/dmi/id"
	return inventory.Hardware{
		MemoryBytes:  int64(memory.Totalram) * int64(memory.Unit),
		UEFI:         bootedByUEFI(),
		Disks:        inspectDisks(ctx, run, devices),
		FlatcarMedia: flatcarMedia(ctx, run, devices),
		Unusable:     unusableDisks(devices),
		NICs:         listNICs("/sys/class/net"),
		Arch:         inventory.Arch(runtime.GOARCH),
		CPUs:         runtime.NumCPU(),
		Vendor:       attribute(dmi, "sys_vendor"),
		Product:      attribute(dmi, "product_name"),
		Serial:       attribute(dmi, "product_serial"),
		UUID:         attribute(dmi, "product_uuid"),
	}, nil
}

// inspectDisks reads all disks at once, since a blank one that spins takes seconds to sample.
func inspectDisks(ctx context.Context, run protocol.Runner, devices []blockDevice) []inventory.Disk {
	fixed := collect.Filter(devices, blockDevice.installable)
	disks := make([]inventory.Disk, len(fixed))
	var reading sync.WaitGroup
	for i, d := range fixed {
		reading.Go(func() { disks[i] = inspectDisk(ctx, run, d, devices) })
	}
	members := readMemberships(ctx, run, devices)
	reading.Wait()
	for i, d := range fixed {
		disks[i].Holders = append(disks[i].Holders, members.sharedBy(d, devices)...)
	}
	return disks
}

func unusableDisks(devices []blockDevice) []string {
	unusable := collect.Filter(devices, func(d blockDevice) bool { return d.isDisk() && !d.installable() && d.Transport != "usb" })
	return collect.Map(unusable, func(d blockDevice) string { return d.disk().String() })
}

// flatcarLabels are those by which Flatcar finds its partitions, on whichever disk.
var flatcarLabels = []string{"ROOT", "OEM", "EFI-SYSTEM"}

// flatcarMedia lists the disks that cannot be installed to, and have one of Flatcar's labels.
func flatcarMedia(ctx context.Context, run protocol.Runner, devices []blockDevice) (paths []string) {
	labelled := func(d blockDevice) bool { return slices.Contains(flatcarLabels, d.tags(ctx, run)["LABEL"]) }
	for _, d := range devices {
		if d.isDisk() && !d.installable() && (labelled(d) || slices.ContainsFunc(d.Children, labelled)) {
			paths = append(paths, d.Path)
		}
	}
	return paths
}

// Flatcar's partitions fit in its image until the first boot, which adds far more than a table's slack.
const (
	maxImageBytes  = 8.5e9
	minGrowthBytes = 256 << 20
)

func inspectDisk(ctx context.Context, run protocol.Runner, d blockDevice, devices []blockDevice) inventory.Disk {
	disk := d.disk()
	disk.Links, disk.Holders = stableNames(d.Path), d.holders(devices)
	disk.Contents, disk.Formatted = contentsOf(ctx, run, d.Path, d.Size)
	disk.Blank = disk.Contents == ""
	var partitioned int64
	for _, partition := range d.Children {
		partitioned += partition.Size
		label := partition.tags(ctx, run)["LABEL"]
		disk.Flatcar = disk.Flatcar || slices.Contains(flatcarLabels, label)
		if label == "ROOT" && disk.System == (inventory.System{}) {
			disk.System = systemOn(ctx, run, partition.Path)
		}
	}
	disk.Unbooted = disk.Flatcar && partitioned < min(maxImageBytes, d.Size-minGrowthBytes)
	return disk
}

// attribute reads a file of sysfs, or returns "" if the machine has no such fact.
func attribute(dir, name string) string {
	text, _ := os.ReadFile(filepath.Join(dir, name))
	return strings.TrimSpace(string(text))
}

func bootedByUEFI() bool {
	_, err := os.Stat("/sys/firmware/efi")
	return err == nil
}

func stableNames(device string) []string {
	byID, _ := filepath.Glob("/dev/disk/by-id/*")
	byPath, _ := filepath.Glob("/dev/disk/by-path/*")
	return slices.DeleteFunc(append(byID, byPath...), func(link string) bool {
		target, err := filepath.EvalSymlinks(link)
		return err != nil || target != device
	})
}
