package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

const (
	// maxStepTime is longer than kubeadm takes to succeed or roll back. A machine that is silent for longer has died.
	maxStepTime = 30 * time.Minute
	// progressNoteInterval keeps a waiting stage from filling the timeline.
	progressNoteInterval = 20 * time.Second
	// settleTime is how long health must hold. Just after a restart, the API still reports the earlier state.
	settleTime = 10 * time.Second
)

// engine takes each chore through the stages of its workflow.
type engine struct {
	*fleet.Fleet
	workflows map[inventory.ChoreKind]workflow
	started   time.Time

	// mu is held while chores are begun or advanced, and guards the fields below. A caller can stop waiting for it.
	mu *semaphore.Weighted
	// lastNoted is when the reason for a wait was last recorded, and healthySince is when health checks began to pass.
	// Both are keyed by machine, with the empty name for the whole rack.
	lastNoted, healthySince map[string]time.Time
	// gatedSince is when the running rollout began to wait for the rack's health.
	gatedSince time.Time
	// blocked says why a machine's agent has not been given the step that is due.
	blocked map[string]blockedStep
}

type blockedStep struct {
	id  string
	err error
}

// A workflow is the stages of one kind of chore, and what happens when the chore succeeds or fails.
type workflow struct {
	stages []stage
	finish func(job) error
	// fail, if set, records a failure in place of [engine.failChore].
	fail func(job, error) error
}

func (w workflow) index(id lifecycle.Stage) int {
	return slices.IndexFunc(w.stages, func(s stage) bool { return s.id == id })
}

// A stage is tried at every pass until run returns nil. An error means "not yet",
// unless it is a fatalError or the timeout has passed.
type stage struct {
	id lifecycle.Stage
	// applies is asked once, when the stage's turn comes. If applies is nil, the stage always runs.
	applies func(job) bool
	timeout func(inventory.Upkeep) time.Duration
	// run is nil if the stage is done once its step has succeeded.
	run func(context.Context, job) error
	// step, if set, builds what the agent is given for as long as run returns errAwaitingAgent. Its errors count as run's.
	step func(context.Context, job) (protocol.Step, error)
	// enter, if set, changes the machine's state in the write that begins the stage.
	enter func(job, *lifecycle.State)
	// barrier holds the stage until every machine with this kind of chore has reached it.
	barrier bool
	// changesMachine is true if an upgrade that fails from here on has changed the machine.
	changesMachine bool
}

func stepTimeout(inventory.Upkeep) time.Duration { return maxStepTime }

// A fatalError fails a chore at once, without waiting for the stage's timeout.
type fatalError struct{ error }

func (f fatalError) Unwrap() error { return f.error }

var (
	errAwaitingAgent = errors.New("its agent has not reported back")
	errSettling      = errors.New("waiting to see that it stays healthy")
)

// A job is a machine's chore, with the machine and the cluster as one pass sees them.
type job struct {
	fleet.Machine
	*fleet.View
	chore lifecycle.Chore
}

func (e *engine) jobOf(view *fleet.View, entry inventory.Machine) job {
	m := e.Machine(entry)
	return job{m, view, m.State.Chore}
}

// stepResult returns nil once the agent has reported that the stage's step has succeeded.
func (j job) stepResult() error {
	switch {
	case !j.chore.Stepped:
		return errAwaitingAgent
	case j.chore.StepError != "":
		return fatalError{errors.New(j.chore.StepError)}
	}
	return nil
}

var idle = protocol.Step{Kind: protocol.Idle}

// Step returns what the stage of a machine's chore asks of the waiting agent now, or else the idle step.
// A step is due until the agent reports its result, so a lost step is repeated.
func (e *engine) Step(ctx context.Context, view *fleet.View, entry inventory.Machine) protocol.Step {
	if e.mu.Acquire(ctx, 1) != nil {
		return idle
	}
	defer e.mu.Release(1)
	j := e.jobOf(view, entry)
	w := e.workflows[j.chore.Kind]
	at := w.index(j.chore.Stage)
	if at < 0 || w.stages[at].step == nil || j.chore.Stepped || j.Call == nil {
		return idle
	}
	stageCtx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	if !errors.Is(e.runStage(stageCtx, w, at, j), errAwaitingAgent) {
		return idle
	}
	step, err := w.stages[at].step(stageCtx, j)
	if ctx.Err() != nil {
		return idle // The agent's wait has ended, which says nothing about the step.
	}
	step.ID = j.chore.StepID()
	e.blocked[j.Name] = blockedStep{step.ID, err}
	if err != nil {
		return idle
	}
	return step
}

func (e *engine) advanceAll(ctx context.Context, view *fleet.View) (failed error) {
	for _, m := range view.Rack.MachinesWith(e.Store.Dropped()) {
		for e.Store.State(m.Name).Busy() && ctx.Err() == nil {
			if moved, err := e.advance(ctx, e.jobOf(view, m)); err != nil || !moved {
				failed = errors.Join(failed, err)
				e.Schedule.Retry()
				break
			}
		}
	}
	return failed
}

// advance runs the current stage and, if the stage is complete, enters the next.
func (e *engine) advance(ctx context.Context, j job) (moved bool, err error) {
	w, known := e.workflows[j.chore.Kind]
	at := w.index(j.chore.Stage)
	if !known || at < 0 && j.chore.Stage != "" {
		// To start over could repeat what is done, and to fail would lose the place.
		e.Failures.Report(j.Name, "its upkeep cannot go on", fmt.Errorf(
			"this release does not know the stage %q of the %s; run the release that began it", j.chore.Stage, j.chore.Kind))
		return false, nil
	}
	if at >= 0 {
		stageCtx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
		stageErr := e.runStage(stageCtx, w, at, j)
		cancel()
		if blocked := e.blocked[j.Name]; errors.Is(stageErr, errAwaitingAgent) && blocked.id == j.chore.StepID() {
			stageErr = cmp.Or(blocked.err, stageErr)
		}
		if ctx.Err() != nil {
			return false, nil
		} else if stageErr != nil {
			return false, e.handleStageError(w, w.stages[at], j, stageErr)
		}
	}
	for _, next := range w.stages[at+1:] {
		if next.applies == nil || next.applies(j) {
			return true, e.enterStage(j, next)
		}
	}
	return true, w.finish(j)
}

// runStage tries a stage once. It fails if the rack has a cluster that cannot be opened.
func (e *engine) runStage(ctx context.Context, w workflow, at int, j job) error {
	if j.Cluster == nil && !j.NoCluster() {
		return j.Unreachable
	}
	s := w.stages[at]
	for _, m := range j.Rack.Machines {
		if other := e.Store.State(m.Name).Chore; s.barrier && other.Kind == j.chore.Kind && w.index(other.Stage) < at {
			return fmt.Errorf("waiting for %s", m.Name)
		}
	}
	if s.run == nil {
		return j.stepResult()
	}
	return s.run(ctx, j)
}

// handleStageError fails a chore whose stage has a fatal error or has timed out. Time in which the daemon was off does not count.
func (e *engine) handleStageError(w workflow, s stage, j job, err error) error {
	waited, timeout := e.timeInStage(j), s.timeout(j.Rack.Upkeep)
	switch {
	case errors.As(err, new(fatalError)):
		err = fmt.Errorf("%s: %w", s.id.Text(), err)
	case waited > timeout:
		err = fmt.Errorf("%s: after %s, %w", s.id.Text(), timeout, err)
	default:
		if waited > progressNoteInterval && time.Since(e.lastNoted[j.Name]) > progressNoteInterval && !errors.Is(err, errAwaitingAgent) {
			e.lastNoted[j.Name] = time.Now()
			e.Store.Note(j.Name, inventory.EventChore, fmt.Sprintf("%s: %s: %v", j.chore.Kind, s.id.Text(), err))
		}
		return nil
	}
	if w.fail != nil {
		return w.fail(j, err)
	}
	return e.failChore(j, err)
}

func (e *engine) timeInStage(j job) time.Duration {
	return min(time.Since(j.chore.Since), time.Since(e.started))
}

// checkStaysHealthy takes the result of a health check, and returns nil once the checks have
// passed for settleTime. An empty machine means the whole rack.
func (e *engine) checkStaysHealthy(machine string, err error) error {
	since := cmp.Or(e.healthySince[machine], time.Now())
	if err == nil && time.Since(since) < settleTime {
		e.healthySince[machine] = since
		return errSettling
	}
	delete(e.healthySince, machine)
	return err
}
