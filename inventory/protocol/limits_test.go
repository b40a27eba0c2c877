package protocol

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestAReportThatWouldSwellIsRefusedBeforeItIsDecoded(t *testing.T) {
	var report Report
	err := json.Unmarshal([]byte(`{"hardware": {"disks": [{}`+strings.Repeat(",{}", 80_000)+`]}}`), &report)
	if err == nil || !strings.Contains(err.Error(), "values") || report.Hardware != nil {
		t.Errorf("got %v, and the hardware was decoded: %t", err, report.Hardware != nil)
	}
}

func TestTheReportOfTheLargestMachineFits(t *testing.T) {
	disk := inventory.Disk{
		Path: "/dev/sda", Links: make([]string, 8), Serial: "S", WWN: "W", Model: "M", Kind: inventory.HDD, SectorBytes: 512,
		Contents: "data", Formatted: true, Holders: []inventory.Holder{{Path: "/dev/md0", Type: "raid1", AlsoOn: []string{"/dev/sdb"}}},
	}
	text, err := json.Marshal(Report{Hardware: &inventory.Hardware{Disks: slices.Repeat([]inventory.Disk{disk}, 256), NICs: make([]inventory.NIC, 256)}})
	var report Report
	if err == nil {
		err = json.Unmarshal(text, &report)
	}
	if err != nil || len(report.Hardware.Disks) != 256 {
		t.Errorf("got %v", err)
	}
}
