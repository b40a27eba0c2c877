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
)

// RestoreEtcd begins to put the cluster back as a snapshot has it, and returns the
// machines that take part. Those that it is to do without are retired, and can then be replaced.
func (l *Loop) RestoreEtcd(ctx context.Context, snapshot string, without []string) ([]string, error) {
	if _, err := l.Cluster(); err != nil {
		return nil, refusal{err}
	}
	// This reads the whole file, so it comes before the locks.
	if err := l.Snapshots.Verify(snapshot); err != nil {
		return nil, refusal{err}
	}
	if err := l.admit(ctx); err != nil {
		return nil, err
	}
	defer l.admitting.Unlock()
	l.shelf.Lock()
	defer l.shelf.Unlock()
	file, err := l.Snapshots.Open(snapshot) // It may have been pruned meanwhile.
	if err != nil {
		return nil, refusal{err}
	}
	defer file.Close()
	names, err := l.restoreParty(l.store.Rack(), without)
	if err != nil {
		return nil, refusal{err}
	}
	for _, name := range without {
		if err := l.store.Retire(name, fmt.Sprintf("etcd was restored without it; `pilotlight replace %s` brings it back", name)); err != nil {
			return nil, err
		}
	}
	return names, l.beginChore(lifecycle.Chore{Kind: inventory.ChoreRestore, Snapshot: snapshot}, inventory.EventOperator, "the operator asked for etcd to be restored from "+snapshot, names...)
}

// restoreParty wants every control plane and member of etcd accounted for. One that came back with the old data would serve it.
func (l *Loop) restoreParty(rack *inventory.Rack, without []string) (names []string, err error) {
	if upgrade, err := l.store.Upgrade(); err != nil {
		return nil, err
	} else if upgrade.State == inventory.UpgradeRunning {
		return nil, errors.New("an upgrade is running; run `pilotlight upgrade pause` first")
	} else if l.restoring(rack) {
		return nil, errors.New("etcd is being restored already")
	}
	_, endpoint := l.store.Endpoint()
	var members, controlPlanes bool
	unknown := slices.Clone(without)
	for _, m := range rack.Machines {
		state := l.store.State(m.Name)
		needed, leftOut := state.IsControlPlane() || state.InEtcd, slices.Contains(without, m.Name)
		switch {
		case state.Has(inventory.DutyControlPlane) && state.Bootstrapping(time.Now()):
			return nil, fmt.Errorf("%s is joining; try again when that has ended", m.Name)
		case leftOut && needed && l.desk.heard(m.Name):
			return nil, fmt.Errorf("%s is alive, so it takes part; to do without it, power it off and wait a minute", m.Name)
		case leftOut && needed && l.store.Address(m) == endpoint:
			return nil, fmt.Errorf("the address of %s is the endpoint, so there is no API without it", m.Name)
		case leftOut && (needed || state.Phase == inventory.PhaseRetired):
			unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == m.Name })
		case needed && !l.desk.heard(m.Name):
			return nil, fmt.Errorf("the agent of %s is silent; start that machine or, if it is dead, add --without %[1]s", m.Name)
		case needed || state.InCluster && l.desk.heard(m.Name):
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

func (l *Loop) restoring(rack *inventory.Rack) bool { return len(l.withRestore(rack)) > 0 }

func (l *Loop) withRestore(rack *inventory.Rack) (names []string) {
	for _, m := range rack.Machines {
		if l.store.State(m.Name).Chore.Kind == inventory.ChoreRestore {
			names = append(names, m.Name)
		}
	}
	return names
}

// restoreRoutine stops nothing until every member has its new data, and starts nothing until all have stopped.
func (l *Loop) restoreRoutine() routine {
	member := func(j job) bool { return lifecycle.HoldsEtcd(j.rack.Topology(), j.state) }
	core := func(j job) bool { return j.state.IsControlPlane() || j.state.InEtcd }
	r := routine{
		stages: []stage{
			{name: "unpacking the snapshot", patience: forAStep, run: l.restoreStep(protocol.StageRestore), applies: member},
			{name: "stopping", patience: forAStep, run: l.restoreStep(protocol.StopForRestore), applies: core, together: true},
			{name: "starting", patience: forAStep, run: l.restoreStep(protocol.StartRestored), applies: core, together: true},
			// A kubelet registers its Node, which the snapshot may not have, only at its start.
			{name: "restarting the kubelet", patience: forAStep, run: restartKubelet, together: true,
				applies: func(j job) bool { return j.state.InCluster }},
			{name: "deleting retired machines' Nodes", patience: inventory.Upkeep.Health, run: l.deleteDepartedNodes,
				applies: func(j job) bool { return j.state.IsControlPlane() }},
			{name: "looking for machines that joined later", patience: inventory.Upkeep.Health, run: l.markLateJoiners,
				applies: func(j job) bool { return j.state.IsControlPlane() }},
			{name: "checking its health", patience: inventory.Upkeep.Health,
				run: func(ctx context.Context, j job) error {
					return l.steadily(j.Name, l.machineTrouble(ctx, j.outlook, j.candidate))
				}},
		},
		finish: func(j job) error {
			l.forgetPush()
			return l.endChore(j, inventory.EventChore, "etcd is restored from "+j.chore.Snapshot, nil)
		},
	}
	r.fail = func(j job, trouble error) error {
		if r.index(j.chore.Stage) > r.index("starting") {
			return l.setBack(j, trouble)
		}
		trouble = fmt.Errorf("%s: %w", j.Name, trouble)
		return l.store.RecordAll(l.withRestore(j.rack), inventory.EventChore, j.failure(trouble), j.givenUp(trouble))
	}
	return r
}

func (l *Loop) restoreStep(kind protocol.StepKind) func(context.Context, job) error {
	return func(_ context.Context, j job) error {
		return j.step(func() (protocol.Step, error) {
			topology := j.rack.Topology()
			step := protocol.RestoreStep{
				Name: j.Name, Address: l.store.Address(j.Machine), Token: j.stamp(),
				Image: l.etcdutlImage(j.rack, j.state), Members: map[string]netip.Addr{},
			}
			for _, m := range j.rack.Machines {
				if lifecycle.HoldsEtcd(topology, l.store.State(m.Name)) {
					step.Members[m.Name] = l.store.Address(m)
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
