package reconcile

import (
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
)

// checkDroppedSkew keeps the cluster from moving to another minor version than a Node that it would leave behind.
func (l *Loop) checkDroppedSkew(rack *inventory.Rack) error {
	for _, m := range l.store.Dropped() {
		state := l.store.State(m.Name)
		if state.InCluster && rack.Kubernetes != nil && !inventory.SameMinor(state.KubernetesVersion(), rack.Kubernetes.Version) {
			return fmt.Errorf("%s would stay on Kubernetes %s, since it was dropped from the rack file; list it again, or run `pilotlight remove %[1]s`",
				m.Name, state.KubernetesVersion())
		}
	}
	return nil
}
