package install

import (
	"context"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// signature is what blkid finds on a disk or a partition.
type signature struct{ Type, UUID string }

const lvmMember = "LVM2_member"

// memberTypes are the signatures of storage that can span disks. All but LVM's carry the UUID of the whole.
var memberTypes = []string{"linux_raid_member", "zfs_member", "btrfs", lvmMember}

// memberships has the arrays, pools, file systems and volume groups that each disk, by its path, is a member of.
type memberships map[string][]signature

// readMemberships goes by signatures, since the live system assembles no ZFS pool, no btrfs and no array that lacks a member.
func readMemberships(ctx context.Context, run protocol.Runner, devices []blockDevice) memberships {
	found := memberships{}
	for _, disk := range devices {
		if !disk.isDisk() {
			continue
		}
		for _, device := range append(disk.descendants(), disk) {
			tags := device.tags(ctx, run)
			s := signature{tags["TYPE"], tags["UUID"]}
			if s.Type == lvmMember {
				s.UUID = volumeGroupOf(ctx, run, device.Path)
			}
			if slices.Contains(memberTypes, s.Type) && s.UUID != "" && !slices.Contains(found[disk.Path], s) {
				found[disk.Path] = append(found[disk.Path], s)
			}
		}
	}
	return found
}

// volumeGroupOf returns "" for a physical volume in no group. Those that LVM does not know count as one group.
func volumeGroupOf(ctx context.Context, run protocol.Runner, device string) string {
	output, _ := run(ctx, "pvs", "--readonly", "--noheadings", "--options", "pv_name,vg_uuid")
	for line := range strings.Lines(string(output)) {
		if name, group, _ := strings.Cut(strings.TrimSpace(line), " "); name == device {
			return strings.TrimSpace(group)
		}
	}
	return "a volume group that LVM cannot read"
}

// sharedBy lists the sets that a disk has in common with others.
func (m memberships) sharedBy(disk blockDevice, devices []blockDevice) (holders []inventory.Holder) {
	for _, set := range m[disk.Path] {
		holder := inventory.Holder{Path: set.UUID, Type: set.Type}
		for _, other := range devices {
			if other.Path != disk.Path && slices.Contains(m[other.Path], set) {
				holder.AlsoOn = append(holder.AlsoOn, other.Path)
			}
		}
		if len(holder.AlsoOn) > 0 {
			holders = append(holders, holder)
		}
	}
	return holders
}
