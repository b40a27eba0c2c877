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
	"github.com/pilotlight/pilotlight/inventory/store"
)

// upgradeWorkflow takes one machine to the rack's versions. Every stage that can fail without harm
// comes before the drain. A machine that fails later stays cordoned.
func (u *Upkeep) upgradeWorkflow() workflow {
	due := func(j job) outdated {
		a := u.versions.outdatedOn(j.rack, j.Machine, j.state)
		a.node, a.os = a.node && !j.chore.EtcdOnly, a.os && !j.chore.EtcdOnly
		return a
	}
	return workflow{
		stages: []stage{
			{name: "replacing the agent", timeout: inventory.Upkeep.Health, run: u.replaceAgent,
				applies: func(j job) bool { return due(j).agent }},
			{name: "downloading", timeout: stepTimeout,
				run:     func(_ context.Context, j job) error { return u.prepare(j, due(j)) },
				applies: func(j job) bool { return due(j).node || due(j).os }},
			u.platformImagesStage(),
			{name: "upgrading etcd", timeout: stepTimeout, run: u.upgradeEtcd, changesMachine: true,
				applies: func(j job) bool { return j.chore.Etcd != "" }},
			{name: "draining", timeout: inventory.Upkeep.Drain,
				run:     func(ctx context.Context, j job) error { return j.drain(ctx) },
				applies: func(j job) bool { return (due(j).node || due(j).os) && canDrain(u.store, j) }},
			{name: "upgrading Kubernetes", timeout: stepTimeout, run: u.upgradeNode, changesMachine: true,
				applies: func(j job) bool { return due(j).node }},
			{name: "writing Flatcar", timeout: stepTimeout, run: u.updateOS, changesMachine: true,
				applies: func(j job) bool { return due(j).os }},
			{name: "restarting", timeout: inventory.Upkeep.Health, run: u.restartIntoUpdate,
				applies: func(j job) bool { return due(j).os }},
			{name: "checking its health", timeout: inventory.Upkeep.Health,
				run: func(ctx context.Context, j job) error { return u.checkStaysHealthy(j.Name, u.checkUpgraded(ctx, j)) }},
		},
		finish: func(j job) error {
			event := inventory.EventReady
			if j.rack.Kubernetes == nil {
				event = inventory.EventUpgraded
			}
			return u.endChore(j, event, "upgraded, and healthy", func(state *lifecycle.State) { state.HalfUpgraded = false })
		},
		fail: func(j job, err error) error {
			cause := inventory.CauseUpgradeFailed.Errorf("%s", j.failure(err))
			return u.store.RecordError(j.Name, inventory.EventFailed, cause, j.markFailed(err))
		},
	}
}

// canDrain is false of a cluster's only Node, whose pods have nowhere to go, and of a Node that
// is already drained for an upgrade which has broken the API.
func canDrain(db *store.Store, j job) bool {
	if !j.state.InCluster || errors.Is(j.unreachable, ErrNoCluster) || j.state.HalfUpgraded && j.unreachable != nil {
		return false
	}
	return slices.ContainsFunc(j.rack.Machines, func(m inventory.Machine) bool { return m.Name != j.Name && db.State(m.Name).InCluster })
}

// replaceAgent gets no result, since the old agent exits. The new agent's report confirms the step.
func (u *Upkeep) replaceAgent(_ context.Context, j job) error {
	build, err := u.assets.Agent(j.Arch)
	if err != nil || j.state.Running.Agent == build.SHA256 {
		return err
	}
	if record, err := u.store.Upgrade(); err != nil {
		return err
	} else if record.Target != u.versions.target(j.rack) {
		return fatalError{errTargetChanged}
	}
	if err := j.step(func() (protocol.Step, error) { return protocol.Step{Kind: protocol.ReplaceAgent, Agent: build}, nil }); err != nil {
		return err
	}
	return errAwaitingAgent
}

func (u *Upkeep) prepare(j job, due outdated) error {
	return j.step(func() (protocol.Step, error) {
		step, err := u.planner.prepareStep(j.rack, j.Machine, j.state, due)
		if err != nil {
			signal(u.syncDue) // A new agent may just have reported an extension that is not mirrored.
		}
		return protocol.Step{Kind: protocol.Prepare, Prepare: step}, err
	})
}

// checkQuorum runs just before a disruptive step, since another member may have died during the drain. With fewer
// than three members the quorum cannot be kept, and the plan has warned of that.
func (u *Upkeep) checkQuorum(ctx context.Context, j job) error {
	others := otherEtcdMembers(u.store, j.rack, j.Name)
	if !lifecycle.HoldsEtcd(j.rack.Topology(), j.state) || len(others) < 2 || j.cluster == nil {
		return nil
	}
	return j.cluster.Etcd(others).CanSpare(ctx, u.store.Address(j.Machine))
}

func (u *Upkeep) upgradeNode(ctx context.Context, j job) error {
	return j.step(func() (none protocol.Step, err error) {
		record, err := u.store.Cluster()
		if err != nil {
			return none, err
		}
		k, from := j.rack.Kubernetes, j.state.KubernetesVersion()
		step := protocol.UpgradeStep{Version: k.Version, First: j.state.IsControlPlane() && inventory.Older(record.Kubernetes, k.Version)}
		// containerd goes on naming the pause image that the machine was installed with.
		kept := append(k.Images(), k.At(j.state.Installation.Kubernetes).PauseImage())
		step.Obsolete = slices.DeleteFunc(kubeadmImages(j.rack, j.state, from), func(image string) bool {
			return slices.Contains(kept, image)
		})
		if len(u.versions.etcdPath(j.rack, j.state)) > 0 {
			step.Obsolete = append(step.Obsolete, k.EtcdImage(j.state.EtcdVersion))
		}
		step.SkipChecks = j.rack.SkippedChecks(j.Machine)
		if step.Sysext, err = u.planner.kubernetesSysext(j.rack, j.Machine); err != nil {
			return none, err
		}
		if err := cmp.Or(u.checkEtcdRules(j), u.checkQuorum(ctx, j)); err != nil {
			return none, err
		}
		return protocol.Step{Kind: protocol.UpgradeNode, Upgrade: step}, alignKubeadmConfig(ctx, u.store, u.assets, j.rack, j.cluster)
	})
}

func (u *Upkeep) updateOS(_ context.Context, j job) error {
	if j.state.Running.OS == j.rack.OS.Version {
		return nil // A power cut has already booted the update. Writing it again would overwrite the fallback release.
	}
	return j.step(func() (protocol.Step, error) {
		payload, err := u.assets.Update(j.rack, j.Arch)
		sysextPayloads, sysextErr := u.planner.sysextPayloads(j.rack, j.Machine, j.state.Running)
		step := protocol.UpdateStep{Version: j.rack.OS.Version, Payload: payload, SysextPayloads: sysextPayloads}
		return protocol.Step{Kind: protocol.UpdateOS, Update: step}, errors.Join(err, sysextErr)
	})
}

func (u *Upkeep) restartIntoUpdate(ctx context.Context, j job) error {
	switch running := j.state.Running; {
	case running.OS == j.rack.OS.Version:
		return nil
	case running.BootID != j.chore.BootID:
		return fatalError{fmt.Errorf("the update to Flatcar %s was rolled back, and it runs %s again", j.rack.OS.Version, running.OS)}
	}
	err := j.step(func() (protocol.Step, error) { return protocol.Step{Kind: protocol.Restart}, u.checkQuorum(ctx, j) })
	if err != nil && !errors.Is(err, errAwaitingAgent) {
		return err
	}
	return errors.New("it has not come back yet")
}

func (u *Upkeep) checkUpgraded(ctx context.Context, j job) error {
	if err := u.health.checkMachine(ctx, j.clusterView, j.candidate); err != nil || !j.state.InCluster {
		return err
	}
	record, err := u.store.Upgrade()
	if err != nil {
		return err
	}
	return j.checkPods(ctx, j.Name, record.Tolerated)
}

// upgradeEtcd ends once the member answers as the version that it was given.
func (u *Upkeep) upgradeEtcd(ctx context.Context, j job) error {
	version := j.chore.Etcd
	if version == "" {
		return nil // An earlier release began the chore. A new chore will upgrade etcd.
	}
	// The member is asked first, since a record from a backup may be behind it, and a step would then downgrade it.
	probeErr := reconcileEtcdMember(ctx, u.store, j.rack, j.cluster, j.candidate)
	runs := u.store.State(j.Name).EtcdVersion
	if !inventory.Older(runs, version) {
		return probeErr
	}
	err := j.step(func() (protocol.Step, error) {
		step := protocol.UpgradeStep{EtcdImage: j.rack.Kubernetes.EtcdImage(version)}
		return protocol.Step{Kind: protocol.UpgradeEtcd, Upgrade: step}, u.checkQuorum(ctx, j)
	})
	return cmp.Or(err, probeErr, fmt.Errorf("it still runs etcd %s, and not %s", runs, version))
}

// checkEtcdRules runs before kubeadm upgrades a stacked member. The order of an upgrade enforces the
// same rules, but not for a chore that an earlier release has begun.
func (u *Upkeep) checkEtcdRules(j job) error {
	if through, _ := j.rack.Kubernetes.EtcdStepping(); through == "" || !stacksEtcd(j.rack, j.state) {
		return nil
	}
	for _, m := range j.rack.Topology().ControlPlanes {
		state := u.store.State(m.Name)
		if path := u.versions.etcdPath(j.rack, state); len(path) > 1 {
			return fatalError{fmt.Errorf("etcd on %s must first go from %s to %s; run `pilotlight upgrade` again", m.Name,
				state.EtcdVersion, path[0])}
		} else if state.IsControlPlane() && state.EtcdVersion == "" && j.unreachable == nil {
			return fmt.Errorf("etcd on %s has not said which version it runs", m.Name)
		}
	}
	return nil
}
