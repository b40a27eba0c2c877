package inventory

import (
	"fmt"
	"net/netip"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// MachineView is a machine as the operator API and the status page show it.
type MachineView struct {
	Machine
	Status MachineStatus `json:"status"`
}

// MachineStatus is the part of a machine's stored state that operators may see.
type MachineStatus struct {
	// Phase is the last that was known. It is current only while Stale is empty.
	Phase Phase     `json:"phase"`
	Stale Staleness `json:"stale,omitempty" doc:"Set while phase is only the last that was known: unknown, silent or off."`
	// LastSeen is when its agent last called.
	LastSeen time.Time `json:"lastSeen,omitzero"`
	// Message is the latest thing that happened, or the reason for waiting.
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
	// Spent is the time in each phase that it has left, until it was first ready.
	Spent  []Span `json:"spent,omitempty"`
	HasBMC bool   `json:"hasBMC,omitempty"`
	// BeenReady is true once Spent is complete.
	BeenReady bool `json:"beenReady,omitempty"`
	// Deadline is when it should have moved on. Passing it sets Overdue, and does nothing else.
	Deadline time.Time `json:"deadline,omitzero"`
	Overdue  bool      `json:"overdue,omitempty"`
	// Diagnosis is set only while the machine is stuck.
	Diagnosis *Diagnosis `json:"diagnosis,omitempty"`
	Alarm     *Alarm     `json:"alarm,omitempty"`
	Address   netip.Addr `json:"address,omitzero"`
	// Disk is the one that an install would write to.
	Disk *Disk `json:"disk,omitempty"`
	// Erase is set while one is armed, and can be withdrawn.
	Erase *ArmedErase `json:"erase,omitempty"`
	// Wipe is the latest of a retired machine, from when it is armed until the machine is installed again.
	Wipe *Wipe `json:"wipe,omitempty"`
	// Dropped is true of an installed machine that the rack no longer lists, until it is removed.
	Dropped bool `json:"dropped,omitempty"`
	// ErasePermitted is true while Disk would be written without another question.
	ErasePermitted bool      `json:"erasePermitted,omitempty"`
	Hardware       *Hardware `json:"hardware,omitempty"`
	AgentVersion   string    `json:"agentVersion,omitempty"`
	// AgentKey is the SHA-256 of the agent's public key, which the agent also logs.
	AgentKey string `json:"agentKey,omitempty"`
	// Installs counts the times that writing to the disk has begun.
	Installs    int       `json:"installs"`
	InstalledAt time.Time `json:"installedAt,omitzero"`
	DiskBootAt  time.Time `json:"diskBootAt,omitzero"`
	// Drift lists the fields in which the machine is not as the rack file says. Reinstall has those that no upgrade changes.
	Drift     []string `json:"drift,omitempty"`
	Reinstall []string `json:"reinstall,omitempty"`
	// Unconfigured says why what changes in place could not be applied.
	Unconfigured string `json:"unconfigured,omitempty"`
	// PullFailures are the images that it should hold, and could not pull at its last try.
	PullFailures []PullFailure `json:"pullFailures,omitempty"`
	// Running is what the installed system last reported.
	Running Versions `json:"running,omitzero"`
	// Chore is the upkeep that is under way, and Setback the last that failed and has not been made good.
	Chore   *ChoreStatus `json:"chore,omitempty"`
	Setback *Setback     `json:"setback,omitempty"`
	// Maintenance is set from when the machine has been drained for that. Such a machine has no Diagnosis.
	Maintenance *Maintenance `json:"maintenance,omitempty"`
}

// SameAs reports whether two views differ at most in LastSeen, which changes twice a minute.
func (v MachineView) SameAs(other MachineView) bool {
	v.Status.LastSeen = other.Status.LastSeen
	return reflect.DeepEqual(v, other)
}

// Draining is the text of the stage that empties a Node. The reason of a setback in that stage begins with it.
const Draining = "draining"

// CalledOffShownFor lets whoever asked for the chore learn why it did not happen. The timeline keeps it longer.
const CalledOffShownFor = time.Hour

// CalledOff reports whether a chore other than an upgrade got no further than
// its drain. The machine then serves as before, and nothing is left to put right.
func (s Setback) CalledOff() bool {
	return s.Kind != ChoreUpgrade && strings.HasPrefix(s.Reason, Draining+": ")
}

// Lapses reports whether the setback leaves nothing to make good, and so is shown only for a while.
// A machine that a reboot has left unhealthy has a diagnosis of its own.
func (s Setback) Lapses() bool {
	return s.CalledOff() || s.Kind == ChoreReboot || s.Kind == ChoreMaintenance
}

// DriftInPlace lists the fields of Drift that need no reinstall.
func (s MachineStatus) DriftInPlace() []string {
	return collect.Filter(s.Drift, func(field string) bool { return !slices.Contains(s.Reinstall, field) })
}

// Summary returns the message, and whatever keeps the machine from matching the rack file.
func (s MachineStatus) Summary() string {
	summary := s.Message
	if s.Overdue && s.Diagnosis != nil {
		summary = "overdue: " + s.Diagnosis.Reason
	}
	if s.Dropped {
		summary = "dropped from the rack file, but not removed; " + summary
	}
	if s.Maintenance != nil {
		summary = s.Maintenance.String() + "; " + summary
	}
	if s.Erase != nil {
		summary = s.Erase.String() + "; " + summary
	}
	if s.Wipe != nil {
		summary = s.Wipe.String() + "; " + summary
	}
	if s.Alarm != nil {
		summary = "ALARM: " + s.Alarm.Message + "; " + summary
	}
	if waiting := s.DriftInPlace(); len(waiting) > 0 {
		summary += "; drift, until `pilotlight upgrade`: " + ListFields(waiting)
	}
	if len(s.Reinstall) > 0 {
		summary += "; drift, until it is reinstalled: " + strings.Join(s.Reinstall, ", ")
	}
	if s.Setback != nil && !strings.Contains(summary, s.Setback.Reason) {
		outcome := " failed: "
		if s.Setback.CalledOff() {
			outcome = " was called off: "
		}
		summary += "; its " + string(s.Setback.Kind) + outcome + s.Setback.Reason
	}
	if s.Unconfigured != "" {
		summary += "; not applied: " + s.Unconfigured
	}
	if failures := s.PullFailures; len(failures) > 0 {
		summary += fmt.Sprintf("; cannot pull %s: %s", failures[0].Image, failures[0].Error)
		if len(failures) > 1 {
			summary += fmt.Sprintf(" (and %d more)", len(failures)-1)
		}
	}
	return summary
}
