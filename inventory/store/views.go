package store

import (
	"cmp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/rackfile"
)

// View returns a listed or dropped machine as operators see it.
func (s *Store) View(name string) (inventory.MachineView, bool) {
	m, known := s.Machine(name)
	if !known {
		return inventory.MachineView{}, false
	}
	return s.view(s.Rack(), m), true
}

// A Listing is the listed machines in the rack file's order, then the dropped ones, and then the discovered ones.
// It works out only the views that are asked for.
type Listing struct {
	store      *Store
	rack       *inventory.Rack
	dropped    []inventory.Machine
	discovered []inventory.MachineView
}

// Listing returns all machines.
func (s *Store) Listing() Listing { return Listing{s, s.Rack(), s.Dropped(), s.Discovered()} }

// Len returns the number of machines.
func (l Listing) Len() int { return len(l.rack.Machines) + len(l.dropped) + len(l.discovered) }

func (l Listing) entry(i int) *inventory.Machine {
	if i < len(l.rack.Machines) {
		return &l.rack.Machines[i]
	}
	if i -= len(l.rack.Machines); i < len(l.dropped) {
		return &l.dropped[i]
	}
	return &l.discovered[i-len(l.dropped)].Machine
}

// Index returns the place of the named machine, or -1.
func (l Listing) Index(name string) int {
	for i := range l.Len() {
		if l.entry(i).Name == name {
			return i
		}
	}
	return -1
}

// View returns the machine at a place.
func (l Listing) View(i int) inventory.MachineView {
	if known := l.Len() - len(l.discovered); i >= known {
		return l.discovered[i-known]
	}
	return l.store.view(l.rack, *l.entry(i))
}

// Views returns the whole [Listing].
func (s *Store) Views() []inventory.MachineView {
	all := s.Listing()
	views := make([]inventory.MachineView, all.Len())
	for i := range views {
		views[i] = all.View(i)
	}
	return views
}

func (s *Store) view(rack *inventory.Rack, m inventory.Machine) inventory.MachineView {
	state, now := s.State(m.Name), s.now()
	status := inventory.MachineStatus{
		Phase:        state.Phase,
		Message:      cmp.Or(state.Message, "not heard from; power it on, booting from the network"),
		Since:        state.Since,
		HasBMC:       m.BMC != nil,
		Spent:        state.Spent,
		BeenReady:    state.BeenReady,
		Deadline:     lifecycle.Deadline(rack, state),
		Address:      s.Address(m),
		Disk:         state.Target(m),
		Hardware:     state.Hardware,
		AgentVersion: state.AgentVersion,
		AgentKey:     state.AgentKey,
		Installs:     state.Installs,
		InstalledAt:  state.InstalledAt,
		DiskBootAt:   state.DiskBootAt,
	}
	status.Overdue = lifecycle.Overdue(rack, state, now)
	status.ErasePermitted = status.Disk != nil && state.Permits(m, *status.Disk, now)
	status.Erase, status.Dropped = state.ArmedErase(now), s.IsDropped(m.Name)
	status.Diagnosis = lifecycle.Diagnose(rack, m.Name, state, status.Overdue)
	lifecycle.AwaitMACs(&status, rack, m)
	lifecycle.Observe(&status, m.Name, state, s.observation(m.Name), now)
	if status.Maintenance = state.Maintenance; status.Maintenance != nil {
		status.Diagnosis, status.Overdue = nil, false
	}
	lifecycle.ObserveWipe(&status, rack, m.Name, state, s.observation(m.Name), now)
	if now.Sub(state.Alarm.Time) < alarmLifetime {
		status.Alarm = &state.Alarm
	}
	status.Running, status.Setback = inventory.Versions{OS: state.Running.OS, Kubernetes: state.KubernetesVersion()}, state.Setback
	if setback := state.Setback; setback != nil && setback.Lapses() && now.Sub(setback.Time) > inventory.CalledOffShownFor {
		status.Setback = nil
	}
	if state.Busy() {
		status.Chore = &inventory.ChoreStatus{Kind: state.Chore.Kind, Stage: state.Chore.Stage.Text()}
	}
	if state.Installed() && state.Installation != nil && !status.Dropped {
		drift := s.Drift(rack, m, state)
		status.Drift, status.Reinstall, status.Unconfigured = drift.Fields(), drift.Reinstall().Fields(), state.Unconfigured
		if drift.System().Cost() == inventory.CostNone {
			status.Unconfigured = cmp.Or(state.Unconfigured, state.Unconverged)
		}
		status.PullFailures = state.Running.PullFailures
	}
	m.MACs = collect.Or(m.MACs, []inventory.MAC{}) // The API always has the list.
	return inventory.MachineView{Machine: m, Status: status}
}

// CheckInstall is [rackfile.CheckInstall] for the stored rack.
func (s *Store) CheckInstall(m inventory.Machine, checkSnippets inventory.Check) error {
	return rackfile.CheckInstall(s.Rack(), m, s.Cluster().Started(), checkSnippets)
}
