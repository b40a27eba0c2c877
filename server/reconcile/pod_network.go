package reconcile

import (
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// kubeletAwaitsNetwork is in the Ready condition of a Node that has no CNI config.
const kubeletAwaitsNetwork = "container runtime network not ready"

// updateNodePhase is [Membership.updatePhase] for a Node. If the pod network is missing, it reports
// the networking Package's message, which says more than the kubelet's.
func (ms *Membership) updateNodePhase(c candidate, notReady error) {
	status, _ := ms.platform.state()
	message, failing := podNetworkProblem(status)
	awaitsNetwork := notReady != nil && strings.Contains(notReady.Error(), kubeletAwaitsNetwork)
	if !awaitsNetwork || message == "" || c.state.Busy() || c.state.HalfUpgraded {
		ms.updatePhase(c, "the node is", "Ready", notReady)
		return
	}
	message = "the node has no pod network: " + message
	switch phase := c.state.Phase; {
	case phase == inventory.PhaseJoining && !failing:
		ms.store.Note(c.Name, inventory.EventDelayed, message)
	case phase == inventory.PhaseJoining:
		ms.store.NoteError(c.Name, inventory.EventDelayed, inventory.CausePodNetwork.Errorf("%s", message))
	default:
		ms.store.NoteError(c.Name, inventory.EventFailed, inventory.CausePodNetwork.Errorf("%s", message))
	}
}

// podNetworkProblem says why the pod network is not ready, and whether that is a failure and not just a slow start.
func podNetworkProblem(status inventory.PlatformStatus) (message string, failing bool) {
	if strings.HasPrefix(status.Message, pushFailed) {
		return status.Message, true
	}
	for _, pkg := range status.Packages {
		if pkg.Name == inventory.NetworkingPackage && !pkg.Ready {
			return pkg.Name + ": " + pkg.Message, pkg.Failing
		}
	}
	return "", false
}
