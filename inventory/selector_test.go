package inventory

import (
	"errors"
	"strings"
	"testing"
)

func TestSelect(t *testing.T) {
	ssd := Disk{Path: "/dev/sda", Serial: "SSD1", WWN: "0x5002538E40A1B2C3", SizeBytes: 1, Links: []string{"/dev/disk/by-id/ata-SSD1"}}
	nvme := Disk{Path: "/dev/nvme0n1", Serial: "NVME1", SizeBytes: 2}
	vda, vdb := Disk{Path: "/dev/vda", SizeBytes: 3}, Disk{Path: "/dev/vdb", SizeBytes: 3}
	for _, tc := range []struct {
		selector DiskSelector
		disks    []Disk
		want     string // The disk's path, or part of the error.
	}{
		{DiskSelector{}, []Disk{ssd}, ssd.Path},
		{DiskSelector{}, nil, "no fixed, writable disk"},
		{DiskSelector{}, []Disk{ssd, nvme}, "set disk.serial"},
		{DiskSelector{Serial: "nvme1"}, []Disk{ssd, nvme}, nvme.Path},
		{DiskSelector{Serial: "PINNED"}, []Disk{ssd}, "matches none"},
		{DiskSelector{WWN: "naa.5002538e40a1b2c3"}, []Disk{nvme, ssd}, ssd.Path},
		{DiskSelector{WWN: "0x"}, []Disk{nvme}, "matches none"},
		{DiskSelector{Path: ssd.Links[0]}, []Disk{nvme, ssd}, ssd.Path},
		{DiskSelector{Serial: "SSD1", Path: nvme.Path}, []Disk{nvme, ssd}, "matches none"},
		{DiskSelector{Path: vda.Path}, []Disk{vda, vdb}, "only by its name"},
	} {
		disk, err := tc.selector.Select(Hardware{Disks: tc.disks})
		if err == nil && disk.Path != tc.want || err != nil && (strings.HasPrefix(tc.want, "/") || !strings.Contains(err.Error(), tc.want)) {
			t.Errorf("%+v: got %q, %v; want %q", tc.selector, disk.Path, err, tc.want)
		}
		if err != nil && (strings.Contains(err.Error(), "PINNED") || strings.Contains(err.Error(), "SSD1")) {
			t.Errorf("%q gives a serial away", err)
		}
	}
}

func TestOnlyASerialOrWWNPinsADisk(t *testing.T) {
	disk := Disk{Path: "/dev/sda", Serial: "S1", WWN: "0x1"}
	for selector, want := range map[DiskSelector]bool{
		{}: false, {Path: "/dev/sda"}: false, {Serial: "S2"}: false, {Serial: "S1"}: true, {WWN: "0x1"}: true,
	} {
		if selector.Pins(disk) != want {
			t.Errorf("%+v: want %v", selector, want)
		}
	}
}

func TestSelectBySizeAndKind(t *testing.T) {
	hardware := Hardware{Disks: []Disk{
		{Path: "boot", Kind: SSD, SizeBytes: 479_559_942_144}, // 480 GB, behind a RAID controller.
		{Path: "fast", Kind: NVMe, SizeBytes: 500_107_862_016},
		{Path: "bulk", Kind: HDD, SizeBytes: 2_000_398_934_016},
	}}
	for selector, want := range map[DiskSelector]struct {
		path string
		err  error
	}{
		{Kind: SSD}:                    {path: "boot"},
		{Size: "480GB"}:                {path: "boot"},
		{Size: "447.1 gib"}:            {path: "boot"},
		{Size: ">=480GB", Kind: SSD}:   {path: "boot"},
		{Size: "<= 480GB"}:             {path: "boot"},
		{Size: "> 480GB, < 2TB"}:       {path: "fast"},
		{Size: "> 0.5TB"}:              {path: "bulk"},
		{Size: "< 2TB"}:                {err: ErrAmbiguousDisk},
		{Size: "512GB"}:                {err: errNoDisk},
		{Size: "480GB", Kind: NVMe}:    {err: errNoDisk},
		{Size: "nonsense", Kind: NVMe}: {err: errNoDisk},
	} {
		if disk, err := selector.Select(hardware); disk.Path != want.path || !errors.Is(err, want.err) {
			t.Errorf("%+v: got %q, %v; want %+v", selector, disk.Path, err, want)
		}
	}
}

func TestMalformedSizes(t *testing.T) {
	for _, size := range []string{"480", "480G", "GB", "-1GB", "=> 1GB", "1,5TB", "1GB,", "1e3GB", "1GB 2GB"} {
		if err := CheckDiskSize(size); err == nil || !strings.Contains(err.Error(), size) {
			t.Errorf("%q: got %v", size, err)
		}
	}
}
