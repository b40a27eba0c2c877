package reconcile

import (
	"errors"
	"log/slog"
	"path/filepath"
	"strings"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/server/fleet"
)

func TestANodeWithoutAPodNetworkGetsThePackagesMessage(t *testing.T) {
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	db, err := store.Open(filepath.Join(t.TempDir(), "inventory.db"), slog.New(slog.DiscardHandler))
	must(err)
	defer db.Close()
	file, err := rackfile.Read("../../deploy/examples/single.yaml")
	must(err)
	_, err = db.Apply(file)
	must(err)
	m, loop := file.Rack.Machines[0], &Loop{Fleet: &fleet.Fleet{Store: db}}
	for _, event := range []inventory.Event{inventory.EventEnrolled, inventory.EventInstall, inventory.EventInstalled,
		inventory.EventJoin} {
		db.Note(m.Name, event, string(event))
	}

	const (
		kubelet  = "container runtime network not ready"
		creating = "component cilium: DaemonSet cilium is not ready (Available: 0/1): pod cilium-x on solo: ContainerCreating"
		crashing = "component cilium: DaemonSet cilium is not ready (Available: 0/1): pod cilium-x on solo: CrashLoopBackOff: back-off 40s"
		noChart  = "component cilium: no such chart"
	)
	networking := func(failing bool, message string) inventory.PlatformStatus {
		return inventory.PlatformStatus{Packages: []inventory.PackageStatus{
			{Name: "cozystack.metallb", Message: "waiting for cozystack.networking"},
			{Name: inventory.NetworkingPackage, Ready: message == "", Failing: failing, Message: message},
		}}
	}
	for i, step := range []struct {
		platform inventory.PlatformStatus
		kubelet  string // empty if the Node is Ready
		phase    inventory.Phase
		cause    inventory.Cause
		message  string
	}{
		{inventory.PlatformStatus{Message: fleet.PushFailed + "forbidden"}, kubelet, inventory.PhaseJoining, inventory.CausePodNetwork,
			"forbidden"},
		{networking(true, noChart), kubelet, inventory.PhaseJoining, inventory.CausePodNetwork, noChart},
		{networking(false, creating), kubelet, inventory.PhaseJoining, "", creating},
		{networking(true, crashing), kubelet, inventory.PhaseJoining, inventory.CausePodNetwork, crashing},
		{networking(false, ""), kubelet, inventory.PhaseJoining, "", kubelet},
		{networking(false, ""), "", inventory.PhaseReady, "", "Ready"},
		{networking(true, crashing), kubelet, inventory.PhaseFailed, inventory.CausePodNetwork, crashing},
		// A dead machine makes the Package unready, and not the other way round.
		{networking(true, crashing), "Kubelet stopped posting node status.", inventory.PhaseFailed, inventory.CauseUnhealthy,
			"stopped posting"},
	} {
		var notReady error
		if step.kubelet != "" {
			notReady = errors.New(step.kubelet)
		}
		loop.platform = fixedStatus{status: step.platform}
		loop.updateNodePhase(loop.Machine(m), notReady)
		state := db.State(m.Name)
		if state.Phase != step.phase || state.Obstacle.Cause != step.cause || !strings.Contains(state.Message, step.message) {
			t.Errorf("step %d: it is %s with the cause %q: %s", i, state.Phase, state.Obstacle.Cause, state.Message)
		}
	}
}
