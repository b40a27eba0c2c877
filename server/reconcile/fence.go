package reconcile

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
)

// The pods of a deleted Node start elsewhere, whether or not they have stopped.
// So a machine that leaves without a drain is fenced first, or a volume could have two writers.

// agentGrace lets a live agent reconnect, as it does after each change of its machine's status.
const agentGrace = 5 * time.Second

var errAwaitingBMC = errors.New("its BMC has not answered yet")

// Fence powers machines off in the background, since a BMC may take longer than a pass should.
type Fence struct {
	// PowerOff returns nil once the BMC reads back that the machine is off. It notes the outcome on the timeline.
	PowerOff func(inventory.Machine) error
	// attempts are by machine, and guarded by the mu of [Upkeep].
	attempts map[string]fenceAttempt
}

type fenceAttempt struct {
	stepID string
	result chan error
}

// hasOwnBMC is false once the entry describes other hardware, whose BMC cannot stop the installed system.
func (c candidate) hasOwnBMC() bool {
	return c.BMC != nil && (c.state.BootMAC == inventory.MAC{} || slices.Contains(c.MACs, c.state.BootMAC))
}

// fencing says how a machine that is about to leave will be powered off, for the confirmation prompt.
func (c candidate) fencing() inventory.Fencing {
	switch {
	case !c.state.InCluster || c.present:
		return ""
	case c.hasOwnBMC():
		return inventory.FenceByBMC
	}
	return inventory.FenceByHand
}

func needsFence(j job) bool {
	switch {
	case !j.hasOwnBMC() || !mayHaveNode(j) || errors.Is(j.unreachable, ErrNoCluster):
		return false
	case j.unreachable != nil:
		return true
	}
	node, registered := j.nodes[j.Name]
	return registered && (j.chore.Force || node.CheckReady() != nil)
}

// fence powers the machine off, unless its agent is connected. A connected agent
// stops the pods itself, and deletes the cluster's keys.
func (u *Upkeep) fence(_ context.Context, j job) error {
	attempt := u.Fence.attempts[j.Name]
	if attempt.stepID != j.chore.StepID() {
		if min(time.Since(j.chore.Since), time.Since(u.started)) < agentGrace {
			return errAwaitingAgent
		}
		if j.present || !j.hasOwnBMC() {
			return nil
		}
		attempt = u.Fence.start(j)
	}

	select {
	case err := <-attempt.result:
		delete(u.Fence.attempts, j.Name)
		if err != nil && !j.chore.Force {
			return fatalError{fmt.Errorf("%w; make sure that %s is off, then run the command again with --force", err, j.Name)}
		}
		return nil
	default:
		return errAwaitingBMC
	}
}

func (f *Fence) start(j job) fenceAttempt {
	if f.attempts == nil {
		f.attempts = map[string]fenceAttempt{}
	}
	attempt := fenceAttempt{j.chore.StepID(), make(chan error, 1)}
	f.attempts[j.Name] = attempt
	go func() { attempt.result <- f.PowerOff(j.Machine) }()
	return attempt
}
