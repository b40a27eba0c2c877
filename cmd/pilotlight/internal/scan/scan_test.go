package scan

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/inventory"
)

func TestArguments(t *testing.T) {
	t.Setenv("P", "secret")
	for args, want := range map[string]string{
		"192.0.2.11-192.0.2.50":                  "40 node011 https://192.0.2.50",
		"192.0.2.11-50 https://192.0.2.11:443/":  "40 node011 https://192.0.2.50",
		"ipmi://192.0.2.0/24":                    "254 node001 ipmi://192.0.2.254",
		"198.18.0.0/22":                          "1022 node01 https://198.18.3.254",
		"192.0.2.7/32":                           "1 node007 https://192.0.2.7",
		"bmc-1.example 2001:db8::1":              "2 node01 https://[2001:db8::1]",
		"BMC.example:8443/redfish/v1/Systems/2/": "1 node01 https://bmc.example:8443/redfish/v1/Systems/2",
		"198.18.0.0/21":                          "at most 1024",
		"0.0.0.0/0":                              "at most 1024",
		"198.18.0.1-198.19.0.1":                  "at most 1024",
		"198.18.0.0/22 192.0.2.0/24":             "at most 1024",
		"192.0.2.7/24":                           "one BMC or its network",
		"192.0.2.50-11":                          "ends before it starts",
		"192.0.2.300":                            "no host's IP address",
		"http://192.0.2.1":                       "in the clear",
		"https://root:secret@192.0.2.1":          "must not hold a login",
		"192.0.2.1 ipmi://192.0.2.1":             "both Redfish and IPMI",
	} {
		s, err := New(strings.Fields(args), Options{
			Login: Login{Username: "root", PasswordEnv: "P"}, Timeout: time.Second, Group: "g", Rack: new(inventory.Rack),
		})
		got := fmt.Sprint(err)
		if err == nil {
			got = fmt.Sprint(len(s.Hosts), " ", fill(s.Name, s.Hosts[0]), " ", s.Hosts[len(s.Hosts)-1].BMC.Address)
		}
		if err == nil && got != want || !strings.Contains(got, want) || strings.Contains(got, "secret") {
			t.Errorf("%s: got %q, want %q", args, got, want)
		}
	}
}

func TestDiskChoice(t *testing.T) {
	small := inventory.Disk{Serial: "SMALL", SizeBytes: 480e9, Kind: inventory.SSD}
	twin := inventory.Disk{Serial: "TWIN", SizeBytes: 481e9, Kind: inventory.SSD}
	large := inventory.Disk{Serial: "LARGE", SizeBytes: 7680e9, Kind: inventory.NVMe}
	volume := inventory.Disk{Model: bmc.RAIDVolume, SizeBytes: 479e9}
	hidden := inventory.Disk{Model: bmc.BehindRAID, SizeBytes: 960e9}
	type disks = []inventory.Disk
	for _, c := range []struct {
		flag       string
		disks      disks
		want, open string
	}{
		{"", disks{large}, "LARGE", ""},
		{"", disks{volume}, "", ""},
		{"", disks{large, small}, "", "several"},
		{"", nil, "", "no disks"},
		{"ssd,<1TB", nil, "<1TBssd", ""},
		{"smallest", disks{large, small}, "SMALL", ""},
		{"smallest", disks{large, twin, small}, "", "several"},
		{"smallest,first", disks{large, twin, small}, "TWIN", ""},
		{"smallest", disks{large, volume}, "479GB", ""},
		{"first", disks{volume, small}, "", "cannot tell"},
		{"smallest", disks{large, hidden, hidden}, "960GB", "several"},
		{"nvme", disks{small, large}, "LARGE", ""},
		{"<1TB", disks{large}, "<1TB", "no disk matches"},
	} {
		choice, err := parseDiskChoice(c.flag)
		got, open := choice.choose(c.disks)
		if err != nil || got.Serial+got.Size+string(got.Kind) != c.want || !strings.Contains(open, c.open) || (open == "") != (c.open == "") {
			t.Errorf("%q of %v: got %+v, %q and %v", c.flag, c.disks, got, open, err)
		}
	}
}
