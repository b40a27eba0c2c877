package inventory

import (
	"cmp"
	"slices"
)

// EtcdVersions lists those that a cluster may be built with: the pinned one, and
// then any that a bundle of an earlier release holds in its place.
func (k *Kubernetes) EtcdVersions() []string {
	s := k.series()
	if s.releasedEtcd == "" {
		return []string{s.etcd}
	}
	return []string{s.etcd, s.releasedEtcd}
}

// OldestEtcd returns the last of [Kubernetes.EtcdVersions].
func (k *Kubernetes) OldestEtcd() string { return cmp.Or(k.series().releasedEtcd, k.series().etcd) }

// EtcdStepping returns the version through which an etcd of the minor version before k's
// must pass, if any member is older than least. Both are empty if k's series keeps the minor version.
func (k *Kubernetes) EtcdStepping() (through, least string) {
	if least = k.series().etcdFrom; least == "" {
		return "", ""
	}
	return allSeries[k.seriesIndex()-1].etcd, least
}

// EtcdPath lists the versions that a member has yet to run on its way to target, in order.
func (k *Kubernetes) EtcdPath(runs, target string) []string {
	switch through, least := k.EtcdStepping(); {
	case !Older(runs, target):
		return nil
	case Older(runs, least):
		return []string{through, target}
	}
	return []string{target}
}

// NextEtcd returns the version that a member can be given by itself now, on its way
// to target, if any. all has the version that each member runs.
func (k *Kubernetes) NextEtcd(member State, target string, all []string) string {
	path := k.EtcdPath(member.EtcdVersion, target)
	mustStep := func(runs string) bool { return len(k.EtcdPath(runs, target)) > 1 }
	switch {
	case len(path) == 0:
		return ""
	case len(path) > 1:
		return path[0]
	case slices.ContainsFunc(all, mustStep):
		return "" // No member takes the next minor version before every other can follow.
	case !member.InEtcd && (Older(member.KubernetesVersion(), k.Version) || !SameMinor(member.EtcdVersion, target)):
		return "" // kubeadm upgrades a stacked member with its control plane, and knows the new flags.
	}
	return target
}

// SameMinor reports whether two versions differ in their patch release at most.
func SameMinor(a, b string) bool { return minorOf(a) == minorOf(b) }

// EtcdTag returns the tag of a version's image.
func EtcdTag(version string) string { return version + "-0" }

// EtcdImage returns the image of a version of etcd. It holds etcdutl too.
func (k *Kubernetes) EtcdImage(version string) string { return k.image("etcd", EtcdTag(version)) }
