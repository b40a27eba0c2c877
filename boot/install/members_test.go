package install

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// raidMember returns a disk with the md superblock, of version 1.2, of an array that nothing has assembled.
func raidMember(t *testing.T, array byte) string {
	const offset = 4096
	block := make([]byte, 256)
	binary.LittleEndian.PutUint32(block, 0xa92b4efc)
	block[4], block[16], block[144] = 1, array, offset/512 // The major version, the array's UUID, and the block's own sector.
	var sum uint64
	for word := range slices.Chunk(block, 4) {
		sum += uint64(binary.LittleEndian.Uint32(word))
	}
	binary.LittleEndian.PutUint32(block[216:], uint32(sum)+uint32(sum>>32))
	return newDisk(t, map[int64][]byte{offset: block})
}

// fit says why the first of a machine's disks cannot be installed to, whatever its size and memory.
func fit(t *testing.T, run protocol.Runner) string {
	hardware, err := Inspect(t.Context(), run)
	must(t, err)
	hardware.MemoryBytes, hardware.Disks[0].SizeBytes = 0, 0
	return fmt.Sprint(hardware.Fit(hardware.Disks[0]))
}

func withPartition(path string) string {
	return fmt.Sprintf(`, "children": [{"name": %q, "type": "part"}]`, path)
}

func TestAMemberOfAnArrayThatIsNotAssembledIsNotErased(t *testing.T) {
	target, other := row(raidMember(t, 1), "S1", ""), newDisk(t, nil)
	if got := fit(t, machine(t, nil, target, row(other, "S2", withPartition(raidMember(t, 1))))); !strings.Contains(got, "also on "+other) {
		t.Errorf("with another member: got %s", got)
	}
	if got := fit(t, machine(t, nil, target, row(raidMember(t, 2), "S2", ""))); got != "<nil>" {
		t.Errorf("beside another array: got %s", got)
	}
}

func TestAVolumeGroupThatSpansDisksIsNotDamaged(t *testing.T) {
	first, second := newDisk(t, nil), newDisk(t, nil)
	rows := machine(t, nil, row(first, "S1", ""), row(second, "S2", ""))
	for groups, refused := range map[string]bool{"A A": true, "A B": false, " ": false, "unknown": true} {
		got := fit(t, func(ctx context.Context, program string, args ...string) ([]byte, error) {
			switch ofFirst, ofSecond, known := strings.Cut(groups, " "); {
			case program == "blkid":
				return []byte("TYPE=LVM2_member\nUUID=" + args[len(args)-1] + "\n"), nil
			case program == "pvs" && !known:
				return nil, errors.New("no answer")
			case program == "pvs":
				return fmt.Appendf(nil, "  %s %s\n  %s %s\n", first, ofFirst, second, ofSecond), nil
			}
			return rows(ctx, program, args...)
		})
		if strings.Contains(got, "also on "+second) != refused {
			t.Errorf("in the groups %q: got %s", groups, got)
		}
	}
}

func TestAStickWithFlatcarsLabelsHoldsTheInstallUp(t *testing.T) {
	for label, refused := range map[string]bool{"OEM": true, "photos": false} {
		stick, partition := newDisk(t, nil), newDisk(t, nil)
		_, err := runReal(t)(t.Context(), "mkfs.ext4", "-q", "-L", label, partition)
		must(t, err)
		got := fit(t, machine(t, nil, row(newDisk(t, nil), "S1", ""), row(stick, "stick", `, "tran": "usb"`+withPartition(partition))))
		if strings.Contains(got, stick+" has Flatcar's partition labels") != refused {
			t.Errorf("with the label %s: got %s", label, got)
		}
	}
}

func TestASnippetErasesNoOtherDiskWithoutAPermit(t *testing.T) {
	target, data := newDisk(t, nil), newDisk(t, map[int64][]byte{0: []byte("data")})
	for _, permitted := range []bool{false, true} {
		step := protocol.InstallStep{
			Disk: inventory.Disk{Serial: "S1", SizeBytes: diskSize}, Erase: permitted,
			Ignition: fmt.Appendf(nil, `{"storage": {"disks": [{"device": %q, "wipeTable": true}]}}`, data),
		}
		err := Install(t.Context(), machine(t, new([]string), row(target, "S1", ""), row(data, "S2", "")), newJob(t, step))
		if written := hasImage(target); written != permitted || errors.Is(err, ErrUnwritten) == permitted {
			t.Errorf("permitted: %t, written: %t (%v)", permitted, written, err)
		}
	}
}
