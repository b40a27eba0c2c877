package wire

import "github.com/pilotlight/pilotlight/inventory"

// WipeRequest names the disks to erase.
type WipeRequest struct {
	Disks   []inventory.Disk `json:"disks" minItems:"1" maxItems:"64" nullable:"false" doc:"From status.hardware.disks. Each is known by its serial, WWN, model and size, and never by its path."`
	Netboot bool             `json:"netboot,omitempty" doc:"Have the BMC, if there is one, cut the power and boot the machine from the network."`
}
