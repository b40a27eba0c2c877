package lifecycle

import (
	"fmt"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// AwaitMACs says what an entry without MACs waits for. No boot can be traced to it, so it has no deadline.
func AwaitMACs(status *inventory.MachineStatus, r *inventory.Rack, m inventory.Machine) {
	if len(m.MACs) > 0 || status.Phase != inventory.PhaseNew {
		return
	}
	var clues []string
	boot := "boot " + m.Name + " from the network"
	if m.BMC != nil {
		clues, boot = append(clues, "its BMC's address"), "run `pilotlight install "+m.Name+"`"
	}
	if len(m.SwitchPorts) > 0 {
		clues = append(clues, "one of its switch ports")
	}
	reason := "its entry has no macs, and waits for a discovered machine that reports " + strings.Join(clues, " or ")
	if !r.Discovery {
		reason, boot = "its entry has no macs, and discovery is off", "apply the rack file with `discovery: true`, and "+boot
	}
	status.Message, status.Deadline, status.Overdue = reason, time.Time{}, false
	status.Diagnosis = &inventory.Diagnosis{
		Cause: inventory.CauseNoMACs, Step: "its MAC addresses", Reason: reason,
		Next: fmt.Sprintf("%s; once `pilotlight machines` shows the match, run `pilotlight discovered --into FILE`, and apply the file", boot),
	}
}

// MACsNotice names the entries that have no MACs. It is empty if there are none.
func MACsNotice(r *inventory.Rack) string {
	waiting := r.WithoutMACs()
	if len(waiting) == 0 {
		return ""
	}
	what := "wait to be discovered"
	if !r.Discovery {
		what = "cannot boot while discovery is off"
	}
	return fmt.Sprintf("%d machine(s) have no macs, and %s; see `pilotlight explain %s`", len(waiting), what, waiting[0].Name)
}
