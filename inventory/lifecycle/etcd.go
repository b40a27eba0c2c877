package lifecycle

import (
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
)

// NextEtcd returns the version that a member can be given by itself now, on its way
// to target, if any. all has the version that each member runs.
func NextEtcd(k *inventory.Kubernetes, member State, target string, all []string) string {
	path := k.EtcdPath(member.EtcdVersion, target)
	mustStep := func(runs string) bool { return len(k.EtcdPath(runs, target)) > 1 }
	switch {
	case len(path) == 0:
		return ""
	case len(path) > 1:
		return path[0]
	case slices.ContainsFunc(all, mustStep):
		return "" // No member takes the next minor version before every other can follow.
	case !member.InEtcd && (inventory.Older(member.KubernetesVersion(), k.Version) || !inventory.SameMinor(member.EtcdVersion, target)):
		return "" // kubeadm upgrades a stacked member with its control plane, and knows the new flags.
	}
	return target
}
