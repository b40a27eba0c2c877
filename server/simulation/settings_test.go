package simulation

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// systemSettings have one setting of each cost: a mirror needs no restart, a name server a restart, and an MTU a reboot.
type systemSettings struct{ mirror, dns, mtu string }

// kubeadmSettings are a flag of the API server, a field of the kubelet and of kube-proxy, and what is done with the key for Secrets.
type kubeadmSettings struct{ flag, maxPods, proxy, key string }

const (
	// With these, an API server does not start and a machine has no network.
	badFlag, badMTU = "9", "1400"

	keyUnused, keyReads, keyWrites = "off", "reads", "writes"
)

func (k kubeadmSettings) files() []byte {
	return []byte(strings.Join([]string{k.flag, k.maxPods, k.proxy, k.key}, " "))
}

func kubeadmSettingsIn(text []byte) kubeadmSettings {
	fields := strings.Fields(string(text))
	return kubeadmSettings{fields[0], fields[1], fields[2], fields[3]}
}

func kubeadmSettingsOf(rack *inventory.Rack) kubeadmSettings {
	k, key := rack.Kubernetes, keyWrites
	if k.EncryptAtRest != nil {
		key = keyUnused
	}
	return kubeadmSettings{k.APIServerArgs["v"], fmt.Sprint(k.Kubelet["maxPods"]), fmt.Sprint(k.KubeProxy["oomScoreAdj"]), key}
}

var inConfig = regexp.MustCompile(`mirror-(\d+)|DNS%3D192\.0\.2\.(\d+)|MTUBytes%3D(\d+)`)

func systemSettingsIn(config []byte) (s systemSettings) {
	for _, match := range inConfig.FindAllStringSubmatch(string(config), -1) {
		s = systemSettings{max(s.mirror, match[1]), max(s.dns, match[2]), max(s.mtu, match[3])}
	}
	return s
}

func (k keys) SettingsStep(
	ctx context.Context, rack *inventory.Rack, _ inventory.Machine, state lifecycle.State, keepKubelet bool,
) (step protocol.KubeadmStep, err error) {
	settings := kubeadmSettingsOf(rack)
	if state.Chore.KeyReadOnly {
		settings.key = keyReads
	}
	if keepKubelet {
		err = kubernetes(k).do(ctx, func(o *objects) error {
			settings.maxPods = o.settings.maxPods
			return nil
		})
	}
	return protocol.KubeadmStep{Config: string(settings.files())}, err
}

func (kubernetes) RestartProxy(context.Context, string) error { return nil }

func (kubernetes) RestartDNS(context.Context, string, string) error { return nil }

func (k kubernetes) RewriteSecrets(ctx context.Context, _ map[string]bool) error {
	return k.do(ctx, func(o *objects) error {
		k.d.w.reached["encrypt"] = true
		o.encrypted = !k.d.w.any(func(m *machine) bool { return m.system.api() == o && m.system.kubeadm.key != keyWrites })
		return nil
	})
}

// changeSettings edits some of them, at times to what cannot work, or back to what they were.
func (w *world) changeSettings(d *daemon) {
	edited := w.rack.edit()
	if !d.Store.Cluster().Initialised() {
		return
	}
	for _, change := range []func(){
		func() { edited.system.mirror = pick(w, "1", "2", "3") },
		func() { edited.system.dns = pick(w, "252", "253") },
		func() { edited.system.mtu = pick(w, "1500", "9000", "9000", badMTU) },
		func() { edited.kubeadm.flag = pick(w, "1", "2", "2", badFlag) },
		func() { edited.kubeadm.maxPods = pick(w, "50", "60") },
		func() { edited.kubeadm.proxy = pick(w, "1", "2") },
		func() { edited.kubeadm.key = pick(w, keyWrites, keyWrites, keyUnused) },
	} {
		if w.chance(0.3) {
			change()
		}
	}
	if w.apply(edited) == nil {
		w.upgrade(d)
	}
}

// undoBadSettings is what the operator does about an upgrade that has halted on them.
func (w *world) undoBadSettings() {
	edited := w.rack.edit()
	if edited.system.mtu == badMTU {
		edited.system.mtu = "1500"
	}
	if edited.kubeadm.flag == badFlag {
		edited.kubeadm.flag = "1"
	}
	if edited.system != w.rack.system || edited.kubeadm != w.rack.kubeadm {
		_ = w.apply(edited)
	}
}

func (s *system) converge(step protocol.Step) task {
	want := systemSettingsIn(step.Converge.System.Ignition)
	if step.Kind == protocol.ConvergeQuietly {
		return task{do(func() { s.written.mirror = want.mirror }), do(func() {})}
	}
	return task{do(func() { s.written, s.networkReverted = want, false }), do(func() {})}
}

// tryNetwork is the agent's start.
func (s *system) tryNetwork() {
	if s.written.mtu == badMTU && s.mtu != "" && s.mtu != badMTU {
		s.m.w.reached["network-reverted"] = true
		s.written.mtu, s.networkReverted = s.mtu, true
	}
	s.mtu = s.written.mtu
}

func (s *system) reconfigure(step protocol.ReconfigureStep, disruptive func(func()) func() error) task {
	want := kubeadmSettingsIn([]byte(step.Config))
	return task{disruptive(func() { s.apiRestarting = s.controlPlane }), func() error {
		if s.m.recover(); s.controlPlane && want.flag == badFlag {
			s.m.w.reached["flag-reverted"] = true
			return errors.New("it has restored its earlier settings")
		}
		s.setKubeadm(want)
		return nil
	}}
}

// setKubeadm holds that no API server encrypts what another cannot read.
func (s *system) setKubeadm(settings kubeadmSettings) {
	s.kubeadm = settings
	has := func(key string) bool {
		return s.m.w.any(func(m *machine) bool {
			other := m.system
			return other.kept() && other.controlPlane && other.inCluster && other.kubeadm.key == key
		})
	}
	if has(keyWrites) && has(keyUnused) {
		s.m.w.violate("encryption: with %s on %q, one API server cannot read what another writes", s.m.name, settings.key)
	}
}

func (s *system) upload(step protocol.UploadStep) task {
	want := kubeadmSettingsIn([]byte(step.Config))
	return task{func() error {
		o := s.m.w.api()
		switch {
		case o == nil:
			return errNoAnswer
		case step.Proxy:
			o.settings.proxy = want.proxy
		case want.flag == badFlag:
			s.m.w.violate("settings: %s uploads a flag that no API server has started with", s.m.name)
		default:
			want.proxy = o.settings.proxy
			o.settings = want
		}
		return nil
	}, do(func() {})}
}

// checkSettings says how a system's settings differ from the rack file, or returns nil.
func (w *world) checkSettings(s *system) error {
	system, kubeadm := w.rack.system, w.rack.kubeadm
	if s.written.mirror == "" {
		system.mirror = "" // A load balancer runs no containers.
	}
	if kubeadm.proxy = s.kubeadm.proxy; !s.controlPlane {
		kubeadm.flag, kubeadm.key = s.kubeadm.flag, s.kubeadm.key
	}
	if s.written != system || s.mtu != system.mtu || s.inCluster && s.kubeadm != kubeadm {
		return fmt.Errorf("%s has the settings %v and %v, and runs with the MTU %s", s.m.name, s.written, s.kubeadm, s.mtu)
	}
	return nil
}
