package rackfile

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding/unicode"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestDefaults(t *testing.T) {
	rack := parse(t, example(t, "channel: stable, ", "", "1.34.3", "v1.34.3")).Rack
	w2 := rack.Machines[2]
	got := fmt.Sprint(rack.OS.Channel, rack.Kubernetes.Version, rack.Kubernetes.PodCIDR, w2.Arch, w2.Roles, rack.Enrolment)
	if want := "stable1.34.310.244.0.0/16amd64[worker]verify"; strings.ReplaceAll(got, " ", "") != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestEveryProblemIsReportedInOnePass(t *testing.T) {
	_, err := RulesWith(nil).Parse("rack.yaml", []byte(`apiVersion: pilotlight/v1
kind: Rack
name: Demo
network:
  subnets:
    - cidr: 192.0.2.0/24
      gatway: 192.0.2.254
os: {version: latest}
machines:
  - name: a
    macs: ["52:54:00:00:00:01", "52:54:00:00:00"]
    address: 192.0.2.300
  - name: b
    macs: [52-54-00-00-00-01]
    address: 198.51.100.7
  - address: 192.0.2.9
  - {name: c, macs: 52:54:00:00:00:03, address: 192.0.2.3}
  - {name: c, macs: 52:54:00:00:00:04, address: 192.0.2.4}
`))
	want := `rack.yaml:3: name: "Demo" must be a host name without dots: at most 63 lower-case letters, digits and inner hyphens
rack.yaml:7: network.subnets[0].gatway: unknown field; did you mean "gateway"?
rack.yaml:8: os.version: "latest" must be an exact release such as 4593.2.5
rack.yaml:11: machine a: macs[1]: "52:54:00:00:00" is not a MAC address such as 52:54:00:00:00:01
rack.yaml:12: machine a: address: "192.0.2.300" is not an IP address such as 192.0.2.11
rack.yaml:14: machine b: macs[0]: 52:54:00:00:00:01 is already used by machine a (macs[0])
rack.yaml:15: machine b: address: 198.51.100.7 is in none of network.subnets
rack.yaml:16: machines[2].name: is required
rack.yaml:16: machines[2].macs: needs the MAC address of at least one NIC, or else a bmc or switchPorts to be discovered by
rack.yaml:18: machines[4].name: c is already used by machines[3].name`
	if diff := cmp.Diff(want, problemsOf(t, err).Error()); diff != "" {
		t.Error(diff)
	}
}

func TestOneFaultMakesOneProblem(t *testing.T) {
	for _, tc := range []struct{ old, new, path, message string }{
		{"kind: Rack", "kind: Pod", "kind", `use "Rack"`},
		{"name: demo", "name: demo\nname: again", "name", "already set on line 4"},
		{"name: demo", "name: [demo]", "name", "not a list"},
		{"cidr: 192.0.2.0/24", "cidr: 192.0.2.0", "network.subnets[0].cidr", "with a prefix length"},
		{"cidr: 192.0.2.0/24", "cidr: 192.0.2.7/24", "network.subnets[0].cidr", "did you mean 192.0.2.0/24"},
		{"192.0.2.254", "198.51.100.1", "network.subnets[0].gateway", "not a host address"},
		{"192.0.2.254", "192.0.2.150", "network.subnets[0].gateway", "inside the pool"},
		{"-192.0.2.199", "-192.0.2.99", "network.subnets[0].pool", "ends before it starts"},
		{"192.0.2.100-192.0.2.199", "192.0.3.100-192.0.3.199", "network.subnets[0].pool", "not within"},
		{"[192.0.2.253]", `["2001:db8::1"]`, "network.subnets[0].dns[0]", "IPv4"},
		{"os:", "    - cidr: 192.0.2.128/25\nos:", "network.subnets[1].cidr", "overlaps network.subnets[0]"},
		{"      pool: 192.0.2.100-192.0.2.199\n", "", "machines[2].address", "no subnet has a pool"},
		{"- ssh-ed25519 AAAA", "- ssh-ed25519 BBBB", "ssh.authorizedKeys[0]", "not one SSH public key"},
		{"1.34.3", "1.30", "kubernetes.version", `"1.30" must be an exact release`},
		{"1.34.3", "1.19.0", "kubernetes.version", "not supported"},
		{"endpoint: 192.0.2.10", "endpoint: 192.0.2.21", "kubernetes.endpoint", "already used by machine w1 (address)"},
		{"endpoint: 192.0.2.10", "endpoint: 127.0.0.1", "kubernetes.endpoint", "could reach"},
		{"endpoint: 192.0.2.10", "podCIDR: 192.0.0.0/16", "kubernetes.podCIDR", "overlaps"},
		{"endpoint: 192.0.2.10", "podCIDR: 10.244.0.0/23", "kubernetes.podCIDR", "2 of the 3 machines"},
		{"endpoint: 192.0.2.10", "serviceCIDR: 10.244.0.0/20", "kubernetes.serviceCIDR", "overlaps kubernetes.podCIDR"},
		{"endpoint: 192.0.2.10", "kubelet: {maxPods: .inf}", "kubernetes.kubelet.maxPods", "not a usable number"},
		{"endpoint: 192.0.2.10", "serviceCIDR: 11.0.0.0/8", "kubernetes.serviceCIDR", "too large"},
		{"endpoint: 192.0.2.10", "endpoint: api.example.com:70000", "kubernetes.endpoint", "between 1 and 65535"},
		{"endpoint: 192.0.2.10", "endpoint: https://api.example.com", "kubernetes.endpoint", "or a host name"},
		{"endpoint: 192.0.2.10", "endpoint: 192.0.2.300", "kubernetes.endpoint", "or a host name"},
		{"endpoint: 192.0.2.10", "endpoint: 192.0.2.10:2379", "kubernetes.endpoint", "another program uses port 2379"},
		{"endpoint: 192.0.2.10", "balancer: {haproxy: listen x}", "kubernetes.balancer.haproxy", "load-balancer"},
		{"endpoint: 192.0.2.10", "certSANs: a b", "kubernetes.certSANs[0]", "neither"},
		{"endpoint: 192.0.2.10", "imageRepository: https://a", "kubernetes.imageRepository", "not a registry"},
		{"endpoint: 192.0.2.10", "apiServerArgs: {--v: 2}", "kubernetes.apiServerArgs.--v", "without its dashes"},
		{"endpoint: 192.0.2.10", "apiServerArgs: {secure-port: 1}", "kubernetes.apiServerArgs.secure-port", "reserved"},
		{"endpoint: 192.0.2.10", "eventRateLimits: [{type: User}]", "kubernetes.eventRateLimits[0]", "at least 1"},
		{"endpoint: 192.0.2.10", "tlsCipherSuites: TLS_AES_128_GCM_SHA256", "kubernetes.tlsCipherSuites", "must include"},
		{"endpoint: 192.0.2.10", "oidc: {issuerURL: 'http://a', clientID: b}", "kubernetes.oidc.issuerURL", "https://"},
		{"endpoint: 192.0.2.10", "audit: {policy: 'rules: []'}", "kubernetes.audit.policy", "at least one rule"},
		{"endpoint: 192.0.2.10", "patches: {../a.yaml: '{}'}", "kubernetes.patches.../a.yaml", "as kubeadm wants"},
		{"os:", "containerd: {registries: {../a: {}}}\nos:", "containerd.registries.../a", "registry's name"},
		{"[control-plane]", "[worker]", "kubernetes", "needs a machine"},
		{"name: w2", "name: w2\n    arch: x86", "machines[2].arch", `use "amd64" or "arm64"`},
		{"name: w2", "name: w2\n    disk: {path: sda}", "machines[2].disk.path", "/dev/"},
		{"name: w2", "name: w2\n    disk: /dev/sda", "machines[2].disk", "fields"},
		{"52:54:00:00:00:03", "ff:ff:ff:ff:ff:ff", "machines[2].macs[0]", "multicast"},
		{"192.0.2.21", "192.0.2.255", "machines[1].address", "not a host address"},
		{"192.0.2.21", "192.0.2.254", "machines[1].address", "already used by network.subnets[0].gateway"},
		{"os:", "images: [Busy Box]\nos:", "images[0]", "not an image name"},
		{"os:", "upstreams: {flatcar: mirror.example.com}\nos:", "upstreams.flatcar", "https://"},
		{"os:", "upstreams: {sysexts: 'https://me:pw@example.com'}\nos:", "upstreams.sysexts", "password"},
		{"os:", "upstreams: {registries: {ghcr.io/a: 'https://example.com'}}\nos:", "upstreams.registries.ghcr.io/a", "registry's name"},
		{"os:", "upstreams: {registries: {registry-1.docker.io: 'https://example.com'}}\nos:", "upstreams.registries.registry-1.docker.io",
			"known as docker.io"},
		{"kubernetes:\n  version: 1.34.3\n  endpoint: 192.0.2.10\n",
			"platform: {chart: {repository: 'oci://example.com', name: a, version: 1.0.0}}\n", "platform", "needs a kubernetes section"},
		{"os:", "upstreams: {flatcarFingerprint: E25D9AED0593B34A}\nos:", "upstreams.flatcarFingerprint", "40 hex digits"},
		{"dhcp: server", "domain: rack.local", "network.domain", "multicast DNS"},
		{"dhcp: server", "domain: my_rack", "network.domain", "not a domain name"},
		{"dhcp: server", "dhcp: proxy", "network.subnets[0].pool", "needs dhcp: server"},
		{"dhcp: server", "serveDNS: maybe", "network.serveDNS", "true or false"},
		{"dns: [192.0.2.253]", "mtu: 1500.5", "network.subnets[0].mtu", "whole number"},
		{"dns: [192.0.2.253]", "mtu: 150", "network.subnets[0].mtu", "between 576"},
		{"name: w2", "name: w2\n    groups: [storage]", "machines[2].groups[0]", "not under groups"},
		{"os:", "boot: {console: console=ttyS1}\nos:", "boot.console[0]", "not a console"},
		{"os:", "boot: {kernelArguments: quiet || shell}\nos:", "boot.kernelArguments[0]", "iPXE"},
		{"os:", "groups: {g: {boot: {kernelArguments: ['a=${uuid}']}}}\nos:", "groups.g.boot.kernelArguments[0]", "iPXE"},
		{"name: w2", "name: w2\n    boot: {kernelArguments: [root=/dev/sda]}", "machines[2].boot.kernelArguments[0]", "reserved"},
		{"name: w2", "name: w2\n    boot: {kernelArguments: " + strings.Repeat("quiet ", 300) + "}", "machines[2].boot", "1500 at most"},
		{"name: w2", "name: w2\n    boot: {fromDisk: grub}", "machines[2].boot.fromDisk", "sanboot"},
		{"kind: Rack", "kind:\u00a0Rack", "", "no-break space"},
		{"apiVersion", "```yaml\napiVersion", "", "Markdown fence"},
		{"  dhcp", "\tdhcp", "", "tab"},
		{"os:", "---\nos:", "", "second YAML document"},
		{"name: demo", "name: demo\nbutane: |\n  a\n  \tb\nc: d: e", "", "invalid YAML"}, // The tab is text.
		{"name: demo", "name: \"demo", "", "invalid YAML"},
		{"name: demo", "name: demo # caf\xe9", "", "not UTF-8"},
	} {
		t.Run(tc.new, func(t *testing.T) {
			_, err := RulesWith(nil).Parse("rack.yaml", []byte(example(t, tc.old, tc.new)))
			problems := slices.DeleteFunc(problemsOf(t, err), func(p inventory.Problem) bool { return p.Warning })
			if p := problems[0]; len(problems) != 1 || p.Path != tc.path || p.Line == 0 || !strings.Contains(p.Message, tc.message) {
				t.Errorf("got:\n%v\nwant one problem, with a line, at %q, that says %q", err, tc.path, tc.message)
			}
		})
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	clean := example(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	must(t, err)
	for name, text := range map[string]string{
		"byte-order mark": "\ufeff" + clean,
		"CRLF":            strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":          utf16,
		"separators":      "---\n" + clean + "---\n",
		"unquoted MAC":    example(t, `["52:54:00:00:00:01"]`, "52:54:00:00:00:01"),
		"Cisco MAC":       example(t, "52:54:00:00:00:01", "5254.0000.0001"),
		"bare MAC":        example(t, `"52:54:00:00:00:01"`, "525400000001"),
		"spaced pool":     example(t, "100-192", "100 - 192"),
		"empty section":   clean + "platform:\n",
		"merged fields":   example(t, "- name: w2", "- <<: [&spare {name: other, arch: amd64}, *spare]\n    name: w2"),
	} {
		t.Run(name, func(t *testing.T) {
			if got, want := asJSON(t, parse(t, text).Rack), asJSON(t, parse(t, clean).Rack); got != want {
				t.Errorf("got  %s\nwant %s", got, want)
			}
		})
	}
}

func TestBootSettingsAreInherited(t *testing.T) {
	rack := parse(t, example(t,
		"os:", `boot: {console: [tty0], kernelArguments: [rack], fromDisk: exit}
groups:
  a: {boot: {console: ttyS0, kernelArguments: [a]}}
  b: {boot: {console: ["ttyS1,115200n8"], kernelArguments: [b]}}
os:`,
		"name: w2", "name: w2\n    groups: [a, b]\n    boot: {kernelArguments: [own], fromDisk: sanboot}")).Rack
	want := inventory.Boot{Console: []string{"ttyS1,115200n8"}, KernelArguments: []string{"rack", "a", "b", "own"},
		FromDisk: inventory.DiskBootSAN}
	if diff := cmp.Diff(want, rack.BootOf(rack.Machines[2])) + cmp.Diff(rack.Boot, rack.BootOf(rack.Machines[1])); diff != "" {
		t.Error(diff)
	}
}

func TestSerialsAreNeverNumbers(t *testing.T) {
	for _, serial := range []string{"0012345", "1e10", "0x1F", "no"} {
		if got := parse(t, example(t, "S4EVNX0N123456", serial)).Rack.Machines[0].Disk.Serial; got != serial {
			t.Errorf("%s was read as %s", serial, got)
		}
	}
}

func TestAPlaceholderSerialIsRefused(t *testing.T) {
	if _, err := Parse([]byte(example(t, "name: w1", "name: w1\n    serial: To Be Filled By O.E.M."))); err == nil {
		t.Error("a placeholder is taken for a serial")
	}
}

func TestLimits(t *testing.T) {
	bomb := "platform:\n  values:\n    a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n"
	for i := 1; i < 12; i++ {
		bomb += fmt.Sprintf("    a%d: &a%[1]d [%s]\n", i, strings.Repeat(fmt.Sprintf("*a%d, ", i-1), 10))
	}
	for text, want := range map[string]string{
		"":                                   "the file is empty",
		"# only a comment":                   "the file is empty",
		bomb:                                 "more than 400000 values",
		"platform: {values: &v {again: *v}}": "more than 64 levels",
		"platform: &p {<<: *p}":              "more than 64 levels",
		strings.Repeat("#", inventory.MaxRackBytes+1): "at most 48 MiB",
	} {
		_, err := RulesWith(nil).Parse("rack.yaml", []byte(text))
		if problems := problemsOf(t, err); len(problems) != 1 || !strings.Contains(problems[0].Message, want) {
			t.Errorf("%.40q: got %.200s, want only %q", text, err, want)
		}
	}
}

func FuzzRackFile(f *testing.F) {
	f.Add(example(f))
	f.Add("machines: [{<<: &a {name: a}}, *a]\nplatform: {values: {1: [~, 2001-01-01, 1e3]}}")
	f.Fuzz(func(t *testing.T, text string) {
		file, err := RulesWith(nil).Parse("rack.yaml", []byte(text))
		if err != nil {
			if len(problemsOf(t, err)) == 0 {
				t.Error("refused, with no problem named")
			}
			return
		}
		// What is stored must mean what was read.
		if stored := asJSON(t, file.Rack); asJSON(t, parse(t, stored).Rack) != stored {
			t.Errorf("%s changes when it is read again", stored)
		}
	})
}
