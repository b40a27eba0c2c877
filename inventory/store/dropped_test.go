package store

import (
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/internal/boltfile"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Format 1 kept only the state of a dropped machine, and let another be installed on its address.
func TestAMachineThatFormat1DroppedComesIntoView(t *testing.T) {
	f := newFixture(t)
	f.installAll()
	on := *f.State("w1").Installation
	on.BootMAC = inventory.MAC{2, 0, 0, 0, 0, 9}
	must(t, f.Amend("old", func(s *lifecycle.State) error {
		*s = lifecycle.State{Phase: inventory.PhaseReady, InstalledAt: f.clock, BootMAC: on.BootMAC, Installation: &on}
		return nil
	}))
	must(t, f.update(func(tx *bolt.Tx) error { return boltfile.Delete(tx, boltfile.Meta, droppedKey) }))

	f.restart()
	if m, known := f.View("old"); !known || !m.Status.Dropped || m.Status.Address != on.Address {
		t.Fatalf("got %+v", m)
	}
	if m, _ := f.MachineByAddress(on.Address); m.Name != "w1" {
		t.Errorf("the address is %s's", m.Name)
	}
	for range 10 { // The order of a map must not matter.
		must(t, f.apply("name: w2", "name: w3"))
	}
	must(t, f.Retire("old", "removed"))
	if f.restart(); len(f.Dropped()) > 0 {
		t.Errorf("got %+v", f.Dropped())
	}
}

func TestNotEvenPruneDropsWhatTheClusterRunsOn(t *testing.T) {
	balancer := []string{"name: w1", "name: w1\n    roles: load-balancer", "[control-plane]", "[control-plane, load-balancer]"}
	f := newFixture(t, balancer...)
	f.installAll()
	f.startCluster()
	wantError(t, f.prune("name: w1", "name: lb\n    roles: load-balancer", "00:00:02", "00:00:09", "192.0.2.21", "192.0.2.22", balancer[2], balancer[3]),
		"w1 cannot be dropped, since the cluster runs on it")
}
