package main

import (
	"errors"
	"fmt"
	"io"
	"strings"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/cmd/pilotlight/internal/termtest"
	"github.com/pilotlight/pilotlight/inventory"
)

func machineIn(name string, phase inventory.Phase, role inventory.Role) inventory.MachineView {
	m := inventory.MachineView{
		Machine: inventory.Machine{Name: name, Roles: []inventory.Role{role}},
		Status:  inventory.MachineStatus{Phase: phase},
	}
	if phase == inventory.PhaseJoining || phase == inventory.PhaseReady {
		m.Status.DiskBootAt = time.Now()
	}
	return m
}

// halfwayRack has what no daemon without machines can show.
func halfwayRack() (rack rackUpdate) {
	rack.Status = inventory.RackStatus{
		Name:    "demo",
		Assets:  []inventory.AssetStatus{{Name: "Flatcar", Ready: true}, {Name: "chart"}},
		Cluster: &inventory.ClusterStatus{Ready: true},
		Platform: &inventory.PlatformStatus{Deployed: true, Packages: []inventory.PackageStatus{
			{Name: "cni", Ready: true}, {Name: "dns"}, {Name: "old", Orphaned: true},
		}},
	}
	rack.Machines = []inventory.MachineView{
		machineIn("cp1", inventory.PhaseReady, inventory.ControlPlane), machineIn("w1", inventory.PhaseJoining, inventory.Worker),
		machineIn("w2", inventory.PhaseWaiting, inventory.Worker), machineIn("found", inventory.PhaseDiscovered, inventory.Worker),
	}
	rack.Machines[2].Status.Diagnosis = &inventory.Diagnosis{Next: "erase it"}
	return rack
}

func TestGoals(t *testing.T) {
	for _, tc := range []struct {
		goal           goal
		names, missing string
		stuck          int
		noPackages     bool
	}{
		{goalReady, "", "w1 w2 dns", 1, false},
		{goalReady, "", "w1 w2 platform", 1, true},
		{goalReady, "cp1", "", 0, false},
		{goalMachines, "", "w1 w2", 1, false},
		{goalInstalled, "", "w2", 1, false},
		{goalInstalled, "cp1 w1", "", 0, false},
		{goalCluster, "", "", 0, false},
		{goalAssets, "", "chart", 0, false},
	} {
		rack := halfwayRack()
		if tc.noPackages {
			rack.Status.Platform.Packages = nil
		}
		s, err := tc.goal.assess(rack, strings.Fields(tc.names))
		if missing := strings.Join(s.missing(), " "); err != nil || missing != tc.missing || len(s.stuck()) != tc.stuck {
			t.Errorf("%+v: missing %q, %d stuck, %v", tc, missing, len(s.stuck()), err)
		}
	}
	if _, err := goalReady.assess(halfwayRack(), []string{"found"}); err == nil {
		t.Error("a discovered machine can be waited for")
	}
}

func TestTheStuckTimeoutStartsAfreshWhenAMachineMovesOn(t *testing.T) {
	w := waiter{timeout: time.Hour, stuckTimeout: time.Minute}
	stuck, _ := goalReady.assess(halfwayRack(), nil)
	moving, _ := goalReady.assess(halfwayRack(), nil)
	moving.machines[2].Status.Diagnosis = nil
	for i, s := range []goalStatus{stuck, stuck, moving, stuck, stuck, stuck} {
		s.waited = time.Duration(i) * 40 * time.Second
		done, err := w.verdict(s)
		if exit, _ := errors.AsType[exitError](err); done || (exit.code == exitStuck) != (i == 5) {
			t.Errorf("look %d: %v, %v", i, done, err)
		}
	}
}

func TestSilenceIsStuckOnlyAfterTheFirmwareHasHadItsTime(t *testing.T) {
	s, _ := goalReady.assess(halfwayRack(), nil)
	s.machines[2].Status.Diagnosis.Cause = "no-dhcp"
	for waited, want := range map[time.Duration]int{firmwareTime / 2: 0, firmwareTime: 1} {
		if s.waited = waited; len(s.stuck()) != want {
			t.Errorf("after %s, %d are stuck", waited, len(s.stuck()))
		}
	}
}

func TestWaitingForAnAssetIsStuckOnlyIfADownloadFails(t *testing.T) {
	s, _ := goalReady.assess(halfwayRack(), nil)
	s.machines[2].Status.Diagnosis.Cause = inventory.CauseAssetMissing
	for _, failed := range []bool{false, true} {
		if s.rack.Assets[1].Failed = failed; (len(s.stuck()) == 1) != failed {
			t.Errorf("failed: %v, stuck: %d", failed, len(s.stuck()))
		}
	}
}

func TestLiveViewOfALargeRackKeepsWhatMatters(t *testing.T) {
	rack := halfwayRack()
	for i := range 1000 {
		m := machineIn(fmt.Sprint("n", i), inventory.PhaseInstalling, inventory.Worker)
		rack.Machines = append([]inventory.MachineView{m}, rack.Machines...)
	}
	s, _ := goalReady.assess(rack, nil)
	got := termtest.Shown(t, 80, 24, func(out io.Writer) {
		show, _ := newWaitView(out)
		show(s)
	})
	for _, want := range []string{
		"1 waiting, 1000 installing, 1 joining, 1 ready; 1 stuck", "MESSAGE\nw2 ", " more\n", "\ndns ", "w2 needs you: erase it\n",
	} {
		if !strings.Contains(got, want) || strings.Count(got, "\n") != 23 {
			t.Errorf("want 23 lines with %q:\n%s", want, got)
		}
	}
}
