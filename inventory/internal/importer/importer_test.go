package importer_test

import (
	"bytes"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

var update = flag.Bool("update", false, "rewrite the .golden files")

var samples = []string{
	"eks-anywhere.csv", "racker.csv", "netbox-interfaces.csv", "netbox-bonds.csv", "bonded.csv",
	"dnsmasq.conf", "dhcpd.conf", "kea.json", "tinkerbell.yaml", "metal3.yaml", "furyctl.yaml",
}

func sample(t testing.TB, name string, edits ...string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	text := string(content)
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("%s has no %q", name, edits[i])
		}
		text = strings.Replace(text, edits[i], edits[i+1], 1)
	}
	return text
}

func load(source string) (*rackfile.Imported, error) {
	return rackfile.Import("in", strings.NewReader(source), "")
}

func mustLoad(t *testing.T, source string) *rackfile.Imported {
	t.Helper()
	imported, err := load(source)
	if err != nil {
		t.Fatalf("%v\nin %q", err, source)
	}
	return imported
}

func transcript(imported *rackfile.Imported) string {
	return fmt.Sprintf("%s--- not carried over\n%v\n--- to do\n%v\n",
		imported.YAML, inventory.Problems(imported.Dropped), inventory.Problems(imported.ToDo))
}

func TestSamples(t *testing.T) {
	for _, name := range samples {
		t.Run(name, func(t *testing.T) {
			imported := mustLoad(t, sample(t, name))
			got := transcript(imported)
			if !imported.Valid || strings.Contains(got, "hunter2") || strings.Contains(got, "aHVudGVy") || strings.Contains(got, ":0b:") {
				t.Errorf("the result is invalid, or has a password or a BMC's MAC:\n%s", got)
			}
			// Validation's own warnings are not this package's to pin.
			got = regexp.MustCompile(`(?m)^kubernetes: the machines.*\n`).ReplaceAllString(got, "")
			if *update {
				if err := os.WriteFile(filepath.Join("testdata", name+".golden"), []byte(got), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if diff := cmp.Diff(sample(t, name+".golden"), got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestWhatIsCarriedOver(t *testing.T) {
	const mac1, mac2 = "52:54:00:00:00:01", "52:54:00:00:00:02"
	const threeControlPlanes = "name,mac,ip,role\na,52:54:00:00:00:01,192.0.2.1,Master\nb,52:54:00:00:00:02,192.0.2.2,cp\n" +
		"c,52:54:00:00:00:03,192.0.2.3,control plane + etcd"
	furyctl := func(edits ...string) string { return sample(t, "furyctl.yaml", edits...) }
	const api, keepalived, noKeepalived = "api.example.com:6443", "enabled: true", "enabled: false"
	for _, tc := range []struct{ name, source, want string }{
		{"only MACs", "MAC\n" + mac1, `dhcp: proxy(?s).*replace this example.*name: m-525400000001`},
		{
			"several control planes",
			threeControlPlanes,
			`a's own address\n  endpoint: 192.0.2.1\n(?s).*name: c, [^\n]*roles: \[control-plane\]`,
		},
		{"two roles", "name,mac,ip,role\na," + mac1 + ",192.0.2.1,cp worker", `roles: \[control-plane, worker\]`},
		{"a list of MACs", "name,macs\na,52 54 00 00 00 01 / 5254.0000.0002", `macs: \["` + mac1 + `", "` + mac2 + `"\]`},
		{"MACs between spaces", "name,macs\na," + mac1 + " " + mac2, `macs: \["` + mac1 + `", "` + mac2 + `"\]`},
		{"no BMC's MAC", "name,iLO MAC,MAC (IPMI),NIC1 MAC\na," + mac2 + "," + mac2 + "," + mac1, `macs: \["` + mac1 + `"\]`},
		{"no MAC below a BMC", "Host,,BMC,\nname,mac,ip,mac\na," + mac1 + ",192.0.2.9," + mac2, `macs: \["` + mac1 + `"\], bmc: .*192.0.2.9`},
		{"a BMC by its vendor's name", "name,mac,I Drac Ip\na," + mac1 + ",192.0.2.9", `bmc: {address: 'https://192.0.2.9'`},
		{"a status with a full stop", "name,mac,status\na," + mac1 + ",Active.\nb," + mac2 + ",active", `{name: a,`},
		{"full-width letters", "name,mac,role\na," + mac1 + ",ｗｏｒｋｅｒ", `roles: \[worker\]}\n---`},
		{"a name that is no label", "name,mac\nBüro_1," + mac1, `made from "büro_1"\n  - {name: buro-1`},
		{"a name that looks like a number", "name,mac\n0123," + mac1, `name: "0123"`},
		{"one label in two domains", "host,mac\na.x.org," + mac1 + "\na.y.org," + mac2, `name: a-x-org, hostname: a.x.org`},
		{"a name and a full one", "name,fqdn,mac\na,web.example.com," + mac1, `name: a, hostname: web.example.com`},
		{"an address that ends in 0", "name,mac,ip\na," + mac1 + ",10.0.1.0", `/23 is a guess\n +- cidr: 10.0.0.0/23`},
		{"a gateway beyond the /24", "name,mac,ip,gw\na," + mac1 + ",10.0.3.9,10.0.0.1", `cidr: 10.0.0.0/22`},
		{
			"a prefix from another row",
			"name,mac,ip\na," + mac1 + ",10.0.3.9\nb," + mac2 + ",10.0.0.9/16",
			`subnets:\n +- cidr: 10.0.0.0/16\n[^-]*\nos:`,
		},
		{"a padded address", "name,mac,ip\na," + mac1 + ",192.000.002.010", `address: 192.0.2.10}`},
		{"machines in the pods' range", "name,mac,ip,role\na," + mac1 + ",10.244.0.9,cp", `podCIDR: 100.64.0.0/16`},
		{
			"a gateway of its own",
			"name,mac,ip,gw\na," + mac1 + ",192.0.2.9,192.0.2.1\nb," + mac2 + ",192.0.2.8,192.0.2.2",
			`boot: {gateway: 192.0.2.2`,
		},
		{"a chassis's serial", "name,mac,serial\na," + mac1 + ",ABC", `, serial: ABC}`},
		{"a disk's size", "name,mac,disk\na," + mac1 + ",480GB", `macs: [^\n]*\n--- not carried over\nin:2: disk: `},
		{"a disk", "name,mac,disk,disk serial\na," + mac1 + ",SDB,007", `disk: {serial: "007", path: /dev/sdb}`},
		{"taints", "name,mac,taints\na," + mac1 + ",gpu=true:NoSchedule", `{key: gpu, value: "true", effect: NoSchedule}`},
		{
			"a switch and a footer",
			"name,mac,role\nsw," + mac2 + ",Access Switch\na," + mac1 + ",\n2 devices",
			`machines:\n  - {name: a,(?s).*in:2: sw is skipped: its role.*in:4: 2 devices is skipped`,
		},
		{
			"a hosts file",
			"# MAC addresses\na," + mac1 + ",192.0.2.9,12h\n01-" + mac2 + ",a",
			`macs: \["` + mac1 + `", "` + mac2 + `"\], address: 192.0.2.9`,
		},
		{"proxy DHCP", "dhcp-range=192.0.2.0,proxy\ndhcp-host=" + mac1, `network:\n  dhcp: proxy(?s).*cidr: 192.0.2.0/24`},
		{
			"an option for some hosts",
			"dhcp-host=" + mac1 + ",192.0.2.9\ndhcp-option=tag:red,3,192.0.2.1",
			`gateway:\n(?s).*in:2: dhcp-option: the option is for a tag`,
		},
		{"an old Kubernetes", sample(t, "furyctl.yaml", "1.35.5", "1.29.1"), `version: 1.35.12(?s).*spec.kubernetes.version: 1.29 cannot`},
		{"an API by its address", furyctl(api, "192.0.2.10:8443"), `endpoint: 192.0.2.10:8443\n  podCIDR`},
		{
			"an API on another port", furyctl(api, "api.example.com:8443"), `endpoint: api.example.com:8443\n  balancer:\n    address: 192.0.2.10\n`,
		},
		{
			"an API by a member's name",
			furyctl(api, "lb2.example.com:6443"),
			`endpoint: lb2.example.com:6443\n  balancer:\n    address: 192.0.2.32\n`,
		},
		{"an API that passes the balancers by", furyctl(api, "cp1.example.com:6443"), `endpoint: cp1.example.com:6443\n  podCIDR`},
		{"an API that only DNS knows", furyctl(keepalived, noKeepalived), `your DNS knows.*\n  endpoint: api.example.com:6443\n  podCIDR`},
		{"someone else's balancer", furyctl(keepalived, noKeepalived, api, "192.0.2.9:6443"), `balancer:\n    external: true\n`},
		{"an API from the environment", furyctl(api, `"{env://API}"`), `"{env://API}"\n  endpoint:\n  balancer:\n    address: 192.0.2.10\n`},
		{
			"an owner that is never made",
			furyctl("mode: 420", "user: {name: app}\n              group: {name: core}"),
			`(?s)give "/etc/motd" to the user "app".*group:\s+name: core`,
		},
		{
			"a group's kubelet",
			furyctl("        labels:", "        kubeletConfiguration: {maxPods: 50}\n        labels:"),
			`big-disks:\n    kubelet:\n      maxPods: 50\n`,
		},
		{
			"the control plane's kubelet",
			furyctl("taints: []", "kubeletConfiguration: {maxPods: 30}"),
			`control-plane:\n    kubelet:\n      maxPods: 30\n(?s).*groups: \[control-plane\b`,
		},
		{"no kube-proxy", furyctl("type: nftables", "type: none"), `proxyMode: none`},
		{
			"suites that HTTP/2 cannot use",
			furyctl("RSA_WITH_AES_128_GCM_SHA256", "RSA_WITH_AES_256_GCM_SHA384"),
			`'id:'\n  proxyMode(?s).*tlsCipherSuites: the API server does not start`,
		},
		{"the system's authorities", furyctl("/etc/ssl/id.pem", "/etc/ssl/certs/ca-certificates.crt"), `clientID: edge\n    usernameClaim`},
		{"a password from the environment", furyctl("swordfish", `"{env://PULL}"`), `:5000:\n.*"{env://PULL}"\n +password:\n +insecure`},
		{"the balancers' registries", furyctl("      keepalived:", "      containerd: {registryConfigs: [{registry: quay.io, "+
			"insecureSkipVerify: true}]}\n      keepalived:"),
			`load-balancer:\n    containerd:\n      registries:\n        quay.io:\n(?s).*groups: \[load-balancer\b`},
		{
			"HAProxy's configuration",
			furyctl("      keepalived:", "      haproxy: {configuration: global}\n      keepalived:"),
			`address: 192.0.2.10\n  podCIDR(?s).*haproxy.configuration: this replaces`,
		},
		{"the usual taint", sample(t, "furyctl.yaml", "      taints: []\n", ""), `roles: \[control-plane\]`},
		{
			"a proxy from the environment",
			sample(t, "furyctl.yaml", "http://proxy.example.com:3128", `"{env://PROXY}"`),
			`"{env://PROXY}"\n  http:\n`,
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			imported := mustLoad(t, tc.source)
			if got := transcript(imported); !imported.Valid || !regexp.MustCompile(tc.want).MatchString(got) {
				t.Errorf("valid is %v, with:\n%s\nwant %s", imported.Valid, got, tc.want)
			}
		})
	}
}

func TestNoNoteHasARegistrysPassword(t *testing.T) {
	for name, edits := range map[string][]string{
		"a whole login":          nil,
		"half a login":           {"username: puller", "username:"},
		"a user from elsewhere":  {"puller", `"{env://USER}"`},
		"a login in the name":    {"registry: docker.io", "registry: https://ops:swordfish@docker.io/v2"},
		"a registry named twice": {"registry.example.com:5000", "docker.io"},
	} {
		imported := mustLoad(t, sample(t, "furyctl.yaml", edits...))
		if notes := fmt.Sprint(imported.Dropped, imported.ToDo); !imported.Valid || strings.Contains(notes, "swordfish") {
			t.Errorf("%s: valid is %v, with:\n%s", name, imported.Valid, transcript(imported))
		}
	}
}

func TestASourceThatHoldsTooLittleIsMarked(t *testing.T) {
	for source, want := range map[string]string{
		"Name,Role,IP Address\na,Server,192.0.2.9/24": "machine a: macs: add the MAC",
		"name,mac,role\na,52:54:00:00:00:01,master":   "machine a: address: add an address",

		sample(t, "furyctl.yaml", "client_id: edge", `client_id: "{env://ID}"`): "kubernetes.oidc.clientID: fill in",
	} {
		if imported := mustLoad(t, source); imported.Valid || !strings.Contains(transcript(imported), want) {
			t.Errorf("valid is %v, with:\n%s\nwant %s", imported.Valid, transcript(imported), want)
		}
	}
}

func TestRefusals(t *testing.T) {
	const head, good = "name,mac,ip\n", "a,52:54:00:00:00:01,192.0.2.1\n"
	furyctl := func(edits ...string) string { return sample(t, "furyctl.yaml", edits...) }
	// Each pattern must match the whole error, so that one fault makes one problem.
	for _, tc := range []struct{ source, want string }{
		{" \n", `in: is empty`},
		{"PK\x03\x04", `in: .*save the sheet as CSV`},
		{"a\x00b and more text", `in: is not text.*`},
		{"m\x00a\x00c\x00\n\x00", `in: is not text.*`}, // UTF-16 needs its byte-order mark.
		{"Dear colleague,\nhello", `in:1: has no header row .*"Dear colleague".*`},
		{"Nimi;Tila;Osoite\na;b;c", `in:1: has no header row .*\["Nimi" "Tila" "Osoite"\].*`},
		{`{"id": "n1", "selector": {"mac": "52:54:00:00:00:01"}}`, `in:1: is YAML or JSON with no kind.*`},
		{"// v6\n{\"Dhcp6\": {}}", `in:2: has no Dhcp4.*`},
		{"kind: Deployment", `in: lists no machine.*\nin:1: warning: the kind "Deployment" is not read.*`},
		{"kind: Secret\nstringData: {password: *hunter2}", `in:1: invalid YAML.*`},
		{"host a {\nhardware ethernet 52:54:00:00:00:01;", `in:1: host: no } closes.*`},
		{"name,mac,bmc,bmc user,password\na,52:54:00:00:00:01,192.0.2.1,hunter2", `in:2: has 4 cells.*do not fit.*`},
		{head, `in: lists no machine.*`},
		{head + "a,5.254E+11,192.0.2.1", `in:2: mac: .*spreadsheet .* number.*`},
		{"name;mac\na;5,254E+11", `in:2: mac: .*spreadsheet .* number.*`},
		{head + "a,1122334455,192.0.2.1", `in:2: mac: .*leading zeros.*`},
		{head + "a,52:54:00:00:00:01,192000002001", `in:2: ip: .*spreadsheet .* number.*`},
		{head + "a,52:54:00:00:00:01,192.0.2.010", `in:2: ip: .*octal.*`},
		{head + good + "b,52-54-00-00-00-01,192.0.2.2", `in:3: mac: .* already used by mac on line 2`},
		{head + good + "\nA,nonsense,192.0.2.1", `in:4: mac: .*\nin:4: name: .* line 2\nin:4: ip: .* line 2`},
		{head + "a,01:00:5e:00:00:01,192.0.2.1", `in:2: mac: .*multicast.*`},
		{head + good + "b,52:54:00:00:00:02,192.0.2.2,x", `in:3: has 4 cells.*`},
		{head + good + "b;52:54:00:00:00:02;192.0.2.2", `in:3: is all one cell.*`},
		{"name,mac,note\na,52:54:00:00:00:01,\"oops\nb,52:54:00:00:00:02,\"fine\"", `in:2: a quotation mark.*`},
		{"name,mac,gw,router\na,52:54:00:00:00:01,192.0.2.1,192.0.2.2", `in:2: router: differs from the column "gw".*`},
		{"name,mac,ip,mask\na,52:54:00:00:00:01,192.0.2.1/24,255.255.0.0", `in:2: mask: says /16.*`},
		{"name,mac,ip,mask\na,52:54:00:00:00:01,192.0.2.1,255.0.255.0", `in:2: mask: .*netmask.*`},
		{"name,mac,ip,gw\na,52:54:00:00:00:01,192.0.2.1/24,10.0.0.1", `in:2: gw: .*192.0.2.0/24`},
		{"name,mac,arch\na,52:54:00:00:00:01,sparc", `in:2: arch: .*`},
		{"name,mac,vlan\na,52:54:00:00:00:01,5000", `in:2: vlan: .*4094`},
		{"name,mac,disk serial\na,52:54:00:00:00:01,1.2E+15", `in:2: disk serial: .*number.*`},
		{
			"name,user,mac,password,ip\na,52:54:00:00:00:01,hunter2,192.0.2.1",
			`in:2: has 4 cells, but the header has 5, and they do not fit their columns`,
		},
		{"name,password,mac,disk\na,x,hunter2,52:54:00:00:00:01,", `in:2: has 5 cells, but the header has 4, and they do not fit their columns`},
		{"a,52:54:00:00:00:01,192.0.2.1,hunter2", `in: lists no .*\nin:1: warning: dhcp-host: has two host names or two addresses; .*header row.*`},
		{"dhcp-host=52:54:00:00:01,a\ndhcp-host=52:54:00:00:00:02,192.0.2.300", `in: lists no .*\nin:1: .*MAC.*\nin:2: .*IP.*`},
		{"apiVersion: pilotlight/v1\nkind: Rack", `in:2: kind: this is a rack file already`},
		{furyctl("Immutable", "OnPremises"), `in:2: kind: "OnPremises" cannot.*`},
		{furyctl("arch: arm64", "arc: arm64"), `in:41: spec.infrastructure.nodes\[1\].arc: .*"arch"\?`},
		{furyctl("[192.0.2.11/24]", "[192.0.2.11]"), `in:34: \S+eth0.addresses\[0\]: .*prefix length.*`},
		{furyctl("[192.0.2.32/24]", "[]"), `in:97: \S+eth0.addresses: needs at least one.*`},
		{furyctl("192.0.2.32/24", "192.0.2.31/24"), `in:97: \S+nodes\[3\]\S+: .*used by \S+nodes\[2\]\S+ on line 88`},
		{furyctl("mode: 420", `overwrite: "yes"`), `in:54: \S+files\[1\].overwrite: must be true or false.*`},
		{furyctl("maxPods: 200", `maxPods: "200"`), `in:124: \S+maxPods: .*`},
		{furyctl("/dev/sda", "/dev/../sda"), `in:30: \S+nodes\[0\].storage.installDisk: .*`},
		{furyctl("          - hostname: w1", "          - hostname: w9"), `in:115: spec.kubernetes.nodeGroups\[0\].nodes\[0\].hostname: .*`},
		{furyctl("10.244.0.0/16", "10.244.0.0.0/16"), `in:102: spec.kubernetes.networking.podCIDR: .*`},
		{furyctl("effect: NoSchedule", "effect: Never"), `in:121: spec.kubernetes.nodeGroups\[0\].taints\[0\].effect: .*`},
		{furyctl("api.example.com:6443", "api.example.com"), `in:105: spec.kubernetes.controlPlane.address: .*port.*`},
		{furyctl("api.example.com:6443", "api.example.com:70000"), `in:105: spec.kubernetes.controlPlane.address: .*65535`},
		{furyctl("ip: 192.0.2.10", "ip: 192.0.2.21"), `in:24: \S+keepalived.ip: .*`},
		{furyctl("https://a.example.com", "a.example.com"), `in:130: \S+registryConfigs\[1\].mirrorEndpoint\[0\]: must be a URL.*`},
		{furyctl("[k8s.example.com", "[k8s_api"), `in:144: \S+certSANs\[0\]: .*`},
		{furyctl("gcThreshold", "gcTreshold"), `in:147: \S+gcTreshold: .*"gcThreshold"\?`},
		{furyctl("https://id.", "http://id."), `in:151: \S+oidc.issuer_url: .*https://.*`},
		{furyctl("qps: 500", "qps: many"), `in:157: \S+eventRateLimits\[0\].qps: must be a whole number.*`},
	} {
		_, err := load(tc.source)
		if _, ok := errors.AsType[inventory.Problems](err); !ok || !regexp.MustCompile(`^`+tc.want+`$`).MatchString(err.Error()) ||
			strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%.120q gave:\n%v\nwant %s", tc.source, err, tc.want)
		}
	}
}

func TestAGivenFormatIsNotSecondGuessed(t *testing.T) {
	for format, want := range map[string]string{"csv": "no header row", "furyctl": "in:", "xml": "no format"} {
		_, err := rackfile.Import("in", strings.NewReader(sample(t, "dnsmasq.conf")), format)
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gave %v, want %q", format, err, want)
		}
	}
}

type endless struct{}

func (endless) Read(p []byte) (int, error) { return copy(p, bytes.Repeat([]byte("a"), len(p))), nil }

func TestLimits(t *testing.T) {
	sheet := func(machines int, address func(int) string) io.Reader {
		text := bytes.NewBufferString("name,mac,ip\n")
		for i := range machines {
			fmt.Fprintf(text, "m%d,52:54:00:00:%x:%x,%s\n", i, i>>8, i&255, address(i))
		}
		return text
	}
	for want, source := range map[string]io.Reader{
		"larger than 4 MiB":        endless{},
		"more than 10000 machines": sheet(10_001, func(int) string { return "" }),
		"more than 1000 subnets":   sheet(1001, func(i int) string { return fmt.Sprintf("10.%d.%d.1", i>>8, i&255) }),
	} {
		if _, err := rackfile.Import("in", source, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestThePodRangeGrowsWithTheRack(t *testing.T) {
	source := bytes.NewBufferString("name,mac,ip,role\ncp,52:54:00:01:00:00,10.1.9.9/16,cp\n")
	for i := range 256 {
		fmt.Fprintf(source, "m%d,52:54:00:00:00:%x,10.1.1.%[1]d\n", i, i)
	}
	if imported := mustLoad(t, source.String()); !imported.Valid || !bytes.Contains(imported.YAML, []byte("podCIDR: 10.244.0.0/15")) {
		t.Errorf("valid is %v, with:\n%.900s", imported.Valid, imported.YAML)
	}
}
