package reconcile

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/inventory/protocol"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// maxWorkerJoins is how many joins are prepared at once. More would crowd the loop out of the API client's rate limit.
const maxWorkerJoins = 4

var (
	errNoOtherControlPlane = errors.New("it has left the cluster, which has no other control plane and is never initialised twice")
	errRackChanged         = errors.New("the rack has just changed")
)

// joinStep starts etcd, initialises the cluster or joins it, whichever is the machine's next part.
// If the machine has to wait, the reason goes on its timeline.
func (c *Call) joinStep(ctx context.Context, p *pass, m fleet.Machine) protocol.Step {
	rack, step := p.view.Rack, idle
	var prepare func(context.Context, *pass, fleet.Machine) (protocol.Step, error)
	switch {
	case rack.Topology().RunsEtcd(m.Machine) && !m.State.InEtcd:
		prepare = c.etcdStep
	case rack.KubernetesOf(m.Machine) != nil:
		prepare = c.kubeadmStep
	}
	if prepare == nil || !c.readyToJoin(rack, m) {
		return idle
	}
	decide := func() {
		// While this call waited for its turn, the agent may have repeated it, and joined. A second join would undo the first.
		if m = c.Machine(m.Machine); m.Call != &c.Call || !m.Idle {
			return
		}
		ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
		defer cancel()
		planned, err := prepare(ctx, p, m)
		switch {
		case err == nil:
			step = planned
		case errors.Is(err, context.Canceled): // The agent has hung up, and will call again.
		case errors.As(err, new(delay)):
			c.Store.Note(c.Name, inventory.EventDelayed, err.Error())
		default:
			c.Store.NoteError(c.Name, inventory.EventHeld, err)
			c.Schedule.Retry()
		}
	}
	if fleet.IsCore(m.Machine) {
		c.upkeep.Exclusively(ctx, decide)
	} else if c.workerJoins.Acquire(ctx, 1) == nil {
		defer c.workerJoins.Release(1)
		decide()
	}
	return step
}

// A delay is expected to end without the operator. Any other error holds the machine.
type delay struct{ error }

// retry is a delay whose end no event will announce.
func (c *Call) retry(what string, err error) error {
	c.Schedule.Retry()
	return delay{fmt.Errorf("cannot %s yet: %w", what, err)}
}

// readyToJoin reports whether the machine itself could take its next step now.
func (c *Call) readyToJoin(rack *inventory.Rack, m fleet.Machine) bool {
	if !m.Idle {
		return false
	}
	if m.State.EraseArmed(time.Now()) {
		c.Store.Note(m.Name, inventory.EventDelayed, "it does not join the cluster while its erase is armed")
		return false
	}
	if at := m.State.RetryAt(); time.Now().Before(at) {
		c.Schedule.PassBy(at)
		return false
	}
	if err := preflight(rack, m); err != nil {
		c.Store.NoteError(m.Name, inventory.EventHeld, err)
		return false
	}
	if err := c.Assets.RequireImages(rack, m.Arch); err != nil {
		c.Store.NoteError(m.Name, inventory.EventDelayed, inventory.CauseAssetMissing.Errorf("%v", err))
		c.Schedule.Retry() // The download of other assets may end long after these have arrived.
		return false
	}
	return true
}

// etcdStep starts a member of an external etcd. The founders are all named at once, so that they can start in any order.
func (c *Call) etcdStep(ctx context.Context, p *pass, m fleet.Machine) (none protocol.Step, err error) {
	rack, record := p.view.Rack, c.Store.Cluster()
	if !record.EtcdBegun {
		if err := c.claimCluster(ctx, rack, func(record *lifecycle.Cluster) { record.EtcdBegun = true }); err != nil {
			return none, err
		}
	}
	cluster, err := c.Open()
	if err != nil {
		return none, err
	}
	members := map[string]netip.Addr{}
	for _, founder := range rack.Topology().Etcd {
		members[founder.Name] = founder.Address
	}
	if record.EtcdFormed {
		if err = c.ChoreUnderWay(rack, fleet.IsCore); err == nil {
			members, err = c.Etcd(&fleet.View{Rack: rack, Cluster: cluster}, m.Machine).Admit(ctx, m.Name)
		}
		if err != nil {
			return none, c.retry("join etcd", err) // etcd takes one learner at a time, and none for some seconds after any change.
		}
	}
	step, err := cluster.EtcdStep(rack, m.Machine, c.Assets.EtcdVersion(rack), members, !record.EtcdFormed)
	if err != nil {
		return none, err
	}
	return protocol.Step{Kind: protocol.Etcd, Etcd: step}, c.recordJoin(rack, m, protocol.Etcd, "starting etcd")
}

func (c *Call) kubeadmStep(ctx context.Context, p *pass, m fleet.Machine) (none protocol.Step, err error) {
	rack, controlPlane := p.view.Rack, m.Has(inventory.ControlPlane)
	switch {
	case controlPlane && !c.Store.Cluster().Initialised():
		return c.initStep(ctx, p, m)
	case controlPlane && len(c.OtherControlPlanes(rack, m.Name)) == 0:
		return none, errNoOtherControlPlane
	case !p.cluster.Ready:
		c.awaitsAPI = true
		return none, delay{errors.New("waiting for the Kubernetes API")}
	case len(c.Restoring(rack)) > 0:
		return none, delay{errors.New("waiting for the restore of etcd, which would lose its Node")}
	case controlPlane:
		unsettled := plan.CheckJoin(rack, c.Store.Cluster())
		if unsettled != nil && m.State.BootstrapAt.IsZero() {
			return none, unsettled
		}
		// etcd takes one new member at a time.
		if err := cmp.Or(c.JoinUnderWay(rack, m.Name), c.ChoreUnderWay(rack, fleet.IsCore)); err != nil {
			return none, delay{fmt.Errorf("cannot join yet: %w, and control planes join one at a time", err)}
		}
		if err := c.makeRoom(ctx, p.view, m); err != nil {
			return none, c.retry("join", err)
		}
		if unsettled != nil {
			// What a failed join has left would fail the health checks of the upgrade that the next try waits for.
			if _, left := p.view.Nodes[m.Name]; left {
				err = p.view.Cluster.DeleteNode(ctx, m.Name)
			}
			return none, cmp.Or(err, unsettled)
		}
	}
	step, err := p.view.Cluster.JoinStep(ctx, rack, m.Machine, m.State.Installation.Address)
	if err == nil {
		err = c.recordJoin(rack, m, protocol.Join, "joining the cluster")
	}
	if err != nil {
		return none, c.retry("join", err)
	}
	return protocol.Step{Kind: protocol.Join, Kubeadm: step}, nil
}

// makeRoom readies the cluster for another control plane.
func (c *Call) makeRoom(ctx context.Context, view *fleet.View, m fleet.Machine) error {
	if err := c.AlignKubeadmConfig(ctx, view); err != nil || len(view.Rack.Topology().Etcd) > 0 {
		return err
	}
	return c.Etcd(view, m.Machine).MakeRoom(ctx, func(name string) bool {
		// Only a member that we installed, and that the operator has since had erased, is gone for good.
		state := c.Store.State(name)
		mayReturn := state.InCluster || !state.BootstrapAt.IsZero() && state.Has(inventory.DutyControlPlane) || state.RetiredKey == ""
		return name == m.Name || !mayReturn
	})
}

// recordJoin must succeed before a step is sent. rack is the rack that the step was built from.
func (c *Call) recordJoin(rack *inventory.Rack, m fleet.Machine, kind protocol.StepKind, message string) error {
	return c.Store.Record(c.Name, inventory.EventJoin, message, func(state *lifecycle.State) error {
		if state.AgentKey != c.Key {
			return errors.New("its agent has changed")
		}
		if state.Busy() || state.EraseArmed(time.Now()) {
			return errors.New("it is about to be replaced or erased")
		}
		// No apply can come between this check and the record, against which later applies are checked.
		if !sameClusterSettings(c.Store.Rack(), rack) {
			return errRackChanged
		}
		state.Entrusted = state.Entrusted || kind == protocol.Etcd || m.Has(inventory.ControlPlane)
		if kind != protocol.Etcd {
			state.BootstrapAt = time.Now().UTC()
			plan.RecordJoin(state, rack, m.Machine, c.Store.Cluster())
		}
		c.End() // Whoever sees this record must also see that the agent is busy.
		return nil
	})
}
