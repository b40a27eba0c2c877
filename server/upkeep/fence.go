package upkeep

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// The pods of a deleted Node start elsewhere, whether or not they have stopped.
// So a machine that leaves without a drain is fenced first, or a volume could have two writers.

// agentGrace lets a live agent reconnect, as it does after each change of its machine's status.
const agentGrace = 5 * time.Second

var errAwaitingBMC = errors.New("its BMC has not answered yet")

// A fenceAttempt powers a machine off in the background.
type fenceAttempt struct {
	stepID string
	result chan error
}

// hasOwnBMC is false once the entry describes other hardware, whose BMC cannot stop the installed system.
func hasOwnBMC(m fleet.Machine) bool {
	return m.BMC != nil && (m.State.BootMAC == inventory.MAC{} || slices.Contains(m.MACs, m.State.BootMAC))
}

// fencing says how a machine that is about to leave will be powered off, for the confirmation prompt.
func fencing(m fleet.Machine) inventory.Fencing {
	switch {
	case !m.State.InCluster || m.Call != nil:
		return ""
	case hasOwnBMC(m):
		return inventory.FenceByBMC
	}
	return inventory.FenceByHand
}

func needsFence(j job) bool {
	switch {
	case !hasOwnBMC(j.Machine) || !mayHaveNode(j) || j.NoCluster():
		return false
	case j.Unreachable != nil:
		return true
	}
	node, registered := j.Nodes[j.Name]
	return registered && (j.chore.SkipDrain || j.chore.Force || node.NotReady != nil)
}

// fence powers the machine off, unless its agent is connected. A connected agent
// stops the pods itself, and deletes the cluster's keys.
func (d *Departures) fence(_ context.Context, j job) error {
	attempt := d.fences[j.Name]
	if attempt.stepID != j.chore.StepID() {
		if d.timeInStage(j) < agentGrace {
			return errAwaitingAgent
		}
		if j.Call != nil || !hasOwnBMC(j.Machine) {
			return nil
		}
		attempt = fenceAttempt{j.chore.StepID(), make(chan error, 1)}
		d.fences[j.Name] = attempt
		go func() { attempt.result <- d.bmc.PowerOff(j.Machine.Machine) }()
	}

	select {
	case err := <-attempt.result:
		delete(d.fences, j.Name)
		if err != nil && !j.chore.Force {
			return fatalError{fmt.Errorf("%w; make sure that %s is off, then run the command again with --force", err, j.Name)}
		}
		return nil
	default:
		return errAwaitingBMC
	}
}
