package main

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// firmwareTime is how long a server that was switched on as the wait began may take to ask DHCP.
const firmwareTime = 10 * time.Minute

type goal string

const (
	goalReady     goal = "ready"
	goalMachines  goal = "machines"
	goalInstalled goal = "installed"
	goalCluster   goal = "cluster"
	goalAssets    goal = "assets"
)

// A goalStatus is how the rack compares with a goal.
type goalStatus struct {
	goal goal
	rack inventory.RackStatus
	// machines and parts are those that bear on the goal.
	machines []inventory.MachineView
	parts    []part
	connErr  error
	// waited is how long the wait has lasted.
	waited time.Duration
}

// assess refuses a goal that the rack does not have.
func (g goal) assess(rack rackUpdate, names []string) (goalStatus, error) {
	s := goalStatus{goal: g, rack: rack.Status, connErr: rack.connErr}
	if rack.Status.Name == "" {
		return s, errNoRack
	} else if g == goalAssets {
		return s, nil
	} else if err := requireNames(rack.Machines, names); err != nil {
		return s, err
	}
	for _, m := range rack.Machines {
		switch {
		case isDiscovered(m) && slices.Contains(names, m.Name):
			return s, fmt.Errorf("%s is only discovered, and goes no further until the rack file lists it", m.Name)
		case m.Status.Phase == inventory.PhaseRetired && m.Status.Erase == nil && slices.Contains(names, m.Name):
			return s, fmt.Errorf("%s is retired, and goes no further until `pilotlight replace %[1]s`", m.Name)
		case m.Status.Phase == inventory.PhaseRetired && m.Status.Erase == nil:
		case (m.Status.Dropped || m.Status.Maintenance != nil) && !slices.Contains(names, m.Name):
		case g == goalCluster && len(m.Roles) == 1 && m.Has(inventory.Worker):
		case isListed(m) && allows(names, m.Name):
			s.machines = append(s.machines, m)
		}
	}

	switch parts := partsOf(rack.Status); {
	case g == goalCluster && parts == nil:
		return s, errors.New("the rack has no kubernetes section, so no cluster will come")
	case g == goalCluster:
		s.parts = parts[:1]
	case len(s.machines) == 0:
		return s, errors.New("the rack lists no machines, so there is nothing to wait for")
	case g == goalReady && len(names) == 0 && parts != nil:
		s.parts = slices.DeleteFunc(parts, func(p part) bool { return p.orphaned })
		// The charts render at least one Package, so an empty list has not been read yet.
		s.parts[1].ready = s.parts[1].ready && len(rack.Status.Platform.Packages) > 0
	}
	return s, nil
}

func (s goalStatus) arrived(m inventory.MachineView) bool {
	booted := !m.Status.DiskBootAt.IsZero()
	switch {
	case m.Status.Erase != nil:
		return false // The wait is for the system that will be installed after the erase.
	case s.goal == goalInstalled:
		return booted && !slices.Contains(s.rack.Silent, m.Name)
	case m.Status.Stale != "":
		return false
	case s.rack.Cluster == nil:
		return booted && m.Status.Diagnosis == nil && m.Status.Chore == nil
	}
	return m.Status.Phase == inventory.PhaseReady && m.Status.Chore == nil
}

// missing names all that keeps the goal from being reached.
func (s goalStatus) missing() (names []string) {
	for _, asset := range s.rack.Assets {
		if s.goal == goalAssets && !asset.Ready {
			names = append(names, asset.Name)
		}
	}
	for _, m := range s.machines {
		if s.goal != goalCluster && !s.arrived(m) {
			names = append(names, m.Name)
		}
	}
	for _, p := range s.parts {
		if !p.ready {
			names = append(names, p.name)
		}
	}
	return names
}

// isStuck ignores the diagnoses that are normal during an ordinary first boot.
func (s goalStatus) isStuck(m inventory.MachineView) bool {
	switch {
	case m.Status.Diagnosis == nil || s.arrived(m):
		return false
	case isUnheard(m.Status), m.Status.Diagnosis.Cause == inventory.CauseSilent: // It may be rebooting.
		return s.waited >= firmwareTime
	case m.Status.Diagnosis.Cause == inventory.CauseAssetMissing:
		return slices.ContainsFunc(s.rack.Assets, func(asset inventory.AssetStatus) bool { return asset.Failed })
	}
	return true
}

func (s goalStatus) stuck() []inventory.MachineView {
	return collect.Filter(s.machines, s.isStuck)
}
