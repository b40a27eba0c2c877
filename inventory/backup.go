package inventory

import (
	"net/netip"
	"time"
)

// Backup describes a backup of an appliance.
type Backup struct {
	Rack  string    `json:"rack"`
	Taken time.Time `json:"taken"`
	// Version is that of the daemon.
	Version string `json:"version"`
	// Address is where installed machines look for the appliance. It is zero if the daemon answered none.
	Address netip.Addr `json:"address,omitzero"`
	// Snapshot is the path, below the data directory, of the etcd snapshot that it holds, if any.
	Snapshot string `json:"snapshot,omitempty"`
	// Warnings are shown to the operator.
	Warnings []string `json:"warnings,omitempty"`
}
