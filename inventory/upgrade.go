package inventory

import "time"

// UpgradeState says how the latest upgrade stands.
type UpgradeState string

// The states of an upgrade.
const (
	UpgradeNone    UpgradeState = "none"
	UpgradeRunning UpgradeState = "running"
	UpgradePaused  UpgradeState = "paused"
	UpgradeHalted  UpgradeState = "halted"
	UpgradeDone    UpgradeState = "done"
)

// UpgradeTarget is what an upgrade leads to.
type UpgradeTarget struct {
	Versions
	// Build is the SHA-256 of the daemon's binary.
	Build string `json:"build"`
	// Settings changes whenever an apply leaves other settings to roll out.
	Settings int `json:"settings,omitempty"`
}

// UpgradeOptions are the operator's choices for an upgrade.
type UpgradeOptions struct {
	Batch int  `json:"batch,omitempty" minimum:"0" maximum:"1000" doc:"How many workers are upgraded at once. The default is 1."`
	Force bool `json:"force,omitempty" doc:"Go on where a check would stop to protect pods. Disruption budgets and etcd's quorum still hold."`
}

// UpgradeRecord is the operator's request to upgrade, and its progress.
// Which machines are left follows from what they run, and is not stored.
type UpgradeRecord struct {
	State UpgradeState `json:"state" enum:"none,running,paused,halted,done"`
	// Reason says why it has halted, or what it waits for.
	Reason string        `json:"reason,omitempty"`
	Target UpgradeTarget `json:"target,omitzero"`
	UpgradeOptions
	// Snapshot was taken before the first machine was touched.
	Snapshot string `json:"snapshot,omitempty"`
	// WorkerTried is true once a worker has been given its new settings, which the first gets alone.
	WorkerTried bool `json:"workerTried,omitempty"`
	// Tolerated lists the workloads that were unready when it was started, and so hold nothing up.
	Tolerated []string  `json:"tolerated,omitempty"`
	StartedAt time.Time `json:"startedAt,omitzero"`
}

// UnderWay reports whether it is running or paused.
func (r UpgradeRecord) UnderWay() bool { return r.State == UpgradeRunning || r.State == UpgradePaused }

// UpgradeStatus is the latest upgrade, and what is left to do.
type UpgradeStatus struct {
	UpgradeRecord
	Pending []UpgradeItem `json:"pending"`
	// Unresolved is as in an [UpgradePlan].
	Unresolved []UpgradeItem `json:"unresolved,omitempty"`
}

// UpgradePlan is what an upgrade would do if it were started now.
type UpgradePlan struct {
	Target  UpgradeTarget `json:"target"`
	Pending []UpgradeItem `json:"pending"`
	// Unresolved lists the machines that differ from the rack file, or may, in ways that no upgrade changes.
	Unresolved []UpgradeItem `json:"unresolved,omitempty"`
	// Blockers keep it from starting.
	Blockers []string `json:"blockers,omitempty"`
	Warnings []string `json:"warnings,omitempty"`
}

// UpgradeItem lists the changes that are due on one machine or, with no Machine, in the cluster.
type UpgradeItem struct {
	Machine string   `json:"machine,omitempty"`
	Changes []string `json:"changes"`
}
