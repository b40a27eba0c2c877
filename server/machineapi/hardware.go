package machineapi

import (
	"encoding/json"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
)

// maxDisks also limits how many serials an impostor can try in one report.
const (
	maxDisks = 256
	maxNICs  = 256
)

// checkHardware bounds what a report costs to keep, which can be many times what it cost to send.
func checkHardware(h inventory.Hardware, maxBytes int) error {
	if len(h.Disks) > maxDisks || len(h.NICs) > maxNICs {
		return fmt.Errorf("%w: more than %d disks or %d NICs", errBadRequest, maxDisks, maxNICs)
	}
	if stored, _ := json.Marshal(h); len(stored) > maxBytes {
		return fmt.Errorf("%w: the hardware takes more than %d KiB", errBadRequest, maxBytes>>10)
	}
	return nil
}
