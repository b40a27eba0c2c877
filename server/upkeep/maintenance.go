package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Maintenance drains machines, and keeps them out of service. From its start, no check counts on such a machine.
type Maintenance struct{ *engine }

// Start begins the drain, unless the cluster cannot do without the machine. One in maintenance is drained again.
func (k *Maintenance) Start(ctx context.Context, name string, request inventory.MaintenanceRequest, by string) error {
	if err := k.lockForCommand(ctx); err != nil {
		return err
	}
	defer k.mu.Release(1)
	m, err := k.installed(name)
	if err != nil {
		return refusal{err}
	}
	if err := k.checkMayStart(ctx, m, request.Force); err != nil {
		return refusal{err}
	}
	chore := lifecycle.Chore{Kind: inventory.ChoreMaintenance, Force: request.Force, Reason: request.Reason, By: by}
	return k.beginChore(ctx.Err, chore, inventory.EventChore, by+" asked for its maintenance: "+request.Reason, name)
}

func (k *Maintenance) checkMayStart(ctx context.Context, m fleet.Machine, force bool) error {
	rack := k.Store.Rack()
	inTheWay := func(other inventory.Machine) bool {
		return other.Name == m.Name || fleet.IsCore(other) && fleet.IsCore(m.Machine)
	}
	if err := cmp.Or(k.checkNoRollout(), k.ChoreUnderWay(rack, inTheWay)); err != nil {
		return err
	}
	view := k.View(ctx, rack)
	if err := k.checkCanSpare(ctx, view, []fleet.Machine{m}, nil); err != nil || !m.State.InCluster || view.NoCluster() {
		return err
	}
	if view.Unreachable != nil {
		return fmt.Errorf("%w, so %s cannot be drained", view.Unreachable, m.Name)
	} else if !isAlive(view, m.Name) {
		return nil
	}
	drains, err := forecastDrains(ctx, view, []string{m.Name}, force)
	if len(drains.Blockers) > 0 {
		return errors.New(strings.Join(drains.Blockers, "; "))
	}
	return err
}

// End puts the machine back in service, or calls its drain off. The next pass lifts the cordon.
func (k *Maintenance) End(ctx context.Context, name, by string) error {
	if err := k.lockForCommand(ctx); err != nil {
		return err
	}
	defer k.mu.Release(1)
	return k.Store.Record(name, inventory.EventChore, by+" ended its maintenance", func(state *lifecycle.State) error {
		if !state.InMaintenance() {
			return refusef("%s is not in maintenance", name)
		}
		if state.Maintenance = nil; state.Chore.Kind == inventory.ChoreMaintenance {
			state.Chore = lifecycle.Chore{}
		}
		return nil
	})
}

func (k *Maintenance) workflow() workflow {
	return workflow{
		stages: []stage{
			{id: lifecycle.StageDrain, timeout: inventory.Upkeep.Drain, run: drainIfAlive,
				applies: func(j job) bool { return j.State.InCluster && !j.NoCluster() }},
			{id: lifecycle.StageCheckQuorum, timeout: inventory.Upkeep.Health, run: k.checkCanStop,
				applies: func(j job) bool { return fleet.IsCore(j.Machine.Machine) }},
		},
		finish: func(j job) error {
			message := "it may be switched off"
			if reason := k.outageWithout(j.Rack, j.Machine, wholeMachine); reason != "" {
				message = "the Kubernetes API is down whenever it is off, since " + reason
			}
			if j.State.InCluster && j.Unreachable == nil && !isAlive(j.View, j.Name) {
				message = "its Node is not Ready, so it is only cordoned, and any pods that it still runs stay; " + message
			}
			since := time.Now().UTC()
			if was := j.State.Maintenance; was != nil {
				since = was.Since
			}
			return k.endChore(j, inventory.EventChore, message, func(state *lifecycle.State) {
				state.Maintenance = &inventory.Maintenance{Reason: j.chore.Reason, By: j.chore.By, Since: since}
			})
		},
	}
}

// inMaintenance lists the machines of the rack file that are in maintenance, and of which counts is true.
func (e *engine) inMaintenance(rack *inventory.Rack, counts func(fleet.Machine) bool) (names []string) {
	for _, entry := range rack.Machines {
		if e.Store.State(entry.Name).InMaintenance() && counts(e.Machine(entry)) {
			names = append(names, entry.Name)
		}
	}
	return names
}

// nodesInMaintenance hold up whatever has to be rolled out to every Node.
func (e *engine) nodesInMaintenance(rack *inventory.Rack) []string {
	return e.inMaintenance(rack, func(m fleet.Machine) bool { return m.State.InCluster })
}

// checkUpgradeCanSkip returns nil if an upgrade can leave out the machines that are in maintenance. It can leave out
// only workers, since etcd's members, the API servers and the kubelets must reach each version in that order.
func (u *Upgrades) checkUpgradeCanSkip(rack *inventory.Rack) error {
	const advice = "end that first, with `pilotlight maintenance end %[1]s`"
	if core := u.inMaintenance(rack, func(m fleet.Machine) bool { return fleet.IsCore(m.Machine) }); len(core) > 0 {
		return fmt.Errorf("%s is in maintenance, and an upgrade can leave out only workers; "+advice, core[0])
	}
	for _, name := range u.nodesInMaintenance(rack) {
		for _, v := range u.machineUpgrades(rack) {
			if v.proxy {
				return fmt.Errorf("%s is in maintenance, and kube-proxy's new settings must reach every Node; "+advice, name)
			}
		}
	}
	return nil
}
