package ignition

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// saidOfSnippets returns what is said of snippets a.bu, b.bu and so on, on a machine with more fields.
func saidOfSnippets(t *testing.T, fields string, bodies ...string) (said []string) {
	t.Helper()
	var names, files []string
	for i, body := range bodies {
		names = append(names, string(rune('a'+i))+".bu")
		files = append(files, names[i], header+body)
	}
	file, err := readRack(t, fields+"\nbutane: ["+strings.Join(names, ", ")+"]", files...)
	problems, _ := errors.AsType[inventory.Problems](err)
	if err == nil {
		problems = file.Warnings
	}
	for _, p := range problems {
		if p.Path != "kubernetes.endpoint" {
			said = append(said, p.String())
		}
	}
	return said
}

func wantSaid(t *testing.T, of string, said []string, want string) {
	t.Helper()
	ok := len(said) == 0
	if want != "" {
		ok = len(said) == 1 && strings.Contains(said[0], want) && strings.Contains(said[0], "warning: ") == strings.Contains(want, "warning: ")
	}
	if !ok {
		t.Errorf("%s:\ngot  %q\nwant %q", of, said, want)
	}
}

// Snippets of one case are parted by a bar.
func TestSnippetsAreHeldToFlatcarsRoot(t *testing.T) {
	const hosts = "storage: {files: [{path: /etc/hosts, contents: {inline: a}}]}"
	for body, want := range map[string]string{
		hosts: "a.bu:3: storage.files[0].path: Flatcar has /etc/hosts already, so the first boot would fail; add overwrite: true",
		"storage: {files: [{path: /etc/nsswitch.conf, append: [{inline: a}]}]}": "is a link on Flatcar",
		"storage: {files: [{path: /etc/environment, append: [{inline: a}]}]}":   "is a link on Flatcar",
		"storage: {files: [{path: /etc/sudoers.d, contents: {inline: a}}]}":     "is a directory on Flatcar",
		"storage: {links: [{path: /etc/resolv.conf, target: /a}]}": "storage.links[0].path: Flatcar has " +
			"/etc/resolv.conf already",
		"storage: {directories: [{path: /etc/motd}]}": "storage.directories[0].path: Flatcar " +
			"has /etc/motd already",
		"storage: {files: [{path: /etc/hosts/a}]}":                                                    "/etc/hosts is not a directory",
		"storage: {files: [{path: /etc/coreos/update.conf, overwrite: true, contents: {inline: a}}]}": "leads to /etc/flatcar/update.conf",
		"storage: {files: [{path: /etc/systemd/journald.conf, contents: {inline: a}}]}": "warning: storage.files[0].path: " +
			"Flatcar may have",
		"storage: {files: [{path: /var/run/a}]}": "warning: storage.files[0].path: " +
			"/var/run is empty after every boot",

		"storage: {files: [{path: /etc/hosts, overwrite: true, contents: {inline: a}}]}":                                     "",
		hosts + "|storage: {files: [{path: /etc/hosts, overwrite: true, contents: {inline: b}}]}":                            "",
		"storage: {files: [{path: /etc/hosts, append: [{inline: a}]}, {path: /etc/sudoers.d/ops}]}":                          "",
		"storage: {files: [{path: /etc/security/limits.conf, contents: {inline: a}}]}":                                       "",
		"storage: {directories: [{path: /etc/sudoers.d}, {path: /etc/motd, overwrite: true}], files: [{path: /etc/motd/a}]}": "",
	} {
		wantSaid(t, body, saidOfSnippets(t, "", strings.Split(body, "|")...), want)
	}
}

func TestFlatcarsRootDiffersByRelease(t *testing.T) {
	rack := nodeWith(t, "butane: a.bu", "a.bu", header+"storage: {files: [{path: /etc/security/limits.conf, append: [{inline: a}]}]}").Rack
	rack.OS.Version = "4081.3.10"
	wantSaid(t, "LTS", strings.Split(inventory.Problems(CheckSnippets(rack)).Error(), "\n"), "is a link on Flatcar")
}

func TestAStoredSnippetThatIsNowRefusedStillRenders(t *testing.T) {
	n := exampleNode(t, 1)
	n.Rack.Butane = []inventory.Snippet{header + `passwd: {groups: [{name: docker}]}
storage: {files: [{path: /etc/hosts, contents: {inline: nas}}], filesystems: [{device: /dev/sdb, format: swap, with_mount_unit: true}]}`}
	if faults := rackfile.Faults(n.Rack, CheckSnippets); len(faults) != 3 {
		t.Errorf("got:\n%v", faults)
	}
	if hosts := parser(t)(Disk(n)).files["/etc/hosts"]; hosts != "nas" {
		t.Errorf("got %q", hosts)
	}
}

func TestSnippetsAreHeldToFlatcarsAccounts(t *testing.T) {
	const owned = "storage: {files: [{path: /a, user: {name: ops}, group: {name: ops}}]}"
	const remote = "ignition: {config: {merge: [{source: 'https://example.com/a.ign'}]}}"
	for body, want := range map[string]string{
		"passwd: {users: [{name: ops, groups: [sudo, kvm]}]}": "passwd.users[0].groups[1]: kvm is not in " +
			"Flatcar's /etc/group, so the first boot would fail; write the file /etc/userdb/ops:kvm.membership",
		"passwd: {users: [{name: ops, groups: [admins]}]}": "there is no group admins",
		"passwd: {users: [{name: ops, groups: [ops]}]}":    "there is no group ops",
		"passwd: {users: [{name: ops, primary_group: staff}]}": "passwd.users[0].primary_group: there is no group " +
			"staff",
		"passwd: {groups: [{name: docker}]}": "passwd.groups[0].name: Flatcar has the group " +
			"docker already",
		"passwd: {groups: [{name: dialout}]}":       "Flatcar has the group dialout already",
		"passwd: {groups: [{name: ops, gid: 500}]}": "500 is the ID of the group core",
		"passwd: {users: [{name: ops, uid: 500}]}":  "500 is the ID of the user core",
		"passwd: {users: [{name: a, uid: 1001}]}|passwd: {users: [{name: b, uid: 1001}]}": "b.bu:3: passwd.users[0].uid: 1001 is the ID of " +
			"the user a",
		"passwd: {groups: [{name: ops}]}|passwd: {users: [{name: ops}]}": "b.bu:3: passwd.users[0].name: the group ops exists",
		"passwd: {users: [{name: operator}]}": "warning: passwd.users[0].name: operator is one of " +
			"Flatcar's",
		"storage: {directories: [{path: /a, user: {name: haproxy}}]}": "storage.directories[0].user.name: there is no " +
			"user haproxy",
		"storage: {files: [{path: /a, group: {name: www}}]}": "storage.files[0].group.name: there is no group www",
		remote + "|passwd: {users: [{name: a, groups: [ops]}]}": "warning: passwd.users[0].groups[0]: there is no " +
			"group ops",

		"passwd: {users: [{name: core, uid: 500, groups: [docker, sudo, wheel, systemd-journal]}, {name: root}]}": "",
		"passwd: {users: [{name: ops, primary_group: ops}]}|passwd: {groups: [{name: ops, gid: 2000}]}":           "",
		"passwd: {users: [{name: a}, {name: b, groups: [a, '150']}]}":                                             "",
		owned + "|passwd: {users: [{name: ops}]}":                                                                 "",
		"storage: {files: [{path: /a, user: {name: etcd}, group: {name: core}}]}":                                 "",
	} {
		wantSaid(t, body, saidOfSnippets(t, "", strings.Split(body, "|")...), want)
	}
}

func TestSwapNeedsTheKubeletsConsent(t *testing.T) {
	const partition = "storage: {filesystems: [{device: /dev/sdb, format: swap, with_mount_unit: true}]}"
	const zram = "storage: {files: [{path: /etc/systemd/zram-generator.conf, contents: {inline: '[zram0]'}}]}"
	const flag = "storage: {files: [{path: /etc/sysconfig/kubelet, contents: {inline: KUBELET_EXTRA_ARGS=--fail-swap-on=false}}]}"
	for _, tc := range []struct{ fields, body, want string }{
		{"", partition, "a.bu:3: storage.filesystems[0]: this turns swap on, and the kubelet would not start; set failSwapOn: false"},
		{"", zram, "failSwapOn"},
		{"", "storage: {files: [{path: /etc/fstab, contents: {inline: '/dev/sdb none swap sw 0 0'}}]}", "failSwapOn"},
		{"", `systemd: {units: [{name: a.swap, enabled: true, contents: "[Install]\nWantedBy=swap.target"}]}`, "failSwapOn"},
		{"", `systemd: {units: [{name: a.service, contents: "[Service]\nExecStart=/usr/sbin/swapon /a"}]}`, "warning: systemd.units[0]"},
		{"kubelet: {failSwapOn: true}", zram, "failSwapOn"},

		{"kubelet: {failSwapOn: false}", partition, ""},
		{"roles: etcd", partition, ""},
		{"", partition + "|" + flag, ""},
		{"", partition + "|systemd: {units: [{name: dev-sdb.swap, enabled: false}]}", ""},
		{"", "storage: {filesystems: [{device: /dev/sdb, format: swap}]}", ""},
		{"", "storage: {files: [{path: /etc/fstab, contents: {inline: '#/dev/sdb none swap sw 0 0'}}]}", ""},
	} {
		wantSaid(t, tc.fields+tc.body, saidOfSnippets(t, tc.fields, strings.Split(tc.body, "|")...), tc.want)
	}
}

func TestMirrorsAsContainerdReadsThem(t *testing.T) {
	const appliance = `[host."https://192.0.2.1:8443"] ca = "/etc/pilotlight/ca.crt" client = [["/var/lib/pilotlight/agent.crt", "/var/lib/pilotlight/agent.key"]]`
	for mirrors, want := range map[string]string{
		"https://m.example.com/v2/hub":                     ` [host."https://m.example.com/v2/hub"] skip_verify = false override_path = true`,
		"https://m.example.com/repository/hub":             ` [host."https://m.example.com/repository/hub"] skip_verify = false`,
		"http://m.example.com:5000":                        ` [host."http://m.example.com:5000"]`,
		"https://lax.example.com":                          ` [host."https://lax.example.com"] skip_verify = true`,
		"[https://m.example.com, 'HTTPS://m.example.com']": ` [host."https://m.example.com"] skip_verify = false`,
		"https://192.0.2.1:8443":                           "",
	} {
		n := nodeWith(t, "containerd:\n  registries:\n    lax.example.com: {insecure: true}\n    docker.io:\n      mirrors: "+mirrors)
		text := parser(t)(Disk(n)).files[inventory.RegistriesDir+"/docker.io/hosts.toml"]
		if got := strings.Join(strings.Fields(strings.ReplaceAll(text, `capabilities = ["pull", "resolve"]`, "")), " "); got != appliance+want {
			t.Errorf("%s: got %s", mirrors, got)
		}
	}
}

func TestLinksAsNetworkdReadsThem(t *testing.T) {
	for fields, want := range map[string]string{
		"addresses: 198.51.100.4/32, gateway: 203.0.113.1":             "[Route] Gateway=203.0.113.1 GatewayOnLink=yes",
		"addresses: 198.51.100.4/24, gateway: 198.51.100.1":            "[Route] Gateway=198.51.100.1",
		"addresses: '2001:db8::4/128', gateway: 'fe80::1'":             "[Route] Gateway=fe80::1",
		"addresses: '2001:db8::4/64', routes: [{to: '2001:db9::/64'}]": "[Route] Destination=2001:db9::/64",
		"addresses: 198.51.100.4/24, mtu: 1200":                        "LinkLocalAddressing=no Address=198.51.100.4/24 [Link] MTUBytes=1200",
	} {
		files := networkFiles(t, nodeWith(t, "interfaces: {wan: {device: eno9, "+fields+"}}"))
		if !slices.ContainsFunc(files, func(file string) bool { return strings.HasPrefix(file, "11-wan") && strings.HasSuffix(file, want) }) {
			t.Errorf("%s: got %q", fields, files)
		}
	}
}
