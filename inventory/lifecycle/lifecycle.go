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
		inventory.PhaseDiscovered, inventory.PhaseNew, inventory.PhaseInspecting, inventory.PhaseWaiting,
		inventory.PhaseInstalling, inventory.PhaseInstalled,
		inventory.PhaseJoining, inventory.PhaseReady, inventory.PhaseUpgrading, inventory.PhaseFailed, inventory.PhaseRetired,
	}
}

// transitions is the whole lifecycle. An event that is not listed leaves the
// phase alone.
var transitions = map[inventory.Event]struct {
	from []inventory.Phase
	to   inventory.Phase
}{
	inventory.EventEnrolled: {
		from: []inventory.Phase{inventory.PhaseNew, inventory.PhaseWaiting, inventory.PhaseInstalling, inventory.PhaseFailed},
		to:   inventory.PhaseInspecting,
	},
	inventory.EventHeld: {
		from: []inventory.Phase{
			inventory.PhaseInspecting, inventory.PhaseInstalling, inventory.PhaseInstalled, inventory.PhaseJoining,
			inventory.PhaseReady, inventory.PhaseFailed,
		},
		to: inventory.PhaseWaiting,
	},
	inventory.EventInstall: {
		from: []inventory.Phase{inventory.PhaseInspecting, inventory.PhaseWaiting, inventory.PhaseFailed},
		to:   inventory.PhaseInstalling,
	},
	inventory.EventInstalled: {
		from: []inventory.Phase{inventory.PhaseInstalling, inventory.PhaseWaiting, inventory.PhaseFailed},
		to:   inventory.PhaseInstalled,
	},
	inventory.EventRecognised: {
		from: []inventory.Phase{inventory.PhaseInspecting, inventory.PhaseWaiting, inventory.PhaseInstalling, inventory.PhaseFailed},
		to:   inventory.PhaseInstalled,
	},
	inventory.EventJoin: {
		from: []inventory.Phase{inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseReady, inventory.PhaseFailed},
		to:   inventory.PhaseJoining,
	},
	inventory.EventReady: {
		from: []inventory.Phase{
			inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseJoining, inventory.PhaseUpgrading,
			inventory.PhaseFailed,
		},
		to: inventory.PhaseReady,
	},
	inventory.EventFailed: {
		from: []inventory.Phase{
			inventory.PhaseInspecting, inventory.PhaseWaiting, inventory.PhaseInstalling, inventory.PhaseInstalled,
			inventory.PhaseJoining, inventory.PhaseReady, inventory.PhaseUpgrading,
		},
		to: inventory.PhaseFailed,
	},
	inventory.EventReopened: {
		from: []inventory.Phase{
			inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseJoining, inventory.PhaseReady,
			inventory.PhaseUpgrading, inventory.PhaseFailed, inventory.PhaseRetired,
		},
		to: inventory.PhaseNew,
	},
	inventory.EventUpgrade: {
		from: []inventory.Phase{
			inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseJoining, inventory.PhaseReady,
			inventory.PhaseFailed,
		},
		to: inventory.PhaseUpgrading,
	},
	inventory.EventUpgraded: {
		from: []inventory.Phase{inventory.PhaseUpgrading},
		to:   inventory.PhaseInstalled,
	},
	inventory.EventRetired: {
		from: []inventory.Phase{
			inventory.PhaseInstalled, inventory.PhaseWaiting, inventory.PhaseJoining, inventory.PhaseReady,
			inventory.PhaseUpgrading, inventory.PhaseFailed,
		},
		to: inventory.PhaseRetired,
	},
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
