package importer_test

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/hosts"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

func loadAll(sources ...string) (*rackfile.Imported, error) {
	var files []rackfile.Source
	for i, source := range sources {
		files = append(files, rackfile.Source{Name: fmt.Sprint("in", i+1), Reader: strings.NewReader(source)})
	}
	return rackfile.ImportFiles(files, "")
}

// applied reads a rack file as apply does, with the variable set that it names.
func applied(t *testing.T, text []byte) *inventory.Rack {
	t.Helper()
	t.Setenv("BMC_PASSWORD", "swordfish")
	path := filepath.Join(t.TempDir(), "rack.yaml")
	if err := os.WriteFile(path, text, 0o600); err != nil {
		t.Fatal(err)
	}
	file, err := rackfile.RulesWith(nil).Read(path)
	if err != nil {
		t.Fatalf("%v\nin:\n%s", err, text)
	}
	return file.Rack
}

// inForce says what each machine gets, from its own entry and from its groups.
func inForce(rack *inventory.Rack) string {
	var lines []string
	for _, m := range rack.Machines {
		line := fmt.Sprint(m.Name, " ", m.MACs, " ", m.Address, " ", m.Roles)
		if m.BMC != nil {
			line += " " + m.BMC.Username + "@" + m.BMC.Address
		}
		links := inventory.ResolveLinks(rack.SettingsOf(m).Interfaces, m.MACs, m.MACs[0], m.Address)
		line += " on " + links.Primary
		for name, link := range collect.InOrder(links.ByName) {
			switch {
			case link.Bond != nil:
				line += fmt.Sprint("; ", name, " ", link.Bond.Mode, " of ", len(link.Bond.Members), " mtu ", link.MTU)
			case link.VLAN != nil:
				line += fmt.Sprint("; ", link.VLAN.Parent, ".", link.VLAN.ID, " ", link.Addresses)
			case len(link.Addresses) > 0:
				line += fmt.Sprint("; ", link.MAC, " ", link.Addresses)
			}
		}
		lines = append(lines, strings.ReplaceAll(line, "52:54:00:00:", ""))
	}
	return strings.Join(lines, "\n")
}

func TestWhatMachinesGet(t *testing.T) {
	const m1, m2, m3 = "52:54:00:00:00:01", "52:54:00:00:00:02", "52:54:00:00:00:03"
	const bonded = "n1 [00:01 01:01] 192.0.2.11 [control-plane] admin@https://198.51.100.11 on bond0; bond0 802.3ad of 2 mtu 9000; " +
		"bond0.20 [10.0.20.11/24]\n" +
		"n2 [00:02 01:02] 192.0.2.12 [worker] admin@https://198.51.100.12 on bond0; bond0 802.3ad of 2 mtu 9000; bond0.20 [10.0.20.12/24]"
	const lone = "a [00:01] 192.0.2.11 [worker] on boot"
	devices, interfaces := sample(t, "netbox-devices.csv"), sample(t, "netbox-bonds.csv")
	host := "dhcp-host=" + m1 + ",192.0.2.11,a\n"
	for _, tc := range []struct {
		name        string
		sources     []string
		want, notes string
	}{
		{
			"NetBox's two exports", []string{devices, interfaces}, bonded,
			`in1:3: Serial number: .*placeholder.*\nin1:4: n3 is skipped: its status is Decommissioning\nin1:5: tor1 is .*Leaf Switch\nin1:6: the entry is`,
		},
		{"the same in the other order", []string{interfaces, devices}, bonded, `n3 is skipped`},
		{
			"NetBox's export of MACs, whose Parent is the device",
			[]string{"Name,Status,IP Address\na.example.com,Active,192.0.2.11/24", "MAC Address,Parent,Interface\n" + m1 + ",a,eno1\n" + m2 + ",a,eno2"},
			"a [00:01 00:02] 192.0.2.11 [worker] on boot", `^$`,
		},
		{
			"a sheet and reservations, joined by MAC",
			[]string{host, "name,mac,role,bmc\nb," + m1 + ",master,ipmi://ops:hunter2@198.51.100.1"},
			"a [00:01] 192.0.2.11 [control-plane] admin@ipmi://198.51.100.1 on boot", `in2:2: name: differs from in1:1`,
		},
		{
			"a third file that joins two", []string{"name,ip\na,192.0.2.11", "mac,bmc\n" + m1 + ",198.51.100.1", "name,mac\na," + m1},
			"a [00:01] 192.0.2.11 [worker] admin@https://198.51.100.1 on boot", `^$`,
		},
		{
			"one label in two domains",
			[]string{"device,name,mac\na.x.org,e1," + m1 + "\na.y.org,e1," + m2 + "\na.x.org,e2," + m3},
			"a-x-org [00:01 00:03] invalid IP [worker] on boot\na-y-org [00:02] invalid IP [worker] on boot", `^$`,
		},
		{
			"a bonded sheet", []string{sample(t, "bonded.csv")},
			"cp1 [00:01 01:01] 192.0.2.11 [control-plane] root@https://198.51.100.11 on bond0; bond0 802.3ad of 2 mtu 9000; " +
				"bond0.20 [10.0.20.11/24]; bond0.30 [10.0.30.5/24]\n" +
				"w1 [00:02 01:02] 192.0.2.21 [worker] root@https://198.51.100.21 on bond0; bond0 802.3ad of 2 mtu 9000; " +
				"bond0.20 [10.0.20.21/24]; bond0.30 [10.0.30.6/24]", `passwords are not`,
		},
		{
			"the address on a bond's VLAN",
			[]string{"name,macs,bond,vlan,ip\na," + m1 + " " + m2 + ",active-backup,7,192.0.2.11/24"},
			"a [00:01 00:02] 192.0.2.11 [worker] on vlan7; bond0 active-backup of 2 mtu 0; bond0.7 [192.0.2.11/24]", `^$`,
		},
		{
			"a bond beside the NIC that netboots",
			[]string{"device,name,mac,lag,ip\na,e1," + m1 + ",,\na,e2," + m2 + ",b,\na,e3," + m3 + ",b,\na,b,,,192.0.2.11/24\na,lo,,,10.9.9.9/32"},
			"a [00:02 00:03 00:01] 192.0.2.11 [worker] on bond0; bond0 802.3ad of 2 mtu 0", `"lo" is left out`,
		},
		{
			"a bond whose members have no MACs", []string{"device,name,mac,lag,ip\na,e1," + m1 + ",,192.0.2.11\na,e2,,b,"},
			lone, `"e2" has no MAC, so it is left out of "b"`,
		},
		{
			"a VLAN on the BMC's port", []string{"device,name,mac,parent,ip\na,bmc.5,,bmc,\na,bmc," + m2 + ",,\na,e1," + m1 + ",,192.0.2.11"},
			lone, `^$`,
		},
		{
			"the device's primary address, on its second VLAN",
			[]string{
				"Device,Name,Parent,MAC,IP\na,e1,," + m1 + ",\na,e1.5,e1,,10.0.5.9/24\na,e1.7,e1,,192.0.2.11/24",
				"Name,IP Address\na,192.0.2.11/24",
			},
			"a [00:01] 192.0.2.11 [worker] on vlan7; boot.5 [10.0.5.9/24]; boot.7 [192.0.2.11/24]", `^$`,
		},
		{
			"a second NIC's own network",
			[]string{"name,pxe mac,pxe ip,storage mac,storage ip,storage mask,switch ip\na," + m1 + ",192.0.2.11," + m2 + ",10.0.20.5,25,10.9.9.9"},
			lone[:8] + " 00:02" + lone[8:] + "; 00:02 [10.0.20.5/25]", `switch ip: this heading`,
		},
		{
			"unnamed devices",
			[]string{"Name,Status,Role,IP Address\na,Active,Server,192.0.2.11/24\nUnnamed device,Active,Blank,\nUnnamed device,Active,Blank,", host},
			lone, `in1:3: the entry is skipped.*\nin1:4: the entry is skipped`,
		},
		{
			"two of NetBox's devices with one address",
			[]string{"Name,Tenant,IP Address\na,,192.0.2.11/24\nb,,192.0.2.11/24", host}, lone, `in1:3: IP Address: b is skipped: .* on line 2`,
		},
		{
			"headings and statuses in French",
			[]string{"Nom;Statut;Adresse IP;Adresse MAC;Baie\na;Actif;192.0.2.11/24;" + m1 + ";1\nb;Hors ligne;192.0.2.12/24;" + m2 + ";1"},
			lone, `Baie: this heading.*\n.*b is skipped: its status is Hors ligne`,
		},
		{"the router's line", []string{"dhcp-option=3,192.0.2.1\ndhcp-host=" + m2 + ",192.0.2.1,router\n" + host}, lone, `:2: .*router is skipped: .*used`},
		{"a MAC twice", []string{host + "dhcp-host=" + m1 + ",198.51.100.11,b"}, lone, `:2: .*b is skipped: .*used`},
		{"a name twice", []string{host + "dhcp-host=" + m2 + ",192.0.2.12,a"}, lone, `:2: .*a is skipped: .*used`},
		{"a multicast MAC", []string{host + "dhcp-host=01:00:5e:00:00:01,b"}, lone, `b is skipped: .*multicast`},
		{"Token Ring", []string{host + "dhcp-host=06-" + m2 + ",b"}, lone, `b is skipped`},
		{"a tiny MTU", []string{host + "dhcp-option=26,68"}, lone, `mtu is left out`},
		{"a domain with an underscore", []string{host + "domain=my_lab"}, lone, `domain is left out`},
		{"a subnet of two", []string{host + "dhcp-range=10.0.0.0,10.0.0.1,255.255.255.254"}, lone, `10.0.0.0/31 is skipped`},
		{
			"a Secret in another file",
			[]string{
				"kind: BareMetalHost\nmetadata: {name: a}\nspec: {bootMACAddress: '" + m1 + "', bmc: {address: 'redfish://b.example.com', credentialsName: s}}",
				`{"kind": "SecretList", "items": [{"metadata": {"name": "s"}, "stringData": {"username": "ops", "password": "hunter2"}}]}`,
			},
			"a [00:01] invalid IP [worker] ops@https://b.example.com on boot", `^$`,
		},
		{
			"a BMC's address that the rules refuse",
			[]string{"kind: BareMetalHost\nmetadata: {name: a}\nspec: {bootMACAddress: '" + m1 + "', bmc: {address: 'redfish://b/x'}}"},
			"a [00:01] invalid IP [worker] on boot", `bmc is left out: takes no path`,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			imported, err := loadAll(tc.sources...)
			if err != nil {
				t.Fatal(err)
			}
			got, notes := inForce(applied(t, imported.YAML)), inventory.Problems(imported.Dropped).Error()
			if got != tc.want || !regexp.MustCompile(tc.notes).MatchString(notes) || strings.Contains(transcript(imported), "hunter2") {
				t.Errorf("got:\n%s\n%s\nwant:\n%s\n%s", got, notes, tc.want, tc.notes)
			}
		})
	}
}

func TestAFuryctlFileIsNotJoined(t *testing.T) {
	if _, err := loadAll(sample(t, "furyctl.yaml"), sample(t, "bonded.csv")); err == nil || !strings.Contains(err.Error(), "import it alone") {
		t.Errorf("got %v", err)
	}
}

func TestHostsOfOneNameAreNotJoined(t *testing.T) {
	var found []hosts.Host
	for i := range 2 {
		at := hosts.Place{File: fmt.Sprint("device ", i)}
		found = append(found, hosts.Host{At: at, Name: at.Value("a"), Ports: []hosts.Port{{MACs: at.Values(fmt.Sprint("52:54:00:00:00:0", i+1))}}})
	}
	imported, err := rackfile.ImportHosts(found, []inventory.Problem{{File: "device 2", Message: "is a switch"}})
	if err != nil {
		t.Fatal(err)
	}
	got := inForce(applied(t, imported.YAML)) + "\n" + inventory.Problems(imported.Dropped).Error()
	if !regexp.MustCompile(`^a \[00:01\] .*\ndevice 1: a is skipped.*\ndevice 2: is a switch$`).MatchString(got) {
		t.Error(got)
	}
}
