package protocol

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

// maxReportValues has room for 256 disks and 256 NICs.
const maxReportValues = 16_000

// UnmarshalJSON counts the values first, since the three bytes of "{}," become hundreds
// as a disk, and the daemon holds a report for as long as its agent waits.
func (r *Report) UnmarshalJSON(text []byte) error {
	if yamldoc.SizeOfJSON(text).Values > maxReportValues {
		return fmt.Errorf("the report has more than %d values", maxReportValues)
	}
	type plain Report
	return json.Unmarshal(text, (*plain)(r))
}

// ErrBadRequest is behind each refusal of what an agent has sent.
var ErrBadRequest = errors.New("bad request")

// The limits of a request. maxDisks also limits how many serials an impostor can try in one report.
const (
	MaxRequestBytes = 256 << 10
	maxDisks        = 256
	maxNICs         = 256
)

// CheckHardware bounds what a report costs to keep, which can be many times what it cost to send.
func CheckHardware(h inventory.Hardware, maxBytes int) error {
	if len(h.Disks) > maxDisks || len(h.NICs) > maxNICs {
		return fmt.Errorf("%w: more than %d disks or %d NICs", ErrBadRequest, maxDisks, maxNICs)
	}
	if stored, _ := json.Marshal(h); len(stored) > maxBytes {
		return fmt.Errorf("%w: the hardware takes more than %d KiB", ErrBadRequest, maxBytes>>10)
	}
	return nil
}
