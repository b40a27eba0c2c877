package main

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

func TestImport(t *testing.T) {
	const sheet = "name,mac,address,role,colour\ncp1,52:54:00:00:00:01,192.0.2.11,control-plane,red\n"
	for _, tc := range []struct {
		stdin, args    string
		code           int
		stdout, stderr string
	}{
		{sheet, "-", 0, `^apiVersion: pilotlight/v1\n(?s).*# TODO.*name: cp1`,
			`^Not carried over:\n  stdin:1: colour: .*\nTo fill in or check:\n  name: `},
		{sheet, "- -o json", 0, `^\{\n  "apiVersion"`, `To fill in`},
		{"name,ip\na,192.0.2.1\n", "-", 0, `{name: a, address: 192.0.2.1}`, `not valid yet`},
		{"", "../../inventory/internal/importer/testdata/dnsmasq.conf", 0, `pool: `, `dnsmasq.conf:6: `},
		{sheet + "w1,5.254E+11\nw2,zz\n", "-", 1, `^$`, `^stdin:3: mac: .*\nstdin:4: mac: .*\npilotlight: 2 problem\(s\) in the source`},
		{sheet, "- --format furyctl", 1, `^$`, `nothing was imported`},
		{sheet, "- -o xml", 1, `^$`, `use yaml or json`},
		{
			"name,role\nw1,etcd\n", "../../inventory/internal/importer/testdata/dnsmasq.conf -", 0,
			`{name: w1, macs: .*roles: \[etcd\], address: 192.0.2.110`, `dnsmasq.conf:6: `,
		},
		{"", "absent.csv", 1, `^$`, `absent.csv: no such file`},
	} {
		var stdout, stderr bytes.Buffer
		code := run(t.Context(), strings.Fields("import "+tc.args), strings.NewReader(tc.stdin), &stdout, &stderr)
		if code != tc.code || !regexp.MustCompile(tc.stdout).Match(stdout.Bytes()) || !regexp.MustCompile(tc.stderr).Match(stderr.Bytes()) {
			t.Errorf("import %s: got %d and:\n%s\n%s\nwant %d, %s and %s", tc.args, code, &stdout, &stderr, tc.code, tc.stdout, tc.stderr)
		}
	}
}

func TestImportIntoAddsMachinesAndNoPlaceholder(t *testing.T) {
	const before = `apiVersion: pilotlight/v1 # mine
kind: Rack
name: mine
os: {version: 4593.2.5}
network: {dhcp: proxy, subnets: [{cidr: 203.0.113.0/24}]}
`
	dir := t.TempDir()
	rack, sheet := filepath.Join(dir, "rack.yaml"), filepath.Join(dir, "sheet.csv")
	check(t, os.WriteFile(rack, []byte(before), 0o600))
	check(t, os.WriteFile(sheet, []byte("name,mac\nw1,52:54:00:00:00:01\n"), 0o600))
	expect(t, 0, `^Added 1 machine\(s\): w1\nWrote`, "import", sheet, "--into", rack)
	expect(t, 0, `is unchanged`, "import", sheet, "--into", rack)
	after, err := os.ReadFile(rack)
	if check(t, err); string(after) != before+"machines:\n  - {name: w1, macs: [\"52:54:00:00:00:01\"]}\n" {
		t.Errorf("the file is now:\n%s", after)
	}

	check(t, os.WriteFile(sheet, []byte("name,mac,role\nw1,52:54:00:00:00:01,\nw2,52:54:00:00:00:02,\n"), 0o600))
	expect(t, 0, `Added 1 machine\(s\): w2\n1 machine\(s\) are in the file already`, "import", sheet, "--into", rack, "--dry-run")
}
