package lifecycle

import (
	"cmp"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// Deadline is when the machine should have moved on, or zero if it need not.
func Deadline(r *inventory.Rack, s State) time.Time {
	since, limit := s.Since, r.Deadlines.Of(s.Phase)
	switch {
	case s.Rebooting():
		since, limit = cmp.Or(s.Netboot.At, s.Since), r.Deadlines.Of(inventory.PhaseNew)
	case s.Unmanaged(), s.Phase == inventory.PhaseInstalled && !s.DiskBootAt.IsZero() && r.Kubernetes == nil:
		return time.Time{}
	}
	if since.IsZero() || limit == 0 {
		return time.Time{}
	}
	return since.Add(limit)
}

// Overdue reports whether a machine has stayed in its phase beyond its [Deadline].
func Overdue(r *inventory.Rack, s State, now time.Time) bool {
	deadline := Deadline(r, s)
	return !deadline.IsZero() && now.After(deadline)
}

// Rebooting reports whether the machine is somewhere between power-on and enrolment.
func (s State) Rebooting() bool {
	return s.Phase == inventory.PhaseNew || !s.Installed() && s.Netboot.begun()
}

// Diagnose returns nil for a machine that is on its way, or there.
func Diagnose(r *inventory.Rack, name string, s State, overdue bool) *inventory.Diagnosis {
	step, o := missingStep(r, s, overdue)
	if o.Cause == "" {
		return nil
	}
	return diagnosis(o, name, step)
}

func diagnosis(o inventory.Obstacle, name, step string) *inventory.Diagnosis {
	return &inventory.Diagnosis{Cause: o.Cause, Step: step, Reason: o.Reason, Next: strings.ReplaceAll(remedies[o.Cause], "NAME", name)}
}

func missingStep(r *inventory.Rack, s State, overdue bool) (step string, o inventory.Obstacle) {
	if s.Rebooting() {
		// A machine that has never been heard from has no deadline to wait for.
		return s.Netboot.missingStep(r.Network.DHCP, overdue || s.Since.IsZero())
	}
	step = s.nextStep()
	switch {
	case s.Phase == inventory.PhaseRetired:
		return step, inventory.Obstacle{}
	case s.Unmanaged():
		return step, inventory.Obstacle{
			Cause:  inventory.CauseUnmanaged,
			Reason: "the machine boots an install that this database has no record of, so the appliance cannot manage it",
		}
	case s.Obstacle.Cause != "":
		return step, s.Obstacle
	case !overdue:
		return step, inventory.Obstacle{}
	case s.Installed() && s.DiskBootAt.IsZero() && rankOf(s.Netboot.Reached) >= rankOf(inventory.EventScript):
		return step, inventory.Obstacle{
			Cause: inventory.CauseNeverCameBack, Reason: "the machine was sent to its disk, which then did not boot or has no network",
		}
	case s.Installed() && s.DiskBootAt.IsZero():
		return step, inventory.Obstacle{
			Cause: inventory.CauseNeverCameBack, Reason: "the machine has not been heard from since it restarted after the install",
		}
	case s.Obstacle.Reason != "":
		return step, inventory.Obstacle{Cause: inventory.CauseDelayed, Reason: s.Obstacle.Reason}
	}
	return step, inventory.Obstacle{
		Cause: inventory.CauseAgentSilent, Reason: "its agent has not reported the end of this step, so the machine is slow, hung or off",
	}
}

func (s State) nextStep() string {
	switch {
	case !s.Installed() && s.Hardware == nil:
		return "its agent's report of the hardware"
	case !s.Installed():
		return "the install"
	case s.Obstacle.Cause == inventory.CauseUpgradeFailed:
		return "its upgrade"
	case s.DiskBootAt.IsZero():
		return "a report from the installed system"
	case s.InCluster || s.InEtcd || s.Obstacle.Cause == inventory.CauseUnhealthy:
		return "its health check"
	}
	return "its entry into the cluster"
}
