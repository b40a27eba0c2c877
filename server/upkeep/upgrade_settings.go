package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Settings that call for a step of their own.
var (
	nameServers  = regexp.MustCompile(`^(network|interfaces)\.(.*\.(dns|search)|domain|serveDNS)$`)
	apiNames     = regexp.MustCompile(`^kubernetes\.certSANs$`)
	etcdPatches  = regexp.MustCompile(`^kubernetes\.patches\.etcd`)
	dnsPatches   = regexp.MustCompile(`^kubernetes\.patches\.corednsdeployment`)
	encryption   = regexp.MustCompile(`^` + regexp.QuoteMeta(plan.EncryptionField) + `$`)
	errNoNetwork = errors.New("it could not reach the appliance with its new network settings, and has gone back to the earlier ones")
)

// settingsStages follow the machine's new Kubernetes, whose flags they may use, and come before its reboot.
// kubeadm's ConfigMaps change with the last control plane: until then, `kubeadm upgrade` must find flags that need no new file.
func (u *Upgrades) settingsStages() []stage {
	health := inventory.Upkeep.Health
	return []stage{
		{id: lifecycle.StageConverge, timeout: stepTimeout, step: u.convergeStep, enter: u.beginConverging, changesMachine: true,
			applies: func(j job) bool { return u.due(j).system != "" }},
		{id: lifecycle.StageReconfigure, timeout: stepTimeout, step: u.reconfigureStep, enter: u.beginReconfiguring, changesMachine: true,
			applies: func(j job) bool { return u.due(j).kubeadm != "" }},
		{id: lifecycle.StageUploadProxy, timeout: health, run: u.restartProxy, step: u.uploadStep,
			applies: func(j job) bool { return u.due(j).proxy }},
		{id: lifecycle.StageEncryptSecrets, timeout: stepTimeout, run: u.encryptSecrets,
			applies: func(j job) bool {
				return u.due(j).upload && plan.ClusterDrift(j.Rack, u.Store.Cluster()).Has(encryption)
			}},
		{id: lifecycle.StageUploadSettings, timeout: health, run: u.recordUploaded, step: u.uploadStep,
			applies: func(j job) bool { return u.due(j).upload }},
		{id: lifecycle.StageRestartDNS, timeout: health, run: restartDNS,
			applies: func(j job) bool {
				return j.chore.System && j.State.InCluster && !u.due(j).reboots() && u.drift(j).Has(nameServers)
			}},
	}
}

func (u *Upgrades) drift(j job) plan.Drift { return u.Store.Drift(j.Rack, j.Machine.Machine, j.State) }

// clusterDrift has kube-proxy's settings in the stage for those, and the rest in any other.
func (u *Upgrades) clusterDrift(j job) plan.Drift {
	return collect.Filter(plan.ClusterDrift(j.Rack, u.Store.Cluster()), func(d plan.Difference) bool {
		return plan.ProxySettings.MatchString(d.Field) == (j.chore.Stage == lifecycle.StageUploadProxy)
	})
}

// uploads says which of the cluster's ConfigMaps a control plane is to update. kube-proxy's comes
// with the first, ahead of any reboot that a new mode needs, and kubeadm's with the last.
func (u *Upgrades) uploads(rack *inventory.Rack, name string) (proxy, settings bool) {
	drift := plan.ClusterDrift(rack, u.Store.Cluster())
	if len(drift) == 0 {
		return false, false
	}
	var members, behind []string
	for _, m := range rack.Topology().ControlPlanes {
		if state := u.Store.State(m.Name); state.IsControlPlane() {
			members = append(members, m.Name)
			if len(u.Store.Drift(rack, m, state).Kubeadm()) > 0 || inventory.Older(state.KubernetesVersion(), rack.Kubernetes.Version) {
				behind = append(behind, m.Name)
			}
		}
	}
	first := len(members) > 0 && members[0] == name
	last := slices.Equal(behind, []string{name}) || len(behind) == 0 && first
	ofProxy := collect.Count(drift, func(d plan.Difference) bool { return plan.ProxySettings.MatchString(d.Field) })
	return first && ofProxy > 0, last && ofProxy < len(drift)
}

// keyReadOnly reports whether a control plane could not read a Secret that one of them encrypts: as
// it is now, once kubeadm has upgraded it, or after going back to its earlier settings.
func (u *Upgrades) keyReadOnly(rack *inventory.Rack, name string) bool {
	return slices.ContainsFunc(rack.Topology().ControlPlanes, func(m inventory.Machine) bool {
		state := u.Store.State(m.Name)
		if m.Name == name {
			return !plan.ReadsEncrypted(state) && !plan.MayHaveEncrypted(state)
		}
		return state.IsControlPlane() && (!plan.ReadsEncrypted(state) || inventory.Older(state.KubernetesVersion(), rack.Kubernetes.Version))
	})
}

// checkSystem says what keeps a machine's new system from being made.
func (u *Upgrades) checkSystem(rack *inventory.Rack, m fleet.Machine, due outdated) (system protocol.InstallStep, err error) {
	for _, name := range rack.OfficialSysextsOf(m.Machine) {
		if due.os && !slices.Contains(m.State.Running.Sysexts.Official, name) && m.State.Running.Converges {
			return system, fatalError{fmt.Errorf("%s cannot get the extension %s along with another Flatcar, since a rollback "+
				"would not boot without its earlier image; apply one of the two and upgrade, and then the other", m.Name, name)}
		}
	}
	return u.Describe(rack, m.Machine, m.State)
}

func (u *Upgrades) checkSystemStep(_ context.Context, j job) (protocol.Step, error) {
	system, err := u.checkSystem(j.Rack, j.Machine, u.due(j))
	return protocol.Step{Kind: protocol.CheckSystem, Converge: protocol.ConvergeStep{System: system}}, err
}

func (u *Upgrades) beginConverging(j job, state *lifecycle.State) {
	state.Chore.System = true
	u.drift(j).System().Begin(state, j.Rack, j.Machine.Machine, u.Store.Snippets)
}

func (u *Upgrades) convergeStep(ctx context.Context, j job) (protocol.Step, error) {
	system, err := u.Describe(j.Rack, j.Machine.Machine, j.State)
	step := protocol.ConvergeStep{System: system, Reboots: u.due(j).system == inventory.CostReboot}
	return protocol.Step{Kind: protocol.Converge, Converge: step}, cmp.Or(err, u.checkCanStop(ctx, j))
}

// beginUpgradingNode allows for kubeadm's writing the machine's settings from the ConfigMaps, which may be behind it.
func (u *Upgrades) beginUpgradingNode(j job, state *lifecycle.State) {
	plan.RecordRewritten(state, j.Rack, u.Store.Cluster())
}

func (u *Upgrades) beginReconfiguring(j job, state *lifecycle.State) {
	drift := u.drift(j).Kubeadm()
	state.Chore.Kubeadm = true
	state.Chore.KeyReadOnly = state.IsControlPlane() && drift.Has(encryption) && u.keyReadOnly(j.Rack, j.Name) && j.Rack.Kubernetes.EncryptAtRest == nil
	drift.Begin(state, j.Rack, j.Machine.Machine, u.Store.Snippets)
}

func (u *Upgrades) kubeadmSettings(ctx context.Context, j job) (protocol.KubeadmStep, error) {
	// A repair must not need the API that it is to bring back.
	keepKubelet := j.Unreachable == nil && !plan.ClusterDrift(j.Rack, u.Store.Cluster()).Has(plan.KubeletSettings)
	m := j.Machine
	if j.chore.Stage == lifecycle.StageUploadProxy {
		// The version becomes kube-proxy's, which must be no newer than any API server.
		for _, other := range collect.Map(j.Rack.Topology().ControlPlanes, u.Machine) {
			if other.State.IsControlPlane() && inventory.Older(other.State.KubernetesVersion(), m.State.KubernetesVersion()) {
				m = other
			}
		}
	}
	return j.Cluster.SettingsStep(ctx, j.Rack, m.Machine, m.State, keepKubelet)
}

func (u *Upgrades) reconfigureStep(ctx context.Context, j job) (protocol.Step, error) {
	settings, err := u.kubeadmSettings(ctx, j)
	drift := u.drift(j)
	step := protocol.ReconfigureStep{KubeadmStep: settings, Drained: u.due(j).kubeadm == inventory.CostReboot}
	if j.State.IsControlPlane() {
		step.Node, step.Stamp = j.Name, j.stamp()
		step.Certificate, step.Etcd = drift.Has(apiNames), drift.Has(etcdPatches) && fleet.StacksEtcd(j.Rack, j.State)
	}
	return protocol.Step{Kind: protocol.Reconfigure, Reconfigure: step}, cmp.Or(err, u.checkCanStop(ctx, j))
}

func (u *Upgrades) uploadStep(ctx context.Context, j job) (none protocol.Step, err error) {
	settings, err := u.kubeadmSettings(ctx, j)
	if err := cmp.Or(j.Unreachable, err); err != nil {
		return none, err
	}
	drift, proxy := u.clusterDrift(j), j.chore.Stage == lifecycle.StageUploadProxy
	step := protocol.UploadStep{Config: settings.Config, Settings: !proxy, Proxy: proxy && j.Rack.Kubernetes.ProxyMode != "none", DNS: drift.Has(dnsPatches)}
	return protocol.Step{Kind: protocol.Upload, Upload: step}, u.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.Settings = plan.Unsettled(record.Settings, drift.Fields()...)
		return nil
	})
}

func (u *Upgrades) recordUploaded(_ context.Context, j job) error {
	if err := j.stepResult(); err != nil {
		return err
	}
	return u.Store.UpdateCluster(func(record *lifecycle.Cluster) error {
		record.Settings, record.SettingsAt = plan.Settled(record.Settings, j.Rack, u.clusterDrift(j).Fields()...), time.Now().UTC()
		return nil
	})
}

func (u *Upgrades) restartProxy(ctx context.Context, j job) error {
	if err := cmp.Or(j.stepResult(), j.Unreachable); err != nil {
		return err
	}
	if err := j.Cluster.RestartProxy(ctx, j.stamp()); err != nil {
		return err
	}
	return u.recordUploaded(ctx, j)
}

// encryptSecrets may need several passes for a large cluster.
func (u *Upgrades) encryptSecrets(ctx context.Context, j job) error {
	if u.encryptedFor != j.chore.StepID() {
		u.encrypted, u.encryptedFor = map[string]bool{}, j.chore.StepID()
	}
	if j.Unreachable != nil {
		return j.Unreachable
	}
	return j.Cluster.RewriteSecrets(ctx, u.encrypted)
}

func restartDNS(ctx context.Context, j job) error {
	if j.Unreachable != nil {
		return j.Unreachable
	}
	return j.Cluster.RestartDNS(ctx, j.Name, j.stamp())
}

// endSettings records the settings that the chore has changed, now that the machine has been seen healthy with them.
func (u *Upgrades) endSettings(j job, state *lifecycle.State) {
	drift := u.drift(j)
	state.Chore = j.chore
	if j.chore.System {
		drift.System().End(state, j.Rack, j.Machine.Machine, u.Store.Snippets)
	}
	if j.chore.Kubeadm {
		drift.Kubeadm().End(state, j.Rack, j.Machine.Machine, u.Store.Snippets)
	}
	state.Chore = lifecycle.Chore{}
}
