package reconcile

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/inventory/store"
)

// RestoreEtcd begins to restore the cluster from a snapshot, and returns the machines that take part.
// The machines named in without are retired, and can then be replaced.
func (u *Upkeep) RestoreEtcd(ctx context.Context, snapshot string, without []string) ([]string, error) {
	if _, err := u.conn.Get(); err != nil {
		return nil, refusal{err}
	}
	// This reads the whole file, so it comes before the locks.
	if err := u.snapshots.Files.Verify(snapshot); err != nil {
		return nil, refusal{err}
	}
	if err := u.lockForCommand(ctx); err != nil {
		return nil, err
	}
	defer u.mu.Unlock()
	u.snapshots.filesMu.Lock()
	defer u.snapshots.filesMu.Unlock()
	file, err := u.snapshots.Files.Open(snapshot) // It may have been pruned meanwhile.
	if err != nil {
		return nil, refusal{err}
	}
	defer file.Close()
	names, err := u.restoreParticipants(u.store.Rack(), without)
	if err != nil {
		return nil, refusal{err}
	}
	for _, name := range without {
		message := fmt.Sprintf("etcd was restored without it; `pilotlight replace %s` brings it back", name)
		if err := u.store.Retire(name, message); err != nil {
			return nil, err
		}
	}
	chore := lifecycle.Chore{Kind: inventory.ChoreRestore, Snapshot: snapshot}
	return names, u.beginChore(chore, inventory.EventOperator, "the operator asked for etcd to be restored from "+snapshot, names...)
}

// restoreParticipants requires that every control plane and etcd member takes part or is left out
// by name. A member that came back later would serve its old data.
func (u *Upkeep) restoreParticipants(rack *inventory.Rack, without []string) (names []string, err error) {
	if upgrade, err := u.store.Upgrade(); err != nil {
		return nil, err
	} else if upgrade.State == inventory.UpgradeRunning {
		return nil, errors.New("an upgrade is running; run `pilotlight upgrade pause` first")
	} else if restoring(u.store, rack) {
		return nil, errors.New("etcd is being restored already")
	}
	_, endpoint := u.store.Endpoint()
	var members, controlPlanes bool
	unknown := slices.Clone(without)
	for _, m := range rack.Machines {
		state := u.store.State(m.Name)
		needed, leftOut := state.IsControlPlane() || state.InEtcd, slices.Contains(without, m.Name)
		switch {
		case state.Has(inventory.DutyControlPlane) && state.Bootstrapping(time.Now()):
			return nil, fmt.Errorf("%s is joining; try again when that has ended", m.Name)
		case leftOut && needed && u.agents.seenRecently(m.Name):
			return nil, fmt.Errorf("%s is alive, so it takes part; to do without it, power it off and wait a minute", m.Name)
		case leftOut && needed && u.store.Address(m) == endpoint:
			return nil, fmt.Errorf("the address of %s is the endpoint, so there is no API without it", m.Name)
		case leftOut && (needed || state.Phase == inventory.PhaseRetired):
			unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == m.Name })
		case needed && !u.agents.seenRecently(m.Name):
			return nil, fmt.Errorf("the agent of %s is silent; start that machine or, if it is dead, add --without %[1]s", m.Name)
		case needed || state.InCluster && u.agents.seenRecently(m.Name):
			names = append(names, m.Name)
			members, controlPlanes = members || lifecycle.HoldsEtcd(rack.Topology(), state), controlPlanes || state.IsControlPlane()
		}
	}
	switch {
	case len(unknown) > 0:
		return nil, fmt.Errorf("%s is no control plane and no member of etcd", unknown[0])
	case !members || !controlPlanes:
		return nil, errors.New("a restore needs a member of etcd and a control plane")
	}
	return names, nil
}

func restoring(db *store.Store, rack *inventory.Rack) bool {
	return len(restoringMachines(db, rack)) > 0
}

func restoringMachines(db *store.Store, rack *inventory.Rack) (names []string) {
	for _, m := range rack.Machines {
		if db.State(m.Name).Chore.Kind == inventory.ChoreRestore {
			names = append(names, m.Name)
		}
	}
	return names
}

// restoreWorkflow stops nothing until every member has its new data, and starts nothing until all have stopped.
func (u *Upkeep) restoreWorkflow() workflow {
	member := func(j job) bool { return lifecycle.HoldsEtcd(j.rack.Topology(), j.state) }
	core := func(j job) bool { return j.state.IsControlPlane() || j.state.InEtcd }
	w := workflow{
		stages: []stage{
			{name: "unpacking the snapshot", timeout: stepTimeout, run: u.restoreStep(protocol.StageRestore), applies: member},
			{name: "stopping", timeout: stepTimeout, run: u.restoreStep(protocol.StopForRestore), applies: core, barrier: true},
			{name: "starting", timeout: stepTimeout, run: u.restoreStep(protocol.StartRestored), applies: core, barrier: true},
			// A kubelet registers its Node, which the snapshot may not have, only at its start.
			{name: "restarting the kubelet", timeout: stepTimeout, run: restartKubelet, barrier: true,
				applies: func(j job) bool { return j.state.InCluster }},
			{name: "deleting retired machines' Nodes", timeout: inventory.Upkeep.Health, run: u.deleteDepartedNodes,
				applies: func(j job) bool { return j.state.IsControlPlane() }},
			{name: "looking for machines that joined later", timeout: inventory.Upkeep.Health, run: u.markLateJoiners,
				applies: func(j job) bool { return j.state.IsControlPlane() }},
			{name: "checking its health", timeout: inventory.Upkeep.Health,
				run: func(ctx context.Context, j job) error {
					return u.checkStaysHealthy(j.Name, u.health.checkMachine(ctx, j.clusterView, j.candidate))
				}},
		},
		finish: func(j job) error {
			u.platform.forgetPush()
			return u.endChore(j, inventory.EventChore, "etcd is restored from "+j.chore.Snapshot, nil)
		},
	}
	w.fail = func(j job, err error) error {
		if w.index(j.chore.Stage) > w.index("starting") {
			return u.failChore(j, err)
		}
		err = fmt.Errorf("%s: %w", j.Name, err)
		return u.store.RecordAll(restoringMachines(u.store, j.rack), inventory.EventChore, j.failure(err), j.markFailed(err))
	}
	return w
}

func (u *Upkeep) restoreStep(kind protocol.StepKind) func(context.Context, job) error {
	return func(_ context.Context, j job) error {
		return j.step(func() (protocol.Step, error) {
			topology := j.rack.Topology()
			step := protocol.RestoreStep{
				Name: j.Name, Address: u.store.Address(j.Machine), Token: j.stamp(),
				Image: u.versions.etcdutlImage(j.rack, j.state), Members: map[string]netip.Addr{},
			}
			for _, m := range j.rack.Machines {
				if lifecycle.HoldsEtcd(topology, u.store.State(m.Name)) {
					step.Members[m.Name] = u.store.Address(m)
				}
			}
			if j.state.IsControlPlane() {
				step.APIPort = topology.BindPort
			}
			return protocol.Step{Kind: kind, Restore: step}, nil
		})
	}
}

func restartKubelet(_ context.Context, j job) error {
	return j.step(func() (protocol.Step, error) { return protocol.Step{Kind: protocol.RestartKubelet}, nil })
}
