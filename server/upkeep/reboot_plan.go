package upkeep

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Plan says what a reboot would do, and what would keep it from starting. It changes nothing.
func (r *Reboots) Plan(ctx context.Context, request inventory.RebootRequest) inventory.RebootPlan {
	plan, _ := r.plan(ctx, request)
	return plan
}

// plan also returns the record to start with. Whatever is unwell now holds nothing up, since a reboot is often its cure.
func (r *Reboots) plan(ctx context.Context, request inventory.RebootRequest) (plan inventory.RebootPlan, record inventory.RebootRecord) {
	block := func(err error) {
		if err != nil {
			plan.Blockers = append(plan.Blockers, err.Error())
		}
	}
	rack := r.Store.Rack()
	block(r.checkAtRest(rack))
	view := r.View(ctx, rack)
	for name, err := range collect.InOrder(r.Unhealthy(ctx, view)) {
		record.Unhealthy = append(record.Unhealthy, name)
		if view.Unreachable == nil || view.NoCluster() {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("%v, so nothing will wait for %s", err, name))
		}
	}

	var machines []fleet.Machine
	for _, name := range collect.Unique(request.Machines) {
		m, err := r.rebootable(name)
		if block(err); err == nil {
			machines = append(machines, m)
		}
	}
	warnings, err := r.checkHalfUpgraded(rack, machines)
	block(err)
	plan.Warnings = append(plan.Warnings, warnings...)
	// The unhealthy go first, since the cluster may not be able to spare another machine until they are back.
	rank := func(m fleet.Machine) int {
		if slices.Contains(record.Unhealthy, m.Name) {
			return waveOf(m.State) - waveWorkers - 1
		}
		return waveOf(m.State)
	}
	slices.SortStableFunc(machines, func(a, b fleet.Machine) int { return cmp.Compare(rank(a), rank(b)) })
	record.Request = request
	record.Request.Machines = collect.Map(machines, func(m fleet.Machine) string { return m.Name })
	plan.Pending = r.describe(rack, record, machines)

	tolerated, warnings, err := r.unreadyWorkloads(ctx, view, record.Unhealthy)
	block(err)
	record.Tolerated, plan.Warnings = tolerated, append(plan.Warnings, warnings...)
	block(r.checkCanSpare(ctx, view, machines, record.Unhealthy))
	var drained []string
	for _, m := range machines {
		if reason := r.outageWithout(rack, m, wholeMachine); reason != "" {
			plan.Warnings = append(plan.Warnings, fmt.Sprintf("the Kubernetes API is down while %s reboots, since %s", m.Name, reason))
		}
		if !request.SkipDrain && r.canDrain(view, m) && (view.Unreachable != nil || isAlive(view, m.Name)) {
			drained = append(drained, m.Name)
		}
	}
	if len(drained) > 0 && view.Unreachable != nil {
		block(fmt.Errorf("%w, so no Node can be drained; to do without that, add --skip-drain", view.Unreachable))
	}
	drains, err := forecastDrains(ctx, view, drained, request.Force)
	block(err)
	plan.Blockers, plan.Warnings = append(plan.Blockers, drains.Blockers...), append(plan.Warnings, drains.Warnings...)
	return plan, record
}

// checkHalfUpgraded allows no reboot but of the machines on which an upgrade has failed,
// since the rack's health is unknown until that is mended.
func (r *Reboots) checkHalfUpgraded(rack *inventory.Rack, machines []fleet.Machine) (warnings []string, err error) {
	if !r.AnyHalfUpgraded(rack) {
		return nil, nil
	}
	for _, m := range machines {
		if !m.State.HalfUpgraded {
			return nil, fmt.Errorf("an upgrade has failed half way on another machine than %s; finish it first, with `pilotlight upgrade`", m.Name)
		}
		warnings = append(warnings, "an upgrade has failed half way on "+m.Name+", which boots whatever that has written, and stays cordoned")
	}
	return warnings, nil
}

func (r *Reboots) rebootable(name string) (fleet.Machine, error) {
	m, err := r.installed(name)
	if err == nil && !r.Agents.SeenRecently(name) {
		err = fmt.Errorf("the agent of %s is silent, so it cannot be told to reboot; see `pilotlight explain %[1]s`", name)
	}
	return m, err
}

// installed returns a machine of the rack file that runs its installed system, and is not entering the cluster.
func (e *engine) installed(name string) (fleet.Machine, error) {
	entry, known := e.Store.Machine(name)
	m := e.Machine(entry)
	switch {
	case !known || e.Store.IsDropped(name):
		return m, fmt.Errorf("%s is not in the rack file", name)
	case !m.State.InService() || m.State.DiskBootAt.IsZero():
		return m, fmt.Errorf("%s is %s, and runs no installed system that the appliance manages", name, m.State.Phase)
	case m.State.Bootstrapping(time.Now()) || m.State.StartingEtcd(time.Now()):
		return m, fmt.Errorf("%s is joining the cluster; try again when that has ended", name)
	}
	return m, nil
}

// checkCanSpare asks now what each machine's turn will ask again. It cannot tell beyond a machine whose reboot may cure it.
func (e *engine) checkCanSpare(ctx context.Context, view *fleet.View, machines []fleet.Machine, unhealthy []string) error {
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	for _, m := range machines {
		if !fleet.IsCore(m.Machine) {
			continue
		}
		if err := cmp.Or(e.JoinUnderWay(view.Rack, m.Name), e.checkCanStop(ctx, job{Machine: m, View: view})); err != nil {
			return fmt.Errorf("the cluster cannot do without %s: %w", m.Name, err)
		}
		if slices.Contains(unhealthy, m.Name) {
			break
		}
	}
	return nil
}

func (r *Reboots) describe(rack *inventory.Rack, record inventory.RebootRecord, machines []fleet.Machine) []inventory.UpgradeItem {
	items := make([]inventory.UpgradeItem, len(machines))
	for i, m := range machines {
		change := "a reboot"
		switch {
		case m.State.Maintenance != nil:
			change += ", after which it stays in maintenance"
		case !m.State.InCluster:
		case record.Request.SkipDrain:
			change += ", with no drain"
		case !r.canDrain(&fleet.View{Rack: rack}, m):
			change += ", with no drain, since it is the only Node"
		default:
			change = "a drain, and " + change
		}
		items[i] = inventory.UpgradeItem{Machine: m.Name, Changes: []string{change}}
	}
	return items
}
