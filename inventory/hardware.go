package inventory

import (
	"cmp"
	"fmt"
	"net/netip"
	"slices"
	"strings"
)

// Hardware is what an agent found in its machine. It is the machine's own
// report, and proves only what an impostor could not have known.
type Hardware struct {
	MemoryBytes int64  `json:"memoryBytes"`
	UEFI        bool   `json:"uefi"`
	Disks       []Disk `json:"disks"`
	// FlatcarMedia are the paths of USB, removable and read-only disks with a label by which Flatcar finds its own.
	FlatcarMedia []string `json:"flatcarMedia,omitempty"`
	// Unusable describes the disks, other than USB ones, that are read-only or removable, and so are neither installed to nor wiped.
	Unusable []string `json:"unusable,omitempty"`
	NICs     []NIC    `json:"nics,omitempty"`
	Arch     Arch     `json:"arch,omitempty"`
	CPUs     int      `json:"cpus,omitempty"`
	// Vendor, Product, Serial and UUID are the firmware's. Boards ship with duplicates and placeholders.
	Vendor  string `json:"vendor,omitempty"`
	Product string `json:"product,omitempty"`
	Serial  string `json:"serial,omitempty"`
	UUID    string `json:"uuid,omitempty"`
	// BMCAddresses are those that its BMC told it. Only a machine that is being discovered asks.
	BMCAddresses []netip.Addr `json:"bmcAddresses,omitempty"`
}

// NIC is a network port of the machine's own, so not a BMC's USB link.
type NIC struct {
	Name    string `json:"name"`
	MAC     MAC    `json:"mac"`
	Carrier bool   `json:"carrier"`
	// SwitchPort is what the switch announces by LLDP. Only a machine that is being discovered listens.
	SwitchPort SwitchPort `json:"switchPort,omitempty"`
}

// System is an install of ours that has been booted, as its disk tells.
type System struct {
	Machine string `json:"machine"`
	// Key is the SHA-256 of its agent's public key.
	Key string `json:"key"`
}

// Disk is a fixed, writable disk: one that could be installed to.
type Disk struct {
	Path string `json:"path"`
	// Links are its stable names under /dev/disk.
	Links     []string `json:"links,omitempty"`
	Serial    string   `json:"serial,omitempty"`
	WWN       string   `json:"wwn,omitempty"`
	Model     string   `json:"model,omitempty"`
	SizeBytes int64    `json:"sizeBytes"`
	Kind      DiskKind `json:"kind,omitempty"`
	// SectorBytes is the size of a logical sector.
	SectorBytes int `json:"sectorBytes,omitempty"`
	// Blank is true only if the disk was read and nothing was found on it.
	Blank bool `json:"blank"`
	// Contents says what was found instead.
	Contents string `json:"contents,omitempty"`
	// Flatcar is true if it has a partition by whose label Flatcar finds its own.
	Flatcar bool `json:"flatcar,omitempty"`
	// Unbooted is true if those partitions have not been grown to fill the disk, as Flatcar's first boot does.
	Unbooted bool `json:"unbooted,omitempty"`
	// Formatted is true if it has a partition table, a file system or any other known signature, or cannot be read.
	Formatted bool     `json:"formatted,omitempty"`
	System    System   `json:"system,omitzero"`
	Holders   []Holder `json:"holders,omitempty"`
}

// DiskKind is what a disk says that it is. Virtual disks and RAID controllers often say [HDD].
type DiskKind string

// The kinds exclude each other: an NVMe disk is not an [SSD].
const (
	NVMe DiskKind = "nvme"
	SSD  DiskKind = "ssd"
	HDD  DiskKind = "hdd"
)

// Holder is an array, a pool or a volume that a disk is part of.
type Holder struct {
	// Path is a device if the live system has assembled it, and else its UUID.
	Path string `json:"path"`
	// Type is lsblk's, such as raid1, lvm or crypt, or else blkid's, such as zfs_member.
	Type string `json:"type"`
	// AlsoOn lists the other disks that it spans, removable ones too.
	AlsoOn []string `json:"alsoOn,omitempty"`
}

// String describes the disk without its serial or WWN, which may be the only proof
// of a control plane's identity, and so stay out of logs and pages.
func (d Disk) String() string {
	facts := fmt.Sprintf("%.1f GB %s %s", float64(d.SizeBytes)/1e9, d.Kind, d.Model)
	return fmt.Sprintf("%s (%s)", d.Path, strings.Join(strings.Fields(facts), " "))
}

// Identity has what [Disk.String] leaves out. It is for admins only.
func (d Disk) Identity() string {
	return fmt.Sprintf("serial %s, WWN %s", cmp.Or(d.Serial, "unknown"), cmp.Or(d.WWN, "unknown"))
}

// SameAs reports whether two reports describe one disk. Device names move
// between boots, so they decide nothing.
func (d Disk) SameAs(other Disk) bool {
	return d.Serial == other.Serial && d.WWN == other.WWN && d.Model == other.Model && d.SizeBytes == other.SizeBytes
}

// Find returns the disk that an earlier report described as want. Where two
// cannot be told apart, it returns neither.
func (h Hardware) Find(want Disk) (Disk, bool) {
	alike := FilterDisks(h.Disks, want.SameAs)
	if len(alike) != 1 {
		return Disk{}, false
	}
	return alike[0], true
}

// FilterDisks returns a new slice of the disks for which keep is true.
func FilterDisks(disks []Disk, keep func(Disk) bool) []Disk {
	return slices.DeleteFunc(slices.Clone(disks), func(d Disk) bool { return !keep(d) })
}

// placeholders are what boards report when their maker set no serial.
var placeholders = []string{
	"to be filled by o.e.m.", "default string", "not specified", "not applicable", "not available", "system serial number",
	"chassis serial number", "unknown", "none", "n/a", "0123456789", "1234567890", "123456789",
}

// IsDistinctiveSerial reports whether a chassis serial could tell one machine from another.
func IsDistinctiveSerial(serial string) bool {
	serial = strings.ToLower(strings.TrimSpace(serial))
	return len(strings.Trim(serial, "0. ")) >= 3 && !slices.Contains(placeholders, serial)
}

// HasPins reports whether the rack file pins a serial or WWN for the machine.
func (m Machine) HasPins() bool { return m.Serial != "" || m.Disk.Serial != "" || m.Disk.WWN != "" }

// Has reports whether one of the NICs has this MAC address.
func (h Hardware) Has(mac MAC) bool {
	return slices.ContainsFunc(h.NICs, func(nic NIC) bool { return nic.MAC == mac })
}
