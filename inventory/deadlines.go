package inventory

import "time"

// Deadlines say how long a machine may stay in each phase before it is shown as
// overdue. Nothing else follows from that. What is left out has its default.
type Deadlines struct {
	New        Duration `json:"new,omitzero" doc:"For each step of the network boot. The default is 5m."`
	Inspecting Duration `json:"inspecting,omitzero" doc:"The default is 5m."`
	Waiting    Duration `json:"waiting,omitzero" doc:"The default is 1h."`
	Installing Duration `json:"installing,omitzero" doc:"The default is 30m."`
	Installed  Duration `json:"installed,omitzero" doc:"The default is 20m."`
	Joining    Duration `json:"joining,omitzero" doc:"The default is 20m."`
	Failed     Duration `json:"failed,omitzero" doc:"The default is 1h."`
}

// Of returns zero for a phase in which a machine may stay for good.
func (d Deadlines) Of(phase Phase) time.Duration {
	switch phase {
	case PhaseNew:
		return d.New.or(5 * time.Minute)
	case PhaseInspecting:
		return d.Inspecting.or(5 * time.Minute)
	case PhaseWaiting:
		return d.Waiting.or(time.Hour)
	case PhaseInstalling:
		return d.Installing.or(30 * time.Minute)
	case PhaseInstalled:
		return d.Installed.or(20 * time.Minute)
	case PhaseJoining:
		return d.Joining.or(20 * time.Minute)
	case PhaseFailed:
		return d.Failed.or(time.Hour)
	}
	return 0
}
