package inventory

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
