package simulation

import (
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// scheduleFaults adds faults of whole machines and of the daemon to those of single steps and calls.
func (w *world) scheduleFaults() {
	for range pick(w, 0, 2, 4, 8) {
		w.after(w.between(0, time.Until(w.faultsEnd)), w.fault)
	}
	w.ambushes = pick(w, 0, 2, 4)
}

// ambush aims a fault or a command at the seconds in which m is busy, which a random time would seldom hit.
func (w *world) ambush(m *machine) {
	others := w.which(func(other *machine) bool { return other != m && other.core() && other.system.running() })
	if w.ambushes == 0 || !w.faulty() || len(others) == 0 || !w.chance(0.15) {
		return
	}
	w.ambushes--
	other := pick(w, others...)
	w.after(w.seconds(0, 3), func() {
		switch w.rng.IntN(5) {
		case 0:
			w.commandOn(m.name, w.rng.IntN(11)+7)
		case 1:
			w.commandOn(other.name, w.rng.IntN(11)+7)
		case 2:
			w.after(w.seconds(0, 90), func() { w.commandOn(m.name, w.rng.IntN(20)) })
			fallthrough
		default:
			w.faults++
			w.cutPower(other)
		}
	})
}

func (m *machine) core() bool {
	return strings.HasPrefix(m.name, "cp") || strings.HasPrefix(m.name, "etcd")
}

func (w *world) cutPower(m *machine) {
	w.logf("fault: %s loses power", m.name)
	m.powerOff()
	m.disruption = ""
	m.then(pick(w, w.seconds(1, 30), w.seconds(30, 400)), m.powerOn)
}

func (w *world) fault() {
	m, d := pick(w, w.machines...), w.up()
	w.faults++
	switch kind := w.rng.IntN(12); {
	case kind < 2 && d != nil:
		d.kill()
	case kind < 4 && d != nil:
		d.writesLeft = 1 + w.rng.IntN(6)
	case kind < 7:
		w.cutPower(m)
	case kind < 9:
		w.logf("fault: %s is cut off from the appliance", m.name)
		m.cutOff = true
		w.after(w.seconds(10, 400), func() { m.cutOff = false })
	case kind < 11:
		w.die(m)
	default:
		w.pose()
	}
}

// pose looks among all machines, since few ever wait for an approval.
func (w *world) pose() {
	for _, m := range w.machines {
		if m.system.running() && !m.system.inCluster && !m.system.kubeadmStarted && strings.HasPrefix(m.name, "cp") && !w.trusted(m) {
			w.logf("fault: the agent of %s, which is not approved, claims to be a control plane", m.name)
			w.reached["impostor"] = true
			m.agent.lies = 3
		}
	}
}

func (w *world) trusted(m *machine) bool {
	e := w.rack.entry(m.name)
	return e == nil || e.serial == m.serial || m.system.identity.approved || w.rack.enrolment == inventory.EnrolTrustNetwork
}

// die destroys a machine, unless nothing could then save the cluster. That takes a snapshot, and a control plane and
// a member of etcd to restore it on.
func (w *world) die(m *machine) {
	survives := func(has func(*system) bool) bool {
		return w.any(func(other *machine) bool { return other != m && other.system.kept() && has(other.system) })
	}
	recoverable := w.hasSnapshot && m.address.String() != w.rack.endpoint &&
		survives(func(s *system) bool { return s.inCluster && s.controlPlane }) &&
		survives(func(s *system) bool { return s.etcd != nil && (s.inCluster || s.inEtcd) })
	unbuilt := !w.any(func(m *machine) bool { return m.system != nil && (m.system.inCluster || m.system.inEtcd) })
	if !m.core() || recoverable || unbuilt {
		w.logf("fault: %s dies", m.name)
		m.powerOff()
		m.dead, m.disruption = true, ""
	}
}
