package store

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/plan"
)

// CheckSkew returns nil if the cluster can be upgraded to the rack's version.
func (s *Store) CheckSkew() error {
	rack := s.Rack()
	if rack.Kubernetes == nil {
		return nil
	}
	s.stateMu.RLock()
	defer s.stateMu.RUnlock()
	return plan.CheckSkew(rack, s.states, s.Cluster())
}

// AwaitsUpgrade returns nil unless m, installed now, would be ahead of the cluster that it is to join.
func (s *Store) AwaitsUpgrade(m inventory.Machine) error {
	rack, cluster := s.Rack(), s.Cluster()
	k, topology := rack.Kubernetes, rack.Topology()
	if !cluster.Initialised() {
		return nil
	}
	// A member of etcd alone may join as soon as any other has the new minor version.
	upgraded := func(other inventory.Machine) bool {
		return s.State(other.Name).InEtcd && inventory.SameMinor(s.State(other.Name).EtcdVersion, k.PinnedEtcd())
	}
	if rack.KubernetesOf(m) == nil && (!topology.RunsEtcd(m) || slices.ContainsFunc(topology.Etcd, upgraded)) {
		return nil
	}
	if inventory.Older(cluster.Kubernetes, k.Version) {
		return fmt.Errorf("the cluster runs Kubernetes %s; run `pilotlight upgrade`, or put kubernetes.version back to that", cluster.Kubernetes)
	}
	if m.Has(inventory.ControlPlane) {
		return plan.CheckJoin(rack, cluster) // It may join half way through a version's upgrade, in place of one on which that failed.
	}
	for _, other := range topology.ControlPlanes {
		if state := s.State(other.Name); m.Has(inventory.Worker) && state.InCluster &&
			inventory.Older(state.KubernetesVersion(), k.Version) {
			return fmt.Errorf("%s still runs Kubernetes %s; finish with `pilotlight upgrade`", other.Name, state.KubernetesVersion())
		}
	}
	return nil
}

// Upgrade returns the record of the latest upgrade.
func (s *Store) Upgrade() inventory.UpgradeRecord {
	record := *s.upgrade.Load()
	record.State = cmp.Or(record.State, inventory.UpgradeNone)
	return record
}

// UpdateUpgrade changes that record, unless change fails.
func (s *Store) UpdateUpgrade(change func(*inventory.UpgradeRecord) error) error {
	return updateKept(s, upgradeKey, &s.upgrade, change)
}
