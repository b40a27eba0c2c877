// Package upkeep does all that disturbs an installed machine: upgrades, reboots, maintenance, renewals,
// replacements, removals and restores. Each is a table of stages, and one engine runs them.
// A run of a table on one machine is a chore.
package upkeep

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
	"github.com/pilotlight/pilotlight/server/snapshots"
)

// Upkeep is the engine, and a part for each kind of work.
type Upkeep struct {
	Upgrades     *Upgrades
	Reboots      *Reboots
	Maintenance  *Maintenance
	Certificates *Certificates
	Departures   *Departures
	Snapshots    *Snapshots

	*engine
}

// BMC switches machines, and notes the outcome on their timelines. Its calls may take longer than a pass should.
type BMC interface {
	Netboot(m inventory.Machine) error
	// PowerOff returns nil once the BMC reads back that the machine is off.
	PowerOff(m inventory.Machine) error
}

// New returns an upkeep that carries on with any stored chores at its first [Upkeep.Reconcile].
func New(f *fleet.Fleet, platform fleet.Platform, bmc BMC, files snapshots.Store) *Upkeep {
	e := &engine{
		Fleet: f, mu: semaphore.NewWeighted(1), started: time.Now(),
		lastNoted: map[string]time.Time{}, healthySince: map[string]time.Time{}, blocked: map[string]blockedStep{},
	}
	u := &Upkeep{engine: e, Reboots: &Reboots{e}, Maintenance: &Maintenance{e}, Certificates: &Certificates{e}}
	u.Departures = &Departures{engine: e, bmc: bmc, fences: map[string]fenceAttempt{}, apiDownSince: map[string]time.Time{}}
	u.Snapshots = &Snapshots{Files: files, engine: e, platform: platform, takeMu: semaphore.NewWeighted(1), requested: fleet.NewSignal()}
	u.Upgrades = &Upgrades{engine: e, platform: platform, snapshots: u.Snapshots}
	e.workflows = map[inventory.ChoreKind]workflow{
		inventory.ChoreUpgrade:     u.Upgrades.workflow(),
		inventory.ChoreReboot:      u.Reboots.workflow(),
		inventory.ChoreMaintenance: u.Maintenance.workflow(),
		inventory.ChoreRenew:       u.Certificates.workflow(),
		inventory.ChoreRepoint:     e.repointWorkflow(),
		inventory.ChoreReplace:     u.Departures.workflow(),
		inventory.ChoreRemove:      u.Departures.workflow(),
		inventory.ChoreRestore:     u.Snapshots.restoreWorkflow(),
	}
	u.Snapshots.refreshLatest()
	return u
}

// Reconcile advances each chore as far as possible, and then begins the chores that are due.
func (u *Upkeep) Reconcile(ctx context.Context, view *fleet.View) {
	if u.mu.Acquire(ctx, 1) != nil {
		return
	}
	defer u.mu.Release(1)
	err := u.advanceAll(ctx, view)
	if ctx.Err() == nil {
		err = errors.Join(err, u.Certificates.beginDue(view), u.beginRepointing(ctx, view),
			u.Upgrades.reconcile(ctx, view), u.Reboots.reconcile(ctx, view))
		u.Failures.Report("", "cannot record upkeep", err)
	}
}

// Exclusively runs decide while no chore can begin or advance, unless ctx ends first.
func (u *Upkeep) Exclusively(ctx context.Context, decide func()) {
	if u.mu.Acquire(ctx, 1) == nil {
		defer u.mu.Release(1)
		decide()
	}
}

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
func (e *engine) lockForCommand(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, commandLockTimeout)
	defer cancel()
	if e.mu.Acquire(ctx, 1) != nil {
		return refusef("the daemon is busy with upkeep, and nothing was changed; try again")
	}
	return nil
}
