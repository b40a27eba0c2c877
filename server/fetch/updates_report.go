package fetch

import (
	"slices"
	"time"

	"github.com/pilotlight/pilotlight/boot/mirror"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/server/fleet"
)

// report joins a check with what is stored and what the machines run.
func (f *Fetcher) report(rack *inventory.Rack, c inventory.Component, last check) inventory.ComponentUpdates {
	version, oldest := mirror.VersionOf(rack, c), f.oldestRunning(rack, c)
	report := inventory.ComponentUpdates{Component: c, Version: version, CheckedAt: last.doneAt, Newer: []inventory.Release{}}
	report.Check, report.Message = f.outcome(version, last)
	if oldest != version {
		report.Running = oldest
	}
	stored := f.Mirror.StoredReleases(rack, c)
	for _, newer := range newestOfEachSeries(c, slices.Concat(last.Newer, stored)) {
		release := inventory.Release{Version: newer, Kind: inventory.UpdateMajor}
		if c == inventory.ComponentKubernetes {
			release = rack.Kubernetes.StepTo(newer, oldest)
		} else if c.SeriesOf(newer) == c.SeriesOf(version) {
			release.Kind = inventory.UpdatePatch
		}
		release.Stored = slices.Contains(stored, newer)
		report.Newer = append(report.Newer, release)
	}
	if c == inventory.ComponentKubernetes {
		report.Support = (&inventory.Kubernetes{Version: oldest}).Support(time.Now())
	} else {
		report.Support = flatcarSupport(rack.OS.Channel, oldest, last, append(stored, version))
	}
	return report
}

func (f *Fetcher) outcome(version string, last check) (_ inventory.UpdateCheck, message string) {
	switch {
	case f.Mirror.Offline():
		return inventory.CheckOffline, "the daemon runs with --offline, and asks no upstream"
	case version == inventory.CurrentVersion:
		return inventory.CheckPending, "os.version is not resolved yet; see `pilotlight assets list`"
	case last.err != nil:
		return inventory.CheckFailed, last.err.Error()
	case last.triedAt.IsZero() || last.running:
		return inventory.CheckPending, "the upstream has not answered yet"
	case last.PassedOver != nil:
		return inventory.CheckDone, "passed over " + short(last.PassedOver)
	}
	return inventory.CheckDone, ""
}

// oldestRunning is the rack file's version, unless a machine has yet to be upgraded to that.
func (f *Fetcher) oldestRunning(rack *inventory.Rack, c inventory.Component) string {
	oldest := mirror.VersionOf(rack, c)
	for _, m := range rack.Machines {
		state := f.Store.State(m.Name)
		runs := state.Running.OS
		if c == inventory.ComponentKubernetes {
			runs = state.KubernetesVersion()
		}
		if fleet.InService(rack, state) && inventory.Older(runs, oldest) {
			oldest = runs
		}
	}
	return oldest
}

func newestOfEachSeries(c inventory.Component, versions []string) []string {
	slices.SortFunc(versions, func(a, b string) int {
		switch {
		case inventory.Older(b, a):
			return -1
		case inventory.Older(a, b):
			return 1
		}
		return 0
	})
	versions = slices.CompactFunc(versions, func(a, b string) bool { return c.SeriesOf(a) == c.SeriesOf(b) })
	slices.Reverse(versions)
	return versions
}

// flatcarSupport follows Flatcar's own rules: a stable series is supported until the next one is
// released, and the release server says which LTS streams are. known lists other releases of the channel.
func flatcarSupport(channel, version string, last check, known []string) inventory.Support {
	support := inventory.Support{Series: inventory.ComponentFlatcar.SeriesOf(version), State: inventory.SupportUnknown}
	major := func(release string) int { return inventory.OS{Version: release}.Major() }
	superseded := slices.ContainsFunc(append(known, last.Current), func(other string) bool { return major(other) > major(version) })
	supported, listed := last.LTS[support.Series]
	switch {
	case version == inventory.CurrentVersion:
	case channel == "lts" && !listed:
		support.Note = "only the upstream's lts-info says which streams are supported"
	case channel == "lts" && !supported:
		support.State, support.Note = inventory.SupportEnded, "says the upstream's lts-info"
	case channel == "lts" && last.err == nil:
		support.State, support.Note = inventory.SupportActive, "says the upstream's lts-info"
	case channel == "alpha" || channel == "beta":
		support.Note = "Flatcar states no period of support for " + channel
	case channel == "stable" && superseded:
		support.State, support.Note = inventory.SupportEnded, "a later stable series has been released"
	case channel == "stable" && last.Current != "" && last.err == nil:
		support.State, support.Note = inventory.SupportActive, "until the next stable series is released"
	default:
		support.Note = "only the upstream can tell"
	}
	return support
}
