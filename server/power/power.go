// Package power works the BMCs for operators. A request is bounded, waits for
// no other machine's, and is never stored, so a restart cannot repeat one.
package power

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/pilotlight/pilotlight/boot/bmc"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// Limit is the longest that any request takes. A cycle on Dell's iDRAC10 needs a minute between off and on,
// beside the time for each. The API's server and its client both give up after two minutes.
const Limit = 110 * time.Second

// agentTimeout is how long an agent in the live system gets to take up a permit.
const agentTimeout = 10 * time.Second

// Errors that are not the BMC's doing.
var (
	ErrNoBMC = errors.New("the machine has no bmc in the rack file")
	ErrBusy  = errors.New("the machine's power is being switched already; try again shortly")
)

// Controller reaches every machine's BMC.
type Controller struct {
	store *store.Store
	// life ends with the daemon. A caller that hangs up must not leave a cycle half done.
	life context.Context
	end  context.CancelFunc
	// running is held for reading by each request that is recorded.
	running sync.RWMutex
	// busy has the names of the machines that are being switched.
	busy sync.Map

	consoles consoles
}

// New returns a controller that works until its Run ends.
func New(db *store.Store) *Controller {
	s := &Controller{store: db}
	s.life, s.end = context.WithCancel(context.Background())
	return s
}

// Run waits for ctx, and then for the requests that it cuts short to be recorded.
func (s *Controller) Run(ctx context.Context) error {
	<-ctx.Done()
	s.end()
	s.running.Lock()
	defer s.running.Unlock()
	return nil
}

// Status asks the machine's BMC. It is a read, so not even a failure goes on the timeline.
func (s *Controller) Status(m inventory.Machine) (status inventory.PowerStatus, err error) {
	err = s.call(m, "status", func(ctx context.Context, target bmc.Target) (err error) {
		status.State, err = target.State(ctx)
		return err
	})
	return status, err
}

// Switch carries out a request.
func (s *Controller) Switch(m inventory.Machine, request inventory.PowerRequest) (status inventory.PowerStatus, err error) {
	err = s.callAndRecord(m, string(request.Action), func(ctx context.Context, target bmc.Target) (err error) {
		status, err = s.switchAlone(ctx, m.Name, target, request)
		return err
	})
	return status, err
}

// Netboot brings a machine that has just been given a permit into the live
// system, unless it is there.
func (s *Controller) Netboot(m inventory.Machine) error {
	return s.callAndRecord(m, string(inventory.PowerCycle), func(ctx context.Context, target bmc.Target) error {
		if before := s.store.State(m.Name); before.Phase != inventory.PhaseNew && !before.Installed() {
			// It was there when last heard from, but may have been switched off or rebooted since.
			if before.Phase == inventory.PhaseWaiting && s.takesUpPermit(ctx, m.Name) {
				return nil
			}
			state, err := target.State(ctx)
			if err != nil {
				return err
			}
			after := s.store.State(m.Name)
			if state != inventory.PoweredOff && (after.Phase != inventory.PhaseWaiting || s.answered(m.Name)) {
				return nil
			}
		}
		_, err := s.switchAlone(ctx, m.Name, target, inventory.PowerRequest{Action: inventory.PowerCycle, Netboot: true})
		return err
	})
}

func (s *Controller) takesUpPermit(ctx context.Context, name string) bool {
	ctx, cancel := context.WithTimeout(ctx, agentTimeout)
	defer cancel()
	for changed := s.store.Changed(); !s.answered(name); changed = s.store.Changed() {
		select {
		case <-changed:
		case <-ctx.Done():
			return false
		}
	}
	return true
}

// answered reports whether the machine has been heard from since the operator last acted.
func (s *Controller) answered(name string) bool {
	timeline, err := s.store.Timeline(name)
	for _, entry := range slices.Backward(timeline) {
		switch entry.Event {
		case inventory.EventOperator:
			return false
		case inventory.EventInstall, inventory.EventHeld, inventory.EventDelayed, inventory.EventFailed,
			inventory.EventScript, inventory.EventIgnition, inventory.EventEnrolled:
			return true
		}
	}
	return err != nil // If that cannot be told, leave the machine running.
}

func (s *Controller) switchAlone(
	ctx context.Context, name string, target bmc.Target, request inventory.PowerRequest,
) (inventory.PowerStatus, error) {
	if _, taken := s.busy.LoadOrStore(name, true); taken {
		return inventory.PowerStatus{}, ErrBusy
	}
	defer s.busy.Delete(name)
	// This entry is all that remains if the daemon is killed.
	s.store.Note(name, inventory.EventPower, "asking the BMC for power "+string(request.Action))
	status, err := target.Switch(ctx, request)
	if err != nil {
		return inventory.PowerStatus{}, err
	}
	s.store.NoteSwitch(name, request.Action)
	s.store.Note(name, inventory.EventPower, status.Message)
	return status, nil
}

// callAndRecord is [Controller.call], and puts the BMC's failure on the timeline.
func (s *Controller) callAndRecord(m inventory.Machine, action string, use func(context.Context, bmc.Target) error) error {
	s.running.RLock()
	defer s.running.RUnlock()
	err := s.call(m, action, use)
	if err != nil && !errors.Is(err, ErrNoBMC) && !errors.Is(err, ErrBusy) {
		s.store.Note(m.Name, inventory.EventPower, err.Error())
	}
	return err
}

// call bounds what use does with the machine's BMC.
func (s *Controller) call(m inventory.Machine, action string, use func(context.Context, bmc.Target) error) error {
	if m.BMC == nil {
		return ErrNoBMC
	}
	ctx, cancel := context.WithTimeout(s.life, Limit)
	defer cancel()
	password, err := s.store.BMCPassword(*m.BMC)
	if err == nil {
		err = use(ctx, bmc.NewTarget(m, s.store.State(m.Name).Hardware, password))
	}
	if err == nil || errors.Is(err, ErrBusy) {
		return err
	}
	if s.life.Err() != nil {
		err = fmt.Errorf("the daemon stopped, and will not try again: %w", err)
	}
	return fmt.Errorf("power %s failed at the BMC %s: %w", action, m.BMC.Address, err)
}

// PowerOff returns nil once the BMC reads back that the machine is off.
func (s *Controller) PowerOff(m inventory.Machine) error {
	_, err := s.Switch(m, inventory.PowerRequest{Action: inventory.PowerOff})
	return err
}
