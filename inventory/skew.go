package inventory

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
)

// Older reports whether one release of Flatcar or Kubernetes comes before another.
// What is no release comes neither before nor after.
func Older(a, b string) bool {
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	return firstErr == nil && secondErr == nil && first.LessThan(second)
}

// skew says why a member that runs one release of Kubernetes cannot be upgraded to another.
func skew(member, from, to string) error {
	runs, err := version.ParseGeneric(from)
	if err != nil {
		return nil
	}
	next := fmt.Sprintf("%d.%d", runs.Major(), runs.Minor()+1)
	switch {
	case Older(to, from):
		return fmt.Errorf("%s runs %s, and Kubernetes cannot be downgraded", member, from)
	case !Older(to, fmt.Sprintf("%d.%d", runs.Major(), runs.Minor()+2)):
		return fmt.Errorf("%s runs %s, and no minor version can be skipped; upgrade to a release of %s first", member, from, next)
	}
	return nil
}

// etcdSkew says why a member cannot go on with the etcd of k's series.
func etcdSkew(member, runs string, k *Kubernetes) error {
	if pinned := k.series().etcd; Older(minorOf(pinned), minorOf(runs)) {
		return fmt.Errorf("%s runs etcd %s, which cannot be downgraded to the %s of Kubernetes %s", member, runs, pinned, k.Version)
	}
	return nil
}

// checkSkew returns nil if the cluster and all its members can be upgraded to a release.
func checkSkew(rack *Rack, states map[string]State, cluster Cluster) error {
	to := rack.Kubernetes.Version
	err := skew("the cluster", cluster.Kubernetes, to)
	for _, m := range rack.Machines {
		if state := states[m.Name]; err == nil && state.InCluster {
			err = skew(m.Name, state.KubernetesVersion(), to)
		}
		if state := states[m.Name]; err == nil && state.InEtcd {
			err = etcdSkew(m.Name, state.EtcdVersion, rack.Kubernetes)
		}
	}
	return err
}

// CheckSkew returns nil if the cluster can be upgraded to the rack's version.
func (s *Store) CheckSkew() error {
	rack := s.Rack()
	cluster, err := s.Cluster()
	if err != nil || rack.Kubernetes == nil {
		return err
	}
	s.stateMu.RLock()
	defer s.stateMu.RUnlock()
	return checkSkew(rack, s.states, cluster)
}

// AwaitsUpgrade returns nil unless m, installed now, would be newer than the cluster that it is to join.
func (s *Store) AwaitsUpgrade(m Machine) error {
	rack := s.Rack()
	cluster, err := s.Cluster()
	k, topology := rack.Kubernetes, rack.Topology()
	if err != nil || !cluster.Initialised() {
		return err
	}
	// A member of etcd alone may join as soon as any other has the new minor version.
	upgraded := func(other Machine) bool {
		return s.State(other.Name).InEtcd && SameMinor(s.State(other.Name).EtcdVersion, k.series().etcd)
	}
	if rack.KubernetesOf(m) == nil && (!topology.RunsEtcd(m) || slices.ContainsFunc(topology.Etcd, upgraded)) {
		return nil
	}
	if Older(cluster.Kubernetes, k.Version) {
		return fmt.Errorf("the cluster runs Kubernetes %s; run `pilotlight upgrade`, or put kubernetes.version back to that", cluster.Kubernetes)
	}
	// A control plane may join half way, as the successor of one on which the upgrade failed.
	for _, other := range topology.ControlPlanes {
		if state := s.State(other.Name); m.Has(Worker) && !m.Has(ControlPlane) && state.InCluster && Older(state.KubernetesVersion(), k.Version) {
			return fmt.Errorf("%s still runs Kubernetes %s; finish with `pilotlight upgrade`", other.Name, state.KubernetesVersion())
		}
	}
	return nil
}

// versionRefusal says why a change to a version cannot be taken, if it cannot.
func (p plan) versionRefusal(field string) error {
	for _, name := range slices.Sorted(maps.Keys(p.states)) {
		if _, listed := p.before.byName[name]; listed && p.states[name].Chore.Kind == ChoreUpgrade {
			return fmt.Errorf("cannot change while %s is being upgraded; run `pilotlight upgrade pause`, and let it finish", name)
		}
	}
	if field == "kubernetes.version" && p.cluster.Initialised() && p.after.Kubernetes != nil {
		return checkSkew(p.after.Rack, p.states, p.cluster)
	}
	return nil
}
