package reconcile

import (
	"errors"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// reconcileBalancers updates the phase of the machines that are only load balancers.
func (l *Loop) reconcileBalancers(rack *inventory.Rack) {
	topology := rack.Topology()
	for _, entry := range topology.Balancers {
		switch m := l.Machine(entry); {
		case rack.KubernetesOf(entry) != nil || topology.RunsEtcd(entry) || !m.State.Has(inventory.DutyHAProxy):
		case m.State.Unconfigured != "":
			l.updatePhase(m, "the balancer is", "configured", errors.New(m.State.Unconfigured))
		case m.State.Configured != "":
			l.updatePhase(m, "the balancer is", "configured", nil)
		}
	}
}

// updatePhase moves a machine between ready and failed. err is the result of its health check.
func (l *Loop) updatePhase(m fleet.Machine, subject, goodState string, err error) {
	switch {
	case m.State.Busy() || m.State.HalfUpgraded: // The chore sets the phase.
	case err == nil && m.State.Phase != inventory.PhaseReady:
		l.Store.Note(m.Name, inventory.EventReady, subject+" "+goodState)
	case err != nil && m.State.Phase == inventory.PhaseJoining:
		l.Store.Note(m.Name, inventory.EventDelayed, subject+" not "+goodState+" yet: "+err.Error())
	case err != nil && (m.State.Phase != inventory.PhaseFailed || m.State.Obstacle.Cause == inventory.CausePodNetwork):
		l.Store.NoteError(m.Name, inventory.EventFailed, inventory.CauseUnhealthy.Errorf("%s not %s: %v", subject, goodState, err))
	}
}

// kubeletAwaitsNetwork is in the Ready condition of a Node that has no CNI config.
const kubeletAwaitsNetwork = "container runtime network not ready"

// updateNodePhase is [Loop.updatePhase] for a Node. If the pod network is missing, it reports
// the networking Package's message, which says more than the kubelet's.
func (l *Loop) updateNodePhase(m fleet.Machine, notReady error) {
	message, failing := fleet.PodNetworkProblem(l.platform.Status(l.Store.Rack()))
	awaitsNetwork := notReady != nil && strings.Contains(notReady.Error(), kubeletAwaitsNetwork)
	if !awaitsNetwork || message == "" || m.State.Busy() || m.State.HalfUpgraded {
		l.updatePhase(m, "the node is", "Ready", notReady)
		return
	}
	message = "the node has no pod network: " + message
	switch phase := m.State.Phase; {
	case phase == inventory.PhaseJoining && !failing:
		l.Store.Note(m.Name, inventory.EventDelayed, message)
	case phase == inventory.PhaseJoining:
		l.Store.NoteError(m.Name, inventory.EventDelayed, inventory.CausePodNetwork.Errorf("%s", message))
	default:
		l.Store.NoteError(m.Name, inventory.EventFailed, inventory.CausePodNetwork.Errorf("%s", message))
	}
}
