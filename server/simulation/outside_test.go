package simulation

import (
	"context"
	"fmt"
	"net/netip"
	"strconv"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// assets has everything, but is sometimes slow to say so.
type assets struct{ d *daemon }

func (a assets) Agent(inventory.Arch) (inventory.Asset, error) {
	return inventory.Asset{SHA256: buildName(a.d.build)}, nil
}

func buildName(build int) string { return "build-" + strconv.Itoa(build) }

func (a assets) Image(rack *inventory.Rack, _ inventory.Arch) (inventory.Asset, error) {
	return inventory.Asset{SHA256: rack.OS.Version}, a.d.reach(a.d.ctx, netip.Addr{})
}

func (a assets) Sysexts(rack *inventory.Rack, m inventory.Machine) ([]inventory.Sysext, error) {
	if rack.KubernetesOf(m) == nil {
		return nil, nil
	}
	version := rack.Kubernetes.Version
	return []inventory.Sysext{{Extension: inventory.KubernetesSysext, Asset: inventory.Asset{Name: version + ".raw", SHA256: version}}}, nil
}

// EtcdVersion plays a first build that has only an earlier release's bundle.
func (a assets) EtcdVersion(rack *inventory.Rack) string {
	if a.d.build == 0 {
		return rack.Kubernetes.OldestEtcd()
	}
	return rack.Kubernetes.PinnedEtcd()
}

func (a assets) RequireImages(*inventory.Rack, inventory.Arch) error {
	return a.d.reach(a.d.ctx, netip.Addr{})
}

func (assets) Update(*inventory.Rack, inventory.Arch) (inventory.Asset, error) {
	return inventory.Asset{}, nil
}

func (assets) SysextUpdate(*inventory.Rack, inventory.Arch, string) (inventory.Asset, inventory.AssetStatus) {
	return inventory.Asset{}, inventory.AssetStatus{Ready: true}
}

func (assets) CheckSysexts(*inventory.Rack, inventory.Machine) error { return nil }
func (assets) RequireEtcd(*inventory.Rack, string) error             { return nil }
func (assets) OwnImage() (string, error)                             { return "controllers", nil }
func (assets) ChartImages() []string                                 { return nil }

// platform is always pushed. The push has tests of its own, against a real API server.
type platform struct{}

func (platform) Status(*inventory.Rack) inventory.PlatformStatus     { return inventory.PlatformStatus{} }
func (platform) Publishes(*inventory.Rack) bool                      { return false }
func (platform) Forget()                                             {}
func (platform) Changes(*inventory.Rack) []string                    { return nil }
func (platform) Images(*inventory.Rack) ([]string, error)            { return nil, nil }
func (platform) CheckUpgrade(context.Context, *inventory.Rack) error { return nil }
func (platform) CheckApplied(context.Context, *inventory.Rack) error { return nil }

type bmc struct{ d *daemon }

func (b bmc) PowerOff(entry inventory.Machine) error {
	return b.switchPower(entry, "fence", (*machine).powerOff)
}

func (b bmc) Netboot(entry inventory.Machine) error {
	return b.switchPower(entry, "netboot", (*machine).reboot)
}

// switchPower runs beside the daemon's other work, and so has the world carry the action out.
func (b bmc) switchPower(entry inventory.Machine, what string, action func(*machine)) error {
	time.Sleep(time.Second + time.Duration(entry.MACs[0][5]))
	w, m := b.d.w, b.d.w.machines[entry.MACs[0][5]-1]
	if b.d.ctx.Err() != nil || w.goesWrong() {
		return errInjected
	}
	w.reached[what] = true
	w.logf("%s: its BMC is told to %s", m.name, what)
	w.disrupt(m, what, true, func() { action(m) })
	return nil
}

// keys makes steps that hold only what the modelled agent needs, and secret where the real step has a key.
type keys struct{ d *daemon }

const secret = "secret"

func (keys) Authorities() []inventory.Certificate { return nil }

func (k keys) InitStep(
	rack *inventory.Rack, _ inventory.Machine, _ netip.Addr, etcdVersion string, founding lifecycle.Founding,
) (protocol.KubeadmStep, error) {
	step := protocol.KubeadmStep{Config: etcdVersion, Files: map[string][]byte{secret: nil, "attempt": fmt.Append(nil, k.d.Store.Cluster().Attempt)}}
	step.Files["settings"] = kubeadmSettingsOf(rack).files()
	if len(founding.Members) > 0 {
		step.Files["founders"] = []byte(k.d.w.etcdOf(founding.Token, founding.Members).id)
	}
	return step, nil
}

func (k keys) JoinStep(ctx context.Context, _ *inventory.Rack, m inventory.Machine, _ netip.Addr) (step protocol.KubeadmStep, err error) {
	if m.Has(inventory.ControlPlane) {
		step.Files = map[string][]byte{secret: nil}
	}
	return step, kubernetes(k).DeleteNode(ctx, m.Name)
}

func (k keys) EtcdStep(
	_ *inventory.Rack, _ inventory.Machine, version string, members map[string]netip.Addr, founding bool,
) (protocol.EtcdStep, error) {
	step := protocol.EtcdStep{Image: version, Files: map[string][]byte{secret: nil}}
	if founding {
		step.Files["founders"] = []byte(k.d.w.etcdOf("", members).id)
	}
	return step, nil
}

func (keys) RenewalStep(_ *inventory.Rack, _ inventory.Machine, state lifecycle.State, stamp string) (step protocol.RefreshStep, _ error) {
	if state.InEtcd || state.IsControlPlane() {
		step.Files = map[string][]byte{secret: nil}
	}
	if state.IsControlPlane() {
		step.Restart, step.Stamp = protocol.RestartedPods, stamp
	}
	return step, nil
}

func (keys) KubeletCredential(*inventory.Rack, string) ([]byte, error) { return nil, nil }
