package server

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// expectImport checks that a source imports and validates or, given a path, is refused there alone.
func expectImport(t *testing.T, source []byte, path string) inventory.Problem {
	t.Helper()
	imported, err := rackfile.Import("furyctl.yaml", bytes.NewReader(source), "", RackChecks...)
	if path != "" {
		problems, _ := errors.AsType[inventory.Problems](err)
		if len(problems) != 1 || problems[0].Path != path || problems[0].Line == 0 {
			t.Fatalf("got:\n%v\nwant one problem, with a line, at %s", err, path)
		}
		return problems[0]
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, text := range [][]byte{imported.YAML, imported.JSON} {
		rack := filepath.Join(t.TempDir(), "rack")
		if err := os.WriteFile(rack, text, 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := ReadRackFile(rack); err != nil {
			t.Errorf("%v\nin:\n%s", err, text)
		}
	}
	return inventory.Problem{}
}

func TestImportPointsButanesProblemsAtTheSource(t *testing.T) {
	source, err := os.ReadFile("../inventory/internal/importer/testdata/furyctl.yaml")
	if err != nil {
		t.Fatal(err)
	}
	expectImport(t, source, "")

	// The file before /etc/motd is left out of the snippet, which must not shift the blame.
	for _, tc := range []struct {
		old, new, path string
		line           int
	}{
		{"mode: 420", `mode: "0644"`, "storage.files[1].mode", 54},
		{"mode: 420", "mood: 420", "storage.files[1].mood", 54},
		{"path: /etc/motd", "overwrite: true", "storage.files[1].path", 53},
		{"name: hello.service", "name: hello", "systemd.units[0].name", 59},
		{"[hugepages=64]", "hugepages=64", "kernelArguments.shouldExist", 43},
	} {
		t.Run(tc.new, func(t *testing.T) {
			edited := bytes.Replace(source, []byte(tc.old), []byte(tc.new), 1)
			if p := expectImport(t, edited, "spec.infrastructure.nodes[1]."+tc.path); p.Line != tc.line {
				t.Errorf("got %v, want line %d", p, tc.line)
			}
		})
	}
}

func TestImportOfFuryctlsOwnFixtures(t *testing.T) {
	corpus := os.Getenv("PILOTLIGHT_CORPUS")
	fixtures, _ := filepath.Glob(filepath.Join(corpus, "immutable", "*.yaml"))
	if corpus == "" || len(fixtures) == 0 {
		t.Skip("PILOTLIGHT_CORPUS does not name a folder with immutable/")
	}
	const node = "spec.infrastructure.nodes[0]."
	const directory, disk = node + "storage.directories[0].", node + "storage.disks[0]."
	refusedAt := map[string]string{
		"003": node + "network",
		"004": node + "macAddress",
		"005": node + "network.ethernets.eth0.addresses",
		"012": "spec.infrastructure.nodes",
		"027": node + "network.ethernets.eth0.addresses[0]",
		"042": "spec.kubernetes.controlPlane.address",
		"043": "spec.kubernetes.networking.podCIDR",
		"103": directory + "path",
		"104": directory + "path",
		"105": directory + "unknownField",
		"106": directory + "mode",
		"107": directory + "overwrite",
		"108": directory + "user.gid",
		"109": node + "storage.directories",
		"110": directory + "group.id",
		"113": node + "kernelArguments.shouldExist",
		"114": node + "kernelArguments.unknownKey",
		"116": node + "storage.disk",
		"117": disk + "partitions[0].filesystem",
		"118": disk + "partitions[0].sizeMib",
		"119": node + "storage.filesystems[0].format",
		"120": disk + "device",
		"125": node + "storage.installDisk",
		"126": node + "storage.installDisk",
		"127": node + "storage.installDisk",
		"128": node + "storage.installDisk",

		// These import. The appliance needs no SSH login,
		"011": "",
		// and makes the cluster's keys itself, so it needs no pkiPath.
		"121": "",
		"122": "",
	}
	for _, fixture := range fixtures {
		t.Run(filepath.Base(fixture), func(t *testing.T) {
			source, err := os.ReadFile(fixture)
			if err != nil {
				t.Fatal(err)
			}
			number, invalid := strings.CutSuffix(filepath.Base(fixture), "-no.yaml")
			path, known := refusedAt[number]
			if invalid && !known {
				t.Fatal("the table does not say where this one is refused")
			}
			expectImport(t, source, path)
		})
	}
}
