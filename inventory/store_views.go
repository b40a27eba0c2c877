package inventory

import "cmp"

// View returns a listed or dropped machine as operators see it.
func (s *Store) View(name string) (MachineView, bool) {
	m, known := s.Machine(name)
	if !known {
		return MachineView{}, false
	}
	return s.view(s.Rack(), m), true
}

// Views returns the listed machines in the rack file's order, then the dropped ones, and then the discovered ones.
func (s *Store) Views() []MachineView {
	rack, machines := s.Rack(), s.Machines()
	views := make([]MachineView, len(machines))
	for i, m := range machines {
		views[i] = s.view(rack, m)
	}
	return append(views, s.Discovered()...)
}

func (s *Store) view(rack *Rack, m Machine) MachineView {
	state, now := s.State(m.Name), s.now()
	status := MachineStatus{
		Phase:        state.Phase,
		Message:      cmp.Or(state.Message, "not heard from; power it on, booting from the network"),
		Since:        state.Since,
		HasBMC:       m.BMC != nil,
		Spent:        state.Spent,
		BeenReady:    state.BeenReady,
		Deadline:     rack.deadline(state),
		Address:      s.Address(m),
		Disk:         state.target(m),
		Hardware:     state.Hardware,
		AgentVersion: state.AgentVersion,
		AgentKey:     state.AgentKey,
		Installs:     state.Installs,
		InstalledAt:  state.InstalledAt,
		DiskBootAt:   state.DiskBootAt,
	}
	status.Overdue = rack.overdue(state, now)
	status.ErasePermitted = status.Disk != nil && state.Permits(m, *status.Disk, now)
	status.Erase, status.Dropped = state.armedErase(now), s.IsDropped(m.Name)
	status.Diagnosis = rack.diagnose(m.Name, state, status.Overdue)
	status.observe(m.Name, state, s.observation(m.Name), now)
	if now.Sub(state.Alarm.Time) < alarmLifetime {
		status.Alarm = &state.Alarm
	}
	status.Running, status.Setback = Versions{state.Running.OS, state.KubernetesVersion()}, state.Setback
	if setback := state.Setback; setback != nil && setback.CalledOff() && now.Sub(setback.Time) > calledOffShownFor {
		status.Setback = nil
	}
	if state.Busy() {
		status.Chore = &ChoreStatus{state.Chore.Kind, state.Chore.Stage}
	}
	if state.Installed() && state.Installation != nil && !status.Dropped {
		status.Drift, status.Unconfigured = s.drift(rack, m, state.Installation), state.Unconfigured
		status.PullFailures = state.Running.PullFailures
	}
	return MachineView{Machine: m, Status: status}
}

// knownDrift spares a list of machines from comparing each with its disk again.
type knownDrift struct {
	rack   *Rack
	on     *Installation
	fields []string
}

func (s *Store) drift(rack *Rack, m Machine, on *Installation) []string {
	cached, _ := s.drifts.Load(m.Name)
	if known, ok := cached.(knownDrift); ok && known.rack == rack && known.on == on {
		return known.fields
	}
	fields := rack.drift(m, *on)
	s.drifts.Store(m.Name, knownDrift{rack, on, fields})
	return fields
}

// target returns the disk that an install would write to, if there is one.
func (s State) target(m Machine) *Disk {
	if s.Hardware == nil {
		return nil
	}
	disk, err := m.Disk.Select(*s.Hardware)
	if err != nil {
		return nil
	}
	return &disk
}
