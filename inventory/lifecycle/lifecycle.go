// Package lifecycle is what has happened to a machine and to the cluster: phases, the
// timeline, permits and diagnoses. It reads no clock of its own but for retries, and no disk.
package lifecycle

import (
	"errors"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
)

// Phases returns them all, in the order that a machine meets them.
func Phases() []inventory.Phase {
	return []inventory.Phase{
		inventory.PhaseDiscovered, inventory.PhaseNew, inventory.PhaseInspecting, inventory.PhaseWaiting, inventory.PhaseInstalling, inventory.PhaseInstalled,
		inventory.PhaseJoining, inventory.PhaseReady, inventory.PhaseUpgrading, inventory.PhaseFailed, inventory.PhaseRetired,
	}
}

// transitions is the whole lifecycle. An event that is not listed leaves the
// phase alone.
var transitions = map[inventory.Event]struct {
	from []inventory.Phase
	to   inventory.Phase
}{
	inventory.EventEnrolled:   {[]inventory.Phase{inventory.PhaseNew, inventory.PhaseWaiting, inventory.PhaseInstalling, inventory.PhaseFailed}, inventory.PhaseInspecting},
	inventory.EventHeld:       {[]inventory.Phase{inventory.PhaseInspecting, inventory.PhaseInstalling, inventory.PhaseInstalled, inventory.PhaseJoining, inventory.PhaseReady, inventory.PhaseFailed}, inventory.PhaseWaiting},
	inventory.EventInstall:    {[]inventory.Phase{inventory.PhaseInspecting, inventory.PhaseWaiting, inventory.PhaseFailed}, inventory.PhaseInstalling},
	inventory.EventInstalled:  {[]inventory.Phase{inventory.PhaseInstalling, inventory.PhaseWaiting, inventory.PhaseFailed}, inventory.PhaseInstalled},
	inventory.EventRecognised: {[]inventory.Phase{inventory.PhaseInspecting, inventory.PhaseWaiting, inventory.PhaseInstalling, inventory.PhaseFailed}, inventory.PhaseInstalled},
	inventory.EventJoin:       {[]inventory.Phase{inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseReady, inventory.PhaseFailed}, inventory.PhaseJoining},
	inventory.EventReady:      {[]inventory.Phase{inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseJoining, inventory.PhaseUpgrading, inventory.PhaseFailed}, inventory.PhaseReady},
	inventory.EventFailed:     {[]inventory.Phase{inventory.PhaseInspecting, inventory.PhaseWaiting, inventory.PhaseInstalling, inventory.PhaseInstalled, inventory.PhaseJoining, inventory.PhaseReady, inventory.PhaseUpgrading}, inventory.PhaseFailed},
	inventory.EventReopened:   {[]inventory.Phase{inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseJoining, inventory.PhaseReady, inventory.PhaseUpgrading, inventory.PhaseFailed, inventory.PhaseRetired}, inventory.PhaseNew},
	inventory.EventUpgrade:    {[]inventory.Phase{inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseJoining, inventory.PhaseReady, inventory.PhaseFailed}, inventory.PhaseUpgrading},
	inventory.EventUpgraded:   {[]inventory.Phase{inventory.PhaseUpgrading}, inventory.PhaseInstalled},
	inventory.EventRetired:    {[]inventory.Phase{inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseJoining, inventory.PhaseReady, inventory.PhaseUpgrading, inventory.PhaseFailed}, inventory.PhaseRetired},
}

// after returns the phase that follows p when e happens, and whether e can
// happen in p at all. Any event can repeat, because firmware and agents retry.
func after(p inventory.Phase, e inventory.Event) (inventory.Phase, bool) {
	t, moves := transitions[e]
	switch {
	case !moves || p == t.to:
		return p, true
	case slices.Contains(t.from, p):
		return t.to, true
	}
	return p, false
}

// ErrWrongPhase is returned for an event that cannot happen in the machine's phase.
var ErrWrongPhase = errors.New("not possible in this phase")
