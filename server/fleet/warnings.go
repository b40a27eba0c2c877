package fleet

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// Warnings lists what is wrong with the cluster but stops nothing today.
func (f *Fleet) Warnings(rack *inventory.Rack) (warnings []string) {
	if rack.Kubernetes == nil {
		return nil
	}
	for _, err := range []error{f.CheckRestorable(rack), rack.Kubernetes.EndedWarning(time.Now()), f.checkContainerd(rack)} {
		if err != nil {
			warnings = append(warnings, err.Error())
		}
	}
	return warnings
}

// CheckRestorable names the first etcd member that could not restore a snapshot.
func (f *Fleet) CheckRestorable(rack *inventory.Rack) error {
	for _, m := range rack.Machines {
		if state := f.Store.State(m.Name); state.Running.RestoreError != "" && lifecycle.HoldsEtcd(rack.Topology(), state) {
			return fmt.Errorf("a snapshot of etcd could not be restored, since %s has no etcdutl that works: %s", m.Name,
				state.Running.RestoreError)
		}
	}
	return nil
}

// checkContainerd checks the versions that Nodes report. It skips Nodes that await an OS update, which brings another containerd.
func (f *Fleet) checkContainerd(rack *inventory.Rack) error {
	nodes := map[string]int{} // by version
	for _, m := range rack.Machines {
		if state := f.Store.State(m.Name); state.Has(inventory.DutyNode) && state.Running.OS == rack.OS.Version {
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
