package simulation

import (
	"context"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// reboot asks for one machine, or for all whose agents call, as --all does.
func (w *world) reboot(d *daemon, e entry) {
	request := inventory.RebootRequest{Machines: []string{e.name}, Batch: pick(w, 1, 2), SkipDrain: w.chance(0.2)}
	if w.chance(0.6) {
		request.Machines = collect.Filter(collect.Map(w.rack.entries, func(e entry) string { return e.name }), d.Agents.SeenRecently)
	}
	start := func(ctx context.Context) error { return d.upkeep.Reboots.Start(ctx, request, "operator") }
	if len(request.Machines) > 0 && w.ask(d, fmt.Sprintf("reboot %+v", request), start) {
		w.ambush(w.hardwareOf(e))
	}
}

func (w *world) pauseRollouts(d *daemon) {
	w.ask(d, "upgrade pause", d.upkeep.Upgrades.Pause)
	if d.Store.Reboot().State == inventory.UpgradeRunning {
		w.ask(d, "reboot --pause", d.upkeep.Reboots.Pause)
	}
}

func (w *world) startMaintenance(d *daemon, e entry) {
	start := func(ctx context.Context) error {
		return d.upkeep.Maintenance.Start(ctx, e.name, inventory.MaintenanceRequest{Reason: "a fan"}, "operator")
	}
	if w.ask(d, "maintenance start "+e.name, start) {
		w.ambush(w.hardwareOf(e))
	}
}

func (w *world) endMaintenance(d *daemon, e entry) {
	end := func(ctx context.Context) error { return d.upkeep.Maintenance.End(ctx, e.name, "operator") }
	if m := w.hardwareOf(e); w.ask(d, "maintenance end "+e.name, end) && m.system != nil {
		m.system.maintained = false
	}
}

// checkMaintenance has the operator switch off what is in maintenance, now and then. Its Node must stay cordoned.
func (w *world) checkMaintenance(d *daemon) {
	for _, e := range w.rack.entries {
		state, m := d.Store.State(e.name), w.hardwareOf(e)
		if state.Maintenance == nil || !m.system.running() || !m.system.kept() || state.Busy() {
			continue
		}
		m.system.maintained = true
		if o := w.api(); o != nil && m.system.inCluster && !o.nodes[e.name].Cordoned && len(w.etcds) == 1 {
			w.violate("maintenance: the Node %s is not cordoned", e.name)
		}
		if w.faulty() && w.chance(0.3) {
			w.reached["off-in-maintenance"] = true
			if m.core() {
				w.reached["core-off-in-maintenance"] = true
			}
			w.faults++
			w.cutPower(m)
		}
	}
}
