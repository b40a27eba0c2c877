package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/version"
)

// SuggestedKubernetes is the release that new racks start from: the newest series that
// has run in the lab and recommends the containerd of the suggested Flatcar.
const SuggestedKubernetes = "1.35.12"

// series is a minor version of Kubernetes, and what goes with it.
type series struct {
	minor string
	// ends is the last day of its security fixes.
	ends string
	// kubeadm is told the versions of etcd and CoreDNS, so a patch release cannot ask for an
	// image that the mirror lacks. It has no such setting for pause, which must be its own.
	etcd, coreDNS, pause string
	// etcdFrom is the least that every member must run before etcd goes to this series' minor version.
	etcdFrom string
	// releasedEtcd is what earlier releases of Pilotlight pinned, and so what their bundles hold.
	releasedEtcd string
	// containerd lists the oldest recommended release of each of its minor versions, oldest first.
	containerd []string
	// unusable says why no new rack may have it.
	unusable string
}

// allSeries is in order. The facts come from kubeadm's constants, Kubernetes' release
// schedule, etcd's upgrade guides and containerd's RELEASES.md.
var allSeries = []series{
	{
		minor: "1.32", ends: "2026-02-28", etcd: "3.5.33", releasedEtcd: "3.5.24", coreDNS: "v1.11.3", pause: "3.10",
		containerd: []string{"1.7.24", "2.0.1", "2.1.0"}, unusable: "Flux's chart needs 1.33",
	},
	{
		minor: "1.33", ends: "2026-06-28", etcd: "3.5.33", releasedEtcd: "3.5.24", coreDNS: "v1.12.0", pause: "3.10",
		containerd: []string{"1.7.24", "2.0.4", "2.1.0"},
	},
	{
		minor: "1.34", ends: "2026-10-27", etcd: "3.6.14", releasedEtcd: "3.6.5", etcdFrom: "3.5.32", coreDNS: "v1.12.1", pause: "3.10.1",
		containerd: []string{"1.7.28", "2.0.6", "2.1.3"},
	},
	{
		minor: "1.35", ends: "2027-02-28", etcd: "3.6.14", releasedEtcd: "3.6.6", coreDNS: "v1.13.1", pause: "3.10.1",
		containerd: []string{"1.7.28", "2.1.5", "2.2.0"},
	},
	{
		minor: "1.36", ends: "2027-06-28", etcd: "3.6.14", releasedEtcd: "3.6.8", coreDNS: "v1.14.2", pause: "3.10.2",
		containerd: []string{"2.2.0"},
	},
	{
		minor: "1.37", ends: "2027-10-28", etcd: "3.7.1", etcdFrom: "3.6.11", coreDNS: "v1.14.6", pause: "3.10.2",
		containerd: []string{"2.3.0"},
	},
}

// MinorOf returns "1.34" for "1.34.3".
func MinorOf(version string) string { return version[:max(strings.LastIndex(version, "."), 0)] }

// seriesIndex is negative for a version that is not known.
func (k *Kubernetes) seriesIndex() int {
	return slices.IndexFunc(allSeries, func(s series) bool { return s.minor == MinorOf(k.Version) })
}

func (k *Kubernetes) series() series {
	if i := k.seriesIndex(); i >= 0 {
		return allSeries[i]
	}
	return series{}
}

// UsableMinors returns the minor versions of Kubernetes that a rack may have.
func UsableMinors() (minors []string) {
	for _, s := range allSeries {
		if s.unusable == "" {
			minors = append(minors, s.minor)
		}
	}
	return minors
}

// CheckSeries returns an error if no new rack may have k's series.
func (k *Kubernetes) CheckSeries() error {
	usable := strings.Join(UsableMinors(), ", ")
	switch s := k.series(); {
	case s.minor == "":
		return fmt.Errorf("%s is not supported; use a release of %s", k.Version, usable)
	case s.unusable != "":
		return fmt.Errorf("%s is not supported, since %s; use a release of %s", k.Version, s.unusable, usable)
	}
	return nil
}

// Support says until when k's series gets security fixes.
func (k *Kubernetes) Support(now time.Time) Support {
	lastDay, err := time.Parse(time.DateOnly, k.series().ends)
	if err != nil {
		return Support{Series: MinorOf(k.Version), State: SupportUnknown, Note: "this build of Pilotlight does not know the series"}
	}
	over := lastDay.AddDate(0, 0, 1)
	support := Support{Series: MinorOf(k.Version), State: SupportActive, EndsAt: over.Add(-time.Second)}
	if !now.Before(over) {
		support.State = SupportEnded
	}
	return support
}

// StepTo describes a release that is newer than k's, for a cluster whose oldest member runs oldest.
func (k *Kubernetes) StepTo(newer, oldest string) Release {
	to, from := &Kubernetes{Version: newer}, &Kubernetes{Version: oldest}
	next := from.seriesIndex() + 1
	switch s := to.series(); {
	case s.minor == "" || s.unusable != "":
		note := "this build of Pilotlight supports " + strings.Join(UsableMinors(), ", ")
		return Release{Version: newer, Kind: UpdateUnsupported, Note: note}
	case SameMinor(newer, k.Version):
		return Release{Version: newer, Kind: UpdatePatch}
	case to.seriesIndex() > next:
		return Release{Version: newer, Kind: UpdateLaterMinor, Note: "no minor version can be skipped; upgrade to " + allSeries[next].minor + " first"}
	}
	return Release{Version: newer, Kind: UpdateNextMinor}
}

// EndedWarning returns an error if k's series gets no more security fixes.
func (k *Kubernetes) EndedWarning(now time.Time) error {
	if s := k.series(); k.Support(now).State == SupportEnded {
		return fmt.Errorf("the %s series of Kubernetes ended on %s, and gets no more security fixes; move to a later one", s.minor, s.ends)
	}
	return nil
}

// ContainerdWarning returns an error if a release of containerd is older than its makers recommend for k.
func (k *Kubernetes) ContainerdWarning(containerd string) error {
	s := k.series()
	// The first that is newer is the one to move to, unless containerd's own minor version has one that is not.
	i := slices.IndexFunc(s.containerd, func(oldest string) bool { return Older(containerd, oldest) })
	if i < 0 || i > 0 && MinorOf(s.containerd[i-1]) == MinorOf(containerd) {
		return nil
	}
	return fmt.Errorf("containerd %s is older than the %s that is recommended for Kubernetes %s; "+
		"use a later Flatcar, or the extension containerd", containerd, s.containerd[i], s.minor)
}

// SkippedChecks names the preflight checks of kubeadm's that m's settings overrule. From
// 1.35 on, a kubelet that is told to accept cgroup v1 gets no further without this.
func (r *Rack) SkippedChecks(m Machine) []string {
	const field = "failCgroupV1"
	if cmp.Or(r.SettingsOf(m).Kubelet[field], r.Kubernetes.Kubelet[field]) == false {
		return []string{"SystemVerification"}
	}
	return nil
}

// Older reports whether one release of Flatcar or Kubernetes comes before another.
// What is no release comes neither before nor after.
func Older(a, b string) bool {
	if a == b {
		return false // The usual case, at every pass, needs no parsing.
	}
	first, firstErr := version.ParseGeneric(a)
	second, secondErr := version.ParseGeneric(b)
	return firstErr == nil && secondErr == nil && first.LessThan(second)
}
