package simulation

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// scheduleOperator has the operator give commands at random while there are faults, and afterwards repair what is left.
func (w *world) scheduleOperator() {
	for range pick(w, 1, 3, 6, 12) {
		w.after(w.between(time.Minute, time.Until(w.faultsEnd)), w.command)
	}
	var look func()
	look = func() {
		w.afterBetweenCalls(w.seconds(30, 60), look)
		d := w.up()
		if d == nil {
			return
		}
		w.attend(d)
		w.checkMaintenance(d)
		w.wipeRetired(d)
		if w.faulty() {
			return
		}
		d.writesLeft = 0
		if err := w.unconverged(d); err == nil {
			w.converged = true
		} else if time.Since(w.faultsEnd) > timeToConverge {
			w.violate("convergence: %v", err)
		} else {
			w.repair(d)
		}
	}
	w.afterBetweenCalls(time.Minute, look)
}

// commandContext keeps a command that has interrupted the daemon from waiting for the daemon.
func (w *world) commandContext(d *daemon) (context.Context, func()) {
	if w.interrupting {
		return context.WithTimeout(d.ctx, 10*time.Millisecond)
	}
	return context.WithCancel(d.ctx)
}

// ask runs a command. One that a kill has cut short may have had its effect, and the operator assumes so.
func (w *world) ask(d *daemon, what string, command func(context.Context) error) (accepted bool) {
	ctx, cancel := w.commandContext(d)
	defer cancel()
	w.logf("operator: %s", what)
	err := command(ctx)
	if err != nil {
		w.logf("operator: %s is refused: %v", what, err)
	}
	return err == nil
}

// command is one that an operator might give at any moment, wise or not.
func (w *world) command() { w.commandOn(pick(w, w.rack.entries...).name, w.rng.IntN(25)) }

// commandOn gives one of 25 commands. Those from 7 to 17 disturb a machine at once.
func (w *world) commandOn(name string, command int) {
	d := w.up()
	if d == nil || w.rack.entry(name) == nil {
		return
	}
	e, edited := *w.rack.entry(name), w.rack.edit()
	switch command {
	case 0, 1:
		edited.kubernetes = cmp.Or(nextKubernetes[edited.kubernetes], edited.kubernetes)
		if w.upgradedKubernetes || w.api() == nil || w.apply(edited) != nil {
			return
		}
		w.upgradedKubernetes = true
		w.upgrade(d)
	case 2, 3:
		edited.os = pick(w, "4593.2.6", "4593.2.7")
		if w.apply(edited) == nil {
			w.upgrade(d)
		}
	case 4:
		w.build++
		d.kill()
	case 5:
		w.upgrade(d)
	case 6:
		w.ask(d, "upgrade pause", d.upkeep.Upgrades.Pause)
	case 7:
		w.ask(d, "certs renew", func(context.Context) error {
			_, err := d.upkeep.Certificates.Renew(nil)
			return err
		})
	case 8, 9:
		w.leave(d, e, inventory.ChoreReplace, w.chance(0.2))
	case 10:
		w.leave(d, e, inventory.ChoreRemove, w.chance(0.2))
	case 11, 12:
		if w.erase(d, e) && w.chance(0.5) {
			w.after(pick(w, w.seconds(0, 5), w.seconds(0, 60)), func() { w.cancelErase(e) })
		}
	case 13:
		w.restore(d, nil)
	case 14, 15:
		w.reboot(d, e)
	case 16, 17:
		w.startMaintenance(d, e)
	case 18:
		w.ask(d, "reboot --pause or --resume", pick(w, d.upkeep.Reboots.Pause, func(ctx context.Context) error {
			return d.upkeep.Reboots.Resume(ctx, "operator")
		}))
	case 19:
		w.endMaintenance(d, e)
	case 20:
		w.cancelErase(e)
	case 21:
		edited.entries = append(edited.entries, w.newEntry(strings.TrimRight(e.name, "0123456789"), e.roles))
		if w.apply(edited) == nil {
			w.machines[len(w.machines)-1].powerOn()
		}
	default:
		w.changeSettings(d)
	}
}

func (w *world) hardwareOf(e entry) *machine { return w.machines[e.mac[5]-1] }

func (w *world) upgrade(d *daemon) {
	w.ask(d, "upgrade", func(ctx context.Context) error {
		return d.upkeep.Upgrades.Start(ctx, inventory.UpgradeTarget{}, inventory.UpgradeOptions{Batch: pick(w, 1, 2)})
	})
}

// discard notes that the operator has asked for the machine's installed system to go.
func (w *world) discard(name string, discarded bool) {
	for _, m := range w.machines {
		if m.name == name && m.system != nil {
			m.system.discarded = discarded
		}
	}
}

// leave is replace or remove. A replacement erases the disk, if the hardware is to stay.
func (w *world) leave(d *daemon, e entry, kind inventory.ChoreKind, force bool) {
	view, _ := d.Store.View(e.name)
	m, chore := w.hardwareOf(e), lifecycle.Chore{Kind: kind, Force: force, SkipDrain: force && w.chance(0.5), By: "operator"}
	if kind == inventory.ChoreReplace && !m.dead {
		chore.Disk = view.Status.Disk
	}
	begin := func(ctx context.Context) error { return d.upkeep.Departures.Begin(ctx, view.Machine, chore) }
	if w.ask(d, fmt.Sprintf("%s of %s, force %t", kind, e.name, force), begin) {
		m.mayErase, m.wiped = m.mayErase || chore.Disk != nil, m.wiped && kind != inventory.ChoreReplace
		w.discard(e.name, true)
		w.ambush(m)
	}
}

func (w *world) erase(d *daemon, e entry) bool {
	view, _ := d.Store.View(e.name)
	if view.Status.Disk == nil {
		return false
	}
	m, leaves := w.hardwareOf(e), false
	accepted := w.ask(d, "install --erase "+e.name, func(ctx context.Context) (err error) {
		leaves, err = d.upkeep.Departures.Erase(ctx, view.Machine, lifecycle.Erase{Disk: *view.Status.Disk, By: "operator"},
			lifecycle.Chore{})
		return err
	})
	if !accepted {
		return false
	}
	if m.mayErase, m.wiped = true, false; leaves {
		w.discard(e.name, true)
	} else if view.Status.Phase != inventory.PhaseWaiting || !view.Status.InstalledAt.IsZero() {
		m.then(w.seconds(0, 30), m.reboot)
	}
	return true
}

func (w *world) cancelErase(e entry) {
	d := w.up()
	if d == nil {
		return
	}
	cancel := func(ctx context.Context) error { return d.upkeep.Departures.CancelErase(ctx, e.name, "operator") }
	if w.ask(d, "install --cancel "+e.name, cancel) && !d.crashed() {
		w.hardwareOf(e).mayErase = false
	}
}

func (w *world) restore(d *daemon, without []string) {
	latest, _ := d.upkeep.Snapshots.Latest()
	if latest == nil {
		return
	}
	restore := func(ctx context.Context) error {
		_, err := d.upkeep.Snapshots.Restore(ctx, latest.Name, without)
		return err
	}
	if w.ask(d, fmt.Sprint("snapshots restore, without ", without), restore) {
		for _, name := range without {
			w.reached["restore-without"] = true
			w.discard(name, true)
		}
	}
}

// attend is the routine of a bring-up: it approves machines, sooner or later, and takes the first snapshot.
func (w *world) attend(d *daemon) {
	for _, e := range w.rack.entries {
		state, m := d.Store.State(e.name), w.hardwareOf(e)
		// A replacement that was called off, or has failed, leaves the machine in the cluster.
		if s := m.system; s != nil && s.discarded && state.AgentKey == s.identity.key && !state.Busy() && s.etcdListed() {
			s.discarded = false
		}
		if state.Obstacle.Cause == inventory.CauseNeedsApproval && m.agent != nil && m.agent.key == state.AgentKey &&
			m.agent.lies == 0 && w.chance(0.7) {
			m.agent.approved = true
			w.logf("operator: approve %s", e.name)
			w.must(d.Store.Amend(e.name, func(state *lifecycle.State) error {
				state.Approved = true
				return nil
			}))
		}
	}
	if !w.hasSnapshot && w.api() != nil {
		w.hasSnapshot = w.ask(d, "snapshots take", func(ctx context.Context) error {
			_, err := d.upkeep.Snapshots.Take(ctx)
			return err
		}) && !d.crashed()
	}
	if upgrade := d.Store.Upgrade(); upgrade.State != inventory.UpgradeNone {
		w.reached["upgrade-"+string(upgrade.State)] = true
	}
	w.reached["reboot-"+string(d.Store.Reboot().State)] = true
}

// etcdListed is false only of a system whose member has been removed.
func (s *system) etcdListed() bool {
	return s.etcd == nil || s.etcd.find(func(m *member) bool { return m.host == s }) != nil
}

// repair does what the manual and the product's own messages say, and nothing else. It
// replaces no machine on a mere suspicion, since that would hide a workflow that is stuck.
func (w *world) repair(d *daemon) {
	var lost []string
	var advised bool
	for _, e := range w.rack.entries {
		state, dead := d.Store.State(e.name), w.hardwareOf(e).dead
		if state.Chore.Kind == inventory.ChoreRestore {
			return
		} else if dead && (state.IsControlPlane() || state.InEtcd) {
			lost = append(lost, e.name)
		}
		advised = advised || !dead && state.Phase == inventory.PhaseFailed && strings.Contains(state.Obstacle.Reason, "`snapshots restore`")
	}
	if advised || w.needsRestore() {
		w.pauseRollouts(d)
		w.restore(d, lost)
	}
	for _, e := range w.rack.entries {
		if d.Store.State(e.name).InMaintenance() {
			w.endMaintenance(d, e)
		}
		w.repairMachine(d, e)
	}
	if state := d.Store.Reboot().State; state == inventory.UpgradeHalted || state == inventory.UpgradePaused {
		w.ask(d, "reboot --resume", func(ctx context.Context) error { return d.upkeep.Reboots.Resume(ctx, "operator") })
	}
	w.undoBadSettings()
	// A member that etcd needs for the upgrade may itself be waiting for the upgrade. Its advice is to put the version back.
	upgrade, runs := d.upkeep.Upgrades.Status(), d.Store.Cluster().Kubernetes
	if upgrade.State == inventory.UpgradeHalted && strings.Contains(upgrade.Reason, "no quorum") && runs != w.rack.kubernetes {
		edited := w.rack.edit()
		edited.kubernetes = runs
		_ = w.apply(edited)
	}
	if upgrade.State != inventory.UpgradeRunning &&
		(len(upgrade.Pending) > 0 || upgrade.UnderWay()) {
		w.upgrade(d)
	}
}

// needsRestore is true if no quorum can come back by itself, or a restore has failed half way.
func (w *world) needsRestore() bool {
	members := w.which(func(m *machine) bool {
		s := m.system
		return s.kept() && (s.inEtcd || s.inCluster && s.controlPlane)
	})
	var group *etcd
	for _, m := range members {
		s := m.system
		if s.stoppedForRestore || s.etcd != nil && group != nil && s.etcd != group {
			return true
		}
		group = cmp.Or(group, s.etcd)
	}
	if group == nil {
		return false
	}
	have, of := group.votes(func(m *member) bool {
		s := m.host
		return s != nil && s.m.system == s && s.etcd == group && !s.m.dead && !s.left
	})
	return have <= of/2
}

func (w *world) repairMachine(d *daemon, e entry) {
	view, _ := d.Store.View(e.name)
	state, m := d.Store.State(e.name), w.hardwareOf(e)
	advice := state.Obstacle.Reason
	if state.Setback != nil {
		advice += state.Setback.Reason
	}
	if diagnosis := view.Status.Diagnosis; diagnosis != nil && diagnosis.Cause == inventory.CauseUnmanaged {
		advice += diagnosis.Next
	}
	switch {
	case state.Busy():
	case state.Phase == inventory.PhaseRetired && w.api() == nil && !m.dead:
		w.leave(d, e, inventory.ChoreReplace, false) // It was removed before there was a cluster that needed it.
	case state.Phase == inventory.PhaseRetired && !m.dead:
	case m.dead && state.Installed():
		w.pauseRollouts(d)
		w.leave(d, e, inventory.ChoreReplace, true)
	case m.dead:
		edited := w.rack.edit()
		next, successor := edited.entry(e.name), w.newHardware(e)
		// The operator may forget the pin, and the successor is then an impostor.
		if next.mac = successor.mac; next.serial != "" && w.chance(0.7) {
			next.serial = successor.serial
		}
		if w.apply(edited) == nil {
			successor.powerOn()
		}
	case e.serial != "" && e.serial != m.serial && state.Phase == inventory.PhaseWaiting:
		edited := w.rack.edit()
		edited.entry(e.name).serial = m.serial
		_ = w.apply(edited)
	case !m.on:
		m.powerOn()
	case m.agent != nil && !m.agent.report.Live && (state.Phase == inventory.PhaseNew || w.toldToNetboot(d, e)):
		w.logf("operator: boot %s from the network", e.name)
		m.reboot()
	case strings.Contains(advice, "pilotlight replace "+e.name), m.system.halfLeft() && state.Installed():
		w.pauseRollouts(d)
		w.leave(d, e, inventory.ChoreReplace, state.Failed(inventory.ChoreReplace))
	case strings.Contains(advice, "pilotlight install "+e.name+" --erase") && !view.Status.ErasePermitted:
		w.erase(d, e)
	}
}

func (w *world) toldToNetboot(d *daemon, e entry) bool {
	timeline, err := d.Store.Timeline(e.name)
	w.must(err)
	view, _ := d.Store.View(e.name)
	told := slices.ContainsFunc(timeline[max(len(timeline)-3, 0):], func(entry inventory.Entry) bool {
		return strings.Contains(entry.Message, "boot it from the network")
	})
	silent := view.Status.Diagnosis != nil && view.Status.Diagnosis.Cause == inventory.CauseAgentSilent
	return !d.Store.State(e.name).Installed() && (told || silent)
}

// halfLeft is true of a system whose replacement or removal has failed after it left etcd, and must be asked for again.
func (s *system) halfLeft() bool { return s != nil && s.discarded && !s.etcdListed() }
