package lifecycle

import (
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// SilenceLimit is three of an idle agent's calls. It is also more than an agent takes to find a daemon that has restarted.
const SilenceLimit = 90 * time.Second

// Contact is the latest that is known of whether a machine runs.
type Contact struct {
	// LastSeen is when its agent last called.
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// Switched is what its BMC has done since, if anything.
	Switched   inventory.PowerAction `json:"switched,omitempty"`
	SwitchedAt time.Time             `json:"switchedAt,omitzero"`
}

// Observation is what this run of the daemon has seen of a machine.
type Observation struct {
	Contact
	// Started is when the daemon began to listen.
	Started time.Time
	// NodesChecked is true while the cluster's Nodes are being followed.
	NodesChecked bool
}

// Staleness says why the stored state may no longer hold, if it may not.
func (o Observation) Staleness(s State, overdue bool, now time.Time) (stale inventory.Staleness, reason string) {
	since, what := o.LastSeen, "since "+timestamp(o.LastSeen)
	switch {
	case s.AgentKey == "" || s.Rebooting():
		return "", "" // No agent is expected to call, and the network boot has its own diagnosis.
	case o.Switched == inventory.PowerOff:
		return inventory.StaleOff, "its BMC switched it off at " + timestamp(o.SwitchedAt)
	case o.Switched != "":
		since, what = o.SwitchedAt, "since its BMC started it at "+timestamp(o.SwitchedAt)
	case o.LastSeen.Before(o.Started):
		since, what = o.Started, "since the daemon started at "+timestamp(o.Started)
	}
	reason = "its agent has not called " + what
	switch {
	case now.Sub(since) > SilenceLimit && (overdue || !s.inLongStep()):
		return inventory.StaleSilent, reason
	case !since.Equal(o.LastSeen) || o.Switched != "":
		return inventory.StaleUnknown, reason
	case s.InCluster && s.Phase == inventory.PhaseReady && !o.NodesChecked:
		return inventory.StaleUnknown, "its agent calls, but its Node cannot be checked; see `pilotlight status`"
	}
	return "", ""
}

// inLongStep reports whether the agent may be too busy to call, or rebooting as it was told to. A deadline or a timeout ends each of these.
func (s State) inLongStep() bool {
	switch s.Chore.Kind {
	case inventory.ChoreUpgrade, inventory.ChoreReboot, inventory.ChoreRenew, inventory.ChoreRepoint, inventory.ChoreRestore:
		return true
	}
	awaitsFirstBoot := s.Installed() && s.DiskBootAt.IsZero()
	return s.Phase == inventory.PhaseInstalling || s.Phase == inventory.PhaseJoining && !s.InCluster || awaitsFirstBoot
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// Observe keeps a status from presenting old state as current.
func Observe(status *inventory.MachineStatus, name string, s State, o Observation, now time.Time) {
	status.LastSeen = o.LastSeen.UTC().Truncate(time.Second)
	stale, reason := o.Staleness(s, status.Overdue, now)
	if status.Stale = stale; stale == "" {
		return
	}
	if s.Busy() || s.Phase == inventory.PhaseWaiting || s.Phase == inventory.PhaseFailed {
		reason += "; " + status.Message // The operator still has to know that.
	}
	status.Message = reason
	cause := map[inventory.Staleness]inventory.Cause{
		inventory.StaleSilent: inventory.CauseSilent, inventory.StaleOff: inventory.CausePoweredOff,
	}[stale]
	if cause != "" && status.Diagnosis == nil {
		status.Diagnosis = diagnosis(inventory.Obstacle{Cause: cause, Reason: reason}, name, "a call from its agent")
	}
}
