package install

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/pilotlight/pilotlight/boot/extents"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/fileutil"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const diskSize = 64 << 20

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// runReal runs one of util-linux's or e2fsprogs' programs, which Debian keeps off a user's PATH.
func runReal(t *testing.T) protocol.Runner {
	t.Setenv("PATH", os.Getenv("PATH")+":/usr/sbin:/sbin")
	return func(ctx context.Context, program string, args ...string) ([]byte, error) {
		if _, err := exec.LookPath(program); err != nil && os.Getenv("CI") == "" {
			t.Skipf("%s is not installed", program)
		}
		return exec.CommandContext(ctx, program, args...).Output()
	}
}

func newDisk(t *testing.T, writes map[int64][]byte) string {
	disk, err := os.Create(filepath.Join(t.TempDir(), "disk"))
	must(t, err)
	defer disk.Close()
	must(t, disk.Truncate(diskSize))
	for offset, data := range writes {
		_, err := disk.WriteAt(data, offset)
		must(t, err)
	}
	return disk.Name()
}

const imageText = "an image"

// packed returns an image of that size, which begins with imageText.
func packed(t *testing.T, size int) string {
	raw, path := make([]byte, size), filepath.Join(t.TempDir(), "image")
	copy(raw, imageText)
	must(t, fileutil.Replace(path, 0o600, func(file *os.File) error { return extents.Pack(file, bytes.NewReader(raw)) }))
	return path
}

func hasImage(disk string) bool {
	start, _ := fileutil.ReadAtMost(disk, int64(len(imageText)))
	return string(start) == imageText
}

func newJob(t *testing.T, step protocol.InstallStep) Job {
	probe, err := os.OpenFile(newDisk(t, nil), os.O_RDWR, 0)
	must(t, err)
	defer probe.Close()
	if unix.Fallocate(int(probe.Fd()), unix.FALLOC_FL_ZERO_RANGE, 0, 1) != nil && os.Getenv("CI") == "" {
		t.Skip("TMPDIR is on a file system that cannot zero a range, as a disk can")
	}
	image := packed(t, 1<<20)
	return Job{Step: step, Staged: func(inventory.Asset) string { return image }}
}

func TestContents(t *testing.T) {
	run := runReal(t)
	formatted := newDisk(t, nil)
	_, err := run(t.Context(), "mkfs.ext4", "-q", formatted)
	must(t, err)

	const unknown = "data in no known format"
	for name, tc := range map[string]struct{ disk, want string }{
		"zeros":              {newDisk(t, nil), ""},
		"erased flash":       {newDisk(t, map[int64][]byte{0: bytes.Repeat([]byte{0xff}, diskSize)}), ""},
		"a file system":      {formatted, "data (ext4)"},
		"a byte at the top":  {newDisk(t, map[int64][]byte{endBytes - 1: {1}}), unknown},
		"a byte at the end":  {newDisk(t, map[int64][]byte{diskSize - 1: {1}}), unknown},
		"both ends zeroed":   {newDisk(t, map[int64][]byte{diskSize / 2: bytes.Repeat([]byte{1}, 1<<20)}), unknown},
		"one that is absent": {filepath.Join(t.TempDir(), "absent"), "something that cannot be read"},
	} {
		if got, _ := contentsOf(t.Context(), run, tc.disk, diskSize); !strings.HasPrefix(got, tc.want) || (got == "") != (tc.want == "") {
			t.Errorf("%s: got %q, want %q", name, got, tc.want)
		}
	}
}

// machine answers lsblk with rows, runs the real wipefs and blkid on the test's files, and stops at anything else.
func machine(t *testing.T, ran *[]string, rows ...string) protocol.Runner {
	run := runReal(t)
	return func(ctx context.Context, program string, args ...string) ([]byte, error) {
		switch program {
		case "lsblk":
			return []byte(`{"blockdevices": [` + strings.Join(rows, ",") + `]}`), nil
		case "wipefs":
			if args[0] == "--all" {
				*ran = append([]string{program}, args...)
			}
			return run(ctx, program, args...)
		case "blockdev":
			return nil, nil
		case "blkid":
			if strings.HasPrefix(args[len(args)-1], "/dev/") {
				return nil, os.ErrNotExist
			}
			return run(ctx, program, args...)
		}
		*ran = append([]string{program}, args...)
		return nil, errors.New("stopped by the test")
	}
}

func row(path, serial, more string) string {
	return fmt.Sprintf(`{"name": %q, "type": "disk", "size": %d, "serial": %q, "wwn": null %s}`, path, diskSize, serial, more)
}

func TestOnlyFixedDisksAreReported(t *testing.T) {
	fixed := newDisk(t, nil)
	hardware, err := Inspect(t.Context(), machine(t, nil,
		row(newDisk(t, nil), "stick", `, "tran": "usb"`),
		row(newDisk(t, nil), "card", `, "rm": true`),
		row(newDisk(t, nil), "media", `, "ro": true`),
		row(newDisk(t, nil), "squashfs", `, "type": "loop"`),
		row(fixed, "  S1 ", `, "tran": "sata"`),
	))
	must(t, err)
	if disks := hardware.Disks; len(disks) != 1 || disks[0].Path != fixed || disks[0].Serial != "S1" || !disks[0].Blank {
		t.Errorf("got %+v", disks)
	}
}

func TestTheDiskIsCheckedAgainBeforeItIsWritten(t *testing.T) {
	data := map[int64][]byte{0: []byte("data")}
	blank, used := newDisk(t, nil), newDisk(t, data)
	chosen := inventory.Disk{Path: used, Serial: "S1", SizeBytes: diskSize, Blank: true}
	for name, tc := range map[string]struct {
		rows    []string
		erase   bool
		written string
	}{
		"its name went to another disk": {rows: []string{row(used, "S2", ""), row(blank, "S1", "")}, written: blank},
		"it has gained data":            {rows: []string{row(used, "S1", "")}},
		"it has data, and may lose it":  {rows: []string{row(used, "S1", "")}, erase: true, written: used},
		"it was swapped":                {rows: []string{row(used, "S2", "")}, erase: true},
		"it has a twin":                 {rows: []string{row(used, "S1", ""), row(blank, "S1", "")}, erase: true},
	} {
		err := Install(t.Context(), machine(t, new([]string), tc.rows...), newJob(t, protocol.InstallStep{Disk: chosen, Erase: tc.erase}))
		if written := strings.Join(collect.Filter([]string{blank, used}, hasImage), " "); err == nil || written != tc.written {
			t.Errorf("%s: wrote to %q, want %q (%v)", name, written, tc.written, err)
		}
		must(t, os.Rename(newDisk(t, nil), blank))
		must(t, os.Rename(newDisk(t, data), used))
	}
}

func TestAnImageThatIsOfNoUseCostsTheDiskNothing(t *testing.T) {
	for want, image := range map[string]string{"not a valid zip file": newDisk(t, nil), "name a larger disk": packed(t, diskSize+512)} {
		disk := newDisk(t, nil)
		job := Job{
			Step: protocol.InstallStep{Disk: inventory.Disk{Serial: "S1", SizeBytes: diskSize}}, Staged: func(inventory.Asset) string { return image },
		}
		err := Install(t.Context(), machine(t, new([]string), row(disk, "S1", "")), job)
		if !errors.Is(err, ErrUnwritten) || !strings.Contains(err.Error(), want) || hasImage(disk) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestAnInstallThatFailsAfterTheImageWipesItsDisk(t *testing.T) {
	var ran []string
	disk := newDisk(t, nil)
	job := newJob(t, protocol.InstallStep{Disk: inventory.Disk{Serial: "S1", SizeBytes: diskSize}})
	err := Install(t.Context(), machine(t, &ran, row(disk, "S1", "")), job)
	if err == nil || errors.Is(err, ErrUnwritten) || !slices.Equal(ran, []string{"wipefs", "--all", "--force", disk}) {
		t.Errorf("got %v, after %q", err, ran)
	}
}

// recorder notes each command, and answers those that have an entry in outputs.
func recorder(ran *[]string, outputs map[string]string) protocol.Runner {
	return func(_ context.Context, program string, args ...string) ([]byte, error) {
		*ran = append(*ran, strings.Join(append([]string{program}, args...), " "))
		return []byte(outputs[strings.Join(append([]string{program}, args[:min(1, len(args))]...), " ")]), nil
	}
}

func TestABtrfsWhoseUUIDTheKernelKnowsGetsAnother(t *testing.T) {
	var ran []string
	record := recorder(&ran, map[string]string{
		"lsblk --json": `{"blockdevices": [{"name": "/dev/sda", "children": [{"name": "/dev/sda6"}]}]}`, "blkid -p": "LABEL=OEM\nTYPE=btrfs\n",
	})
	run := func(ctx context.Context, program string, args ...string) ([]byte, error) {
		if program == "mount" && !slices.Contains(ran, "btrfstune -f -u /dev/sda6") {
			return nil, os.ErrExist
		}
		return record(ctx, program, args...)
	}
	must(t, withMounted(t.Context(), run, "/dev/sda", "OEM", func(string) error { return nil }))
}

func TestOldVolumesAreStoppedFromTheTopDown(t *testing.T) {
	var ran []string
	disk := newDisk(t, nil)
	stack := `{"blockdevices": [{"name": "/dev/sda1", "type": "part", "children": [
		{"name": "/dev/md0", "type": "raid1", "children": [{"name": "/dev/mapper/vg-lv", "type": "lvm"}]}]}]}`
	claimed, err := claim(t.Context(), recorder(&ran, map[string]string{"lsblk --json": stack}), disk)
	must(t, errors.Join(err, claimed.Close()))
	want := []string{
		"umount --all-targets /dev/mapper/vg-lv", "dmsetup remove /dev/mapper/vg-lv",
		"umount --all-targets /dev/md0", "mdadm --stop /dev/md0",
		"umount --all-targets /dev/sda1",
	}
	if !slices.Equal(ran[1:], want) {
		t.Errorf("ran %q", ran)
	}
}

func TestTheBootEntryDoesNotDisplaceANetworkThatIsFirst(t *testing.T) {
	for order, last := range map[string]string{
		"0009,0002,0001": "efibootmgr --bootorder 0002,0009,0001",
		"0009,0001,0002": "efibootmgr --create", // The network was booted just this once.
	} {
		var ran []string
		must(t, addBootEntry(t.Context(), recorder(&ran, map[string]string{
			"efibootmgr":          "Boot0001* Shell\nBoot0007* Flatcar (Pilotlight)\tHD(1,GPT)\n",
			"efibootmgr --create": "BootCurrent: 0002\nBootOrder: " + order + "\n",
		}), "/dev/sda"))
		if ran[1] != "efibootmgr --delete-bootnum --bootnum 0007" || !strings.HasPrefix(ran[len(ran)-1], last) {
			t.Errorf("%s: ran %q", order, ran)
		}
	}
}

func TestHooksRunOnlyOnADiskThatMayBeWritten(t *testing.T) {
	shell := runReal(t)
	for name, tc := range map[string]struct {
		data        string
		hook, fault string
		ran         bool
	}{
		"a blank disk":         {hook: `test -f "$PILOTLIGHT_DISK"`, fault: "has no OEM partition", ran: true},
		"a disk with data":     {data: "data", hook: "true", fault: "nothing was written"},
		"a hook that fails":    {hook: "false | true\ntrue", fault: "nothing was written: command 2 of install.before failed\n", ran: true},
		"one that writes data": {hook: `echo data 1<>"$PILOTLIGHT_DISK"`, fault: "now holds", ran: true},
	} {
		disk, witness := newDisk(t, map[int64][]byte{0: []byte(tc.data)}), filepath.Join(t.TempDir(), "witness")
		run := func(ctx context.Context, program string, args ...string) ([]byte, error) {
			if program == "env" {
				return shell(ctx, program, args...)
			}
			return machine(t, new([]string), row(disk, "S1", ""))(ctx, program, args...)
		}
		step := protocol.InstallStep{
			Disk: inventory.Disk{Serial: "S1", SizeBytes: diskSize}, Hooks: inventory.Hooks{Before: []string{"touch " + witness, tc.hook}},
		}
		err := Install(t.Context(), run, newJob(t, step))
		if _, absent := os.Stat(witness); err == nil || !strings.Contains(err.Error(), tc.fault) || (absent == nil) != tc.ran {
			t.Errorf("%s: got %v, and for the witness %v", name, err, absent)
		}
	}
}
