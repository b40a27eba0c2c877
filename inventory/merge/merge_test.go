package merge_test

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/pilotlight/pilotlight/inventory/merge"
)

const head = `apiVersion: pilotlight/v1
kind: Rack
name: lab
os: {version: 4593.2.5}
network:
  subnets:
    - {cidr: 192.0.2.0/24, pool: 192.0.2.100-192.0.2.199}
`

// macs spells M1 to M9 out.
var macs = strings.NewReplacer("M1", `"52:54:00:00:00:01"`, "M2", `"52:54:00:00:00:02"`, "M3", `"52:54:00:00:00:03"`)

func into(file, found string, options merge.Options) (*merge.Result, error) {
	return merge.Into("rack.yaml", []byte(head+macs.Replace(file)), []byte(macs.Replace(found)), options)
}

func TestText(t *testing.T) {
	const w1, w1Line = "machines:\n- {name: w1, macs: [M1]} # new\n", "  - {name: w1, macs: [M1]} # new\n"
	overwrite := merge.Options{Overwrite: true, Inventory: true}
	for name, c := range map[string]struct {
		file, found, want string
		options           merge.Options
	}{
		"absent":        {found: w1, want: "machines:\n" + w1Line},
		"commented out": {file: "\n# machines:\n#   - name: cp1\n", found: w1, want: "\n# machines:\n#   - name: cp1\nmachines:\n" + w1Line},
		"null":          {file: "machines: # none\ndiscovery: true\n", found: w1, want: "machines: # none\n" + w1Line + "discovery: true\n"},
		"empty list":    {file: "machines: []  # none\n", found: w1, want: "machines:  # none\n" + w1Line},
		"end marker":    {file: "...\n", found: w1, want: "machines:\n" + w1Line + "...\n"},
		"no last newline": {
			file: "machines:", found: w1, want: "machines:\n" + strings.TrimSuffix(w1Line, "\n"),
		},
		"flow list": {
			file: "machines: [{name: a, macs: M2}]\n", found: w1, want: "machines: [{name: a, macs: M2}, {name: w1, macs: [M1]}]\n",
		},
		"comments of a new machine": {
			file: "machines:\n- {name: a, macs: M2}\n", found: "machines:\n  # above\n  - name: w1 # beside\n    macs: [M1]\n    # below\n",
			want: "machines:\n- {name: a, macs: M2}\n# above\n- name: w1 # beside\n  macs: [M1]\n  # below\n",
		},
		"filled by BMC": {
			file:  "machines:\n  - name: a # é\n    macs: []\n    bmc: {address: 'ipmi://192.0.2.9', username: é, passwordEnv: UNSET}\n\n# end\n",
			found: "machines: [{name: n1, macs: [M1], serial: ABC123, bmc: {address: 'https://192.0.2.9', password: x, fingerprint: ab}}]",
			want: "machines:\n  - name: a # é\n    macs: [M1]\n    bmc: {address: 'ipmi://192.0.2.9', username: é, passwordEnv: UNSET}\n" +
				"    serial: ABC123\n\n# end\n",
		},
		"a pattern changes nothing": {
			file: "machines:\n- {name: a, macs: [52-54-00-00-00-01]}\n", options: merge.Options{Overwrite: true},
			found: "machines: [{name: n1, macs: [M1], roles: [etcd], address: 192.0.2.5}]",
			want:  "machines:\n- {name: a, macs: [52-54-00-00-00-01]}\n",
		},
		"overwritten": {
			file: "machines:\n- name: a\n  address: 192.0.2.4 # mine\n  macs:\n  - M1\n", options: overwrite,
			found: "machines: [{name: b, macs: [M1, M2], address: 192.0.2.5}]",
			want:  "machines:\n- name: a\n  address: 192.0.2.5 # mine\n  macs: [M1, M2]\n",
		},
		"an anchor in use": {
			file: "machines:\n- &a {name: a, macs: [M1]}\n- {<<: *a, name: b, macs: [M2]}\n", options: overwrite,
			found: "machines: [{name: a, serial: AAA}, {name: b, serial: BBB}]",
			want:  "machines:\n- &a {name: a, macs: [M1]}\n- {<<: *a, name: b, macs: [M2], serial: BBB}\n",
		},
		"what a group says": {
			file:  "groups: {g: {labels: {x: a}}}\nmachines:\n- {name: a, macs: M1, groups: g}\n",
			found: "machines: [{macs: M1, labels: {x: b, z: c}}]",
			want:  "groups: {g: {labels: {x: a}}}\nmachines:\n- {name: a, macs: M1, groups: g, labels: {z: c}}\n",
		},
		"a group's disk and login": {
			file:  "groups: {g: {disk: {kind: nvme}, bmc: {username: u, passwordEnv: UNSET}}}\nmachines:\n- {name: a, macs: M1, groups: g}\n",
			found: "machines: [{macs: M1, disk: {serial: D1}, bmc: {address: 'ipmi://192.0.2.9', username: u, passwordFile: f}}]",
			want: "groups: {g: {disk: {kind: nvme}, bmc: {username: u, passwordEnv: UNSET}}}\nmachines:\n" +
				"- {name: a, macs: M1, groups: g, bmc: {address: 'ipmi://192.0.2.9'}}\n",
		},
		"the group of a login": {
			file: "groups:\n  g: {}\nmachines:\n- {name: a, macs: M1, groups: g}\n", options: merge.Options{Inventory: true},
			found: "groups: {login: {bmc: {username: u}}}\nmachines: [{macs: M1, groups: [login], bmc: {address: 'ipmi://192.0.2.9'}}]",
			want: "groups:\n  g: {}\n  login: {bmc: {username: u}}\nmachines:\n" +
				"- {name: a, macs: M1, groups: [login, g], bmc: {address: 'ipmi://192.0.2.9'}}\n",
		},
		"sections": {
			file: "groups:\n  g: {labels: {x: a}}\n",
			found: "name: other\nnetwork: {dhcp: none, subnets: [{cidr: 192.0.2.0/25}, {cidr: 198.51.100.0/24, pool: 198.51.100.5-198.51.100.9}]}\n" +
				"groups: {g: {arch: arm64}, h: {}}",
			want: "    - {cidr: 198.51.100.0/24, pool: 198.51.100.5-198.51.100.9}\ngroups:\n  g: {labels: {x: a}}\n  h: {}\n",
		},
	} {
		t.Run(name, func(t *testing.T) {
			result, err := into(c.file, c.found, c.options)
			if err != nil {
				t.Fatal(err)
			}
			if got := strings.TrimPrefix(string(result.Text), head); got != macs.Replace(c.want) {
				t.Errorf("got\n%s\nwant\n%s", got, macs.Replace(c.want))
			}
		})
	}
}

func TestUTF16StaysUTF16(t *testing.T) {
	encode := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String
	before, _ := encode(head + "# é\n")
	want, _ := encode(head + "# é\ndiscovery: true\n")
	if result, err := merge.Into("", []byte(before), []byte("discovery: true"), merge.Options{}); err != nil || string(result.Text) != want {
		t.Errorf("got %+v and %v", result, err)
	}
}

func TestTheReport(t *testing.T) {
	result, err := into(`machines:
- {name: a, macs: [M1], address: 192.0.2.4, bmc: {address: "https://192.0.2.9", username: u, password: ours}}
- {name: gone, macs: [M2]}
`, `machines:
- {name: a, address: 192.0.2.5, bmc: {address: "HTTPS://192.0.2.9:443/", password: theirs}}
- {name: c, macs: [M3], bmc: {address: "ipmi://192.0.2.8", passwordFile: not-on-this-host}}
`, merge.Options{Inventory: true})
	if err != nil {
		t.Fatal(err)
	}
	const want = "[c] [gone] [{a address 192.0.2.4 192.0.2.5 false } {a bmc.password a password another false }] " +
		"rack.yaml:11: machine c: bmc.username: is required"
	if got := fmt.Sprint(result.Added, result.Missing, result.Differences, result.Gaps); !strings.HasPrefix(got, want) {
		t.Errorf("got %s", got)
	}
}

func TestRefusals(t *testing.T) {
	const file = `machines:
- {name: a, macs: [M1], serial: AAA, address: 192.0.2.5, bmc: {address: "https://192.0.2.9", username: u}}
- {name: b, macs: [M2], serial: BBB}
`
	for found, want := range map[string]string{
		"{name: x, macs: [M1, M2]}":                                 "matches both a and b by MAC",
		"{name: x, macs: [M1], serial: bbb}":                        "has the MAC of a, but the serial of b",
		"{name: x, macs: [M1]}, {name: z, serial: AAA}":             "x and z both match a",
		"{name: a, macs: [M3]}":                                     "has the name of a in the file, but another MAC",
		"{name: x, macs: [M3], bmc: {address: 'ipmi://192.0.2.9'}}": "has the BMC address of a in the file, but another MAC",
		"{name: x, macs: [M3], address: 192.0.2.5}":                 "already used by machine a",
		"{name: x, macs: [M3], colour: red}":                        "unknown field",
	} {
		if _, err := into(file, "machines: ["+found+"]", merge.Options{}); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", found, err, want)
		}
	}
}
