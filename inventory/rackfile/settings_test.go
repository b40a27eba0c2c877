package rackfile

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/inventory"
)

// withSettings gives the example's w1, which has two NICs and the address 192.0.2.21, more fields.
func withSettings(t *testing.T, fields string) string {
	return example(t, "name: w1", "name: w1\n    "+strings.ReplaceAll(fields, "\n", "\n    "))
}

func TestSettingsAreInherited(t *testing.T) {
	rack := parse(t, example(t, "os:", `hostname: "{name}.Example.com"
labels: {a: rack, b: rack}
taints: [{key: k, value: rack, effect: NoSchedule}, {key: k, effect: NoExecute}]
butane: [all.bu]
install: {before: [rack]}
groups:
  one:
    arch: arm64
    labels: {b: one, c: one}
    butane: [one.bu, all.bu]
    interfaces: {bond0: {bond: {mode: 802.3ad}, mtu: 9000}, data: {vlan: {id: 7}, dns: 192.0.2.7}}
  two: {labels: {c: two}}
os:`, "name: w1", `name: w1
    groups: [one, two]
    install: {before: [own]}
    taints: [{key: k, value: own, effect: NoSchedule}]
    interfaces: {bond0: {bond: {lacpRate: fast}}, data: {addresses: 198.51.100.2/24}}`)).Rack

	got := rack.SettingsOf(rack.Machines[1])
	got.SSH = inventory.SSH{}
	want := `{"arch":"arm64","hostname":"{name}.Example.com","interfaces":{"bond0":{"bond":{"mode":"802.3ad","lacpRate":"fast"},"mtu":9000},` +
		`"data":{"vlan":{"id":7},"addresses":["198.51.100.2/24"],"dns":["192.0.2.7"]}},"install":{"before":["rack","own"]},` +
		`"labels":{"a":"rack","b":"one","c":"two"},"taints":[{"key":"k","effect":"NoExecute"},{"key":"k","value":"own","effect":"NoSchedule"}],` +
		`"butane":["all.bu","one.bu"]}`
	if diff := cmp.Diff(want, asJSON(t, got)); diff != "" {
		t.Error(diff)
	}
	if w2 := rack.Machines[2]; w2.Arch != inventory.AMD64 || rack.HostnameOf(w2) != "w2.example.com" || len(rack.SettingsOf(w2).Labels) != 2 {
		t.Errorf("w2 has %+v", rack.SettingsOf(w2))
	}
}

func TestOneBadSettingMakesOneProblem(t *testing.T) {
	for _, tc := range []struct{ fields, path, message string }{
		{"hostname: a b", "hostname", "must give a host name"},
		{"hostname: cp1", "hostname", "host name of cp1 already"},
		{"disk: {path: /dev/../etc/passwd}", "disk.path", "plain path"},
		{"proxy: {http: proxy.example.com:3128}", "proxy.http", "must be a URL"},
		{"proxy: {https: 'http://proxy:70000'}", "proxy.https", "between 1 and 65535"},
		{`proxy: {noProxy: "a\nb"}`, "proxy.noProxy[0]", "one line"},
		{"sysctls: {'vm.*': 1}", "sysctls.vm.*", "not a kernel parameter"},
		{"sysctls: {net/../../etc: 1}", "sysctls.net/../../etc", "not a kernel parameter"},
		{`sysctls: {vm.swappiness: "1\nkernel.x = 2"}`, "sysctls.vm.swappiness", "one line"},
		{"sysexts: {kubernetes: {version: v1}}", "sysexts.kubernetes", "kubernetes.version"},
		{"sysexts: {zfs: {official: true, version: v1}}", "sysexts.zfs", "follows os.version"},
		{"sysexts: {flatcar-zfs: {official: true}}", "sysexts.flatcar-zfs", "name it zfs"},
		{"sysexts: {containerd: {official: true}}", "sysexts.containerd", "part of Flatcar"},
		{"sysexts: {a: {}}", "sysexts.a.version", "bakery"},
		{"sysexts: {a: {url: 'https://example.com/a.raw'}}", "sysexts.a.sha256", "64 hex digits"},
		{"install: {after: ['']}", "install.after[0]", "shell command"},
		{"labels: {a b: c}", "labels.a b", "not a key"},
		{"labels: {a: b c}", "labels.a", "at most 63"},
		{"annotations: {pilotlight.internal/owned: x}", "annotations.pilotlight.internal/owned", "Pilotlight's own"},
		{"taints: [{key: a, effect: Never}]", "taints[0].effect", "NoSchedule"},
		{"taints: [{key: a, effect: NoSchedule}, {key: a, value: b, effect: NoSchedule}]", "taints[1]", "earlier taint"},

		{"interfaces: {bond0: {bond: {mode: lacp}}}", "interfaces.bond0.bond.mode", `"802.3ad"`},
		{"interfaces: {bond0: {bond: {mode: 1}}}", "interfaces.bond0.bond.mode", `"active-backup"`},
		{"interfaces: {bond0: {bond: {mode: failover}}}", "interfaces.bond0.bond.mode", `"balance-alb"`},
		{"interfaces: {bond0: {bond: {}}}", "interfaces.bond0.bond.mode", "is required"},
		{"interfaces: {bond0: {bond: {mode: broadcast, lacpRate: fast}}}", "interfaces.bond0.bond.lacpRate", "802.3ad"},
		{"interfaces: {bond0: {bond: {mode: broadcast, members: 52:54:00:00:00:03}}}", "interfaces.bond0.bond.members", "machine w2 (macs[0])"},
		{"interfaces: {a: {mac: 52:54:00:00:01:02}, b: {bond: {mode: broadcast}}}", "interfaces.b.bond.members", "belongs to a already"},
		{"interfaces: {b: {bond: {mode: broadcast, members: 52:54:00:00:01:02, mac: 52:54:00:00:00:02}}}", "interfaces.b.bond.mac",
			"not in the bond"},
		{"interfaces: {eth0: {vlan: {id: 1}}}", "interfaces.eth0", "the kernel gives to NICs"},
		{"interfaces: {a: {device: eno1}, b: {device: eno1}}", "interfaces.b.device", "used by the interface a"},
		{"interfaces: {boot: {addresses: 192.0.2.21/32}}", "interfaces.boot.addresses", "did you mean"},
		{"interfaces: {boot: {addresses: 192.0.3.21/23}}", "interfaces.boot.addresses", "overlaps one of"},
		{"interfaces: {boot: {gateway: 192.0.2.21}}", "interfaces.boot.gateway", "itself"},
		{"interfaces: {boot: {gateway: 192.0.2.9}, v: {vlan: {id: 1}, addresses: 192.0.2.21/24}}", "interfaces.boot.gateway",
			"none of the networks"},
		{"interfaces: {data: {mtu: 9000}}", "interfaces.data", "exactly one of"},
		{"interfaces: {boot: {device: eno1}}", "interfaces.boot", "takes no mac"},
		{"interfaces: {'a*': {device: eno1}}", "interfaces.a*", "interface name"},
		{"interfaces: {v: {vlan: {id: 4095}}}", "interfaces.v.vlan.id", "4094"},
		{"interfaces: {v: {vlan: {id: 1, parent: bond9}}}", "interfaces.v.vlan.parent", "must name a NIC or a bond"},
		{"interfaces: {v: {vlan: {id: 1}}, w: {vlan: {id: 1}}}", "interfaces.w.vlan.id", "v has the tag"},
		{"interfaces: {v: {vlan: {id: 1}, mtu: 9000}}", "interfaces.v.mtu", "raise the mtu of boot"},
		{"interfaces: {boot: {addresses: 198.51.100.2}}", "interfaces.boot.addresses[0]", "prefix length"},
		{"interfaces: {boot: {addresses: 198.51.100.0/24}}", "interfaces.boot.addresses[0]", "a host's address"},
		{"interfaces: {boot: {addresses: 192.0.2.11/24}}", "interfaces.boot.addresses", "already used by machine cp1 (address)"},
		{"interfaces: {boot: {addresses: 192.0.2.150/24}}", "interfaces.boot.addresses", "inside the pool"},
		{"interfaces: {boot: {addresses: 192.0.2.21/16}}", "interfaces.boot.addresses", "did you mean 192.0.2.21/24"},
		{"interfaces: {boot: {addresses: 10.244.3.1/24}}", "interfaces.boot.addresses", "podCIDR"},
		{"interfaces: {boot: {addresses: '2001:db8::1/64', mtu: 1000}}", "interfaces.boot.addresses", "1280"},
		{"interfaces: {boot: {gateway: 198.51.100.1}}", "interfaces.boot.gateway", "none of the networks"},
		{`interfaces: {boot: {dns: "fe80::1%a\nb"}}`, "interfaces.boot.dns[0]", "name server"},
		{"interfaces: {boot: {search: a b}}", "interfaces.boot.search[0]", "not a domain"},
		{"interfaces: {boot: {routes: [{to: default}]}}", "interfaces.boot.routes[0].via", "is required"},
		{"interfaces: {boot: {routes: [{to: '::/0', via: 192.0.2.9}]}}", "interfaces.boot.routes[0].via", "both be IPv4"},
		{"interfaces: {boot: {routes: [{to: elsewhere, via: 192.0.2.9}]}}", "interfaces.boot.routes[0].to", "neither default"},
	} {
		t.Run(tc.fields, func(t *testing.T) {
			_, err := RulesWith(nil).Parse("rack.yaml", []byte(withSettings(t, tc.fields)))
			problems := slices.DeleteFunc(problemsOf(t, err), func(p inventory.Problem) bool { return p.Warning })
			if p := problems[0]; len(problems) != 1 || p.Path != "machines[1]."+tc.path || p.Line != 27 || !strings.Contains(p.Message, tc.message) {
				t.Errorf("got:\n%v\nwant one problem on line 27, at %q, that says %q", err, tc.path, tc.message)
			}
		})
	}
}

func TestAFaultThatMachinesInheritIsReportedOnce(t *testing.T) {
	for fields, want := range map[string]string{
		"arch: sparc":                 "arch",
		"interfaces: {b: {bond: {}}}": "interfaces.b.bond.mode",
		"interfaces: {boot: {addresses: 198.51.100.2/24}}": "interfaces.boot.addresses",
	} {
		_, err := RulesWith(nil).Parse("rack.yaml", []byte(example(t, "os:", fields+"\nos:")))
		if problems := problemsOf(t, err); problems.Errors() != 1 || problems[0].Path != want {
			t.Errorf("%s: got:\n%v", fields, err)
		}
	}
}
