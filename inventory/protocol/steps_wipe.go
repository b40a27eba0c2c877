package protocol

import "github.com/pilotlight/pilotlight/inventory"

// The steps for the live system of a retired machine.
const (
	// Wipe starts whatever is not under way yet, and ends within seconds while the erasing goes on.
	// It is repeated until each disk is done, so no disk is too slow for the limits on a step and on silence.
	Wipe StepKind = "wipe"
	// EndWipe stops whatever can be stopped, and powers off.
	EndWipe StepKind = "end-wipe"
)

// WipeStep asks an agent to erase disks.
type WipeStep struct {
	// Disks have the progress that the daemon has stored.
	Disks []inventory.DiskWipe `json:"disks"`
}
