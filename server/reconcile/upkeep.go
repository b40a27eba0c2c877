package reconcile

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
	"github.com/pilotlight/pilotlight/platform/kube"
)

const (
	// maxStepTime is longer than kubeadm takes to succeed or roll back. A machine that is silent for longer has died.
	maxStepTime = 30 * time.Minute
	// progressNoteInterval keeps a waiting stage from filling the timeline.
	progressNoteInterval = 20 * time.Second
)

// Upkeep runs chores: the upgrades, certificate renewals, replacements, removals and restores of installed machines.
type Upkeep struct {
	// Netboot has a machine's BMC boot it from the network, and notes a failure on its timeline.
	Netboot func(inventory.Machine)
	Fence   Fence

	store     *store.Store
	assets    *mirror.Mirror
	log       *slog.Logger
	conn      *ClusterConnection
	versions  *versions
	agents    *WaitingAgents
	health    *healthChecker
	planner   *UpgradePlanner
	platform  *PlatformPusher
	snapshots *SnapshotKeeper
	failures  *failures
	schedule  *schedule
	syncDue   chan struct{}

	// mu is held while chores are begun or advanced, and guards the times below.
	mu      cancellableMutex
	started time.Time
	// gatedSince is when an upgrade began to wait for the rack's health.
	gatedSince time.Time
	// lastNoted is when the reason for a wait was last recorded, and healthySince is when health checks began to pass.
	// Both are keyed by machine, with the empty name for the whole rack.
	lastNoted, healthySince map[string]time.Time
}

// A workflow is the stages of one kind of chore, and what happens when the chore succeeds or fails.
type workflow struct {
	stages []stage
	finish func(job) error
	// fail, if set, records a failure in place of [Upkeep.failChore].
	fail func(job, error) error
}

// A stage is tried at every pass until run returns nil. An error means "not yet",
// unless it is a fatalError or the timeout has passed.
type stage struct {
	// name is stored, and tells the operator what is going on.
	name string
	// applies is asked once, when the stage's turn comes. If applies is nil, the stage always runs.
	applies func(job) bool
	timeout func(inventory.Upkeep) time.Duration
	run     func(context.Context, job) error
	// barrier holds the stage until every machine with this kind of chore has reached it.
	barrier bool
	// changesMachine is true if an upgrade that fails from here on has changed the machine.
	changesMachine bool
}

func stepTimeout(inventory.Upkeep) time.Duration { return maxStepTime }

// A fatalError fails a chore at once, without waiting for the stage's timeout.
type fatalError struct{ error }

func (f fatalError) Unwrap() error { return f.error }

// A job is a machine's chore, with the machine and the cluster as one pass sees them.
type job struct {
	candidate
	*clusterView
	chore lifecycle.Chore
}

var errAwaitingAgent = errors.New("its agent has not reported back")

// step runs a stage that the agent carries out. The step is delivered whenever the agent is
// idle and has reported no result, so a lost step is repeated.
func (j job) step(build func() (protocol.Step, error)) error {
	switch {
	case j.chore.Stepped && j.chore.StepError != "":
		return fatalError{errors.New(j.chore.StepError)}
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
	j.waiter.deliver(func() protocol.Step { return step })
	return errAwaitingAgent
}

func (u *Upkeep) workflowOf(kind inventory.ChoreKind) workflow {
	switch kind {
	case inventory.ChoreUpgrade:
		return u.upgradeWorkflow()
	case inventory.ChoreRenew:
		return u.renewalWorkflow()
	case inventory.ChoreRepoint:
		return u.repointWorkflow()
	case inventory.ChoreReplace, inventory.ChoreRemove:
		return u.leavingWorkflow()
	case inventory.ChoreRestore:
		return u.restoreWorkflow()
	}
	return workflow{finish: func(j job) error { return u.failChore(j, errors.New("this release knows no such chore")) }}
}

// reconcile advances each chore as far as possible, and then begins the chores that are due.
func (u *Upkeep) reconcile(ctx context.Context, view *clusterView) {
	u.mu.Lock()
	defer u.mu.Unlock()
	var failed error
	for _, m := range slices.Concat(view.rack.Machines, u.store.Dropped()) {
		for u.store.State(m.Name).Busy() && ctx.Err() == nil {
			c := u.agents.candidate(m)
			if moved, err := u.advance(ctx, job{c, view, c.state.Chore}); err != nil || !moved {
				failed = errors.Join(failed, err)
				u.schedule.retry()
				break
			}
		}
	}
	if ctx.Err() == nil {
		failed = errors.Join(failed, u.beginRenewals(view), u.beginRepointing(ctx, view), u.reconcileUpgrade(ctx, view))
		u.failures.report(task{failure: "cannot record upkeep"}, failed)
	}
}

func (w workflow) index(name string) int {
	return slices.IndexFunc(w.stages, func(s stage) bool { return s.name == name })
}

// advance runs the current stage and, if the stage is complete, enters the next.
func (u *Upkeep) advance(ctx context.Context, j job) (moved bool, err error) {
	w := u.workflowOf(j.chore.Kind)
	at := w.index(j.chore.Stage)
	if at >= 0 {
		stageErr := u.runStage(ctx, w, at, j)
		if ctx.Err() != nil {
			return false, nil
		} else if stageErr != nil {
			return false, u.handleStageError(w, w.stages[at], j, stageErr)
		}
	}
	for _, next := range w.stages[at+1:] {
		if next.applies == nil || next.applies(j) {
			return true, u.enterStage(j, next)
		}
	}
	return true, w.finish(j)
}

// runStage tries a stage once. It fails if the rack has a cluster that cannot be opened.
func (u *Upkeep) runStage(ctx context.Context, w workflow, at int, j job) error {
	if j.cluster == nil && !errors.Is(j.unreachable, ErrNoCluster) {
		return j.unreachable
	}
	if w.stages[at].barrier {
		for _, m := range j.rack.Machines {
			if other := u.store.State(m.Name).Chore; other.Kind == j.chore.Kind && w.index(other.Stage) < at {
				return fmt.Errorf("waiting for %s", m.Name)
			}
		}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return w.stages[at].run(ctx, j)
}

// handleStageError fails a chore whose stage has a fatal error or has timed out. Time in which the daemon was off does not count.
func (u *Upkeep) handleStageError(w workflow, s stage, j job, err error) error {
	waited, timeout := min(time.Since(j.chore.Since), time.Since(u.started)), s.timeout(j.rack.Upkeep)
	switch {
	case errors.As(err, new(fatalError)):
		err = fmt.Errorf("%s: %w", s.name, err)
	case waited > timeout:
		err = fmt.Errorf("%s: after %s, %w", s.name, timeout, err)
	default:
		if waited > progressNoteInterval && time.Since(u.lastNoted[j.Name]) > progressNoteInterval && !errors.Is(err, errAwaitingAgent) {
			u.lastNoted[j.Name] = time.Now()
			u.store.Note(j.Name, inventory.EventChore, fmt.Sprintf("%s: %s: %v", j.chore.Kind, s.name, err))
		}
		return nil
	}
	if w.fail != nil {
		return w.fail(j, err)
	}
	return u.failChore(j, err)
}

func (u *Upkeep) enterStage(j job, s stage) error {
	message := fmt.Sprintf("%s: %s", j.chore.Kind, s.name)
	return u.store.Record(j.Name, inventory.EventChore, message, j.ifStillCurrent(func(state *lifecycle.State) {
		chore := &state.Chore
		chore.Stage, chore.Since, chore.BootID, chore.Stepped, chore.StepError = s.name, time.Now().UTC(), state.Running.BootID, false, ""
		state.HalfUpgraded = state.HalfUpgraded || s.changesMachine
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

// beginChore starts a chore on all the named machines, or on none.
func (u *Upkeep) beginChore(chore lifecycle.Chore, event inventory.Event, message string, names ...string) error {
	return u.beginChoreIf(func() error { return nil }, chore, event, message, names...)
}

// beginChoreIf asks check in the same transaction, so that no apply or other command can come between the two.
func (u *Upkeep) beginChoreIf(check func() error, chore lifecycle.Chore, event inventory.Event, message string, names ...string) error {
	chore.Began = time.Now().UTC()
	chore.Since = chore.Began
	return u.store.RecordAll(names, event, message, func(state *lifecycle.State) error {
		if err := check(); err != nil {
			return err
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

// endChore records that the chore has succeeded.
func (u *Upkeep) endChore(j job, event inventory.Event, message string, change func(*lifecycle.State)) error {
	return u.store.Record(j.Name, event, message, j.ifStillCurrent(func(state *lifecycle.State) {
		state.Chore = lifecycle.Chore{}
		if change != nil {
			change(state)
		}
	}))
}

// failChore records that the chore has failed.
func (u *Upkeep) failChore(j job, err error) error {
	return u.store.Record(j.Name, inventory.EventChore, j.failure(err), j.markFailed(err))
}

func (j job) failure(err error) string {
	return fmt.Sprintf("its %s failed: %v", j.chore.Kind, err)
}

func (j job) markFailed(err error) func(*lifecycle.State) error {
	reason, _, _ := strings.Cut(err.Error(), "\n")
	return j.ifStillCurrent(func(state *lifecycle.State) {
		state.Chore, state.Setback = lifecycle.Chore{}, &inventory.Setback{Kind: j.chore.Kind, Reason: reason, Time: time.Now().UTC()}
	})
}

// choreUnderWay returns an error that names the first busy machine for which counts is true, or nil if there is none.
func choreUnderWay(db *store.Store, rack *inventory.Rack, counts func(inventory.Machine) bool) error {
	for _, m := range rack.Machines {
		if state := db.State(m.Name); state.Busy() && counts(m) {
			return fmt.Errorf("the %s of %s is under way", state.Chore.Kind, m.Name)
		}
	}
	return nil
}

func anyMachine(inventory.Machine) bool { return true }

// ErrRefused matches every error that declines an operator's request. Such a request has changed nothing.
var ErrRefused = errors.New("refused")

type refusal struct{ error }

func (refusal) Is(target error) bool { return target == ErrRefused }

func (r refusal) Unwrap() error { return r.error }

func refusef(format string, args ...any) error { return refusal{fmt.Errorf(format, args...)} }

// commandLockTimeout is well within a client's own timeout, so that the client gets the daemon's answer.
const commandLockTimeout = 30 * time.Second

// lockForCommand takes mu for an operator's command. A command that cannot get the lock in time is
// refused, and so never takes effect after its caller has given up.
func (u *Upkeep) lockForCommand(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commandLockTimeout)
	defer cancel()
	if u.mu.LockContext(ctx) != nil {
		return refusef("the daemon is busy with upkeep, and nothing was changed; try again")
	}
	return nil
}

// drain is one try at a stage that empties the machine's Node.
func (j job) drain(ctx context.Context) error {
	if j.unreachable != nil {
		return j.unreachable
	}
	err := j.cluster.Drain(ctx, j.Name, j.chore.Force)
	if errors.Is(err, kube.ErrUndrainable) {
		return fatalError{err}
	}
	return err
}
