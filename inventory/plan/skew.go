package plan

import (
	"fmt"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/lifecycle"
)

// skew says why a member that runs one release of Kubernetes cannot be upgraded to another.
func skew(member, from, to string) error {
	runs, err := version.ParseGeneric(from)
	if err != nil {
		return nil
	}
	next := fmt.Sprintf("%d.%d", runs.Major(), runs.Minor()+1)
	switch {
	case inventory.Older(to, from):
		return fmt.Errorf("%s runs %s, and Kubernetes cannot be downgraded; set kubernetes.version to %[2]s or later", member, from)
	case !inventory.Older(to, fmt.Sprintf("%d.%d", runs.Major(), runs.Minor()+2)):
		return fmt.Errorf("%s runs %s, and no minor version can be skipped; upgrade to a release of %s first", member, from, next)
	}
	return nil
}

// etcdSkew says why a member cannot go on with the etcd of k's series.
func etcdSkew(member, runs string, k *inventory.Kubernetes) error {
	if pinned := k.PinnedEtcd(); inventory.Older(inventory.MinorOf(pinned), inventory.MinorOf(runs)) {
		return fmt.Errorf("%s runs etcd %s, which cannot be downgraded to the %s of Kubernetes %s; choose a later kubernetes.version",
			member, runs, pinned, k.Version)
	}
	return nil
}

// CheckSkew returns nil if the cluster and all its members can be upgraded to a release.
func CheckSkew(rack *inventory.Rack, states map[string]lifecycle.State, cluster lifecycle.Cluster) error {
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

func errBeingUpgraded(name string) error {
	return fmt.Errorf("cannot change while %s is being upgraded; run `pilotlight upgrade pause`, and let it finish", name)
}

// busyRefusal keeps the target of a machine's upgrade from moving between its stages.
func (p plan) busyRefusal() error {
	for name, state := range collect.InOrder(p.states) {
		if _, listed := p.before.ByName(name); listed && state.Chore.Kind == inventory.ChoreUpgrade {
			return errBeingUpgraded(name)
		}
	}
	return nil
}

// versionRefusal says why a change to a version cannot be taken, if it cannot.
func (p plan) versionRefusal(field string) error {
	if err := p.busyRefusal(); err != nil {
		return err
	}
	if field == "kubernetes.version" && p.cluster.Initialised() && p.after.Kubernetes != nil {
		return CheckSkew(p.after.Rack, p.states, p.cluster)
	}
	return nil
}
