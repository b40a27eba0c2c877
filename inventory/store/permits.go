package store

import (
	"errors"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// ErrCannotErase is behind each refusal by [Store.PermitErase] and [Store.ArmWipe].
var ErrCannotErase = errors.New("nothing was armed")

// ErrNotArmed is returned by [Store.CancelErase] and [Store.CancelWipe] when there is nothing to withdraw.
var ErrNotArmed = errors.New("no erase is armed")

// PermitErase allows one install as the operator has agreed to it. An installed machine goes on
// as it was until it boots from the network. A member of the cluster must be replaced instead.
func (s *Store) PermitErase(name string, erase lifecycle.Erase) error {
	installed := s.State(name).Installed()
	event, message := inventory.EventOperator, fmt.Sprintf("%s permitted erasing %s", erase.By, erase.Disk)
	if installed {
		event, message = inventory.EventPermit, message+"; boot it from the network within the hour"
	}
	return s.Record(name, event, message, func(state *lifecycle.State) error {
		switch {
		case state.Installed() != installed || state.HasJoined():
			return fmt.Errorf("the state of %s has just changed, so %w; try again", name, ErrCannotErase)
		case state.Busy():
			return fmt.Errorf("the %s of %s is under way, so %w", state.Chore.Kind, name, ErrCannotErase)
		case state.Wiping(s.now()):
			return fmt.Errorf("%s is being wiped, so %w; wait, or run `pilotlight wipe %[1]s --cancel`", name, ErrCannotErase)
		}
		state.Grant(erase, s.now())
		return nil
	})
}

// CancelErase withdraws a machine's permit. If the machine is in the live system and its disk has
// not been written, it goes back to its installed system.
func (s *Store) CancelErase(name, by string) error {
	event, message := inventory.EventOperator, by+" withdrew the permit to erase its disk"
	switch state := s.State(name); {
	case state.Installed():
		event = inventory.EventPermit
	case state.Permit != nil && !state.Permit.Began.IsZero():
		message += ", but writing had already begun; an install that is still running will finish"
	}
	return s.Record(name, event, message, func(state *lifecycle.State) error {
		if !state.EraseArmed(s.now()) && state.Former == nil {
			return fmt.Errorf("%w on %s", ErrNotArmed, name)
		}
		state.Permit = nil
		state.Reinstate()
		return nil
	})
}

// BootsFromDisk reports whether a network boot is to send the machine on to its disk.
func (s *Store) BootsFromDisk(name string) bool { return s.State(name).BootsFromDisk(s.now()) }

// ArmedErase returns the machine's, or nil if it has none.
func (s *Store) ArmedErase(name string) *inventory.ArmedErase {
	return s.State(name).ArmedErase(s.now())
}
