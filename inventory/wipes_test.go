package inventory

import (
	"strings"
	"testing"
)

func TestTheDisksThatAConfigWouldWipe(t *testing.T) {
	var hardware Hardware
	for _, name := range []string{"system", "blank", "data", "more"} {
		hardware.Disks = append(hardware.Disks, Disk{Path: name, Links: []string{"/dev/disk/by-id/" + name}, Blank: name == "blank"})
	}
	for storage, want := range map[string]string{
		`"disks": [{"device": "ID/data", "wipeTable": true}]`:                            "data",
		`"disks": [{"device": "ID/blank", "wipeTable": true}]`:                           "",
		`"disks": [{"device": "/dev/sdb", "wipeTable": true}]`:                           "data more",
		`"disks": [{"device": "ID/data", "partitions": [{"label": "a"}]}]`:               "",
		`"disks": [{"device": "ID/data", "partitions": [{"shouldExist": false}]}]`:       "data",
		`"disks": [{"device": "ID/data", "partitions": [{"wipePartitionEntry": true}]}]`: "data",
		`"filesystems": [{"device": "ID/data"}]`:                                         "",
		`"filesystems": [{"device": "ID/data-part2", "wipeFilesystem": true}]`:           "data",
		`"filesystems": [{"device": "ID/system-part10", "wipeFilesystem": true}]`:        "",
		`"filesystems": [{"device": "/dev/disk/by-label/OEM", "wipeFilesystem": true}]`:  "",
		`"filesystems": [{"device": "/dev/disk/by-label/db", "wipeFilesystem": true}]`:   "data more",
		`"raid": [{"name": "a", "devices": ["ID/blank", "ID/more"]}]`:                    "more",
		`"luks": [{"name": "a", "device": "ID/data", "wipeVolume": true}]`:               "data",
		`"raid": [{"name": "a", "devices": ["/dev/md/a"]}]`:                              "",

		`"luks": [{"name": "a", "device": "ID/data"}], "filesystems": [{"device": "/dev/mapper/a", "wipeFilesystem": true}]`:                                 "data",
		`"disks": [{"device": "ID/blank", "partitions": [{"label": "a"}]}], "filesystems": [{"device": "/dev/disk/by-partlabel/a", "wipeFilesystem": true}]`: "",
	} {
		var got []string
		config := `{"storage": {` + strings.ReplaceAll(storage, "ID/", "/dev/disk/by-id/") + `}}`
		for _, disk := range hardware.WipedBy([]byte(config), hardware.Disks[0]) {
			got = append(got, disk.Path)
		}
		if strings.Join(got, " ") != want {
			t.Errorf("%s: got %q, want %q", storage, got, want)
		}
	}
}
