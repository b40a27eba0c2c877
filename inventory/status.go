package inventory

import (
	"net/netip"
	"time"
)

// RackStatus is everything but the machines' own statuses.
type RackStatus struct {
	Name   string        `json:"name"`
	Assets []AssetStatus `json:"assets"`
	// Cluster and Platform are absent from a rack without Kubernetes.
	Cluster  *ClusterStatus  `json:"cluster,omitempty"`
	Platform *PlatformStatus `json:"platform,omitempty"`
	// Dropped counts, by protocol, the packets and requests that were malformed
	// or refused since the daemon started.
	Dropped map[string]uint64 `json:"dropped,omitempty"`
	// Network is absent if the daemon has no interface.
	Network *NetworkStatus `json:"network,omitempty"`
	// FullPools lists the pools that have no address left.
	FullPools []Pool `json:"fullPools,omitempty"`
	// Certificates are the authorities, and whichever of the machines' ends first.
	Certificates []Certificate `json:"certificates,omitempty"`
	// Upgrade is how the latest stands, and Snapshot is the latest of etcd.
	Upgrade  UpgradeState `json:"upgrade,omitempty"`
	Snapshot *Snapshot    `json:"snapshot,omitempty"`
	// Reboot is how the latest of those stands.
	Reboot UpgradeState `json:"reboot,omitempty"`
	// Unrestorable is true while a member of etcd could not take a snapshot's data. A notice says why.
	Unrestorable bool `json:"unrestorable,omitempty"`
	// Silent names the machines whose agents should be calling, and are not.
	Silent []string `json:"silent,omitempty"`
	// Notices are shown to the operator, and concern no one machine.
	Notices []string `json:"notices,omitempty"`
}

// LeaseView is a pool's address that is in use.
type LeaseView struct {
	Address netip.Addr `json:"address"`
	// Holder is a machine's name, an unlisted MAC, or "declined" and the address.
	Holder string `json:"holder"`
	// Expires is absent for a listed machine, which keeps its address.
	Expires time.Time `json:"expires,omitzero"`
}

// AssetStatus says whether something that the rack needs is stored and verified.
type AssetStatus struct {
	Name  string `json:"name"`
	Ready bool   `json:"ready"`
	// Failed is true if the last try to get it did, and Message then says why.
	Failed  bool   `json:"failed,omitempty"`
	Message string `json:"message,omitempty"`
	// Derived is true of what the daemon makes from another asset, and no bundle holds.
	Derived bool `json:"derived,omitempty"`
	// DoneBytes and TotalBytes count the files whose download has begun, so both can grow.
	DoneBytes  int64 `json:"doneBytes,omitempty"`
	TotalBytes int64 `json:"totalBytes,omitempty"`
	// StoredBytes is set only in a list of assets. Images share layers, so the sizes overlap.
	StoredBytes int64 `json:"storedBytes,omitempty"`
}

// AssetReport counts the files that were verified, pruned or imported.
type AssetReport struct {
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
	// Names are of what was found damaged, what was pruned, or what an import left as it was first trusted.
	Names []string `json:"names,omitempty"`
}

// ClusterStatus says whether the Kubernetes API answers.
type ClusterStatus struct {
	Ready   bool   `json:"ready"`
	Message string `json:"message,omitempty"`
}

// PlatformStatus says whether the charts are pushed, and how their Packages do.
type PlatformStatus struct {
	Deployed bool            `json:"deployed"`
	Message  string          `json:"message,omitempty"`
	Packages []PackageStatus `json:"packages,omitempty"`
}

// NetworkingPackage is the name of the Package that holds the pod network.
const NetworkingPackage = "cozystack.networking"

// PackageStatus is the health of one platform Package.
type PackageStatus struct {
	Name    string `json:"name"`
	Variant string `json:"variant,omitempty"`
	Ready   bool   `json:"ready"`
	Message string `json:"message,omitempty"`
	// Failing is true of one that is not Ready, and is not just starting or waiting for another.
	Failing bool `json:"failing,omitempty"`
	// Orphaned is true of one that the platform's values have turned off, and that still runs.
	Orphaned bool `json:"orphaned,omitempty"`
}

// Summary returns the message, and what to do about an orphan.
func (s PackageStatus) Summary() string {
	if s.Orphaned {
		return "orphaned, until `pilotlight platform remove " + s.Name + "`; " + s.Message
	}
	return s.Message
}

// Alarm is a sign that something has posed as a machine.
type Alarm struct {
	Time    time.Time `json:"time"`
	Message string    `json:"message"`
}

// Diagnosis says why a machine is stuck.
type Diagnosis struct {
	Cause Cause `json:"cause"`
	// Step is the one that did not happen, Reason the likely cause in words, and Next what to do.
	Step   string `json:"step"`
	Reason string `json:"reason"`
	Next   string `json:"next"`
}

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

// NetworkStatus says where the daemon answers machines.
type NetworkStatus struct {
	Interface string `json:"interface"`
	// Address is the one that machines are told to call.
	Address netip.Addr `json:"address"`
	// Addresses are those that the interface has now.
	Addresses []netip.Addr `json:"addresses,omitempty"`
	// Faults keep machines from reaching the daemon. Each is also a notice.
	Faults []string `json:"faults,omitempty"`
}
