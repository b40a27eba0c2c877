package ignition

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

const header = "variant: flatcar\nversion: 1.1.0\n"

// readRack gives the example's w1 more fields, and puts files, as names and contents, beside it.
func readRack(t *testing.T, fields string, files ...string) (*inventory.RackFile, error) {
	t.Helper()
	example, err := os.ReadFile("../deploy/examples/rack.yaml")
	if err != nil {
		t.Fatal(err)
	}
	text := strings.Replace(string(example), "name: w1", "name: w1\n    "+strings.ReplaceAll(fields, "\n", "\n    "), 1)
	dir := t.TempDir()
	for file := range slices.Chunk(append(files, "rack.yaml", text), 2) {
		if err := os.WriteFile(filepath.Join(dir, file[0]), []byte(file[1]), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return rackfile.Read(filepath.Join(dir, "rack.yaml"), CheckSnippets)
}

func nodeWith(t *testing.T, fields string, files ...string) Node {
	t.Helper()
	file, err := readRack(t, fields, files...)
	if err != nil {
		t.Fatal(err)
	}
	n := exampleNode(t, 1)
	n.Rack, n.Machine = file.Rack, file.Rack.Machines[1]
	return n
}

func TestSnippetsAreMergedInOrder(t *testing.T) {
	n := nodeWith(t, `butane:
  - a.bu
  - |
    variant: flatcar
    version: 1.0.0
    storage: {files: [{path: /etc/second, contents: {inline: "inline\n"}}]}
ignition: raw.ign`,
		"a.bu", header+`storage: {files: [{path: /etc/first, contents: {local: motd}}, {path: /etc/second, contents: {inline: lost}}]}
passwd: {users: [{name: core, ssh_authorized_keys: [ssh-rsa AAAA]}]}`,
		"motd", "100% $HOME",
		"raw.ign", "\ufeff"+`{"ignition": {"version": "3.0.0", "config": {"replace": {"source":
			"data:,%7B%22ignition%22:%7B%22version%22:%223.2.0%22%7D,%22passwd%22:%7B%22groups%22:%5B%7B%22name%22:%22raw%22%7D%5D%7D%7D"}}}}`)

	config := parser(t)(Disk(n))
	got := fmt.Sprintf("%q %q %q %s", config.files["/etc/first"], config.files["/etc/second"], config.files["/etc/hostname"],
		config.Passwd.Groups[0].Name)
	if want := `"100% $HOME" "inline\n" "w1\n" raw`; got != want || config.Ignition.Config.Replace.Source != nil {
		t.Errorf("got %s, want %s, and nothing to replace our config", got, want)
	}
	if keys := config.Passwd.Users[0].SSHAuthorizedKeys; len(keys) != 2 ||
		strings.Contains(config.files[inventory.AgentConfigPath], "ssh-rsa") {
		t.Errorf("core has the keys %q, and the agent is told %s", keys, config.files[inventory.AgentConfigPath])
	}
	if live, err := Live(n, "http://192.0.2.1/agent", inventory.Asset{SHA256: strings.Repeat("0", 64)}); err != nil ||
		strings.Contains(string(live), "/etc/first") {
		t.Errorf("the live config, which is public, is %s: %v", live, err)
	}
}

func TestSnippetsThatFight(t *testing.T) {
	for _, tc := range []struct{ body, want string }{
		{"storage: {files: [{path: /etc/hostname}]}", "a.bu:3: storage.files[0].path: /etc/hostname is Pilotlight's own; set hostname"},
		{"storage: {files: [{path: /etc/containerd/config.toml}]}", "is Pilotlight's own"},
		{"storage: {files: [{path: /var/lib/pilotlight/agent.key}]}", "is Pilotlight's own"},
		{"storage: {files: [{path: /etc/systemd/network/10-pilotlight-boot.network}]}", "is Pilotlight's own"},
		{"storage: {files: [{path: /usr/bin/tool}]}", "read-only"},
		{"storage: {links: [{path: /opt/bin, target: /data}]}", "directory that holds Pilotlight's /opt/bin/pilotlight"},
		{"storage: {links: [{path: /etc/extensions/kubernetes.raw, target: /dev/null}]}", "is Pilotlight's own"},
		{"storage: {directories: [{path: /var/lib, overwrite: true}]}", "directory that holds"},
		{
			"storage: {filesystems: [{device: /dev/disk/by-label/ROOT, format: ext4, wipe_filesystem: true}]}",
			"filesystems[0].device: this reformats",
		},
		{"storage: {filesystems: [{device: /dev/sda9, format: xfs}]}", "this reformats /dev/sda9"},
		{"storage: {filesystems: [{device: /dev/sdb, format: ext4, label: ROOT}]}", "take this for its own"},
		{
			"storage: {filesystems: [{device: /dev/sdb, format: xfs, path: /var, with_mount_unit: true}]}",
			"a mount at /var would hide /var/lib/pilotlight",
		},
		{"storage: {filesystems: [{device: /dev/sdb, format: xfs, path: /opt/extensions}]}", "hide /opt/extensions/kubernetes"},
		{"storage: {luks: [{name: r, device: /dev/disk/by-partlabel/ROOT}]}", "this reformats"},
		{"storage: {disks: [{device: /dev/sda, wipe_table: true}]}", "disks[0].wipe_table: /dev/sda is the disk that Flatcar is installed to"},
		{"storage: {disks: [{device: /dev/vda, partitions: [{number: 9, label: ROOT, wipe_partition_entry: true}]}]}", "only resize"},
		{"storage: {filesystems: [{device: /dev/sda3, format: ext4, wipe_filesystem: true}]}", "this reformats /dev/sda3"},
		{"storage: {disks: [{device: /dev/sda, partitions: [{number: 1, label: data}]}]}", "one of Flatcar's partitions"},
		{"storage: {disks: [{device: /dev/sda, partitions: [{number: 9, size_mib: 500, resize: true}]}]}", "one of Flatcar's partitions"},
		{"storage: {files: [{path: /lib/x}]}", "read-only"},
		{"storage: {files: [{path: /etc/systemd/system/containerd.service.d/20-pilotlight.conf}]}", "is Pilotlight's own"},
		{"storage: {files: [{path: /a, contents: {source: 'data:,a', compression: gzip}}]}", "the first boot would fail"},
		{"storage: {links: [{path: /etc/extensions/containerd-flatcar.raw, target: /dev/null}]}", "needs containerd"},
		{"passwd: {users: [{name: core, should_exist: false}]}", "cannot be removed"},
		{"systemd: {units: [{name: systemd-networkd.service, mask: true}]}", "no network"},
		{"kernel_arguments: {should_exist: [quiet flatcar.first_boot=1]}", "is reserved"},
		{`systemd: {units: [{name: opt.mount, contents: "[Mount]\nWhere=/opt"}]}`, "a mount at /opt"},
		{"systemd: {units: [{name: pilotlight-agent.service, mask: true}]}", "use a drop-in"},
		{`kernel_arguments: {should_exist: [ok, 'a="$b"']}`, "kernel_arguments.should_exist[1]"},
		{"storage: {files: [{path: /a, contnets: {}}]}", "contents"},
		{"storage: {files: [{path: /a, mode: 644}]}", "storage.files[0].mode"},
		{
			`ignition: {config: {merge: [{inline: '{"ignition": {"version": "3.4.0"}, "storage": {"files": [{"path": "/etc/hostname"}]}}'}]}}`,
			"is Pilotlight's own",
		},
	} {
		_, err := readRack(t, "disk: {path: /dev/sda}\nbutane: a.bu", "a.bu", header+tc.body)
		if problems, _ := errors.AsType[inventory.Problems](err); problems.Errors() != 1 || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v", tc.body, err)
		}
	}
}

func TestSnippetsThatLiveBesideUs(t *testing.T) {
	file, err := readRack(t, "disk: {path: /dev/sda}\nbutane: a.bu", "a.bu", header+`storage:
  disks:
    - {device: /dev/sdb, wipe_table: true}
    - {device: /dev/sda, partitions: [{number: 9, label: ROOT, size_mib: 20000, resize: true}, {number: 10, label: data}]}
  filesystems: [{device: /dev/sda10, format: xfs, wipe_filesystem: true, path: /var/lib/containerd, with_mount_unit: true}]
  directories: [{path: /opt/bin, mode: 0755}]
  files: [{path: /opt/bin/tool}, {path: /etc/containerd/certs.d/example.com/hosts.toml}, {path: /a, contents: {source: "s3://b/c"}}]
  links: [{path: /etc/extensions/docker-flatcar.raw, target: /dev/null}]
systemd: {units: [{name: containerd.service, dropins: [{name: 30-own.conf, contents: "[Service]"}]}]}
kernel_arguments: {should_exist: ["console=ttyS1,115200n8", "isolcpus=1-3"]}`)
	if err != nil || !strings.Contains(file.Warnings.Error(), "a.bu:9: warning: storage.files[2].contents.source: only http") {
		t.Errorf("got %v, and %v", err, file)
	}
}

func TestASnippetIsHeldToTheDiskThatWasFound(t *testing.T) {
	n := nodeWith(t, "butane: a.bu", "a.bu", header+"storage: {disks: [{device: /dev/disk/by-id/nvme-X, wipe_table: true}]}")
	for link, spared := range map[string]bool{"/dev/disk/by-id/nvme-X": true, "/dev/disk/by-id/nvme-XY": false} {
		n.Disk = inventory.Disk{Path: "/dev/nvme0n1", Links: []string{link}}
		if _, err := Disk(n); (err != nil) != spared {
			t.Errorf("installing to %s: got %v", link, err)
		}
	}
}

func TestAPartitionIsToldFromADiskOfALongerName(t *testing.T) {
	install := reservation{diskNames: []string{"/dev/sda", "/dev/nvme0n1", "/dev/disk/by-id/ata-X"}}
	for device, want := range map[string]int{
		"/dev/sda9": 9, "/dev/nvme0n1p9": 9, "/dev/disk/by-id/ata-X-part9": 9,
		"/dev/sdap1": 0, "/dev/sdaa1": 0, "/dev/nvme0n11": 0,
	} {
		if number, onDisk := install.partitionOf(device); number != want || onDisk != (want > 0) {
			t.Errorf("%s: got %d and %t", device, number, onDisk)
		}
	}
}

func TestAProblemPointsAtItsLine(t *testing.T) {
	_, err := readRack(t, `butane:
  - absent.bu
  - |
    variant: flatcar
    version: 1.1.0
    storage:
      files:
        - path: relative
ignition: raw.ign`, "raw.ign", "{\n\"ignition\": {\"version\": \"3.4.0\"},\n\"storrage\": {}\n}")
	for _, want := range []string{
		"rack.yaml:28: machine w1: butane[0]: absent.bu: no such file",
		"rack.yaml:34: machine w1: butane[1].storage.files[0].path: ",
		"raw.ign:3: storrage: ",
	} {
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got:\n%v\nwant %q", err, want)
		}
	}
}

func TestSnippetsMustFitTogether(t *testing.T) {
	_, err := readRack(t, "butane: [a.bu, b.bu]",
		"a.bu", header+"storage: {links: [{path: /srv/a, target: /b}]}", "b.bu", header+"storage: {files: [{path: /srv/a/file}]}")
	if err == nil || !strings.Contains(err.Error(), "machine w1: the snippets conflict") {
		t.Errorf("got %v", err)
	}
}

func TestAProxysTextStaysText(t *testing.T) {
	const url, odd = "http://me:a$b'c;d%20@proxy:3128", "`id`$(id)\"\\"
	config := parser(t)(Disk(nodeWith(t, fmt.Sprintf("proxy: {http: %q, noProxy: ['a, b', %q]}", url, odd))))
	got, err := exec.CommandContext(t.Context(), "sh", "-c", config.files[proxyPath]+`printf '%s %s' "$https_proxy" "$NO_PROXY"`).Output()
	want := url + " localhost,127.0.0.0/8,::1,.demo.internal,pilotlight.internal,192.0.2.0/24,10.244.0.0/16,10.96.0.0/16,.svc,.cluster.local,192.0.2.10,a,b," + odd
	if err != nil || string(got) != want {
		t.Errorf("got  %s (%v)\nwant %s", got, err, want)
	}
	for _, u := range config.Systemd.Units {
		if u.Name == "containerd.service" && len(u.Dropins) != 2 {
			t.Errorf("containerd has the drop-ins %+v", u.Dropins)
		}
	}
}

func TestOnlyOlderReleasesAreToldTheKeyExchange(t *testing.T) {
	for version, told := range map[string]bool{"4081.3.10": true, "4459.2.4": true, "4593.2.5": false, "10000.0.0": false} {
		n := exampleNode(t, 0)
		n.Rack.OS.Version = version
		if text := parser(t)(Disk(n)).files[keyExchangePath]; (text != "") != told || strings.Contains(text, "mlkem") {
			t.Errorf("%s: got %q", version, text)
		}
	}
}

func TestABannerStaysText(t *testing.T) {
	got := Banner(protocol.AgentConfig{Machine: "w1", StatusPage: "URL"}, "failed: \\n\x1b[2J")
	if want := "Pilotlight: w1 is failed:  n [2J\nStatus page: URL\n\n"; got != want {
		t.Errorf("got %q", got)
	}
}

func FuzzRawIgnition(f *testing.F) {
	example, _ := os.ReadFile("../deploy/examples/rack.yaml")
	f.Add(`{"ignition": {"version": "3.4.0", "config": {"merge": [{"source": "data:,"}]}}, "storage": {"links": [{"path": "/a", "target": "b"}]}}`)
	f.Add(`{"ignition": {"version": "3.1.0"}, "storage": {"disks": [{"device": "/dev/a", "partitions": [{"number": 9}]}]}, "systemd": {"units": [{"name": "a.mount", "contents": ""}]}}`)
	f.Fuzz(func(t *testing.T, text string) {
		file, err := rackfile.Parse(example)
		if err != nil {
			t.Fatal(err)
		}
		m := &file.Rack.Machines[0]
		m.Ignition = []inventory.Snippet{inventory.Snippet(text)}
		if inventory.Problems(CheckSnippets(file.Rack)).Errors() > 0 {
			return
		}
		if _, err := Disk(Node{Rack: file.Rack, Machine: *m, Address: m.Address, BootMAC: m.MACs[0]}); err != nil {
			t.Errorf("it was accepted, and then: %v", err)
		}
	})
}
