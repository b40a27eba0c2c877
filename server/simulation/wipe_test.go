package simulation

import (
	"context"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// wipeRetired has the operator wipe retired machines now and then, and think better of some wipes.
func (w *world) wipeRetired(d *daemon) {
	for _, e := range w.rack.entries {
		state, m := d.Store.State(e.name), w.hardwareOf(e)
		switch {
		case state.Wiping(time.Now()) && (!w.faulty() || w.chance(0.2)):
			if w.ask(d, "wipe --cancel "+e.name, func(context.Context) error { return d.Store.CancelWipe(e.name, "operator") }) && !d.crashed() {
				m.mayWipe = false
			}
		case state.Phase == inventory.PhaseRetired && state.Hardware != nil && w.faulty() && w.chance(0.5):
			if w.ask(d, "wipe "+e.name, func(context.Context) error { return d.Store.ArmWipe(e.name, state.Hardware.Disks, "operator") }) {
				m.mayWipe = true
				m.then(w.seconds(0, 20), m.reboot)
				w.ambush(m)
			}
		}
	}
}

// wipe takes two steps or more for the disk, as the real agent's erasing outlasts a step.
func (m *machine) wipe(step protocol.WipeStep) task {
	w, a := m.w, m.agent
	return task{do(func() {
		disk := step.Disks[0]
		if s := m.system; !m.mayWipe || disk.Disk.Serial != m.serial || s.kept() && s.inCluster && s.etcdListed() && s.controlPlane {
			w.violate("erase: the disk of %s is wiped without the operator's word", m.name)
		}
		m.system, m.foreignData, m.halfWritten, m.wiped = nil, false, true, true
		if disk.Method = inventory.WipeZeros; len(a.report.Wiped) > 0 {
			disk.Outcome, disk.Verified, m.halfWritten = inventory.DiskErased, "zeros", false
			w.reached["wiped"] = true
		}
		a.report.Wiped = []inventory.DiskWipe{disk}
	}), do(func() {})}
}
