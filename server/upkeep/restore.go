package upkeep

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

// Restore begins to restore the cluster from a snapshot, and returns the machines that take part.
// The machines named in without are retired, and can then be replaced.
func (s *Snapshots) Restore(ctx context.Context, snapshot string, without []string) ([]string, error) {
	if _, err := s.Cluster(); err != nil {
		return nil, refusal{err}
	}
	// This reads the whole file, so it comes before the locks.
	if err := s.Files.Verify(snapshot); err != nil {
		return nil, refusal{err}
	}
	if err := s.lockForCommand(ctx); err != nil {
		return nil, err
	}
	defer s.mu.Release(1)
	s.filesMu.Lock()
	defer s.filesMu.Unlock()
	file, err := s.Files.Open(snapshot) // It may have been pruned meanwhile.
	if err != nil {
		return nil, refusal{err}
	}
	defer file.Close()
	names, err := s.restoreParticipants(s.Store.Rack(), without)
	if err != nil {
		return nil, refusal{err}
	}
	for _, name := range without {
		message := fmt.Sprintf("etcd was restored without it; `pilotlight replace %s` brings it back", name)
		if err := s.Store.Retire(name, message); err != nil {
			return nil, err
		}
	}
	if err := s.forgetLaterSettings(snapshot); err != nil {
		return nil, err
	}
	chore := lifecycle.Chore{Kind: inventory.ChoreRestore, Snapshot: snapshot}
	return names, s.beginChore(nil, chore, inventory.EventOperator, "the operator asked for etcd to be restored from "+snapshot, names...)
}

// restoreParticipants requires that every control plane and etcd member takes part or is left out
// by name. A member that came back later would serve its old data.
func (s *Snapshots) restoreParticipants(rack *inventory.Rack, without []string) (names []string, err error) {
	if err := s.checkNoRollout(); err != nil {
		return nil, err
	} else if len(s.Restoring(rack)) > 0 {
		return nil, errors.New("etcd is being restored already")
	}
	_, endpoint := s.Store.Endpoint()
	var members, controlPlanes bool
	unknown := slices.Clone(without)
	for _, m := range rack.Machines {
		state := s.Store.State(m.Name)
		needed, leftOut := state.IsControlPlane() || state.InEtcd, slices.Contains(without, m.Name)
		switch {
		case state.Bootstrapping(time.Now()):
			return nil, fmt.Errorf("%s is joining; try again when that has ended", m.Name)
		case leftOut && needed && s.Agents.SeenRecently(m.Name):
			return nil, fmt.Errorf("%s is alive, so it takes part; to do without it, power it off and wait a minute", m.Name)
		case leftOut && needed && s.Store.Address(m) == endpoint:
			return nil, fmt.Errorf("the address of %s is the endpoint, so there is no API without it", m.Name)
		case leftOut && (needed || state.Phase == inventory.PhaseRetired):
			unknown = slices.DeleteFunc(unknown, func(name string) bool { return name == m.Name })
		case needed && !s.Agents.SeenRecently(m.Name):
			return nil, fmt.Errorf("the agent of %s is silent; start that machine or, if it is dead, add --without %[1]s", m.Name)
		case needed || state.InCluster && s.Agents.SeenRecently(m.Name):
			names = append(names, m.Name)
			members, controlPlanes = members || lifecycle.HoldsEtcd(rack.Topology(), state), controlPlanes || state.IsControlPlane()
		}
	}
	switch {
	case len(unknown) > 0:
		return nil, fmt.Errorf("%s is neither a control plane nor a member of etcd", unknown[0])
	case !members || !controlPlanes:
		return nil, errors.New("a restore needs a member of etcd and a control plane")
	}
	return names, nil
}

// restoreWorkflow stops nothing until every member has its new data, and starts nothing until all have stopped.
func (s *Snapshots) restoreWorkflow() workflow {
	health := inventory.Upkeep.Health
	member := func(j job) bool { return lifecycle.HoldsEtcd(j.Rack.Topology(), j.State) }
	controlPlane := func(j job) bool { return j.State.IsControlPlane() }
	core := func(j job) bool { return j.State.IsControlPlane() || j.State.InEtcd }
	w := workflow{
		stages: []stage{
			{id: lifecycle.StageUnpackSnapshot, timeout: stepTimeout, step: s.restoreStep(protocol.StageRestore), applies: member},
			{id: lifecycle.StageStop, timeout: stepTimeout, step: s.restoreStep(protocol.StopForRestore), applies: core, barrier: true},
			{id: lifecycle.StageStart, timeout: stepTimeout, step: s.restoreStep(protocol.StartRestored), applies: core, barrier: true},
			// A kubelet registers its Node, which the snapshot may not have, only at its start.
			{id: lifecycle.StageRestartKubelet, timeout: stepTimeout, step: restartKubeletStep, barrier: true,
				applies: func(j job) bool { return j.State.InCluster }},
			{id: lifecycle.StageDeleteOldNodes, timeout: health, run: s.deleteDepartedNodes, applies: controlPlane},
			{id: lifecycle.StageFindLateJoiners, timeout: health, run: s.markLateJoiners, applies: controlPlane},
			{id: lifecycle.StageCheckHealth, timeout: health,
				run: func(ctx context.Context, j job) error {
					return s.checkStaysHealthy(j.Name, s.CheckMachine(ctx, j.View, j.Machine))
				}},
		},
		finish: func(j job) error {
			s.platform.Forget()
			return s.endChore(j, inventory.EventChore, "etcd is restored from "+j.chore.Snapshot, nil)
		},
	}
	w.fail = func(j job, err error) error {
		if w.index(j.chore.Stage) > w.index(lifecycle.StageStart) {
			return s.failChore(j, err)
		}
		err = fmt.Errorf("%s: %w", j.Name, err)
		return s.Store.RecordAll(s.Restoring(j.Rack), inventory.EventChore, j.failure(err), j.markFailed(err))
	}
	return w
}

func (s *Snapshots) restoreStep(kind protocol.StepKind) func(context.Context, job) (protocol.Step, error) {
	return func(_ context.Context, j job) (protocol.Step, error) {
		topology := j.Rack.Topology()
		step := protocol.RestoreStep{
			Name: j.Name, Address: s.Store.Address(j.Machine.Machine), Token: j.stamp(),
			Image: s.EtcdutlImage(j.Rack, j.State), Members: map[string]netip.Addr{},
		}
		for _, m := range j.Rack.Machines {
			if lifecycle.HoldsEtcd(topology, s.Store.State(m.Name)) {
				step.Members[m.Name] = s.Store.Address(m)
			}
		}
		if j.State.IsControlPlane() {
			step.APIPort = topology.BindPort
		}
		return protocol.Step{Kind: kind, Restore: step}, nil
	}
}

func restartKubeletStep(context.Context, job) (protocol.Step, error) {
	return protocol.Step{Kind: protocol.RestartKubelet}, nil
}
