package inventory

import "time"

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
)

// Setback is the last chore that failed.
type Setback struct {
	Kind   ChoreKind `json:"kind"`
	Reason string    `json:"reason"`
	Time   time.Time `json:"time"`
}

// ChoreStatus is a [Chore] as operators see it.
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
