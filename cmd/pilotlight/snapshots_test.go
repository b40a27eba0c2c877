package main

import (
	"slices"
	"testing"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestARestoreNamesTheNodesThatWereInstalledAfterItsSnapshot(t *testing.T) {
	taken := time.Now()
	machine := func(name string, role inventory.Role, phase inventory.Phase, installed time.Duration) (m inventory.MachineView) {
		m.Name, m.Roles = name, []inventory.Role{role}
		m.Status = inventory.MachineStatus{Phase: phase, InstalledAt: taken.Add(installed)}
		return m
	}
	got := nodesInstalledAfter(taken, []inventory.MachineView{
		machine("early", inventory.Worker, inventory.PhaseReady, -time.Hour),
		machine("late", inventory.Worker, inventory.PhaseReady, time.Hour),
		machine("retired", inventory.Worker, inventory.PhaseRetired, time.Hour),
		machine("balancer", inventory.LoadBalancer, inventory.PhaseReady, time.Hour),
	})
	if !slices.Equal(got, []string{"late"}) {
		t.Errorf("got %v", got)
	}
}
