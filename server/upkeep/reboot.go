package upkeep

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Reboots takes machines through a reboot, one machine or batch at a time.
type Reboots struct{ *engine }

// Start begins with the first machine at once, in place of any reboot that is paused or has halted.
func (r *Reboots) Start(ctx context.Context, request inventory.RebootRequest, by string) error {
	plan, record := r.plan(ctx, request)
	if len(plan.Blockers) > 0 {
		return refusef("the reboot cannot start: %s", strings.Join(plan.Blockers, "; "))
	}
	if err := r.lockForCommand(ctx); err != nil {
		return err
	}
	defer r.mu.Release(1)
	if err := r.checkAtRest(r.Store.Rack()); err != nil {
		return refusal{err}
	}
	record.State, record.By, record.StartedAt = inventory.UpgradeRunning, by, time.Now().UTC()
	err := r.Store.UpdateReboot(func(stored *inventory.RebootRecord) error {
		*stored = record
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	r.resetGate()
	return r.beginNextBatch(record, r.left(record))
}

func (r *Reboots) checkAtRest(rack *inventory.Rack) error {
	return cmp.Or(r.checkNoRollout(), r.checkNoChore(rack))
}

// Resume carries on with the machines that are left. After a failure they are planned afresh.
func (r *Reboots) Resume(ctx context.Context, by string) error {
	record := r.Store.Reboot()
	left := r.left(record)
	failed := record.State == inventory.UpgradePaused && r.failureSince(r.Store.Rack(), inventory.ChoreReboot, record.StartedAt) != nil
	if (failed || record.State == inventory.UpgradeHalted) && len(left) > 0 {
		record.Request.Machines = collect.Map(left, func(m fleet.Machine) string { return m.Name })
		return r.Start(ctx, record.Request, by)
	}
	if err := r.lockForCommand(ctx); err != nil {
		return err
	}
	defer r.mu.Release(1)
	return r.Store.UpdateReboot(func(record *inventory.RebootRecord) error {
		switch record.State {
		case inventory.UpgradeNone, inventory.UpgradeDone:
			return refusef("no reboot is paused or has halted")
		case inventory.UpgradeRunning:
			return nil
		}
		if err := r.checkNoRollout(); err != nil {
			return refusal{err}
		}
		if record.State, record.Reason = inventory.UpgradeRunning, ""; len(left) == 0 {
			record.State = inventory.UpgradeDone
		}
		r.resetGate()
		return ctx.Err()
	})
}

// Pause lets the machines that are rebooting finish, and begins no more. As [Upgrades.Pause], it waits for no pass.
func (r *Reboots) Pause(ctx context.Context) error {
	return r.Store.UpdateReboot(func(record *inventory.RebootRecord) error {
		if record.State == inventory.UpgradeNone || record.State == inventory.UpgradeDone {
			return refusef("no reboot is running")
		}
		record.State, record.Reason = inventory.UpgradePaused, ""
		return ctx.Err()
	})
}

// Status returns the latest reboot, and what is left of it.
func (r *Reboots) Status() inventory.RebootStatus {
	rack, record := r.Store.Rack(), r.Store.Reboot()
	return inventory.RebootStatus{RebootRecord: record, Pending: r.describe(rack, record, r.left(record))}
}

// left lists the machines that have yet to finish. It has none that has since
// left the rack, been installed again, or gone into maintenance.
func (r *Reboots) left(record inventory.RebootRecord) (machines []fleet.Machine) {
	if record.State == inventory.UpgradeDone {
		return nil
	}
	for _, name := range record.Request.Machines {
		entry, listed := r.Store.Machine(name)
		switch m := r.Machine(entry); {
		case !listed, r.Store.IsDropped(name), !m.State.InService(), m.State.InstalledAt.After(record.StartedAt):
		case m.State.Maintenance != nil && m.State.Maintenance.Since.After(record.StartedAt):
		case !m.State.RebootedFor.Equal(record.StartedAt):
			machines = append(machines, m)
		}
	}
	return machines
}

// setState leaves a reboot that has been paused meanwhile as it is.
func (r *Reboots) setState(state inventory.UpgradeState, reason string) error {
	if state != inventory.UpgradeRunning {
		r.Log.Info(strings.TrimSuffix("the reboot is "+string(state)+": "+reason, ": "), "component", "upkeep")
	}
	return r.Store.UpdateReboot(func(record *inventory.RebootRecord) error {
		if record.State == inventory.UpgradeRunning {
			record.State, record.Reason = state, reason
		}
		return nil
	})
}

// reconcile starts the next machines once the last ones are done and the rack is healthy.
func (r *Reboots) reconcile(ctx context.Context, view *fleet.View) error {
	record := r.Store.Reboot()
	if record.State != inventory.UpgradeRunning {
		return nil
	}
	if err := r.failureSince(view.Rack, inventory.ChoreReboot, record.StartedAt); err != nil {
		return r.setState(inventory.UpgradeHalted, err.Error())
	}
	if r.checkNoChore(view.Rack) != nil {
		r.resetGate()
		return nil
	}
	r.Schedule.Retry()
	excused := collect.Filter(record.Unhealthy, func(name string) bool { return !r.Store.State(name).RebootedFor.Equal(record.StartedAt) })
	if open, err := r.passGate(ctx, view, r.CheckRack(ctx, view, record.Tolerated, excused), r.setState); !open {
		return err
	}
	if left := r.left(record); len(left) > 0 {
		return r.beginNextBatch(record, left)
	}
	return r.setState(inventory.UpgradeDone, "")
}

func (r *Reboots) beginNextBatch(record inventory.RebootRecord, left []fleet.Machine) error {
	batch := left[:min(max(record.Request.Batch, 1), len(left))]
	if i := slices.IndexFunc(batch, func(m fleet.Machine) bool { return waveOf(m.State) != waveWorkers }); i >= 0 {
		batch = batch[:max(i, 1)]
	}
	stillRunning := func() error {
		if r.Store.Reboot().State != inventory.UpgradeRunning {
			return errInterrupted
		}
		return nil
	}
	chore := lifecycle.Chore{Kind: inventory.ChoreReboot, Force: record.Request.Force, SkipDrain: record.Request.SkipDrain}
	names := collect.Map(batch, func(m fleet.Machine) string { return m.Name })
	return ignoreInterrupted(r.beginChore(stillRunning, chore, inventory.EventChore, record.By+" asked for its reboot", names...))
}

func (r *Reboots) workflow() workflow {
	health := inventory.Upkeep.Health
	return workflow{
		stages: []stage{
			{id: lifecycle.StageDrain, timeout: inventory.Upkeep.Drain, run: drainIfAlive,
				applies: func(j job) bool { return !j.chore.SkipDrain && r.canDrain(j.View, j.Machine) }},
			{id: lifecycle.StageReboot, timeout: health, run: checkRebooted, step: r.rebootStep},
			{id: lifecycle.StageCheckHealth, timeout: health,
				run: func(ctx context.Context, j job) error { return r.checkRecovered(ctx, j, r.Store.Reboot().Tolerated) }},
		},
		finish: func(j job) error {
			return r.endChore(j, inventory.EventChore, "rebooted, and healthy", func(state *lifecycle.State) {
				state.RebootedFor = r.Store.Reboot().StartedAt
			})
		},
	}
}

func (e *engine) rebootStep(ctx context.Context, j job) (protocol.Step, error) {
	return protocol.Step{Kind: protocol.Restart}, e.checkCanStop(ctx, j)
}

func (j job) hasRebooted() bool { return j.State.Running.BootID != j.chore.BootID }

func checkRebooted(_ context.Context, j job) error {
	switch {
	case j.hasRebooted():
		return nil
	case j.Call == nil && j.chore.StepError == "":
		return errors.New("the machine has not come back yet")
	}
	return cmp.Or(j.stepResult(), errors.New("the machine has not rebooted"))
}

// checkRecovered returns nil once the machine and its pods have stayed healthy.
func (e *engine) checkRecovered(ctx context.Context, j job, tolerated []string) error {
	err := e.CheckMachine(ctx, j.View, j.Machine)
	if err == nil && j.State.InCluster {
		err = j.CheckPods(ctx, j.Name, tolerated, nil)
	}
	return e.checkStaysHealthy(j.Name, err)
}
