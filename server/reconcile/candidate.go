package reconcile

import (
	"errors"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
	"github.com/pilotlight/pilotlight/inventory/protocol"
)

// candidate is a machine that may be due a step.
type candidate struct {
	inventory.Machine
	state  lifecycle.State
	waiter waiter
	// present is true if its agent is waiting for a step, and idle if that could be one towards the cluster.
	present, idle bool
}

func (l *Loop) candidate(m inventory.Machine) (c candidate) {
	// In this order, the state includes what the waiting agent last reported.
	c.waiter, c.present = l.desk.waiter(m.Name)
	c.state = l.store.State(m.Name)
	c.Machine, c.present = m, c.present && c.waiter.key == c.state.AgentKey && c.state.Installed()
	c.idle = c.present && !c.state.InCluster && !c.state.Busy() && !l.store.IsDropped(m.Name)
	return c
}

// due reports whether the machine could take its next step now. If the agent is
// there but something else is not, the timeline says what.
func (l *Loop) due(rack *inventory.Rack, c candidate) bool {
	if !c.idle {
		return false
	}
	if c.state.EraseArmed(time.Now()) {
		l.store.Note(c.Name, inventory.EventDelayed, "it does not join the cluster while its erase is armed")
		return false
	}
	if at := c.state.RetryAt(); time.Now().Before(at) {
		l.passBy(at)
		return false
	}
	if err := c.preflight(rack); err != nil {
		l.store.NoteError(c.Name, inventory.EventHeld, err)
		return false
	}
	if err := l.assets.RequireImages(rack, c.Arch); err != nil {
		l.store.NoteError(c.Name, inventory.EventDelayed, inventory.CauseAssetMissing.Errorf("%v", err))
		l.retry() // Other assets may keep the download going for long after these.
		return false
	}
	return true
}

// dueAsNode is due, for a machine whose next step is kubeadm's.
func (l *Loop) dueAsNode(rack *inventory.Rack, c candidate) bool {
	return rack.KubernetesOf(c.Machine) != nil && (c.state.InEtcd || !rack.Topology().RunsEtcd(c.Machine)) && l.due(rack, c)
}

// send records a step, and then hands it over. If the agent has stopped waiting, it does neither.
// rack is the one that the step was made from.
func (l *Loop) send(rack *inventory.Rack, c candidate, message string, step protocol.Step) (err error) {
	c.waiter.hand(func() protocol.Step {
		err = l.store.Record(c.Name, inventory.EventJoin, message, func(state *lifecycle.State) error {
			if state.AgentKey != c.waiter.key {
				return errors.New("its agent has changed")
			}
			if state.Busy() || state.EraseArmed(time.Now()) {
				return errors.New("it is about to be replaced or erased")
			}
			// No apply can come between this and the record, by which later ones are judged.
			if !sameFoundation(l.store.Rack(), rack) {
				return errors.New("the rack has just changed")
			}
			state.Entrusted = state.Entrusted || step.Kind == protocol.Etcd || c.Has(inventory.ControlPlane)
			if step.Kind != protocol.Etcd {
				state.BootstrapAt = time.Now().UTC()
			}
			return nil
		})
		if err != nil {
			return idle
		}
		return step
	})
	return err
}
