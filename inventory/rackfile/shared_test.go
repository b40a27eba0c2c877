package rackfile

import (
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

// forty returns a bonded rack with one line for each machine, and each old text replaced by the new one after it.
func forty(t *testing.T, oldNew ...string) []byte {
	t.Helper()
	text := `apiVersion: pilotlight/v1
kind: Rack
name: demo
network: {subnets: [{cidr: 10.0.10.0/24}, {cidr: 10.0.11.0/24}]}
os: {version: 4593.2.5}
groups:
  r650:
    disk: {kind: ssd, size: 480GB}
    bmc: {username: root, password: hunter2}
    interfaces:
      bond0: {bond: {mode: 802.3ad}, mtu: 9000}
      storage: {vlan: {id: 20}, networks: [10.0.20.0/24, "2001:db8:20::/64"]}
      public: {vlan: {id: 30}, networks: 10.0.30.128/25, gateway: 10.0.30.254}
machines:
`
	for n := 1; n <= 40; n++ {
		text += fmt.Sprintf(`  - {name: n%d, groups: r650, macs: ["52:54:00:00:00:%02[1]x", "52:54:00:00:01:%02[1]x"], `+
			`address: 10.0.10.%[1]d, bmc: {address: "https://10.0.9.%[1]d"}}`+"\n", n)
	}
	for i := 0; i < len(oldNew); i += 2 {
		if !strings.Contains(text, oldNew[i]) {
			t.Fatalf("the rack has no %q", oldNew[i])
		}
		text = strings.ReplaceAll(text, oldNew[i], oldNew[i+1])
	}
	return []byte(text)
}

func TestABondedRackTakesOneLineForEachMachine(t *testing.T) {
	file := parse(t, string(forty(t)))
	if lines := strings.Count(string(forty(t)), "\n"); lines != 14+40 || len(file.Rack.Machines) != 40 || len(file.Warnings) > 0 {
		t.Fatalf("%d lines give %d machines, and %v", lines, len(file.Rack.Machines), file.Warnings)
	}
	for i, m := range file.Rack.Machines {
		links := inventory.ResolveLinks(file.Rack.SettingsOf(m).Interfaces, m.MACs, m.MACs[0], m.Address)
		got := fmt.Sprint(m.Disk.Kind, " ", m.BMC.Username, " ", file.BMCPassword(*m.BMC), " ", links.Primary, " ", links.VLANsOn("bond0"),
			len(links.ByName["bond0"].Bond.Members), links.ByName["storage"].Addresses, links.ByName["public"].Addresses)
		want := fmt.Sprintf("ssd root hunter2 bond0 [public storage] 2 [10.0.20.%d/24 2001:db8:20::%[1]x/64] [10.0.30.%d/25]", i+1, i+129)
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAFaultInAGroupIsGivenOnce(t *testing.T) {
	for want, edit := range map[string][]string{
		"r650.disk.serial: belongs to one machine":      {"kind: ssd", "serial: S123456"},
		"r650.disk.wwn: belongs to one machine":         {"kind: ssd", "wwn: 0x5000"},
		"r650.bmc.address: belongs to one machine":      {"username: root", "username: root, address: 'https://bmc'"},
		"r650.bmc.fingerprint: belongs to one machine":  {"username: root", "username: root, fingerprint: ab"},
		`r650.disk.kind: "flash" must be`:               {"kind: ssd", "kind: flash"},
		"r650.bmc.username: is required":                {"username: root, ", ""},
		"r650.bmc.username: must not hold a colon":      {"root", "'a:b'"},
		"r650.bmc.username: is longer":                  {"root", "administrator-of-all", "https:", "ipmi:"},
		"r650.bmc.password: is longer than the 20":      {"hunter2", "hunter2hunter2hunter2", "https:", "ipmi:"},
		"r650.bmc: has an unknown field":                {"hunter2", "a,hunter2"},
		"r650.bmc.passwordEnv: names a variable":        {"password: hunter2", "passwordEnv: NOT_SET"},
		"r650.bmc.caFile: cannot be read":               {"root", "root, caFile: none.pem"},
		`"r650" is not under groups`:                    {"r650:", "r65:"},
		"r650.interfaces.bond0.bond.mode: is required":  {"mode: 802.3ad", ""},
		"r650.interfaces.storage.vlan.id: is required":  {"id: 20", "", "bmc: {address", "interfaces: {storage: {dns: 10.0.20.250}}, bmc: {address"},
		"r650.interfaces.bond1.bond.members":            {"      storage:", "      bond1: {bond: {mode: balance-rr}}\n      storage:"},
		"number 15, which does not fit in 10.0.20.0/28": {"10.0.20.0/24", "10.0.20.0/28"},
		"has host bits set":                             {"10.0.20.0/24", "10.0.20.1/24"},
		"overlaps one of network.subnets":               {"10.0.20.0/24", "10.0.0.0/16"},
		"10.0.30.129 is already used by":                {"10.0.20.0/24", "10.0.30.128/25"},
		"10.0.30.140 is the address of n12 itself":      {"10.0.30.254", "10.0.30.140"},
		"n2 has no address":                             {"address: 10.0.10.2,", "", "11.0/24}", "11.0/24, pool: 10.0.11.5-10.0.11.9}", "      public", "      #"},
		"10.0.20.1/24 would go to n2 and to another":    {"10.0.10.2,", "10.0.11.1,", "      public", "      #"},
		"r650.boot: the consoles":                       {"    disk:", "    boot: {kernelArguments: [" + strings.Repeat("a=b, ", 900) + "]}\n    disk:"},
	} {
		_, err := RulesWith(nil).Parse("rack.yaml", forty(t, edit...))
		if err == nil || problemsOf(t, err).Errors() != 1 || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), bmcSecret) {
			t.Errorf("got %.600v, want only %q", err, want)
		}
	}
	_, err := Parse(forty(t, "10.0.20.0/24", "10.0.20.0/28"))
	wantError(t, err, "(likewise for 25 more machine(s))")
}

func certificate() string {
	server := httptest.NewTLSServer(nil)
	server.Close()
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
}

func TestWhatAMachineSaysItself(t *testing.T) {
	file := parse(t, string(forty(t, "root,", fmt.Sprintf("root, ca: %q,", certificate()),
		"name: n1,", "name: n1, disk: {kind: nvme}, interfaces: {storage: {addresses: 10.0.20.200/24}},",
		`9.2"`, `9.2", username: other`, `9.3"`, `9.3", password: own`, `9.4"`, `9.4", fingerprint: `+strings.Repeat("ab", 32),
		"https://10.0.9.5", "ipmi://10.0.9.5", `, bmc: {address: "https://10.0.9.6"}`, "",
		"n7, groups: r650", "n7, groups: []", "groups:\n", "disk: {path: /dev/sda}\nbmc: {username: top, password: ofRack}\ngroups:\n")))
	sent := parse(t, asJSON(t, file.WithPasswords()))
	for _, f := range []*inventory.RackFile{file, sent} {
		m := f.Rack.Machines
		if m[0].Disk != (inventory.DiskSelector{Kind: inventory.NVMe}) || m[1].Disk.Path != "" || m[6].Disk.Path != "/dev/sda" || m[5].BMC != nil {
			t.Errorf("got %s", asJSON(t, m[:7]))
		}
		if got := fmt.Sprint(f.Rack.SettingsOf(m[0]).Interfaces["storage"].Addresses); got != "[10.0.20.200/24 2001:db8:20::1/64]" {
			t.Errorf("got %s", got)
		}
		for i, want := range map[int]string{
			0: "root hunter2 true", 1: "other  true", 2: "root own true", 3: "root hunter2 false", 4: "root hunter2 false", 6: "top ofRack false",
		} {
			if got := fmt.Sprintf("%s %s %t", m[i].BMC.Username, f.BMCPassword(*m[i].BMC), m[i].BMC.CA != ""); got != want {
				t.Errorf("%s: got %q, want %q", m[i].Name, got, want)
			}
		}
	}
	if got := asJSON(t, file.Rack); got != asJSON(t, sent.Rack) || strings.Contains(got, bmcSecret) || strings.Contains(got, "ofRack") {
		t.Errorf("the rack holds a password, or changes on its way to the daemon: %s", got)
	}
}

func TestAProxysPasswordAndOIDCsCAFromElsewhere(t *testing.T) {
	const password = "p@ss:w/rd $%#"
	t.Setenv("PROXY_PASSWORD", password)
	dir := t.TempDir()
	must(t, os.WriteFile(filepath.Join(dir, "ca.pem"), []byte(certificate()), 0o600))
	read := func(proxy string) (*inventory.RackFile, error) {
		return RulesWith(nil).Parse(filepath.Join(dir, "rack.yaml"), []byte(example(t, "os:", "proxy: {"+proxy+"}\nos:",
			"\nkubernetes:\n", "\nkubernetes:\n  oidc: {issuerURL: 'https://id.example.com', clientID: k8s, caFile: ca.pem}\n")))
	}
	file, err := read("http: 'http://alice@proxy:3128', https: 'http://open:3128', passwordEnv: PROXY_PASSWORD")
	must(t, err)
	rack := parse(t, asJSON(t, file.WithPasswords())).Rack
	u, err := url.Parse(rack.Proxy.HTTP)
	must(t, err)
	if got, _ := u.User.Password(); got != password || rack.Proxy.HTTPS != "http://open:3128" ||
		rack.WithoutPasswords().Proxy.HTTP != "http://alice:xxxxx@proxy:3128" || rack.Kubernetes.OIDC.CA+"\n" != certificate() {
		t.Errorf("got %+v and %+v", rack.Proxy, rack.Kubernetes.OIDC)
	}
	_, err = read("http: 'http://proxy:3128', passwordEnv: PROXY_PASSWORD")
	wantError(t, err, "needs a user name")
	_, err = read("http: 'http://alice:a@proxy:3128', passwordEnv: PROXY_PASSWORD")
	wantError(t, err, "keep one")
	_, err = Parse(forty(t, "os:", "proxy: {http: 'http://alice@proxy', passwordEnv: PROXY_PASSWORD}\nos:"))
	wantError(t, err, "the daemon reads no file or variable")
}

func TestAPlaceholderForAPassword(t *testing.T) {
	for password, want := range map[string]string{
		"${X}": "error", "${X:-a}": "error", "$BMC_PASSWORD": "error", "{{ x }}": "error", "{env://X}": "error", "$(cat pw)": "error",
		"$X": "warning", "$UPER123": "warning", "pa$$word": "", "$ecret1": "", "a${b}": "", "$2y$10$abc": "",
	} {
		places := [][]string{
			{"hunter2", "'" + password + "'"}, {"os:", "containerd: {registries: {quay.io: {username: a, password: '" + password + "'}}}\nos:"},
		}
		if want != "" {
			places = append(places, []string{"os:", "proxy: {http: 'http://a:" + password + "@proxy'}\nos:"})
		}
		for _, edit := range places {
			_, problems := RulesWith(nil).ParseUncapped("rack.yaml", forty(t, edit...))
			got := ""
			if len(problems) > 0 {
				got = map[bool]string{true: "warning", false: "error"}[problems[0].Warning]
			}
			if got != want || want != "" && !strings.Contains(problems.Error(), "use passwordEnv") {
				t.Errorf("%s: got %v, want %q", edit[1], problems, want)
			}
		}
	}

	t.Setenv("ODD", "${X}")
	file, err := Parse([]byte(asJSON(t, parse(t, string(forty(t, "password: hunter2", "passwordEnv: ODD"))).WithPasswords())))
	must(t, err)
	if got := file.BMCPassword(*file.Rack.Machines[0].BMC); got != "${X}" {
		t.Errorf("a real password of that form reaches the daemon as %q", got)
	}
}

func TestReadingWithoutTheSecrets(t *testing.T) {
	missing := []string{"password: hunter2", "passwordEnv: NOT_SET", "os:",
		"proxy: {http: 'http://a@proxy', passwordFile: none}\ncontainerd: {registries: {quay.io: {username: a, passwordEnv: NOT_SET}}}\nos:"}
	rules := RulesWith(nil)
	if _, err := rules.Parse("rack.yaml", forty(t, missing...)); problemsOf(t, err).Errors() != 3 {
		t.Errorf("got %v, want three errors", err)
	}
	rules.SecretsOptional = true
	file, err := rules.Parse("rack.yaml", forty(t, missing...))
	must(t, err)
	if len(file.Warnings) != 1 || !strings.Contains(file.Warnings.Error(), "3 password(s)") {
		t.Errorf("got %v", file.Warnings)
	}
	for want, edit := range map[string][]string{
		"needs a username": {"username: a, ", ""}, "without a $": {"NOT_SET", "$NOT_SET"}, "not a regular file": {"File: none", "File: ."},
		"caFile: cannot be read": {"root", "root, caFile: none"}, "keep one": {"root", "root, password: a"}, "needs a user name": {"a@", ""},
	} {
		_, err := rules.Parse("rack.yaml", forty(t, append(missing, edit...)...))
		wantError(t, err, want)
	}
}
