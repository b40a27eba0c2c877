package upkeep

import (
	"context"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// beginRepointing gives one API server at a time the current list of etcd's members, once all the members are healthy.
func (e *engine) beginRepointing(ctx context.Context, view *fleet.View) error {
	machines, members := e.EtcdMachines(view.Rack)
	if len(members) == 0 || view.Cluster == nil || !e.coreAtRest(view.Rack) {
		return nil
	}
	for _, entry := range view.Rack.Topology().ControlPlanes {
		m := e.Machine(entry)
		if m.Call == nil || !m.State.IsControlPlane() || pointsAt(m.State.Running, members) ||
			!cooldownOver(view.Rack, m.State, inventory.ChoreRepoint, time.Time{}) {
			continue
		}
		if slices.ContainsFunc(machines, func(entry inventory.Machine) bool {
			member := e.Machine(entry)
			return !member.State.InEtcd || e.CheckMachine(ctx, view, member) != nil
		}) {
			return nil
		}
		return e.beginChore(nil, lifecycle.Chore{Kind: inventory.ChoreRepoint}, inventory.EventChore, "etcd's members have changed", m.Name)
	}
	return nil
}

// pointsAt reports whether a control plane's API server names exactly these members, if it names any.
func pointsAt(running inventory.Running, members []netip.Addr) bool {
	servers := strings.Split(running.EtcdServers, ",")
	slices.Sort(servers)
	return running.EtcdServers == "" || strings.Join(servers, ",") == protocol.EtcdServers(members)
}

func (e *engine) repointWorkflow() workflow {
	repoint := func(_ context.Context, j job) (protocol.Step, error) {
		_, members := e.EtcdMachines(j.Rack)
		step := protocol.RefreshStep{EtcdServers: protocol.EtcdServers(members), Restart: protocol.RestartedPods, Stamp: j.stamp()}
		return protocol.Step{Kind: protocol.Refresh, Refresh: step}, nil
	}
	return workflow{
		stages: []stage{
			{id: lifecycle.StageRepoint, timeout: inventory.Upkeep.Health, step: repoint},
			{id: lifecycle.StageCheckHealth, timeout: inventory.Upkeep.Health, run: e.checkRefreshed},
		},
		finish: func(j job) error {
			return e.endChore(j, inventory.EventChore, "its API server knows etcd's present members", nil)
		},
	}
}

// checkRefreshed is the health check after a step that restarts a control plane's pods.
func (e *engine) checkRefreshed(ctx context.Context, j job) error {
	if j.State.IsControlPlane() {
		if err := j.Cluster.Restarted(ctx, j.Name, j.stamp()); err != nil {
			return err
		}
	}
	return e.CheckMachine(ctx, j.View, j.Machine)
}
