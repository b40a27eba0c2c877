package inventory

import "time"

// Impact is what the cluster loses when a machine is erased or retired.
type Impact struct {
	// Member is true if erasing the machine first takes it out of the cluster, as a replacement does.
	Member     bool     `json:"member"`
	OtherDisks []string `json:"otherDisks,omitempty" doc:"The disks with data that its snippets erase at an install, beside the install disk."`
	// Pods leaves out those of DaemonSets, static pods, and those that have finished.
	Pods    []PodImpact   `json:"pods,omitempty"`
	Volumes []LocalVolume `json:"volumes,omitempty"`
	// Unknown says why the cluster could not be asked. Pods and Volumes are then empty.
	Unknown string `json:"unknown,omitempty"`
	// Fencing is set if the machine has a Node, and no connected agent that could stop its pods.
	Fencing Fencing `json:"fencing,omitempty" enum:"bmc,manual" doc:"Who must power the machine off if it leaves without a drain. Empty if its agent will stop its pods."`
}

// Fencing says who makes sure that a machine's pods have stopped before they start elsewhere.
type Fencing string

// FenceByHand is for a machine whose entry has no BMC, or describes other hardware by now.
const (
	FenceByBMC  Fencing = "bmc"
	FenceByHand Fencing = "manual"
)

// PodImpact is a pod that runs on a machine.
type PodImpact struct {
	Name string `json:"name" doc:"As namespace/name."`
	// Owner is the kind of its controller. Without one, nothing recreates the pod.
	Owner string `json:"owner,omitempty"`
}

// LocalVolume is storage that no other machine can reach.
type LocalVolume struct {
	Kind string `json:"kind" enum:"PersistentVolume,hostPath,emptyDir"`
	Name string `json:"name"`
	// User is the claim of a PersistentVolume, or the pod of any other kind, as namespace/name.
	User string `json:"user,omitempty"`
	Size string `json:"size,omitempty"`
	Path string `json:"path,omitempty"`
}

// ArmedErase is a permit, or a replacement that will give one, as operators see it.
type ArmedErase struct {
	Disk string `json:"disk"`
	By   string `json:"by,omitempty" doc:"The token that permitted it. There is none if it only lets an install that was cut short start over."`
	// Expires is zero while the machine is leaving the cluster, since the permit's hour begins after that.
	Expires time.Time `json:"expires,omitzero"`
}

// String says who gave it and when it ends.
func (e ArmedErase) String() string {
	text := "ERASE ARMED"
	if e.By != "" {
		text += " by " + e.By
	}
	if e.Expires.IsZero() {
		return text + ", for an hour after it has left the cluster"
	}
	return text + " until " + e.Expires.UTC().Format("2006-01-02 15:04 UTC")
}
