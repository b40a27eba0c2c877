package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// A rollout, an upgrade or a reboot, takes machines in turn through a chore. This file has what the two share.

// The waves of a rollout, in order. Only workers go in batches.
const (
	waveUnfinished = iota
	waveEtcd
	waveControlPlanes
	waveServices
	waveWorkers
)

func waveOf(state lifecycle.State) int {
	switch {
	case state.InEtcd && !state.InCluster:
		return waveEtcd
	case state.IsControlPlane():
		return waveControlPlanes
	case state.InEtcd || state.Has(inventory.DutyHAProxy):
		return waveServices
	}
	return waveWorkers
}

// checkNoRollout keeps anything else from disturbing machines while a rollout does.
func (e *engine) checkNoRollout() error {
	if e.Store.Upgrade().State == inventory.UpgradeRunning {
		return errors.New("an upgrade is running; run `pilotlight upgrade pause` first")
	}
	return e.checkNoReboot()
}

func (e *engine) checkNoReboot() error {
	if e.Store.Reboot().State == inventory.UpgradeRunning {
		return errors.New("machines are being rebooted; run `pilotlight reboot --pause` first")
	}
	return nil
}

// failureSince returns the first failure of a kind of chore since a rollout began, if there is one.
func (e *engine) failureSince(rack *inventory.Rack, kind inventory.ChoreKind, began time.Time) error {
	for _, m := range rack.Machines {
		if s := e.Store.State(m.Name).Setback; s != nil && s.Kind == kind && s.Time.After(began) {
			return fmt.Errorf("%s: %s", m.Name, s.Reason)
		}
	}
	return nil
}

// passGate takes the result of the rack's health check between one batch and the next. It reports
// whether the rollout may go on, and halts the rollout if the rack is not healthy in time.
func (e *engine) passGate(
	ctx context.Context, view *fleet.View, healthErr error, setState func(inventory.UpgradeState, string) error,
) (open bool, err error) {
	e.gatedSince = cmp.Or(e.gatedSince, time.Now())
	switch waited := time.Since(e.gatedSince); {
	case ctx.Err() != nil:
		return false, nil
	case e.checkStaysHealthy("", healthErr) == nil:
		e.gatedSince = time.Time{}
		return true, setState(inventory.UpgradeRunning, "")
	case waited > view.Rack.Upkeep.Health():
		reason := fmt.Sprintf("the rack is not healthy after %s: %v", view.Rack.Upkeep.Health(), cmp.Or(healthErr, errSettling))
		return false, setState(inventory.UpgradeHalted, reason)
	case healthErr != nil && time.Since(e.lastNoted[""]) > progressNoteInterval:
		e.lastNoted[""] = time.Now()
		return false, setState(inventory.UpgradeRunning, healthErr.Error())
	}
	return false, nil
}

// resetGate has the next wait for the rack's health begin afresh.
func (e *engine) resetGate() {
	e.gatedSince = time.Time{}
	delete(e.healthySince, "")
}

func (e *engine) checkNoChore(rack *inventory.Rack) error {
	return e.ChoreUnderWay(rack, func(inventory.Machine) bool { return true })
}

// unreadyWorkloads lists those that a rollout which starts now will not wait for, with a warning for each.
func (e *engine) unreadyWorkloads(ctx context.Context, view *fleet.View, excused []string) (workloads, warnings []string, err error) {
	if view.Unreachable != nil {
		return nil, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	pods, err := view.Cluster.UnreadyPods(ctx, "")
	for _, pod := range pods {
		if !pod.Static && !e.Excuses(excused, pod.Node) && !slices.Contains(workloads, pod.Workload) {
			workloads = append(workloads, pod.Workload)
			warnings = append(warnings, "the pod "+pod.Name+" is not Ready now, so nothing will wait for its workload")
		}
	}
	return workloads, warnings, err
}

// forecastDrains says what would keep the Nodes' drains from finishing. With force, nothing blocks.
func forecastDrains(ctx context.Context, view *fleet.View, nodes []string, force bool) (lifecycle.DrainForecast, error) {
	if view.Unreachable != nil {
		return lifecycle.DrainForecast{}, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	forecast, err := view.Cluster.ForecastDrains(ctx, nodes)
	if force {
		forecast = lifecycle.DrainForecast{Warnings: append(forecast.Blockers, forecast.Warnings...)}
	}
	return forecast, err
}
