package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// workflow takes one machine to the rack's versions and settings. Every stage that can fail without harm
// comes before the drain. A machine that fails later stays cordoned.
func (u *Upgrades) workflow() workflow {
	health := inventory.Upkeep.Health
	return workflow{
		stages: slices.Concat([]stage{
			{id: lifecycle.StageReplaceAgent, timeout: health, run: u.checkAgentReplaced, step: u.replaceAgentStep,
				applies: func(j job) bool { return u.due(j).agent }},
			{id: lifecycle.StageDownload, timeout: stepTimeout, step: u.downloadStep,
				applies: func(j job) bool { return u.due(j).node || u.due(j).os }},
			{id: lifecycle.StageCheckSystem, timeout: stepTimeout, step: u.checkSystemStep,
				applies: func(j job) bool { return u.due(j).system != "" }},
			// The pod network cannot wait for a download, so its images come before any pod needs them.
			{id: lifecycle.StagePullImages, timeout: stepTimeout, run: u.recordImagesPulled, step: u.pullImagesStep,
				applies: func(j job) bool { return u.due(j).images }},
			{id: lifecycle.StageUpgradeEtcd, timeout: stepTimeout, run: u.checkEtcdUpgraded, step: u.upgradeEtcdStep, changesMachine: true,
				applies: func(j job) bool { return j.chore.Etcd != "" }},
			{id: lifecycle.StageDrain, timeout: inventory.Upkeep.Drain, run: drain,
				applies: func(j job) bool { return u.due(j).restarts() && u.canDrain(j.View, j.Machine) }},
			{id: lifecycle.StageUpgradeKubernetes, timeout: stepTimeout, step: u.upgradeNodeStep, enter: u.beginUpgradingNode, changesMachine: true,
				applies: func(j job) bool { return u.due(j).node }},
		}, u.settingsStages(), []stage{
			{id: lifecycle.StageUpdateOS, timeout: stepTimeout, run: checkOSWritten, step: u.updateOSStep, changesMachine: true,
				applies: func(j job) bool { return u.due(j).os }},
			{id: lifecycle.StageReboot, timeout: health, run: u.checkBootedUpgrade, step: u.rebootStep,
				applies: func(j job) bool { return u.due(j).reboots() }},
			{id: lifecycle.StageCheckHealth, timeout: health,
				run: func(ctx context.Context, j job) error { return u.checkRecovered(ctx, j, u.Store.Upgrade().Tolerated) }},
		}),
		finish: func(j job) error {
			event := inventory.EventReady
			if j.Rack.Kubernetes == nil {
				event = inventory.EventUpgraded
			}
			return u.endChore(j, event, "upgraded, and healthy", func(state *lifecycle.State) {
				state.HalfUpgraded = false
				u.endSettings(j, state)
			})
		},
		fail: func(j job, err error) error {
			cause := inventory.CauseUpgradeFailed.Errorf("%s", j.failure(err))
			return u.Store.RecordError(j.Name, inventory.EventFailed, cause, j.markFailed(err))
		},
	}
}

// due is what this chore has yet to upgrade.
func (u *Upgrades) due(j job) outdated {
	due := u.outdatedOn(j.Rack, j.Machine.Machine, j.State)
	if j.chore.EtcdOnly {
		return outdated{agent: due.agent, etcd: due.etcd, images: due.images}
	}
	due.upload = due.upload && !j.chore.KeyReadOnly
	return due
}

// checkAgentReplaced needs no result, since the old agent exits. The new agent's report confirms the step.
func (u *Upgrades) checkAgentReplaced(_ context.Context, j job) error {
	build, err := u.Assets.Agent(j.Arch)
	if err != nil || j.State.Running.Agent == build.SHA256 {
		return err
	}
	if u.Store.Upgrade().Target != u.Target(j.Rack) {
		return fatalError{errTargetChanged}
	}
	return cmp.Or(j.stepResult(), errAwaitingAgent)
}

func (u *Upgrades) replaceAgentStep(_ context.Context, j job) (protocol.Step, error) {
	build, err := u.Assets.Agent(j.Arch)
	return protocol.Step{Kind: protocol.ReplaceAgent, Agent: build}, err
}

func (u *Upgrades) downloadStep(_ context.Context, j job) (protocol.Step, error) {
	step, err := u.downloads(j.Rack, j.Machine, u.due(j))
	if err != nil {
		u.Schedule.Fetch.Send() // A new agent may just have reported an extension that is not mirrored.
	}
	return protocol.Step{Kind: protocol.Prepare, Prepare: step}, err
}

// checkEtcdUpgraded returns nil once the member answers as the version that it was given.
func (u *Upgrades) checkEtcdUpgraded(ctx context.Context, j job) error {
	if j.chore.Etcd == "" {
		return nil // An earlier release began the chore. A new chore will upgrade etcd.
	}
	// The member is asked first, since a record from a backup may be behind it, and a step would then downgrade it.
	probeErr := u.ReconcileEtcdMember(ctx, j.View, j.Machine.Machine)
	runs := u.Store.State(j.Name).EtcdVersion
	if !inventory.Older(runs, j.chore.Etcd) {
		return probeErr
	}
	return cmp.Or(j.stepResult(), probeErr, fmt.Errorf("it still runs etcd %s, and not %s", runs, j.chore.Etcd))
}

func (u *Upgrades) upgradeEtcdStep(ctx context.Context, j job) (protocol.Step, error) {
	step := protocol.UpgradeStep{EtcdImage: j.Rack.Kubernetes.EtcdImage(j.chore.Etcd)}
	return protocol.Step{Kind: protocol.UpgradeEtcd, Upgrade: step}, u.checkCanStop(ctx, j)
}

func (u *Upgrades) upgradeNodeStep(ctx context.Context, j job) (none protocol.Step, err error) {
	k := j.Rack.Kubernetes
	step := protocol.UpgradeStep{
		Version: k.Version, First: j.State.IsControlPlane() && inventory.Older(u.Store.Cluster().Kubernetes, k.Version),
		SkipChecks: j.Rack.SkippedChecks(j.Machine.Machine),
	}
	// containerd goes on naming the pause image that the machine was installed with.
	kept := append(k.Images(), k.At(j.State.Installation.Kubernetes).PauseImage())
	step.Obsolete = slices.DeleteFunc(fleet.KubeadmImages(j.Rack, j.State, j.State.KubernetesVersion()), func(image string) bool {
		return slices.Contains(kept, image)
	})
	if len(u.EtcdPath(j.Rack, j.State)) > 0 {
		step.Obsolete = append(step.Obsolete, k.EtcdImage(j.State.EtcdVersion))
	}
	if step.Sysext, err = u.kubernetesSysext(j.Rack, j.Machine.Machine); err != nil {
		return none, err
	}
	if err := cmp.Or(u.checkEtcdRules(j), u.checkCanStop(ctx, j)); err != nil {
		return none, err
	}
	return protocol.Step{Kind: protocol.UpgradeNode, Upgrade: step}, u.AlignKubeadmConfig(ctx, j.View)
}

// checkEtcdRules runs before kubeadm upgrades a stacked member. The order of an upgrade enforces the
// same rules, but not for a chore that an earlier release has begun.
func (u *Upgrades) checkEtcdRules(j job) error {
	if through, _ := j.Rack.Kubernetes.EtcdStepping(); through == "" || !fleet.StacksEtcd(j.Rack, j.State) {
		return nil
	}
	for _, m := range j.Rack.Topology().ControlPlanes {
		state := u.Store.State(m.Name)
		if path := u.EtcdPath(j.Rack, state); len(path) > 1 {
			return fatalError{fmt.Errorf("etcd on %s must first go from %s to %s; run `pilotlight upgrade` again", m.Name,
				state.EtcdVersion, path[0])}
		} else if state.IsControlPlane() && state.EtcdVersion == "" && j.Unreachable == nil {
			return fmt.Errorf("etcd on %s has not said which version it runs", m.Name)
		}
	}
	return nil
}

func checkOSWritten(_ context.Context, j job) error {
	if j.State.Running.OS == j.Rack.OS.Version {
		return nil // A power cut has already booted the update. Writing it again would overwrite the fallback release.
	}
	return j.stepResult()
}

func (u *Upgrades) updateOSStep(_ context.Context, j job) (protocol.Step, error) {
	payload, err := u.Assets.Update(j.Rack, j.Arch)
	sysextPayloads, sysextErr := u.sysextPayloads(j.Rack, j.Machine)
	step := protocol.UpdateStep{Version: j.Rack.OS.Version, Payload: payload, SysextPayloads: sysextPayloads}
	return protocol.Step{Kind: protocol.UpdateOS, Update: step}, errors.Join(err, sysextErr)
}

// checkBootedUpgrade is [checkRebooted], and also requires the new release and network to have held.
func (u *Upgrades) checkBootedUpgrade(ctx context.Context, j job) error {
	switch due, rebooted := u.due(j), j.hasRebooted(); {
	case rebooted && j.State.Running.NetworkReverted && j.chore.System:
		return fatalError{errNoNetwork}
	case rebooted && due.os:
		return fatalError{fmt.Errorf("the update to Flatcar %s was rolled back, and it runs %s again", j.Rack.OS.Version, j.State.Running.OS)}
	case !due.reboots():
		return nil
	}
	return checkRebooted(ctx, j)
}
