package main

import (
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestExplainNamesAPodNetworkThatIsNotReady(t *testing.T) {
	const message = "pod cilium-x on cp1: container cilium-agent runs but is not ready"
	rack := func(ready bool) inventory.RackStatus {
		return inventory.RackStatus{Platform: &inventory.PlatformStatus{Packages: []inventory.PackageStatus{
			{Name: "cozystack.metallb", Message: "not its business"},
			{Name: inventory.NetworkingPackage, Ready: ready, Message: message},
		}}}
	}
	for _, tc := range []struct {
		role  inventory.Role
		phase inventory.Phase
		rack  inventory.RackStatus
		named bool
	}{
		{inventory.ControlPlane, inventory.PhaseJoining, rack(false), true},
		// A Node stays Ready while the CNI's config is on its disk.
		{inventory.Worker, inventory.PhaseReady, rack(false), true},
		{inventory.Worker, inventory.PhaseReady, rack(true), false},
		{inventory.Worker, inventory.PhaseInstalling, rack(false), false},
		{inventory.Etcd, inventory.PhaseReady, rack(false), false},
		{inventory.Worker, inventory.PhaseReady, inventory.RackStatus{}, false},
	} {
		m := inventory.MachineView{
			Machine: inventory.Machine{Roles: []inventory.Role{tc.role}},
			Status:  inventory.MachineStatus{Phase: tc.phase},
		}
		if got := podNetworkNotice(m, tc.rack); strings.Contains(got, message) != tc.named || !tc.named && got != "" {
			t.Errorf("%s, %s: got %q", tc.role, tc.phase, got)
		}
	}
}
