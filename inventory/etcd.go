package inventory

import "cmp"

// EtcdVersions lists those that a cluster may be built with: the pinned one, and
// then any that a bundle of an earlier release holds in its place.
func (k *Kubernetes) EtcdVersions() []string {
	s := k.series()
	if s.releasedEtcd == "" {
		return []string{s.etcd}
	}
	return []string{s.etcd, s.releasedEtcd}
}

// PinnedEtcd returns the first of [Kubernetes.EtcdVersions].
func (k *Kubernetes) PinnedEtcd() string { return k.series().etcd }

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

// SameMinor reports whether two versions differ in their patch release at most.
func SameMinor(a, b string) bool { return MinorOf(a) == MinorOf(b) }

// EtcdTag returns the tag of a version's image.
func EtcdTag(version string) string { return version + "-0" }

// EtcdImage returns the image of a version of etcd. It holds etcdutl too.
func (k *Kubernetes) EtcdImage(version string) string { return k.image("etcd", EtcdTag(version)) }
