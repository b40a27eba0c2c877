package inventory

import (
	"cmp"
	"strings"
	"time"
)

// Diagnosis says why a machine is stuck.
type Diagnosis struct {
	Cause Cause `json:"cause"`
	// Step is the one that did not happen, Reason the likely cause in words, and Next what to do.
	Step   string `json:"step"`
	Reason string `json:"reason"`
	Next   string `json:"next"`
}

// deadline is when the machine should have moved on, or zero if it need not.
func (r *Rack) deadline(s State) time.Time {
	since, limit := s.Since, r.Deadlines.of(s.Phase)
	switch {
	case s.Rebooting():
		since, limit = cmp.Or(s.Netboot.At, s.Since), r.Deadlines.of(PhaseNew)
	case s.Unmanaged(), s.Phase == PhaseInstalled && !s.DiskBootAt.IsZero() && r.Kubernetes == nil:
		return time.Time{}
	}
	if since.IsZero() || limit == 0 {
		return time.Time{}
	}
	return since.Add(limit)
}

func (r *Rack) overdue(s State, now time.Time) bool {
	deadline := r.deadline(s)
	return !deadline.IsZero() && now.After(deadline)
}

// Rebooting reports whether the machine is somewhere between power-on and enrolment.
func (s State) Rebooting() bool { return s.Phase == PhaseNew || !s.Installed() && s.Netboot.begun() }

// diagnose returns nil for a machine that is on its way, or there.
func (r *Rack) diagnose(name string, s State, overdue bool) *Diagnosis {
	step, o := r.trouble(s, overdue)
	if o.Cause == "" {
		return nil
	}
	return o.diagnosis(name, step)
}

func (o obstacle) diagnosis(name, step string) *Diagnosis {
	return &Diagnosis{o.Cause, step, o.Reason, strings.ReplaceAll(remedies[o.Cause], "NAME", name)}
}

func (r *Rack) trouble(s State, overdue bool) (step string, o obstacle) {
	if s.Rebooting() {
		// One that has never been heard from has no deadline to wait for.
		return s.Netboot.trouble(r.Network.DHCP, overdue || s.Since.IsZero())
	}
	step = s.nextStep()
	switch {
	case s.Phase == PhaseRetired:
		return step, obstacle{}
	case s.Unmanaged():
		return step, obstacle{causeUnmanaged, "it boots an install that this database has no record of, and whose agent the appliance cannot instruct"}
	case s.Obstacle.Cause != "":
		return step, s.Obstacle
	case !overdue:
		return step, obstacle{}
	case s.Installed() && s.DiskBootAt.IsZero() && rankOf(s.Netboot.Reached) >= rankOf(EventScript):
		return step, obstacle{causeNeverCameBack, "it restarted and was sent to its disk, which then did not boot or has no network"}
	case s.Installed() && s.DiskBootAt.IsZero():
		return step, obstacle{causeNeverCameBack, "it was installed, and has not been heard from since it was told to restart"}
	case s.Obstacle.Reason != "":
		return step, obstacle{causeDelayed, s.Obstacle.Reason}
	}
	return step, obstacle{causeAgentSilent, "its agent has not reported the end of this step, so the machine is slow, hung or off"}
}

func (s State) nextStep() string {
	switch {
	case !s.Installed() && s.Hardware == nil:
		return "its agent's report of the hardware"
	case !s.Installed():
		return "the install"
	case s.Obstacle.Cause == CauseUpgradeFailed:
		return "its upgrade"
	case s.DiskBootAt.IsZero():
		return "a report from the installed system"
	case s.InCluster || s.InEtcd || s.Obstacle.Cause == CauseUnhealthy:
		return "its health check"
	}
	return "its entry into the cluster"
}
