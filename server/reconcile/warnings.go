package reconcile

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// clusterWarnings lists what is wrong with the cluster but stops nothing today.
func (l *Loop) clusterWarnings(rack *inventory.Rack) (warnings []string) {
	if rack.Kubernetes == nil {
		return nil
	}
	for _, err := range []error{l.checkRestorable(rack), rack.Kubernetes.EndedWarning(time.Now()), l.checkContainerd(rack)} {
		if err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	return warnings
}

// noteWarnings keeps them for the status, which is read too often to look at every machine.
func (l *Loop) noteWarnings(rack *inventory.Rack) {
	warnings, unrestorable := l.clusterWarnings(rack), l.checkRestorable(rack) != nil
	l.mu.Lock()
	defer l.mu.Unlock()
	l.warnings, l.unrestorable = warnings, unrestorable
}

// checkRestorable names the first member of etcd that could not take a snapshot's data.
func (l *Loop) checkRestorable(rack *inventory.Rack) error {
	for _, m := range rack.Machines {
		if state := l.store.State(m.Name); state.Running.RestoreError != "" && lifecycle.HoldsEtcd(rack.Topology(), state) {
			return fmt.Errorf("a snapshot of etcd could not be restored, since %s has no etcdutl that works: %s", m.Name, state.Running.RestoreError)
		}
	}
	return nil
}

// checkContainerd goes by what Nodes report. It leaves out those that are due another OS, and so another containerd.
func (l *Loop) checkContainerd(rack *inventory.Rack) error {
	nodes := map[string]int{} // by version
	for _, m := range rack.Machines {
		if state := l.store.State(m.Name); state.Has(inventory.DutyNode) && state.Running.OS == rack.OS.Version {
			nodes[state.Running.Containerd]++
		}
	}
	for _, version := range slices.Sorted(maps.Keys(nodes)) {
		if err := rack.Kubernetes.ContainerdWarning(version); err != nil {
			return fmt.Errorf("on %d of the Nodes, %w", nodes[version], err)
		}
	}
	return nil
}
