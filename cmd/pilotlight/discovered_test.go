package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestAMachineGetsTimeToHearItsSwitch(t *testing.T) {
	path := filepath.Join(t.TempDir(), "rack.yaml")
	text, err := os.ReadFile("testdata/racks/flatcar.yaml")
	if err != nil || os.WriteFile(path, text, 0o600) != nil {
		t.Fatal("cannot write the rack file")
	}
	since := func(name string, age time.Duration) inventory.MachineView {
		m := inventory.Machine{Name: name, MACs: []inventory.MAC{{2, name[0]}}}
		return inventory.MachineView{Machine: m, Status: inventory.MachineStatus{Since: time.Now().Add(-age)}}
	}
	var out strings.Builder
	cmd := discoveredCommand()
	cmd.SetOut(&out)
	err = mergeDiscovered(cmd, path, []inventory.MachineView{since("young", -time.Hour), since("old", time.Hour)}, true)
	if err != nil || !strings.Contains(out.String(), "Left out young") || !strings.Contains(out.String(), "Added 1 machine(s): old") {
		t.Errorf("got %v, after\n%s", err, &out)
	}
}
