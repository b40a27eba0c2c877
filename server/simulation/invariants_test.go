package simulation

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// These judge by what has really happened to the machines, and by what the operator has asked for. They do not read the store.

// kept reports whether the system counts: it is on its disk, and the operator has not asked for it to go.
func (s *system) kept() bool {
	return s != nil && s.m.system == s && !s.discarded && !s.left && !s.m.dead
}

// checkInit: no attempt begins while another can still succeed, or after it has.
func (w *world) checkInit(s *system, attempt string) {
	if s.attempt != "" && s.founder && w.any(func(m *machine) bool { return m != s.m && m.system.kept() && m.system.attempt == s.attempt }) {
		w.reached["found-again"] = true
	}
	for _, m := range w.machines {
		other := m.system
		if other != s && other.kept() && other.attempt != attempt && (other.inCluster || m.agent != nil && m.agent.initialising) {
			w.violate("one cluster: %s runs kubeadm init, and %s has a cluster already", s.m.name, m.name)
		}
	}
}

// checkInitialised: a founder finishes only with its own cluster, which is that of all who have finished.
func (w *world) checkInitialised(s *system, atEndpoint *objects) {
	elsewhere := func(m *machine) bool { return m.system.kept() && m.system.api() != nil && m.system.api() != atEndpoint }
	if w.any(elsewhere) {
		w.violate("one cluster: %s finishes kubeadm init while two clusters answer", s.m.name)
	}
}

// checkOneCluster: no two groups of etcd serve at once.
func (w *world) checkOneCluster() {
	var serving *etcd
	for _, e := range w.etcds {
		if have, of := e.votes(func(m *member) bool { return e.runs(m) && m.host.kept() }); have <= of/2 {
			continue
		}
		if serving != nil {
			w.violate("one cluster: both %s and %s have a quorum", serving.id, e.id)
		}
		serving = e
	}
}

// disrupt runs an order of ours that may take a control plane or a member of etcd down. Nobody
// could foresee a fault that strikes between the decision and the order, and inTime is then false.
func (w *world) disrupt(m *machine, what string, inTime bool, change func()) {
	s := m.system
	if !s.running() {
		change()
		return
	}
	e, served, expired := s.etcd, s.api() != nil, time.Now().After(s.certificate.NotAfter)
	hadQuorum := e != nil && e.hasQuorum()
	// The operator has been told that a machine in maintenance may be switched off at any moment.
	assured := func() bool {
		have, of := e.votes(func(m *member) bool { return e.runs(m) && !m.host.maintained })
		return have > of/2
	}
	wasAssured := hadQuorum && assured()
	change()
	if wasAssured && !assured() && inTime && s.kept() {
		if joined, _ := e.votes((*member).joined); joined >= 3 {
			w.violate("quorum: after %s on %s, etcd has one only with a machine that is in maintenance", what, m.name)
		}
	}

	// With fewer than three members, an upgrade cannot keep the quorum, and its plan says so.
	if hadQuorum && !e.hasQuorum() && inTime && e.find(func(m *member) bool { return m.host.kept() }) != nil {
		if joined, _ := e.votes((*member).joined); joined >= 3 || what == "kubeadm reset" {
			w.violate("quorum: %s on %s leaves etcd without one", what, m.name)
		}
	}
	if !served || s.api() != nil || !s.kept() || !s.inCluster {
		return
	}
	// Expired certificates are renewed everywhere at once, since their API servers are down anyway.
	if what == string(protocol.Refresh) && expired {
		return
	}
	m.disruption = what
	others := w.which(func(other *machine) bool {
		return other != m && other.system.kept() && other.system.inCluster && other.system.controlPlane
	})
	for _, other := range others {
		if other.disruption != "" && other.on && other.system.api() == nil {
			w.violate("one control plane down: %s on %s, while %s is down for %s", what, m.name, other.name, other.disruption)
		}
	}
	upgrade := what != string(protocol.Refresh)
	if upgrade && inTime && len(others) > 0 && !slices.ContainsFunc(others, func(other *machine) bool { return other.system.running() }) {
		w.violate("one control plane down: %s on %s, while no other runs", what, m.name)
	}
}

// checkRemoval: only a member that is to go is removed.
func (w *world) checkRemoval(e *etcd, gone *member) {
	if s := gone.host; s.kept() && (s.inCluster || s.inEtcd) && s.etcd == e {
		w.violate("quorum: the member of %s is removed, and nobody has asked for that", s.m.name)
	}
}

// checkJoin: control planes join one at a time.
func (w *world) checkJoin(s *system, controlPlane, inTime bool) {
	if !controlPlane {
		return
	}
	for _, m := range w.machines {
		if m != s.m && m.agent != nil && m.agent.joining && m.system.kept() && inTime {
			w.violate("quorum: %s joins while %s does", s.m.name, m.name)
		}
	}
	s.m.agent.joining = true
}

// checkEtcdUpgrade: etcd never goes back, and no member takes the next minor version before every other can follow.
func (w *world) checkEtcdUpgrade(s *system, version string) {
	if inventory.Older(version, s.etcdVersion) {
		w.violate("etcd's version: %s goes back from %s to %s", s.m.name, s.etcdVersion, version)
	}
	least := map[string]string{"3.6": "3.5.32", "3.7": "3.6.11"}[inventory.MinorOf(version)]
	for _, m := range w.machines {
		if other := m.system; other.kept() && (other.inEtcd || other.inCluster) && other.etcd == s.etcd &&
			least != "" && inventory.Older(other.etcdVersion, least) {
			w.violate("etcd's version: %s takes %s while %s runs %s", s.m.name, version, m.name, other.etcdVersion)
		}
	}
}

// checkErase: no erase without a permit, and none of a member that still votes.
func (w *world) checkErase(m *machine) {
	s := m.system
	if m.wiped {
		w.violate("erase: %s is installed after its wipe, and nobody has asked for that", m.name)
	}
	if !m.foreignData && (s == nil || !s.booted) {
		return
	}
	w.reached["erase"] = true
	if !m.mayErase {
		w.violate("erase: the disk of %s is written without a permit", m.name)
	}
	if s != nil && s.etcd != nil && s.etcd.hasQuorum() && s.etcd.find(func(m *member) bool { return m.host == s && !m.Learner }) != nil {
		w.violate("erase: %s is still a member of etcd", m.name)
	}
}

// checkKeys: no keys to an unapproved machine. A reply that is lost has been sent all the same.
func (w *world) checkKeys(c *call, step protocol.Step) {
	for _, files := range []map[string][]byte{step.Kubeadm.Files, step.Etcd.Files, step.Refresh.Files} {
		if _, found := files[secret]; found {
			w.checkTrusted(c.m, c.identity, "keys")
		}
	}
	if e := w.rack.entry(c.m.name); step.Kind == protocol.Install && e.serial != "" && e.serial != c.m.serial && !c.identity.approved {
		w.violate("keys: an impostor of %s is sent its install", c.m.name)
	}
}

func (w *world) checkTrusted(m *machine, id *identity, what string) {
	e := w.rack.entry(m.name)
	id.approved = id.approved || e != nil && e.serial == m.serial // A pin that was right stays so.
	if !id.approved && w.rack.enrolment != inventory.EnrolTrustNetwork {
		w.violate("keys: %s gets %s, and is neither pinned nor approved", m.name, what)
	}
}

// unconverged says how the rack still differs from its file, or returns nil.
func (w *world) unconverged(d *daemon) error {
	o := w.api()
	upgrade := d.upkeep.Upgrades.Status()
	switch {
	case o == nil:
		return errors.New("the API does not answer")
	case len(upgrade.Pending) > 0 || upgrade.UnderWay():
		return fmt.Errorf("the upgrade is %s, with %v left: %s", upgrade.State, upgrade.Pending, upgrade.Reason)
	case d.Store.Reboot().State != inventory.UpgradeNone && d.Store.Reboot().State != inventory.UpgradeDone:
		return fmt.Errorf("the reboot is %+v", d.upkeep.Reboots.Status())
	case o.settings != w.rack.kubeadm || o.settings.key == keyWrites && !o.encrypted:
		return fmt.Errorf("the cluster has the settings %v, and its Secrets are encrypted: %t", o.settings, o.encrypted)
	}
	var nodes, members int
	for _, e := range w.rack.entries {
		state, m := d.Store.State(e.name), w.machines[e.mac[5]-1]
		n, registered := o.nodes[e.name]
		switch s := m.system; {
		case state.Phase == inventory.PhaseRetired:
			continue
		case state.Phase != inventory.PhaseReady || state.Busy() || state.InMaintenance():
			return fmt.Errorf("%s is %s: %s", e.name, state.Phase, state.Message)
		case !s.running() || s.os != w.rack.os || s.build != buildName(d.build):
			return fmt.Errorf("%s is shown as ready, and does not run what the rack calls for", e.name)
		case s.kubernetes != "" && (s.kubernetes != w.rack.kubernetes || !registered || n.Cordoned):
			return fmt.Errorf("%s runs %s, with the Node %+v", e.name, s.kubernetes, n.Node)
		case s.controlPlane && s.api() != o:
			return fmt.Errorf("the API server of %s does not serve the cluster", e.name)
		case s.etcd != nil && (s.etcd.objects != o || s.etcd.at(e.address) == nil || s.etcd.at(e.address).Learner):
			return fmt.Errorf("%s has no vote in the cluster's etcd", e.name)
		}
		if err := w.checkSettings(m.system); err != nil {
			return err
		}
		if registered {
			nodes++
		}
		if m.system.etcd != nil {
			members++
		}
	}
	if e := w.etcds[slices.IndexFunc(w.etcds, func(e *etcd) bool { return e.objects == o })]; len(e.members) != members {
		return fmt.Errorf("etcd has the members %v", e.list())
	} else if len(o.nodes) != nodes {
		return fmt.Errorf("the cluster has the Nodes %v", slices.Sorted(maps.Keys(o.nodes)))
	}
	return nil
}
