package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

const (
	// stepPatience is longer than kubeadm takes to succeed or roll back. A machine that is silent for longer has died.
	stepPatience = 30 * time.Minute
	// remarkInterval keeps a stage that waits from filling the timeline.
	remarkInterval = 20 * time.Second
)

// A routine is the stages of one kind of chore, and its two ends.
type routine struct {
	stages []stage
	finish func(job) error
	// fail, if set, records a failure in place of [Loop.setBack].
	fail func(job, error) error
}

// A stage is tried at every pass until run returns nil. An error means "not
// yet", until patience runs out, unless it is fatal.
type stage struct {
	// name is stored, and tells the operator what is going on.
	name string
	// applies is asked once, when the stage's turn comes. If it is nil, the stage does.
	applies  func(job) bool
	patience func(inventory.Upkeep) time.Duration
	run      func(context.Context, job) error
	// together holds the stage until every machine with this kind of chore has reached it.
	together bool
	// commits is true if an upgrade that fails from here on has changed the machine.
	commits bool
}

func forAStep(inventory.Upkeep) time.Duration { return stepPatience }

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// A job is a machine's chore, in the light of one pass.
type job struct {
	candidate
	*outlook
	chore lifecycle.Chore
}

var errAwaitingAgent = errors.New("its agent has not reported back")

// step is for a stage that the agent carries out. The step is handed over whenever
// the agent is idle and has reported no result, so one that is lost is repeated.
func (j job) step(build func() (protocol.Step, error)) error {
	switch {
	case j.chore.Stepped && j.chore.StepError != "":
		return fatal{errors.New(j.chore.StepError)}
	case j.chore.Stepped:
		return nil
	case !j.present:
		return errAwaitingAgent
	}
	step, err := build()
	if err != nil {
		return err
	}
	step.ID = j.chore.StepID()
	j.waiter.hand(func() protocol.Step { return step })
	return errAwaitingAgent
}

func (l *Loop) routineOf(kind inventory.ChoreKind) routine {
	switch kind {
	case inventory.ChoreUpgrade:
		return l.upgradeRoutine()
	case inventory.ChoreRenew:
		return l.renewalRoutine()
	case inventory.ChoreRepoint:
		return l.repointRoutine()
	case inventory.ChoreReplace, inventory.ChoreRemove:
		return l.leavingRoutine()
	case inventory.ChoreRestore:
		return l.restoreRoutine()
	}
	return routine{finish: func(j job) error { return l.setBack(j, errors.New("this release knows no such chore")) }}
}

// tendUpkeep takes each chore as far as it can go, and then begins those that are due.
func (l *Loop) tendUpkeep(ctx context.Context, o *outlook) {
	l.admitting.Lock()
	defer l.admitting.Unlock()
	var failed error
	for _, m := range slices.Concat(o.rack.Machines, l.store.Dropped()) {
		for l.store.State(m.Name).Busy() && ctx.Err() == nil {
			c := l.candidate(m)
			if moved, err := l.advance(ctx, job{c, o, c.state.Chore}); err != nil || !moved {
				failed = errors.Join(failed, err)
				l.retry()
				break
			}
		}
	}
	if ctx.Err() == nil {
		l.report(task{failure: "cannot record upkeep"}, errors.Join(failed, l.beginRenewals(o), l.beginRepointing(ctx, o), l.tendUpgrade(ctx, o)))
	}
}

func (r routine) index(name string) int {
	return slices.IndexFunc(r.stages, func(s stage) bool { return s.name == name })
}

// advance tries the present stage and, if that is over, enters the next.
func (l *Loop) advance(ctx context.Context, j job) (moved bool, err error) {
	r := l.routineOf(j.chore.Kind)
	at := r.index(j.chore.Stage)
	if at >= 0 {
		if trouble := l.try(ctx, r, at, j); ctx.Err() != nil {
			return false, nil
		} else if trouble != nil {
			return false, l.judge(r, r.stages[at], j, trouble)
		}
	}
	for _, next := range r.stages[at+1:] {
		if next.applies == nil || next.applies(j) {
			return true, l.enter(j, next)
		}
	}
	return true, r.finish(j)
}

// try runs no stage without a cluster, unless that is because the rack has none yet.
func (l *Loop) try(ctx context.Context, r routine, at int, j job) error {
	if j.cluster == nil && !errors.Is(j.unreachable, ErrNoCluster) {
		return j.unreachable
	}
	if r.stages[at].together {
		for _, m := range j.rack.Machines {
			if other := l.store.State(m.Name).Chore; other.Kind == j.chore.Kind && r.index(other.Stage) < at {
				return fmt.Errorf("waiting for %s", m.Name)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return r.stages[at].run(ctx, j)
}

// judge ends a chore whose stage has failed or taken too long. Time in which the daemon was off does not count.
func (l *Loop) judge(r routine, s stage, j job, trouble error) error {
	waited, patience := min(time.Since(j.chore.Since), time.Since(l.started)), s.patience(j.rack.Upkeep)
	switch {
	case errors.As(trouble, new(fatal)):
		trouble = fmt.Errorf("%s: %w", s.name, trouble)
	case waited > patience:
		trouble = fmt.Errorf("%s: after %s, %w", s.name, patience, trouble)
	default:
		if waited > remarkInterval && time.Since(l.remarked[j.Name]) > remarkInterval && !errors.Is(trouble, errAwaitingAgent) {
			l.remarked[j.Name] = time.Now()
			l.store.Note(j.Name, inventory.EventChore, fmt.Sprintf("%s: %s: %v", j.chore.Kind, s.name, trouble))
		}
		return nil
	}
	if r.fail != nil {
		return r.fail(j, trouble)
	}
	return l.setBack(j, trouble)
}

func (l *Loop) enter(j job, s stage) error {
	return l.store.Record(j.Name, inventory.EventChore, fmt.Sprintf("%s: %s", j.chore.Kind, s.name), j.whileItLasts(func(state *lifecycle.State) {
		chore := &state.Chore
		chore.Stage, chore.Since, chore.BootID, chore.Stepped, chore.StepError = s.name, time.Now().UTC(), state.Running.BootID, false, ""
		state.HalfUpgraded = state.HalfUpgraded || s.commits
	}))
}

func (j job) whileItLasts(change func(*lifecycle.State)) func(*lifecycle.State) error {
	return func(state *lifecycle.State) error {
		if !state.Chore.Began.Equal(j.chore.Began) {
			return errors.New("the chore has been called off")
		}
		change(state)
		return nil
	}
}

// beginChore starts one on all the machines, or on none.
func (l *Loop) beginChore(chore lifecycle.Chore, event inventory.Event, message string, names ...string) error {
	return l.beginChoreIf(func() error { return nil }, chore, event, message, names...)
}

// beginChoreIf asks check in the same transaction, so that no apply or other command can come between the two.
func (l *Loop) beginChoreIf(check func() error, chore lifecycle.Chore, event inventory.Event, message string, names ...string) error {
	chore.Began = time.Now().UTC()
	chore.Since = chore.Began
	return l.store.RecordAll(names, event, message, func(state *lifecycle.State) error {
		if err := check(); err != nil {
			return err
		}
		if !state.Installed() {
			return errors.New("the machine is no longer installed")
		}
		if state.Busy() {
			state.Setback = &inventory.Setback{Kind: state.Chore.Kind, Reason: "it was called off for a " + string(chore.Kind), Time: chore.Began}
		}
		state.Chore, state.RenewalDue = chore, state.RenewalDue || chore.Kind == inventory.ChoreRenew
		if state.Failed(chore.Kind) {
			state.Setback = nil
		}
		return nil
	})
}

// endChore records that it has gone well.
func (l *Loop) endChore(j job, event inventory.Event, message string, change func(*lifecycle.State)) error {
	return l.store.Record(j.Name, event, message, j.whileItLasts(func(state *lifecycle.State) {
		if state.Chore = (lifecycle.Chore{}); change != nil {
			change(state)
		}
	}))
}

// setBack records that it has not.
func (l *Loop) setBack(j job, trouble error) error {
	return l.store.Record(j.Name, inventory.EventChore, j.failure(trouble), j.givenUp(trouble))
}

func (j job) failure(trouble error) string {
	return fmt.Sprintf("its %s failed: %v", j.chore.Kind, trouble)
}

func (j job) givenUp(trouble error) func(*lifecycle.State) error {
	reason, _, _ := strings.Cut(trouble.Error(), "\n")
	return j.whileItLasts(func(state *lifecycle.State) {
		state.Chore, state.Setback = lifecycle.Chore{}, &inventory.Setback{Kind: j.chore.Kind, Reason: reason, Time: time.Now().UTC()}
	})
}

// choreUnderWay names the first chore of a machine that counts. It returns nil if there is none.
func (l *Loop) choreUnderWay(rack *inventory.Rack, counts func(inventory.Machine) bool) error {
	for _, m := range rack.Machines {
		if state := l.store.State(m.Name); state.Busy() && counts(m) {
			return fmt.Errorf("the %s of %s is under way", state.Chore.Kind, m.Name)
		}
	}
	return nil
}

func anyMachine(inventory.Machine) bool { return true }

// ErrRefused is behind each error by which the loop declines an operator's request, and changes nothing.
var ErrRefused = errors.New("refused")

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

func (r refusal) Unwrap() error { return r.error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }
