package upkeep

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/plan"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// Departures takes machines out of the cluster, to be replaced, erased or removed.
type Departures struct {
	*engine
	bmc BMC
	// fences are by machine, and apiDownSince by the ID of a drain's stage. The engine's mu guards both.
	fences       map[string]fenceAttempt
	apiDownSince map[string]time.Time
}

// ErrDropped refuses to install a machine that the rack does not describe.
var ErrDropped = errors.New("it was dropped from the rack file; list it again to reinstall it, or remove it")

// Begin begins a machine's replacement or removal, unless the cluster cannot do without the machine. It
// cancels any other chore of the machine but a restore, since the machine may be dead.
func (d *Departures) Begin(ctx context.Context, m inventory.Machine, chore lifecycle.Chore) error {
	if err := d.lockForCommand(ctx); err != nil {
		return err
	}
	defer d.mu.Release(1)
	rack, c := d.Store.Rack(), d.Machine(m)
	if err := d.checkMayLeave(rack, c, chore.Kind); err != nil {
		return refusef("%s: %w", m.Name, err)
	}
	if err := plan.CheckJoin(rack, d.Store.Cluster()); err != nil && chore.Kind == inventory.ChoreReplace && !chore.Force && c.State.IsControlPlane() {
		return refusef("%s could not join again: %w", m.Name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.APITimeout)
	defer cancel()
	err := d.canLose(ctx, rack, c)
	if err == nil && chore.Kind == inventory.ChoreRemove {
		err = d.canLoseBalancer(ctx, rack, c)
	} else if cluster, openErr := d.Cluster(); err == nil && openErr == nil && d.isLastBalancer(ctx, cluster, rack, c) {
		err = errNoOtherBalancer
	}
	if err != nil {
		return refusef("the cluster cannot do without %s: %w", m.Name, err)
	}
	stillValid := func() error {
		if !d.Store.State(m.Name).BootstrapAt.Equal(c.State.BootstrapAt) {
			return refusef("%s has just been told to enter the cluster; try again", m.Name)
		}
		if d.Store.State(m.Name).Wiping(time.Now()) {
			return refusef("a wipe of %s has just been armed", m.Name)
		}
		return ctx.Err()
	}
	return d.beginChore(stillValid, chore, inventory.EventOperator, chore.By+" asked for its "+string(chore.Kind), m.Name)
}

func (d *Departures) checkMayLeave(rack *inventory.Rack, c fleet.Machine, kind inventory.ChoreKind) error {
	otherChore := d.ChoreUnderWay(rack, func(m inventory.Machine) bool { return m.Name != c.Name && fleet.IsCore(m) })
	switch {
	case !c.State.Installed():
		return errors.New("it is not installed, so it is in no cluster; boot it from the network, or drop it from the rack file")
	case d.Store.IsDropped(c.Name) && kind == inventory.ChoreReplace:
		return ErrDropped
	case c.State.Wiping(time.Now()):
		return fmt.Errorf("it is being wiped; wait, or run `pilotlight wipe %s --cancel`", c.Name)
	case c.State.Phase == inventory.PhaseRetired && kind == inventory.ChoreRemove:
		return errors.New("it is retired already, and can be dropped from the rack file")
	case kind == inventory.ChoreRemove && rack.Topology().RunsEtcd(c.Machine) && !d.Store.Cluster().EtcdFormed:
		return errors.New("it is one of etcd's founders; wait until etcd has a quorum or, before etcd has begun, drop it from the rack file")
	case kind == inventory.ChoreRemove && d.Store.Cluster().Founding(c.Name) && len(d.Store.Cluster().Founders) > 1:
		return fmt.Errorf("it is one of the cluster's founders; wait for the cluster, or run `pilotlight install %s --erase`", c.Name)
	case c.State.Chore.Kind == inventory.ChoreRestore:
		return errors.New("etcd is being restored")
	case c.Call == nil && (c.State.Bootstrapping(time.Now()) || c.State.StartingEtcd(time.Now())):
		// The step cannot be called back, and would add a Node or a member of etcd after they had been removed.
		return errors.New("it is joining or initialising the cluster; try again when that has ended, in 15 minutes at most")
	case d.checkNoRollout() != nil:
		return d.checkNoRollout()
	case otherChore != nil && fleet.IsCore(c.Machine):
		return fmt.Errorf("%w; try again when that has ended", otherChore)
	}
	return nil
}

// workflow works even if the machine is dead. A live machine is told to stop once its key has been revoked.
func (d *Departures) workflow() workflow {
	return workflow{
		stages: []stage{
			{id: lifecycle.StageDrain, timeout: inventory.Upkeep.Drain, run: d.drain,
				applies: func(j job) bool { return (j.State.InCluster || mayBeUnmanagedNode(j)) && !j.chore.SkipDrain }},
			{id: lifecycle.StageLeaveEtcd, timeout: inventory.Upkeep.Health, run: d.leaveEtcd,
				applies: func(j job) bool {
					// A founder is a member before it has ever started. It would count as a member that is down.
					founder := d.Store.Cluster().EtcdFormed && j.Rack.Topology().RunsEtcd(j.Machine.Machine)
					return j.State.InEtcd || founder || d.mayHoldEtcd(j.Rack, j.Machine) && !j.NoCluster()
				}},
			// This follows etcd's stage, which may need the machine's own vote.
			{id: lifecycle.StageFence, timeout: stepTimeout, run: d.fence, applies: needsFence},
			{id: lifecycle.StageDeleteNode, timeout: inventory.Upkeep.Health, run: deleteNode, applies: mayHaveNode},
		},
		finish: func(j job) error {
			if j.chore.Kind == inventory.ChoreRemove {
				return d.Store.Retire(j.Name, "it has left the cluster, and can be dropped from the rack file; its disk is not erased")
			}
			err := d.Store.ResetForSuccessor(j.Name, j.chore)
			if err == nil && j.BMC != nil && !j.chore.KeepPower {
				go func() { _ = d.bmc.Netboot(j.Machine.Machine) }()
			}
			return err
		},
	}
}

// apiGrace outlasts a failover of the endpoint.
const apiGrace = 20 * time.Second

// drain lets force do without an API that stays down, as it may because this machine is.
func (d *Departures) drain(ctx context.Context, j job) error {
	if j.Unreachable == nil || !j.chore.Force {
		delete(d.apiDownSince, j.chore.StepID())
		return drainIfAlive(ctx, j)
	}
	since := cmp.Or(d.apiDownSince[j.chore.StepID()], time.Now())
	if d.apiDownSince[j.chore.StepID()] = since; time.Since(since) < apiGrace {
		return j.Unreachable
	}
	delete(d.apiDownSince, j.chore.StepID())
	return nil
}

func mayHaveNode(j job) bool {
	return j.State.InCluster || mayBeUnmanagedNode(j) || !j.State.BootstrapAt.IsZero()
}

// mayBeUnmanagedNode is true of a system that was only found on a disk, and so may be in the cluster without any record.
func mayBeUnmanagedNode(j job) bool {
	return j.State.Unmanaged() && !j.NoCluster()
}

func (d *Departures) leaveEtcd(ctx context.Context, j job) error {
	if j.Cluster == nil {
		return j.Unreachable
	}
	return d.Etcd(j.View, j.Machine.Machine).Leave(ctx)
}

func deleteNode(ctx context.Context, j job) error {
	// The API may be down because this machine is. Its successor's join deletes the Node too.
	if j.NoCluster() || j.Unreachable != nil && (j.chore.Force || j.chore.SkipDrain) && j.chore.Kind == inventory.ChoreReplace {
		return nil
	}
	return j.Cluster.DeleteNode(ctx, j.Name)
}
