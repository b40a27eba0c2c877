package protocol

import (
	"encoding/json"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory/bounded"
)

// maxReportValues has room for 256 disks and 256 NICs.
const maxReportValues = 16_000

// UnmarshalJSON counts the values first, since the three bytes of "{}," become hundreds
// as a disk, and the daemon holds a report for as long as its agent waits.
func (r *Report) UnmarshalJSON(text []byte) error {
	if bounded.SizeOfJSON(text).Values > maxReportValues {
		return fmt.Errorf("the report has more than %d values", maxReportValues)
	}
	type plain Report
	return json.Unmarshal(text, (*plain)(r))
}
