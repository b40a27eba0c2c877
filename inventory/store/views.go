package store

import (
	"cmp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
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

// Views returns the listed machines in the rack file's order, then the dropped ones, and then the discovered ones.
func (s *Store) Views() []inventory.MachineView {
	rack := s.Rack()
	views := collect.Map(s.Machines(), func(m inventory.Machine) inventory.MachineView { return s.view(rack, m) })
	return append(views, s.Discovered()...)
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
	lifecycle.Observe(&status, m.Name, state, s.observation(m.Name), now)
	if now.Sub(state.Alarm.Time) < alarmLifetime {
		status.Alarm = &state.Alarm
	}
	status.Running, status.Setback = inventory.Versions{OS: state.Running.OS, Kubernetes: state.KubernetesVersion()}, state.Setback
	if setback := state.Setback; setback != nil && setback.CalledOff() && now.Sub(setback.Time) > inventory.CalledOffShownFor {
		status.Setback = nil
	}
	if state.Busy() {
		status.Chore = &inventory.ChoreStatus{Kind: state.Chore.Kind, Stage: state.Chore.Stage.Text()}
	}
	if state.Installed() && state.Installation != nil && !status.Dropped {
		status.Drift, status.Unconfigured = s.drift(rack, m, state.Installation), state.Unconfigured
		status.PullFailures = state.Running.PullFailures
	}
	return inventory.MachineView{Machine: m, Status: status}
}

// knownDrift spares a list of machines from comparing each with its disk again.
type knownDrift struct {
	rack   *inventory.Rack
	on     *lifecycle.Installation
	fields []string
}

func (s *Store) drift(rack *inventory.Rack, m inventory.Machine, on *lifecycle.Installation) []string {
	cached, _ := s.drifts.Load(m.Name)
	if known, ok := cached.(knownDrift); ok && known.rack == rack && known.on == on {
		return known.fields
	}
	fields := plan.Drift(rack, m, *on)
	s.drifts.Store(m.Name, knownDrift{rack, on, fields})
	return fields
}

// CheckInstall is [rackfile.CheckInstall] for the stored rack.
func (s *Store) CheckInstall(m inventory.Machine, checkSnippets inventory.Check) error {
	return rackfile.CheckInstall(s.Rack(), m, s.Cluster().Started(), checkSnippets)
}
