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
	sizeless := inventory.Disk{Serial: "SIZELESS", Kind: inventory.SSD}
	data := inventory.Disk{Serial: "DATA", SizeBytes: 3840e9, Kind: inventory.SSD}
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
		{"smallest", disks{large, twin, small}, "480GB", "several"},
		{"ssd", disks{large, twin, small}, "ssd", "several"},
		{"smallest", disks{small, sizeless}, "", "size or kind"},
		{"ssd,smallest,first", disks{small, sizeless}, "ssd", "size or kind"},
		{"<1TB", disks{large, sizeless}, "<1TB", "size or kind"},
		{"480GB", disks{small, sizeless}, "480GB", "size or kind"},
		{"nvme,smallest", disks{large, sizeless}, "LARGE", ""},
		{"smallest", disks{sizeless}, "SIZELESS", ""},
		{"ssd,smallest", disks{volume, data}, "479GBssd", "size or kind"},
		{"ssd", disks{data, volume}, "", "size or kind"},
		{"ssd", disks{large, volume}, "ssd", "size or kind"},
		{"ssd,>1TB", disks{volume, data}, "DATA", ""},
		{"ssd,smallest", disks{hidden, small}, "SMALL", ""},
		{"first", disks{volume}, "479GB", ""},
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
