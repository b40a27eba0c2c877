package inventory

import (
	"cmp"
	"time"
)

// Upkeep tunes what keeps a running rack alive. What is left out has its default.
type Upkeep struct {
	CertificateLifetime Duration `json:"certificateLifetime,omitzero" doc:"Of the control planes' and etcd's certificates, from their next renewal on. The default is 8760h."`
	SnapshotInterval    Duration `json:"snapshotInterval,omitzero" doc:"How often etcd is saved to the appliance. The default is 6h."`
	SnapshotsKept       int      `json:"snapshotsKept,omitempty" doc:"The default is 12."`
	DrainTimeout        Duration `json:"drainTimeout,omitzero" doc:"How long pods may hold up a drain. The default is 10m."`
	HealthTimeout       Duration `json:"healthTimeout,omitzero" doc:"How long a machine may take to restart, or the cluster to be healthy again. The default is 15m."`
}

// Certificates returns the lifetime of those that are issued to machines.
func (u Upkeep) Certificates() time.Duration { return u.CertificateLifetime.or(365 * 24 * time.Hour) }

// Snapshots returns how often one is taken, and how many are kept.
func (u Upkeep) Snapshots() (interval time.Duration, kept int) {
	return u.SnapshotInterval.or(6 * time.Hour), cmp.Or(u.SnapshotsKept, 12)
}

// Drain returns how long one may take.
func (u Upkeep) Drain() time.Duration { return u.DrainTimeout.or(10 * time.Minute) }

// Health returns how long it may take to return.
func (u Upkeep) Health() time.Duration { return u.HealthTimeout.or(15 * time.Minute) }

// ChoreKind names a piece of upkeep.
type ChoreKind string

// The chores.
const (
	ChoreUpgrade ChoreKind = "upgrade"
	ChoreRenew   ChoreKind = "renewal"
	// ChoreRepoint tells an API server of etcd's present members.
	ChoreRepoint ChoreKind = "etcd-servers"
	ChoreReplace ChoreKind = "replacement"
	ChoreRemove  ChoreKind = "removal"
	ChoreRestore ChoreKind = "restore"
	ChoreReboot  ChoreKind = "reboot"
	// ChoreMaintenance drains a machine, which is then in [Maintenance].
	ChoreMaintenance ChoreKind = "maintenance"
)

// Setback is the last chore that failed.
type Setback struct {
	Kind   ChoreKind `json:"kind"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
}

// ChoreStatus is a machine's current chore, as operators see it.
type ChoreStatus struct {
	Kind  ChoreKind `json:"kind"`
	Stage string    `json:"stage,omitempty"`
}

// Snapshot is a copy of etcd's data on the appliance.
type Snapshot struct {
	Name string    `json:"name"`
	Time time.Time `json:"time"`
	Size int64     `json:"size"`
	// Warning is set on one that has just been taken, if it could not be restored as the rack stands.
	Warning string `json:"warning,omitempty"`
}
