package reconcile

import (
	"context"
	"errors"
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// ErrDropped refuses to install a machine that the rack does not describe.
var ErrDropped = errors.New("it was dropped from the rack file; list it again to reinstall it, or remove it")

// BeginLeaving begins a machine's replacement or removal, unless the cluster cannot do without the machine. It
// cancels any other chore of the machine but a restore, since the machine may be dead.
func (u *Upkeep) BeginLeaving(ctx context.Context, m inventory.Machine, chore lifecycle.Chore) error {
	if err := u.lockForCommand(ctx); err != nil {
		return err
	}
	defer u.mu.Unlock()
	rack, c := u.store.Rack(), u.agents.candidate(m)
	if err := u.checkMayLeave(rack, c, chore.Kind); err != nil {
		return refusef("%s: %w", m.Name, err)
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	err := u.canLose(ctx, rack, c)
	if err == nil && chore.Kind == inventory.ChoreRemove {
		err = u.canLoseBalancer(ctx, rack, c)
	}
	if err != nil {
		return refusef("the cluster cannot do without %s: %w", m.Name, err)
	}
	stillValid := func() error {
		if !u.store.State(m.Name).BootstrapAt.Equal(c.state.BootstrapAt) {
			return refusef("%s has just been told to enter the cluster; try again", m.Name)
		}
		return ctx.Err()
	}
	return u.beginChoreIf(stillValid, chore, inventory.EventOperator, chore.By+" asked for its "+string(chore.Kind), m.Name)
}

func (u *Upkeep) checkMayLeave(rack *inventory.Rack, c candidate, kind inventory.ChoreKind) error {
	upgrade, err := u.store.Upgrade()
	otherChore := choreUnderWay(u.store, rack, func(m inventory.Machine) bool { return m.Name != c.Name && isCore(m) })
	switch {
	case err != nil:
		return err
	case !c.state.Installed():
		return errors.New("it is not installed, so it is in no cluster; boot it from the network, or drop it from the rack file")
	case u.store.IsDropped(c.Name) && kind == inventory.ChoreReplace:
		return ErrDropped
	case c.state.Phase == inventory.PhaseRetired && kind == inventory.ChoreRemove:
		return errors.New("it is retired already, and can be dropped from the rack file")
	case c.state.Chore.Kind == inventory.ChoreRestore:
		return errors.New("etcd is being restored")
	case upgrade.State == inventory.UpgradeRunning:
		return errors.New("an upgrade is running; run `pilotlight upgrade pause` first")
	case otherChore != nil && isCore(c.Machine):
		return fmt.Errorf("%w; try again when that has ended", otherChore)
	}
	return nil
}

// leavingWorkflow works even if the machine is dead. A live machine is told to stop once its key has been revoked.
func (u *Upkeep) leavingWorkflow() workflow {
	return workflow{
		stages: []stage{
			{name: inventory.StageDraining, timeout: inventory.Upkeep.Drain, run: drainIfAlive,
				applies: func(j job) bool { return (j.state.InCluster || mayBeUnmanagedNode(j)) && !j.chore.Force }},
			{name: "leaving etcd", timeout: inventory.Upkeep.Health, run: u.leaveEtcd,
				applies: func(j job) bool {
					return j.state.InEtcd || j.mayHoldEtcd(j.rack) && !errors.Is(j.unreachable, ErrNoCluster)
				}},
			// This follows etcd's stage, which may need the machine's own vote.
			{name: "making sure that its pods stop", timeout: stepTimeout, run: u.fence, applies: needsFence},
			{name: "deleting its Node", timeout: inventory.Upkeep.Health, run: deleteNode, applies: mayHaveNode},
		},
		finish: func(j job) error {
			if j.chore.Kind == inventory.ChoreRemove {
				return u.store.Retire(j.Name, "it has left the cluster, and can be dropped from the rack file; its disk is not erased")
			}
			err := u.store.ResetForSuccessor(j.Name, j.chore)
			if err == nil && j.BMC != nil && !j.chore.KeepPower {
				go u.Netboot(j.Machine)
			}
			return err
		},
	}
}

func mayHaveNode(j job) bool {
	return j.state.InCluster || mayBeUnmanagedNode(j) || !j.state.BootstrapAt.IsZero()
}

// mayBeUnmanagedNode is true of a system that was only found on a disk, and so may be in the cluster without any record.
func mayBeUnmanagedNode(j job) bool {
	return j.state.Unmanaged() && !errors.Is(j.unreachable, ErrNoCluster)
}

// drainIfAlive skips a dead Node, which could never confirm that its pods have stopped. Those pods are deleted with the Node.
func drainIfAlive(ctx context.Context, j job) error {
	if node, registered := j.nodes[j.Name]; j.unreachable == nil && (!registered || node.CheckReady() != nil) {
		return nil
	}
	return j.drain(ctx)
}

func (u *Upkeep) leaveEtcd(ctx context.Context, j job) error {
	if j.cluster == nil {
		return j.unreachable
	}
	return j.cluster.Etcd(otherEtcdMembers(u.store, j.rack, j.Name)).Remove(ctx, u.store.Address(j.Machine))
}

func deleteNode(ctx context.Context, j job) error {
	// The API may be down because this machine is. Its successor's join deletes the Node too.
	if errors.Is(j.unreachable, ErrNoCluster) || j.unreachable != nil && j.chore.Force && j.chore.Kind == inventory.ChoreReplace {
		return nil
	}
	return j.cluster.DeleteNode(ctx, j.Name)
}
