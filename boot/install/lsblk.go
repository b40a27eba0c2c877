package install

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// blockDevice is a row of lsblk, whose serials and WWNs are the ones that an
// operator sees and so writes in the rack file.
type blockDevice struct {
	Path        string        `json:"name"`
	Type        string        `json:"type"`
	Size        int64         `json:"size"`
	ReadOnly    bool          `json:"ro"`
	Removable   bool          `json:"rm"`
	Transport   string        `json:"tran"`
	Serial      string        `json:"serial"`
	WWN         string        `json:"wwn"`
	Model       string        `json:"model"`
	Rotational  *bool         `json:"rota"`
	SectorBytes int           `json:"log-sec"`
	Children    []blockDevice `json:"children"`
}

func listBlockDevices(ctx context.Context, run protocol.Runner, only ...string) ([]blockDevice, error) {
	args := []string{"--json", "--bytes", "--paths", "--output", "NAME,TYPE,SIZE,RO,RM,TRAN,SERIAL,WWN,MODEL,ROTA,LOG-SEC"}
	output, err := run(ctx, "lsblk", append(args, only...)...)
	if err != nil || len(output) == 0 {
		return nil, err
	}
	var list struct {
		Devices []blockDevice `json:"blockdevices"`
	}
	if err := json.Unmarshal(output, &list); err != nil {
		return nil, fmt.Errorf("lsblk's output: %w", err)
	}
	return list.Devices, nil
}

// disk has the facts that take no read of the device.
func (d blockDevice) disk() inventory.Disk {
	return inventory.Disk{
		Path:        d.Path,
		Serial:      strings.TrimSpace(d.Serial),
		WWN:         strings.TrimSpace(d.WWN),
		Model:       strings.TrimSpace(d.Model),
		SizeBytes:   d.Size,
		Kind:        d.kind(),
		SectorBytes: d.SectorBytes,
	}
}

// installable rules out USB sticks and RAM disks. A BMC's virtual media is on
// USB too, even where it poses as a fixed, writable disk.
func (d blockDevice) installable() bool {
	return d.isDisk() && !d.ReadOnly && !d.Removable && d.Transport != "usb"
}

// isDisk is true of any disk that outlasts a reboot, a removable one too.
func (d blockDevice) isDisk() bool {
	return d.Type == "disk" && d.Size > 0 && !strings.HasPrefix(d.Path, "/dev/zram") && !strings.HasPrefix(d.Path, "/dev/ram")
}

// tags returns blkid's facts, such as LABEL, TYPE and UUID. It reads the device itself, since udev's may be stale.
func (d blockDevice) tags(ctx context.Context, run protocol.Runner) map[string]string {
	// blkid fails on a device that has no signature.
	output, _ := run(ctx, "blkid", "-p", "-o", "export", d.Path)
	tags := map[string]string{}
	for line := range strings.Lines(string(output)) {
		key, value, _ := strings.Cut(strings.TrimSpace(line), "=")
		tags[key] = value
	}
	return tags
}

func (d blockDevice) kind() inventory.DiskKind {
	switch {
	// A namespace with several paths has no transport.
	case d.Transport == "nvme" || strings.HasPrefix(d.Path, "/dev/nvme"):
		return inventory.NVMe
	case d.Rotational == nil:
		return ""
	case *d.Rotational:
		return inventory.HDD
	}
	return inventory.SSD
}

// descendants lists all that is stacked on d. lsblk repeats an array under each of its members.
func (d blockDevice) descendants() (all []blockDevice) {
	for _, child := range d.Children {
		all = append(append(all, child), child.descendants()...)
	}
	return all
}

// holders lists the arrays and volumes on d, and which other devices they span.
func (d blockDevice) holders(devices []blockDevice) (holders []inventory.Holder) {
	for _, above := range d.descendants() {
		if above.Type == "part" || slices.ContainsFunc(holders, func(h inventory.Holder) bool { return h.Path == above.Path }) {
			continue
		}
		holder := inventory.Holder{Path: above.Path, Type: above.Type}
		for _, other := range devices {
			if other.Path != d.Path && slices.ContainsFunc(other.descendants(), func(b blockDevice) bool { return b.Path == above.Path }) {
				holder.AlsoOn = append(holder.AlsoOn, other.Path)
			}
		}
		holders = append(holders, holder)
	}
	return holders
}
