package inventory

import "time"

// RebootRequest asks for machines to be rebooted in turn.
type RebootRequest struct {
	Machines  []string `json:"machines" minItems:"1"`
	Batch     int      `json:"batch,omitempty" minimum:"0" maximum:"1000" doc:"How many workers reboot at once. The default is 1."`
	Force     bool     `json:"force,omitempty" doc:"Go on where a check would stop to protect pods. Disruption budgets and etcd's quorum still hold."`
	SkipDrain bool     `json:"skipDrain,omitempty" doc:"Stop the pods without a drain, whatever their disruption budgets say."`
}

// RebootPlan is what a reboot would do if it were started now.
type RebootPlan struct {
	// Pending has the machines in their order.
	Pending []UpgradeItem `json:"pending"`
	// Blockers keep it from starting.
	Blockers []string `json:"blockers,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// RebootRecord is the operator's latest request for reboots, with its machines in their order, and how it stands.
type RebootRecord struct {
	State UpgradeState `json:"state" enum:"none,running,paused,halted,done"`
	// Reason says why it has halted, or what it waits for.
	Reason  string        `json:"reason,omitempty"`
	Request RebootRequest `json:"request,omitzero"`
	By      string        `json:"by,omitempty"`
	// Tolerated and Unhealthy list the workloads and machines that were unwell at its start, and so hold nothing up.
	Tolerated []string  `json:"tolerated,omitempty"`
	Unhealthy []string  `json:"unhealthy,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
}

// RebootStatus is the latest reboot, and the machines that have yet to finish theirs.
type RebootStatus struct {
	RebootRecord
	Pending []UpgradeItem `json:"pending"`
}
