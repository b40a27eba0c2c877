package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// upgradeRoutine takes one machine to the rack's versions. All that can fail
// without harm comes before the drain. A machine that fails later stays cordoned.
func (l *Loop) upgradeRoutine() routine {
	due := func(j job) arrears {
		a := l.arrearsOf(j.rack, j.Machine, j.state)
		a.node, a.os = a.node && !j.chore.EtcdOnly, a.os && !j.chore.EtcdOnly
		return a
	}
	return routine{
		stages: []stage{
			{name: "replacing the agent", patience: inventory.Upkeep.Health, run: l.replaceAgent,
				applies: func(j job) bool { return due(j).agent }},
			{name: "downloading", patience: forAStep,
				run:     func(_ context.Context, j job) error { return l.prepare(j, due(j)) },
				applies: func(j job) bool { return due(j).node || due(j).os }},
			l.platformImagesStage(),
			{name: "upgrading etcd", patience: forAStep, run: l.upgradeEtcd, commits: true,
				applies: func(j job) bool { return j.chore.Etcd != "" }},
			{name: "draining", patience: inventory.Upkeep.Drain,
				run:     func(ctx context.Context, j job) error { return j.drain(ctx) },
				applies: func(j job) bool { return (due(j).node || due(j).os) && l.canDrain(j) }},
			{name: "upgrading Kubernetes", patience: forAStep, run: l.upgradeNode, commits: true,
				applies: func(j job) bool { return due(j).node }},
			{name: "writing Flatcar", patience: forAStep, run: l.updateOS, commits: true,
				applies: func(j job) bool { return due(j).os }},
			{name: "restarting", patience: inventory.Upkeep.Health, run: l.restartIntoUpdate,
				applies: func(j job) bool { return due(j).os }},
			{name: "checking its health", patience: inventory.Upkeep.Health,
				run: func(ctx context.Context, j job) error { return l.steadily(j.Name, l.checkUpgraded(ctx, j)) }},
		},
		finish: func(j job) error {
			event := inventory.EventReady
			if j.rack.Kubernetes == nil {
				event = inventory.EventUpgraded
			}
			return l.endChore(j, event, "upgraded, and healthy", func(state *lifecycle.State) { state.HalfUpgraded = false })
		},
		fail: func(j job, trouble error) error {
			return l.store.RecordError(j.Name, inventory.EventFailed, inventory.CauseUpgradeFailed.Errorf("%s", j.failure(trouble)), j.givenUp(trouble))
		},
	}
}

// canDrain is false of a cluster's only Node, whose pods have nowhere to go,
// and of one that was drained for an upgrade which has taken the API with it.
func (l *Loop) canDrain(j job) bool {
	if !j.state.InCluster || errors.Is(j.unreachable, ErrNoCluster) || j.state.HalfUpgraded && j.unreachable != nil {
		return false
	}
	return slices.ContainsFunc(j.rack.Machines, func(m inventory.Machine) bool { return m.Name != j.Name && l.store.State(m.Name).InCluster })
}

// replaceAgent gets no result, since the agent ends itself. The next one's report is the proof.
func (l *Loop) replaceAgent(_ context.Context, j job) error {
	build, err := l.assets.Agent(j.Arch)
	if err != nil || j.state.Running.Agent == build.SHA256 {
		return err
	}
	if record, err := l.store.Upgrade(); err != nil {
		return err
	} else if record.Target != l.target(j.rack) {
		return fatal{errTargetMoved}
	}
	if err := j.step(func() (protocol.Step, error) { return protocol.Step{Kind: protocol.ReplaceAgent, Agent: build}, nil }); err != nil {
		return err
	}
	return errAwaitingAgent
}

func (l *Loop) prepare(j job, due arrears) error {
	return j.step(func() (protocol.Step, error) {
		step, err := l.preparation(j.rack, j.Machine, j.state, due)
		if err != nil {
			signal(l.syncDue) // A new agent may just have told of an extension that is not mirrored.
		}
		return protocol.Step{Kind: protocol.Prepare, Prepare: step}, err
	})
}

// preparation says what the machine must download, or which of that the appliance lacks.
func (l *Loop) preparation(rack *inventory.Rack, m inventory.Machine, state lifecycle.State, due arrears) (step protocol.PrepareStep, err error) {
	if err := l.assets.CheckSysexts(rack, m); err != nil {
		return step, fatal{err}
	}
	for _, version := range l.etcdPath(rack, state) {
		if err := l.assets.RequireEtcd(rack, version); err != nil {
			return step, err
		}
	}
	if due.node {
		if err := l.assets.RequireImages(rack, m.Arch); err != nil {
			return step, err
		}
		if step.Sysext, err = l.kubernetesSysext(rack, m); err != nil {
			return step, err
		}
		step.Images = kubeadmImages(rack, state, rack.Kubernetes.Version)
		if stacksEtcd(rack, state) {
			step.Images = append(step.Images, rack.Kubernetes.EtcdImage(l.etcdVersion(rack)))
		}
	}
	if due.os {
		if step.SysextPayloads, err = l.sysextPayloads(rack, m, state.Running); err != nil {
			return step, err
		}
		step.Payload, err = l.assets.Update(rack, m.Arch)
	}
	return step, err
}

func (l *Loop) kubernetesSysext(rack *inventory.Rack, m inventory.Machine) (inventory.Sysext, error) {
	sysexts, err := l.assets.Sysexts(rack, m)
	i := slices.IndexFunc(sysexts, func(s inventory.Sysext) bool { return s.Extension == inventory.KubernetesSysext })
	if err != nil {
		return inventory.Sysext{}, err
	} else if i < 0 {
		return inventory.Sysext{}, fmt.Errorf("%s is a Node, and its roles no longer say so; put them back, or remove it", m.Name)
	}
	return sysexts[i], nil
}

// quorumHolds is asked at the last moment, since another member may have died during the drain.
// With fewer than three there is none to hold, as the plan has said.
func (l *Loop) quorumHolds(ctx context.Context, j job) error {
	others := l.etcdBeside(j.rack, j.Name)
	if !lifecycle.HoldsEtcd(j.rack.Topology(), j.state) || len(others) < 2 || j.cluster == nil {
		return nil
	}
	return j.cluster.Etcd(others).CanSpare(ctx, l.store.Address(j.Machine))
}

func (l *Loop) upgradeNode(ctx context.Context, j job) error {
	return j.step(func() (none protocol.Step, err error) {
		record, err := l.store.Cluster()
		if err != nil {
			return none, err
		}
		k, from := j.rack.Kubernetes, j.state.KubernetesVersion()
		step := protocol.UpgradeStep{Version: k.Version, First: j.state.IsControlPlane() && inventory.Older(record.Kubernetes, k.Version)}
		// containerd goes on naming the pause image that the machine was installed with.
		kept := append(k.Images(), k.At(j.state.Installation.Kubernetes).PauseImage())
		step.Obsolete = slices.DeleteFunc(kubeadmImages(j.rack, j.state, from), func(image string) bool { return slices.Contains(kept, image) })
		if len(l.etcdPath(j.rack, j.state)) > 0 {
			step.Obsolete = append(step.Obsolete, k.EtcdImage(j.state.EtcdVersion))
		}
		step.SkipChecks = j.rack.SkippedChecks(j.Machine)
		if step.Sysext, err = l.kubernetesSysext(j.rack, j.Machine); err != nil {
			return none, err
		}
		if err := cmp.Or(l.checkEtcdRules(j), l.quorumHolds(ctx, j)); err != nil {
			return none, err
		}
		return protocol.Step{Kind: protocol.UpgradeNode, Upgrade: step}, l.align(ctx, j.rack, j.cluster)
	})
}

func (l *Loop) updateOS(_ context.Context, j job) error {
	if j.state.Running.OS == j.rack.OS.Version {
		return nil // A power cut has been quicker. To go on would overwrite the release to fall back to.
	}
	return j.step(func() (protocol.Step, error) {
		payload, err := l.assets.Update(j.rack, j.Arch)
		sysextPayloads, sysextErr := l.sysextPayloads(j.rack, j.Machine, j.state.Running)
		step := protocol.UpdateStep{Version: j.rack.OS.Version, Payload: payload, SysextPayloads: sysextPayloads}
		return protocol.Step{Kind: protocol.UpdateOS, Update: step}, errors.Join(err, sysextErr)
	})
}

func (l *Loop) restartIntoUpdate(ctx context.Context, j job) error {
	switch running := j.state.Running; {
	case running.OS == j.rack.OS.Version:
		return nil
	case running.BootID != j.chore.BootID:
		return fatal{fmt.Errorf("the update to Flatcar %s was rolled back, and it runs %s again", j.rack.OS.Version, running.OS)}
	}
	err := j.step(func() (protocol.Step, error) { return protocol.Step{Kind: protocol.Restart}, l.quorumHolds(ctx, j) })
	if err != nil && !errors.Is(err, errAwaitingAgent) {
		return err
	}
	return errors.New("it has not come back yet")
}

func (l *Loop) checkUpgraded(ctx context.Context, j job) error {
	if err := l.machineTrouble(ctx, j.outlook, j.candidate); err != nil || !j.state.InCluster {
		return err
	}
	record, err := l.store.Upgrade()
	if err != nil {
		return err
	}
	return j.podTrouble(ctx, j.Name, record.Tolerated)
}
