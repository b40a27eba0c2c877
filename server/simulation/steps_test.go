package simulation

import (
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

// A task is what a step does on a machine, in parts. Time passes between them, and the step can fail or be cut short at each.
type task []func() error

// errWaiting has a part run again.
var errWaiting = errors.New("waiting")

// perform follows server/agent and platform/node.
func (m *machine) perform(step protocol.Step, inTime bool) {
	w, a := m.w, m.agent
	if step.Kind == protocol.Idle {
		m.callAfter(0)
		return
	}
	w.logf("%s performs %s", m.name, step.Kind)
	w.reached[string(step.Kind)] = true
	if step.Kind == protocol.Configure {
		a.report.Configured = step.Digest
	} else if !a.report.Live {
		w.ambush(m)
	}
	parts := m.taskOf(step, inTime)
	var next func()
	next = func() {
		var err error
		if w.goesWrong() {
			err = errors.New("an injected failure")
		} else if err = parts[0](); errors.Is(err, errWaiting) {
			err = nil
		} else {
			parts = parts[1:]
		}
		a.initialising = a.initialising && err == nil && len(parts) > 0
		a.joining = a.joining && err == nil && len(parts) > 0
		switch {
		case m.agent != a:
		case err == nil && len(parts) > 0:
			m.then(w.seconds(1, 8), next)
		case w.goesWrong():
			w.logf("fault: the agent of %s restarts, and forgets its result", m.name)
			m.recover()
			m.then(w.seconds(1, 5), func() { m.startAgent(a.identity, a.report.Version, a.report.Live) })
		default:
			a.report.Result = &protocol.Result{Step: step.Kind, ID: step.ID}
			if err != nil {
				w.logf("%s: %s fails: %v", m.name, step.Kind, err)
				a.report.Result.Error = err.Error()
				a.report.Result.Unwritten = step.Kind == protocol.Install && !step.Install.Erase && m.disk().Blank
				m.recover()
				if step.Kind == protocol.Configure {
					m.then(time.Minute, func() { a.report.Configured = "unknown" })
				}
			}
			m.callAfter(w.between(0, 300*time.Millisecond))
		}
	}
	next()
}

// recover ends a restart that a step has begun, as the kubelet or systemd does by itself.
func (m *machine) recover() {
	if s := m.system; s != nil {
		s.apiRestarting, s.etcdRestarting, m.disruption = false, false, ""
	}
}

// do makes a part of what cannot fail.
func do(change func()) func() error {
	return func() error {
		change()
		return nil
	}
}

func (m *machine) taskOf(step protocol.Step, inTime bool) task {
	w, a, s := m.w, m.agent, m.system
	// disruptive is a part that takes the machine's control plane or etcd down, at the moment at which it is told to.
	disruptive := func(change func()) func() error {
		return do(func() { w.disrupt(m, string(step.Kind), inTime, change) })
	}
	switch step.Kind {
	case protocol.Fetch:
		return task{do(func() {
			for _, asset := range step.Fetch {
				a.report.Staged = append(a.report.Staged, asset.SHA256)
			}
		})}
	case protocol.Install:
		return m.install(step.Install)
	case protocol.Wipe:
		return m.wipe(step.Wipe)
	case protocol.EndWipe:
		return task{do(m.powerOff)}
	case protocol.Reboot:
		return task{do(m.reboot)}
	case protocol.Configure:
		s.balancer = step.Configure.HAProxy != ""
		return task{do(func() {})}
	case protocol.Etcd:
		return task{do(func() { s.startEtcd(step.Etcd) })}
	case protocol.Init:
		return s.init(step.Kubeadm, inTime)
	case protocol.Join:
		return s.join(step.Kubeadm, inTime)
	case protocol.Converge, protocol.ConvergeQuietly:
		return s.converge(step)
	case protocol.Reconfigure:
		return s.reconfigure(step.Reconfigure, disruptive)
	case protocol.Upload:
		return s.upload(step.Upload)
	case protocol.Prepare, protocol.CheckSystem:
		return task{do(func() {})}
	case protocol.ReplaceAgent:
		return task{do(func() {
			s.build = step.Agent.SHA256
			m.startAgent(a.identity, s.build, false)
		})}
	case protocol.UpgradeEtcd:
		image := step.Upgrade.EtcdImage
		return task{disruptive(func() { s.restartEtcd(strings.TrimSuffix(image[strings.LastIndex(image, ":")+1:], "-0")) }), do(m.recover)}
	case protocol.UpgradeNode:
		return s.upgradeNode(step.Upgrade, disruptive)
	case protocol.UpdateOS:
		return task{do(func() { s.newOS = step.Update.Version })}
	case protocol.Restart:
		return task{disruptive(m.reboot)}
	case protocol.Refresh:
		return task{disruptive(func() { s.refresh(step.Refresh) })}
	case protocol.StageRestore:
		return task{func() error { return s.unpack(step.Restore) }}
	case protocol.StopForRestore:
		return task{do(func() { s.stoppedForRestore = true })}
	case protocol.StartRestored:
		return task{do(func() { s.stoppedForRestore = true }), do(s.startRestored)}
	case protocol.RestartKubelet:
		return task{do(func() { s.registering = true })}
	case protocol.Leave:
		return task{disruptive(s.leave), do(m.powerOff)}
	case protocol.Yield:
		if s.left {
			return task{do(func() {}), do(func() {}), do(func() {})} // It reboots only once.
		}
		return task{disruptive(s.leave), do(m.reboot)}
	}
	w.t.Fatalf("the model knows no step %q", step.Kind)
	return nil
}

func (m *machine) install(step protocol.InstallStep) task {
	a := m.agent
	s := &system{m: m, identity: a.identity, build: a.report.Version, os: step.Image.SHA256, written: systemSettingsIn(step.Ignition)}
	if len(step.Sysexts) > 0 {
		s.kubernetes = step.Sysexts[0].Asset.SHA256
	}
	return task{
		func() error {
			if !m.disk().Blank && !step.Erase {
				return errors.New("the disk is not blank")
			}
			m.w.checkErase(m)
			m.system, m.foreignData, m.halfWritten = nil, false, true
			return nil
		},
		do(func() { m.system, m.halfWritten, m.mayErase = s, false, false }),
	}
}

func (s *system) issueCertificate() {
	lifetime, err := time.ParseDuration(s.m.w.rack.lifetime)
	s.m.w.must(err)
	s.certificate = inventory.Certificate{Name: "apiserver", NotBefore: time.Now(), NotAfter: time.Now().Add(lifetime)}
}

func (s *system) startEtcd(step protocol.EtcdStep) {
	s.inEtcd, s.etcdVersion = true, step.Image
	s.issueCertificate()
	if founders, founding := step.Files["founders"]; founding {
		s.m.w.etcdByID(string(founders)).start(s)
		return
	}
	for _, e := range s.m.w.etcds {
		if e.hasQuorum() && e.start(s) {
			return
		}
	}
}

// reset undoes an attempt that was cut short. It never touches a member of a cluster.
func (s *system) reset(inTime bool) error {
	if s.inCluster {
		return errors.New("this machine is in a cluster already")
	}
	if s.kubeadmStarted && !s.founder {
		s.m.w.disrupt(s.m, "kubeadm reset", inTime, func() { s.etcd = nil })
	}
	s.kubeadmStarted, s.founder, s.kubelet, s.controlPlane, s.etcd = true, false, false, false, nil
	s.m.disruption = ""
	return nil
}

func (s *system) init(step protocol.KubeadmStep, inTime bool) task {
	w, m := s.m.w, s.m
	for _, e := range w.rack.entries {
		if e.roles == "etcd" && !slices.Contains(s.etcdServers, e.address) {
			s.etcdServers = append(s.etcdServers, e.address)
		}
	}
	deadline := time.Now().Add(pick(w, time.Minute, 10*time.Minute))
	return task{
		func() error {
			w.checkInit(s, string(step.Files["attempt"]))
			err := s.reset(inTime)
			if err == nil {
				s.founder, s.attempt, m.agent.initialising = true, string(step.Files["attempt"]), true
			}
			return err
		},
		do(func() {
			if len(s.etcdServers) == 0 {
				s.etcdVersion = step.Config
				w.foundEtcd(s, step)
			}
			s.controlPlane, s.kubelet, s.registering = true, true, true
			s.issueCertificate()
		}),
		func() error {
			o := w.api()
			if down := o == nil || s.api() == nil; down && time.Now().Before(deadline) {
				return errWaiting
			} else if down {
				return errNoAnswer
			}
			w.checkInitialised(s, o)
			s.kubeadm = kubeadmSettingsIn(step.Files["settings"])
			o.settings, o.encrypted = s.kubeadm, s.kubeadm.key == keyWrites
			o.version, o.etcdVersion, o.etcdServers, s.inCluster = s.kubernetes, step.Config, s.etcdServers, true
			return nil
		},
	}
}

func (w *world) foundEtcd(s *system, step protocol.KubeadmStep) {
	id, together := step.Files["founders"]
	if !together {
		w.etcdOf(time.Now().String(), map[string]netip.Addr{s.m.name: s.m.address}).start(s)
		return
	}
	w.reached["found-together"] = true
	if e := w.etcdByID(string(id)); !e.start(s) && e.at(s.m.address) != nil {
		w.violate("quorum: %s founds etcd again, and has forgotten its votes", s.m.name)
	}
}

func (s *system) join(step protocol.KubeadmStep, inTime bool) task {
	w, m := s.m.w, s.m
	_, controlPlane := step.Files[secret]
	// withAPI is a part that needs the cluster, and its stacked etcd, if it has one and the machine is to be a member.
	withAPI := func(part func(*objects, *etcd) error) func() error {
		return func() error {
			o := w.api()
			if o == nil {
				return errNoAnswer
			} else if i := slices.IndexFunc(w.etcds, func(e *etcd) bool { return e.objects == o }); controlPlane && len(o.etcdServers) == 0 {
				return part(o, w.etcds[i])
			}
			return part(o, nil)
		}
	}
	return task{
		func() error {
			w.checkJoin(s, controlPlane, inTime)
			return s.reset(inTime)
		},
		withAPI(func(o *objects, e *etcd) error {
			s.kubelet, s.registering, s.controlPlane, s.kubeadm = true, true, controlPlane, o.settings
			if controlPlane {
				s.etcdServers = o.etcdServers
				s.issueCertificate()
			}
			if e == nil {
				return nil
			}
			s.etcdVersion = o.etcdVersion
			err := e.addLearner(m.address)
			if err == nil {
				e.start(s)
			}
			return err
		}),
		withAPI(func(_ *objects, e *etcd) error {
			if e == nil {
				return nil
			}
			return e.promote(e.at(m.address))
		}),
		withAPI(func(o *objects, _ *etcd) error {
			w.heartbeats(o)
			s.inCluster = true
			s.setKubeadm(s.kubeadm)
			return nil
		}),
	}
}

func (s *system) restartEtcd(version string) {
	s.m.w.checkEtcdUpgrade(s, version)
	s.etcdRestarting, s.etcdVersion = true, version
}

func (s *system) upgradeNode(step protocol.UpgradeStep, disruptive func(func()) func() error) task {
	w := s.m.w
	return task{
		func() error {
			o := w.api()
			if o == nil {
				return errNoAnswer
			}
			return disruptive(func() {
				s.setKubeadm(o.settings)
				if s.apiRestarting = s.controlPlane; s.controlPlane && len(s.etcdServers) == 0 && inventory.Older(s.etcdVersion, o.etcdVersion) {
					s.restartEtcd(o.etcdVersion)
				}
			})()
		},
		do(func() {
			s.m.recover()
			s.kubernetes, s.upgradedTo, s.registering = step.Version, step.Version, true
		}),
	}
}

// refresh returns before the kubelet has restarted the pods.
func (s *system) refresh(step protocol.RefreshStep) {
	if step.Files != nil {
		s.issueCertificate()
	}
	if step.EtcdServers != "" {
		s.m.w.reached["repoint"] = true
		s.etcdServers = nil
		for server := range strings.SplitSeq(step.EtcdServers, ",") {
			s.etcdServers = append(s.etcdServers, netip.MustParseAddrPort(strings.TrimPrefix(server, "https://")).Addr())
		}
	}
	if len(step.Restart) > 0 {
		s.apiRestarting, s.stamp = true, step.Stamp
		s.m.then(s.m.w.seconds(3, 20), func() {
			if s.stamp == step.Stamp {
				s.m.recover()
			}
		})
	}
}

func (s *system) unpack(step protocol.RestoreStep) error {
	w, d := s.m.w, s.m.appliance()
	if d == nil {
		return errNoAnswer
	}
	file, err := d.Snapshot(reconcile.Agent{Name: s.m.name, Key: s.identity.key})
	if err != nil {
		return err
	}
	defer file.Close()
	w.checkTrusted(s.m, s.identity, "a snapshot")
	var index int
	_, err = fmt.Fscanln(file, &index)
	w.must(err)
	s.unpacked = w.etcdOf(step.Token, step.Members)
	if s.unpacked.objects.version == "" {
		s.unpacked.objects = w.snapshots[index].clone()
	}
	return nil
}

func (s *system) startRestored() {
	if s.unpacked != nil {
		s.unpacked.start(s)
	}
	s.unpacked, s.stoppedForRestore = nil, false
}

func (s *system) leave() { s.left, s.inEtcd = true, false }
