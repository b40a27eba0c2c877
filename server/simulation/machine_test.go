package simulation

import (
	"crypto/x509"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/reconcile"
)

// A machine is a piece of hardware with one disk. Its successor is another machine with the same name and address.
type machine struct {
	w            *world
	name, serial string
	address      netip.Addr
	mac          inventory.MAC

	// The disk is blank, or holds one of these.
	system                   *system
	foreignData, halfWritten bool
	// mayErase is true from when the operator permits an erase until that is used or withdrawn.
	mayErase bool
	// mayWipe is the same for a wipe. wiped is true from a wipe until the operator asks for an install.
	mayWipe, wiped bool

	on, dead bool
	// cutOff keeps the machine from the appliance, but not from the cluster.
	cutOff bool
	// boots counts power events, each of which cancels all that the machine was doing.
	boots  int
	bootID string
	// agent is nil until a system has booted.
	agent *agent
	// disruption names the step of ours for which its control plane or etcd is down, if any.
	disruption string
}

// A system is an install of Flatcar.
type system struct {
	m                *machine
	identity         *identity
	build, os, newOS string
	booted           bool
	// discarded is true once the operator has asked for the system to go. left is true once it has been told.
	discarded, left bool
	// maintained is true from when the operator has seen it in maintenance until the operator ends that.
	maintained bool

	kubernetes, upgradedTo    string
	kubeadmStarted, inCluster bool
	// founder is true from the start of kubeadm init until a reset. attempt names the last that it took part in.
	founder                        bool
	attempt                        string
	kubelet, registering           bool
	controlPlane, balancer, inEtcd bool
	apiRestarting, etcdRestarting  bool
	etcd                           *etcd
	etcdVersion, stamp             string
	etcdServers                    []netip.Addr
	certificate                    inventory.Certificate
	stoppedForRestore              bool
	unpacked                       *etcd

	// written is what is on the disk, and mtu the one that it has booted with.
	written         systemSettings
	mtu             string
	networkReverted bool
	kubeadm         kubeadmSettings
}

// An identity is an agent's key, which its install carries to the disk.
type identity struct {
	key string
	// approved is true if the operator has approved this very key.
	approved bool
}

// An agent is one process, live or installed.
type agent struct {
	*identity
	report protocol.Report
	call   *call
	// lies is how many more reports will claim that the machine is a control plane whose certificates have expired.
	lies int
	// joining and initialising are true while kubeadm makes the machine a control plane.
	joining, initialising bool
}

func (s *system) running() bool {
	return s != nil && s.m.system == s && !s.left && s.m.agent != nil && !s.m.agent.report.Live
}

// then runs do after a delay, unless the machine has lost power or restarted.
func (m *machine) then(delay time.Duration, do func()) {
	boots := m.boots
	m.w.after(delay, func() {
		if m.boots == boots {
			do()
		}
	})
}

func (m *machine) powerOff() {
	m.on, m.agent = false, nil
	m.boots++
	if s := m.system; s != nil {
		// The unit of an external etcd starts at each boot. A control plane's manifests stay where they were moved to.
		s.apiRestarting, s.etcdRestarting, s.stoppedForRestore = false, false, s.stoppedForRestore && !s.inEtcd
	}
}

func (m *machine) powerOn() {
	if !m.on && !m.dead {
		m.on = true
		m.then(m.w.seconds(10, 25), m.netboot)
	}
}

func (m *machine) reboot() {
	m.powerOff()
	m.powerOn()
}

// appliance returns the daemon, if the machine can reach one.
func (m *machine) appliance() *daemon {
	if m.cutOff {
		return nil
	}
	return m.w.up()
}

// netboot is the firmware, which tries the network first and then the disk.
func (m *machine) netboot() {
	if d := m.appliance(); d != nil {
		if entry, listed := d.Store.MachineByMAC(m.mac); listed && !d.Store.BootsFromDisk(entry.Name) {
			if ticket, err := d.Store.IssueTicket(entry.Name, m.mac); err == nil {
				m.then(m.w.seconds(5, 15), func() { m.enrol(ticket, d.build) })
				return
			}
		}
	}
	s := m.system
	if s == nil {
		m.then(m.w.seconds(30, 60), m.netboot)
		return
	}
	if s.newOS != "" && !m.w.goesWrong() {
		s.os = s.newOS
	}
	s.newOS, s.booted, s.registering = "", true, true
	s.tryNetwork()
	m.bootID, m.disruption = fmt.Sprint(m.serial, "/", m.boots), ""
	m.w.logf("%s boots from its disk", m.name)
	m.startAgent(s.identity, s.build, false)
}

func (m *machine) enrol(ticket string, build int) {
	d := m.appliance()
	if d == nil {
		m.then(m.w.seconds(10, 20), func() { m.enrol(ticket, build) })
		return
	}
	m.w.keys++
	id := &identity{key: fmt.Sprint("key-", m.w.keys)}
	if err := d.Store.Enrol(m.name, ticket, id.key); err != nil {
		m.reboot()
		return
	}
	m.startAgent(id, buildName(build), true)
}

func (m *machine) startAgent(id *identity, build string, live bool) {
	m.agent = &agent{identity: id, report: protocol.Report{Version: build, Started: true, Live: live, WritesExtents: live}}
	// An agent can do without its settings, which spares the planner a digest at each call.
	if e := m.w.rack.entry(m.name); e != nil && strings.Contains(e.roles, "load-balancer") || m.w.chance(0.1) {
		m.agent.report.Configured = "unknown"
	}
	m.call()
}

// callAfter has the agent call again, unless it has been replaced by another process.
func (m *machine) callAfter(delay time.Duration) {
	a := m.agent
	m.then(delay, func() {
		if m.agent == a {
			m.call()
		}
	})
}

// call sends a report, and leaves the request with the daemon.
func (m *machine) call() {
	w, a, d := m.w, m.agent, m.appliance()
	if a.call = nil; d == nil {
		m.callAfter(w.seconds(10, 20))
		return
	}
	m.describe(&a.report)
	certificate := &x509.Certificate{NotAfter: d.Authority.Certificate().NotAfter}
	received, err := d.Receive(reconcile.Agent{Name: m.name, Key: a.key, Certificate: certificate}, a.report)
	if err != nil {
		m.refused(err)
		return
	}
	c := &call{Call: received, m: m, identity: a.identity, fresh: true}
	a.call, d.calls = c, append(d.calls, c)
	// The daemon holds the request to its end, even if the machine has lost power.
	w.afterBetweenCalls(protocol.MaxWait-w.between(0, time.Millisecond), func() {
		if slices.Contains(d.calls, c) {
			d.hangUp(c)
			m.answered(c, protocol.Step{Kind: protocol.Idle}, nil, true)
		}
	})
	if w.goesWrong() {
		w.logf("fault: %s gives up its request, and repeats it", m.name)
		a.call = nil
		m.callAfter(w.seconds(0, 10))
	}
}

func (m *machine) refused(err error) {
	if errors.Is(err, reconcile.ErrNotAgent) && m.agent.report.Live {
		m.then(m.w.seconds(20, 40), m.reboot)
	} else {
		m.callAfter(m.w.seconds(20, 60))
	}
}

// answered takes the daemon's reply. inTime is false if a fault has struck while the daemon was deciding.
func (m *machine) answered(c *call, step protocol.Step, err error, inTime bool) {
	w, a := m.w, m.agent
	if step.Kind != protocol.Idle && err == nil {
		w.checkKeys(c, step)
	}
	switch {
	case a == nil || a.call != c:
	case err != nil:
		m.refused(err)
	case m.appliance() == nil || m.appliance().Planner != c.Planner:
		m.callAfter(w.seconds(0, 10))
	case w.goesWrong():
		w.logf("fault: the reply %s to %s is lost", step.Kind, m.name)
		m.callAfter(w.seconds(1, 45))
	default:
		a.call, a.report.Started, a.report.Result = nil, false, nil
		m.perform(step, inTime)
	}
}

func (m *machine) describe(report *protocol.Report) {
	if report.Live {
		report.Hardware = &inventory.Hardware{Disks: []inventory.Disk{m.disk()}}
		return
	}
	s := m.system
	report.InCluster, report.InEtcd = s.inCluster, s.inEtcd
	report.Running = &inventory.Running{
		OS: s.os, Kubernetes: s.upgradedTo, Kubeadm: s.upgradedTo, Agent: s.build, BootID: m.bootID,
		EtcdServers: protocol.EtcdServers(s.etcdServers), Converges: true, NetworkReverted: s.networkReverted,
	}
	if s.certificate.Name != "" {
		report.Running.Certificates = []inventory.Certificate{s.certificate}
	}
	if a := m.agent; a.lies > 0 {
		a.lies--
		report.InCluster = true
		report.Running.Certificates = []inventory.Certificate{{Name: "apiserver", NotBefore: m.w.began, NotAfter: m.w.began}}
	}
}

func (m *machine) disk() inventory.Disk {
	disk := inventory.Disk{Path: "/dev/sda", Serial: m.serial, SizeBytes: 100e9, Blank: true}
	if s := m.system; s != nil {
		disk.Blank, disk.Formatted, disk.Flatcar, disk.Unbooted, disk.Contents = false, true, true, !s.booted, "Flatcar"
		if s.booted {
			disk.System = inventory.System{Machine: m.name, Key: s.identity.key}
		}
	} else if m.foreignData || m.halfWritten {
		disk.Blank, disk.Formatted, disk.Contents = false, m.foreignData, "data"
	}
	return disk
}
