package inventory

import "time"

// silenceLimit is three of an idle agent's calls. It is also more than an agent takes to find a daemon that has restarted.
const silenceLimit = 90 * time.Second

// Staleness says why a machine's phase is only the last that was known. More values may be added.
type Staleness string

// The reasons. A machine whose status is current has none.
const (
	// StaleUnknown is for a machine that has not been heard from or checked, and may well be fine.
	StaleUnknown Staleness = "unknown"
	// StaleSilent is for one whose agent should have called by now.
	StaleSilent Staleness = "silent"
	// StaleOff is for one that its BMC has switched off.
	StaleOff Staleness = "off"
)

// contact is the latest that is known of whether a machine runs.
type contact struct {
	// LastSeen is when its agent last called.
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// Switched is what its BMC has done since, if anything.
	Switched   PowerAction `json:"switched,omitempty"`
	SwitchedAt time.Time   `json:"switchedAt,omitzero"`
}

// observation is what this run of the daemon has seen of a machine.
type observation struct {
	contact
	// started is when the daemon began to listen.
	started time.Time
	// nodesChecked is true while the cluster's Nodes are being followed.
	nodesChecked bool
}

// staleness says why the stored state may no longer hold, if it may not.
func (o observation) staleness(s State, overdue bool, now time.Time) (stale Staleness, reason string) {
	since, what := o.LastSeen, "since "+timestamp(o.LastSeen)
	switch {
	case s.AgentKey == "" || s.Rebooting():
		return "", "" // No agent is expected to call, and the network boot has its own diagnosis.
	case o.Switched == PowerOff:
		return StaleOff, "its BMC switched it off at " + timestamp(o.SwitchedAt)
	case o.Switched != "":
		since, what = o.SwitchedAt, "since its BMC started it at "+timestamp(o.SwitchedAt)
	case o.LastSeen.Before(o.started):
		since, what = o.started, "since the daemon started at "+timestamp(o.started)
	}
	reason = "its agent has not called " + what
	switch {
	case now.Sub(since) > silenceLimit && (overdue || !s.inLongStep()):
		return StaleSilent, reason
	case !since.Equal(o.LastSeen) || o.Switched != "":
		return StaleUnknown, reason
	case s.InCluster && s.Phase == PhaseReady && !o.nodesChecked:
		return StaleUnknown, "its agent calls, but its Node cannot be checked; see `pilotlight status`"
	}
	return "", ""
}

// inLongStep reports whether the agent may be too busy to call, or rebooting as it was told to. A deadline or a timeout ends each of these.
func (s State) inLongStep() bool {
	switch s.Chore.Kind {
	case ChoreUpgrade, ChoreRenew, ChoreRepoint, ChoreRestore:
		return true
	}
	return s.Phase == PhaseInstalling || s.Phase == PhaseJoining && !s.InCluster || s.Installed() && s.DiskBootAt.IsZero()
}

func timestamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// observe keeps a status from presenting old state as current.
func (status *MachineStatus) observe(name string, s State, o observation, now time.Time) {
	status.LastSeen = o.LastSeen.UTC().Truncate(time.Second)
	stale, reason := o.staleness(s, status.Overdue, now)
	if status.Stale = stale; stale == "" {
		return
	}
	if s.Busy() || s.Phase == PhaseWaiting || s.Phase == PhaseFailed {
		reason += "; " + status.Message // The operator still has to know that.
	}
	status.Message = reason
	cause := map[Staleness]Cause{StaleSilent: CauseSilent, StaleOff: CausePoweredOff}[stale]
	if cause != "" && status.Diagnosis == nil {
		status.Diagnosis = obstacle{cause, reason}.diagnosis(name, "a call from its agent")
	}
}
