package upkeep

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// These are the only writes to a stored chore, apart from its agent's result and a cancelled erase.

// beginChore starts a chore on all the named machines, or on none. It asks check, if that is set,
// in the same transaction, so that no apply or other command can come between the two.
func (e *engine) beginChore(check func() error, chore lifecycle.Chore, event inventory.Event, message string, names ...string) error {
	chore.Began = time.Now().UTC()
	chore.Since = chore.Began
	return e.Store.RecordAll(names, event, message, func(state *lifecycle.State) error {
		if check != nil {
			if err := check(); err != nil {
				return err
			}
		}
		if !state.Installed() {
			return errors.New("the machine is no longer installed")
		}
		if state.Busy() {
			state.Setback = &inventory.Setback{
				Kind: state.Chore.Kind, Reason: "it was called off for a " + string(chore.Kind), Time: chore.Began,
			}
		}
		state.Chore, state.RenewalDue = chore, state.RenewalDue || chore.Kind == inventory.ChoreRenew
		if state.Failed(chore.Kind) {
			state.Setback = nil
		}
		return nil
	})
}

func (e *engine) enterStage(j job, s stage) error {
	message := fmt.Sprintf("%s: %s", j.chore.Kind, s.id.Text())
	return e.Store.Record(j.Name, inventory.EventChore, message, j.ifStillCurrent(func(state *lifecycle.State) {
		chore := &state.Chore
		chore.Stage, chore.Since, chore.BootID, chore.Stepped, chore.StepError = s.id, time.Now().UTC(), state.Running.BootID, false, ""
		state.HalfUpgraded = state.HalfUpgraded || s.changesMachine
		if s.enter != nil {
			s.enter(j, state)
		}
	}))
}

func (j job) ifStillCurrent(change func(*lifecycle.State)) func(*lifecycle.State) error {
	return func(state *lifecycle.State) error {
		if !state.Chore.Began.Equal(j.chore.Began) {
			return errors.New("the chore has been called off")
		}
		change(state)
		return nil
	}
}

// endChore records that the chore has succeeded.
func (e *engine) endChore(j job, event inventory.Event, message string, change func(*lifecycle.State)) error {
	return e.Store.Record(j.Name, event, message, j.ifStillCurrent(func(state *lifecycle.State) {
		state.Chore = lifecycle.Chore{}
		if change != nil {
			change(state)
		}
	}))
}

// failChore records that the chore has failed.
func (e *engine) failChore(j job, err error) error {
	return e.Store.Record(j.Name, inventory.EventChore, j.failure(err), j.markFailed(err))
}

func (j job) failure(err error) string {
	return fmt.Sprintf("its %s failed: %v", j.chore.Kind, err)
}

func (j job) markFailed(err error) func(*lifecycle.State) error {
	reason, _, _ := strings.Cut(err.Error(), "\n")
	return j.ifStillCurrent(func(state *lifecycle.State) {
		// What a restore has already found out about the machine says more, and names the remedy.
		if j.chore.Kind != inventory.ChoreRestore || !state.Failed(inventory.ChoreRestore) {
			state.Setback = &inventory.Setback{Kind: j.chore.Kind, Reason: reason, Time: time.Now().UTC()}
		}
		state.Chore = lifecycle.Chore{}
	})
}

// cooldownOver keeps a chore that fails, or that does not help, from being repeated in a tight loop.
func cooldownOver(rack *inventory.Rack, state lifecycle.State, kind inventory.ChoreKind, lastDone time.Time) bool {
	if state.Failed(kind) {
		lastDone = state.Setback.Time
	}
	return time.Since(lastDone).Abs() > min(rack.Upkeep.Certificates()/10, 10*time.Minute)
}

// coreAtRest reports whether a chore that nobody has asked for may restart a part of the control plane. A restore takes
// over from any chore, so after one has failed, a machine may still be restarting with no chore to say so.
func (e *engine) coreAtRest(rack *inventory.Rack) bool {
	return !slices.ContainsFunc(rack.Machines, func(m inventory.Machine) bool {
		state := e.Store.State(m.Name)
		justFailed := state.Failed(inventory.ChoreRestore) && time.Since(state.Setback.Time).Abs() < rack.Upkeep.Health()
		return fleet.IsCore(m) && (state.Busy() || justFailed)
	})
}

// stamp tells what this chore has made from what an earlier one did.
func (j job) stamp() string { return j.chore.Began.Format(time.RFC3339Nano) }
