package install

import (
	"bytes"
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

// newTree writes files, and a symbolic link for a text that begins with "-> ".
func newTree(t *testing.T, files map[string]string) string {
	dir := t.TempDir()
	for name, text := range files {
		path := filepath.Join(dir, name)
		must(t, os.MkdirAll(filepath.Dir(path), 0o755))
		if target, link := strings.CutPrefix(text, "-> "); link {
			must(t, os.Symlink(target, path))
		} else {
			must(t, os.WriteFile(path, []byte(text), 0o600))
		}
	}
	return dir
}

func newCertificate(t *testing.T) (string, inventory.System) {
	public, private, err := ed25519.GenerateKey(nil)
	must(t, err)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "cp1"}}
	der, err := x509.CreateCertificate(rand.Reader, template, template, public, private)
	must(t, err)
	key, err := x509.MarshalPKIXPublicKey(public)
	must(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der})), inventory.System{
		Machine: "cp1", Key: fmt.Sprintf("%x", sha256.Sum256(key)),
	}
}

func TestOnlyABootedSystemIsRecognisedAndNoByteChanges(t *testing.T) {
	run := runReal(t)
	certificate, system := newCertificate(t)
	const config = inventory.AgentConfigPath
	outside := newTree(t, map[string]string{"agent.crt": certificate})
	booted := map[string]string{inventory.AgentCertificatePath: certificate, config: "{}"}
	for name, tc := range map[string]struct {
		files  map[string]string
		damage string // Requests to debugfs.
		want   inventory.System
	}{
		"booted": {files: booted, want: system},
		"a dirty journal": {
			files: booted, damage: "journal_open\njournal_write -b 9000 " + outside + "/agent.crt\njournal_close\n", want: system,
		},
		"never booted":       {files: map[string]string{inventory.AgentCertificatePath: certificate}},
		"someone else's":     {files: map[string]string{"etc/hostname": "db"}},
		"no certificate":     {files: map[string]string{inventory.AgentCertificatePath: "text", config: "{}"}},
		"a huge file":        {files: booted, damage: "set_inode_field " + inventory.AgentCertificatePath + " size 0x10000000000\n"},
		"a link to our file": {files: map[string]string{inventory.AgentCertificatePath: "-> " + outside + "/agent.crt", config: "{}"}},
		"a link to our dir":  {files: map[string]string{inventory.AgentStateDir: "-> " + outside, config: "{}"}},
		"a loop of links":    {files: map[string]string{"var": "-> var", config: "{}"}},
	} {
		root := newDisk(t, nil)
		_, err := run(t.Context(), "mkfs.ext4", "-q", "-L", "ROOT", "-d", newTree(t, tc.files), root)
		must(t, err)
		_, err = run(t.Context(), "debugfs", "-w", "-f", newTree(t, map[string]string{"requests": tc.damage})+"/requests", root)
		must(t, err)
		if header, _ := run(t.Context(), "dumpe2fs", "-h", root); bytes.Contains(header,
			[]byte("needs_recovery")) != strings.Contains(tc.damage, "journal") {
			t.Fatalf("%s: the journal is not as the test needs it:\n%s", name, header)
		}
		before, err := os.ReadFile(root)
		must(t, err)

		rows := machine(t, nil, row(root, "S1", fmt.Sprintf(`, "children": [{"name": %q, "type": "part"}]`, root)))
		hardware, err := Inspect(t.Context(), func(ctx context.Context, program string, args ...string) ([]byte, error) {
			if program == "lsblk" {
				return rows(ctx, program, args...)
			}
			return run(ctx, program, args...)
		})
		must(t, err)
		if disk := hardware.Disks[0]; disk.System != tc.want || !disk.Flatcar || !disk.Formatted {
			t.Errorf("%s: got %+v", name, disk)
		}
		if after, err := os.ReadFile(root); err != nil || !bytes.Equal(before, after) {
			t.Errorf("%s: the disk has changed (%v)", name, err)
		}
	}
}

func TestDisksAreDescribed(t *testing.T) {
	const array = `{"name": "/dev/md127", "type": "raid1"}`
	const volume = `{"name": "/dev/sda2", "type": "part", "children": [{"name": "/dev/mapper/vg-lv", "type": "lvm"}]}`
	run := machine(t, new([]string),
		row(newDisk(t, nil), "S1", `, "rota": true, "log-sec": 512, "children": [`+array+`,`+volume+`]`),
		row(newDisk(t, map[int64][]byte{0: {1}}), "S2", `, "rota": false, "log-sec": 4096`),
		row(filepath.Join(t.TempDir(), "unreadable"), "S3", `, "rota": false, "tran": "nvme"`),
		row("/dev/sdz", "stick", `, "tran": "usb", "children": [`+array+`]`),
	)
	hardware, err := Inspect(t.Context(), run)
	must(t, err)
	var got []string
	for _, d := range hardware.Disks {
		got = append(got, fmt.Sprintf("%s %s %d formatted=%t %v", d.Serial, d.Kind, d.SectorBytes, d.Formatted, d.Holders))
	}
	if want := []string{
		"S1 hdd 512 formatted=false [{/dev/md127 raid1 [/dev/sdz]} {/dev/mapper/vg-lv lvm []}]",
		"S2 ssd 4096 formatted=false []",
		"S3 nvme 0 formatted=true []",
	}; !slices.Equal(got, want) {
		t.Errorf("got %q", got)
	}
	if again, err := Inspect(t.Context(), run); err != nil || !reflect.DeepEqual(again.Disks, hardware.Disks) {
		t.Errorf("a second look found %+v (%v)", again.Disks, err)
	}
}

func TestOnlyTheMachinesOwnPortsAreListed(t *testing.T) {
	const lent, own = "52:54:00:00:00:01", "52:54:00:00:00:02"
	links := map[string]map[string]string{
		"eno1":     {"device/driver": "-> ../igb", "carrier": "1\n"},
		"eno2":     {"device/driver": "-> ../igb", "bonding_slave/perm_hwaddr": own},
		"eno1v0":   {"device/driver": "-> ../igbvf", "device/physfn": "-> ../pf"},
		"idrac":    {"device/driver": "-> ../cdc_ether"},
		"bond0":    {"uevent": "DEVTYPE=bond\n"},
		"eno1.100": {"uevent": "DEVTYPE=vlan\n"},
		"lo":       {"type": "772\n"},
		"veth":     {"carrier": "1\n"},
	}
	for present, want := range map[string]string{
		"eno1 eno2 eno1v0 idrac bond0 eno1.100 lo veth": "[{eno1 " + lent + " true } {eno2 " + own + " false }]",
		"lo bond0 veth": "[{veth " + lent + " true }]",
	} {
		files := map[string]string{"bonding_masters": "bond0\n"}
		for name := range strings.FieldsSeq(present) {
			files[name+"/type"], files[name+"/address"] = "1\n", lent+"\n"
			for file, text := range links[name] {
				files[name+"/"+file] = text
			}
		}
		if got := fmt.Sprint(listNICs(newTree(t, files))); got != want {
			t.Errorf("%s: got %s, want %s", present, got, want)
		}
	}
}
