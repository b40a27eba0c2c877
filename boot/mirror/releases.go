package mirror

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Releases is what an upstream has that is newer than the rack's version.
type Releases struct {
	// Newer has the newest whole release of each series.
	Newer []string
	// PassedOver says what the newest of the incomplete releases lacks, if there is one.
	PassedOver error
	// Current is the release that Flatcar's channel is at.
	Current string
	// LTS says, by series, whether Flatcar supports a stream.
	LTS map[string]bool
}

// ltsLine is a line of lts-info: MAJOR:YEAR:STATE.
var ltsLine = regexp.MustCompile(`(?m)^(\d{1,9}):\d{4}:(supported|unsupported)\s*$`)

// Offline reports whether the mirror is forbidden to contact any upstream.
func (m *Mirror) Offline() bool { return m.opts.Offline }

// ReleaseQuery differs between two racks if [Mirror.NewerReleases] may answer differently for them.
func (m *Mirror) ReleaseQuery(rack *inventory.Rack, c inventory.Component) string {
	names := collect.Map(m.releaseNeeds(rack, c, VersionOf(rack, c)), func(n need) string { return n.name })
	return fmt.Sprint(collect.Sorted(names), rack.OS.Channel, rack.Upstreams, rack.TrustedCAs)
}

// VersionOf returns a component's version in the rack file, which is empty if the rack has no such component.
func VersionOf(rack *inventory.Rack, c inventory.Component) string {
	if c == inventory.ComponentFlatcar {
		return rack.OS.Version
	} else if rack.Kubernetes == nil {
		return ""
	}
	return rack.Kubernetes.Version
}

// NewerReleases asks a component's upstream, and stores nothing. With an error, it returns what it had found by then.
func (m *Mirror) NewerReleases(ctx context.Context, rack *inventory.Rack, c inventory.Component) (found Releases, err error) {
	if m.opts.Offline {
		return found, errOffline
	}
	ctx = context.WithValue(download.Trusting(ctx, rack.TrustedCAs), noNearestKey{}, true)
	var candidates []string
	if c == inventory.ComponentFlatcar {
		candidates, err = m.flatcarCandidates(ctx, rack, &found)
	} else {
		candidates, err = m.listedVersions(ctx, bakeryOf(rack), kubernetesSysexts(rack)[0])
	}
	tries := 0
	for _, candidate := range slices.Backward(newerThan(VersionOf(rack, c), candidates)) {
		if len(found.Newer) > 0 && c.SeriesOf(found.Newer[0]) == c.SeriesOf(candidate) {
			continue
		}
		if tries++; tries > maxTries {
			return found, errTooManyTries
		}
		switch probeErr := probeAll(ctx, m.releaseNeeds(rack, c, candidate)); {
		case probeErr == nil:
			found.Newer = slices.Insert(found.Newer, 0, candidate)
		case isMissing(probeErr):
			found.PassedOver = cmp.Or(found.PassedOver, probeErr)
		default:
			return found, probeErr
		}
	}
	return found, err
}

func newerThan(version string, candidates []string) []string {
	return inOrder(collect.Filter(candidates, func(c string) bool { return exactRelease.MatchString(c) && inventory.Older(version, c) }))
}

func probeAll(ctx context.Context, needs []need) error {
	for _, n := range needs {
		if err := n.probe(ctx); err != nil {
			return fmt.Errorf("%s: %w", n.name, err)
		}
	}
	return nil
}

// flatcarCandidates lists the channel's current release and the patches of the rack's own series. It fills in what it learns on the way.
func (m *Mirror) flatcarCandidates(ctx context.Context, rack *inventory.Rack, found *Releases) (candidates []string, err error) {
	r, u := releaseOf(rack, archesOr(rack, rack.Arches())[0]), rack.Upstreams
	if found.Current, _, err = m.askCurrent(ctx, r, u); err != nil {
		return nil, err
	}
	// A patch that is later than the current one may have been withdrawn, or not be announced yet.
	candidates = patchesUpTo(found.Current)
	if inventory.Older(found.Current, r.Version) {
		err = fmt.Errorf("%s calls %s current, which is older than the rack's version; check os.channel, and that a mirror is kept up to date",
			r.server(u), found.Current)
	} else if !inventory.SameMinor(found.Current, r.Version) {
		var patches []string
		patches, err = m.patchesFrom(ctx, r, patchNumber(r.Version)+1, func(other release) download.Source {
			return other.source(u, imageFile+".sig")
		})
		candidates = append(candidates, patches...)
	}
	if r.Channel != "lts" {
		return candidates, err
	}
	info, infoErr := m.client.GetSmall(ctx, r.server(u).Join("lts-info"))
	found.LTS = map[string]bool{}
	for _, line := range ltsLine.FindAllSubmatch(info, maxTries) {
		found.LTS[string(line[1])] = string(line[2]) == "supported"
	}
	if isMissing(infoErr) {
		return candidates, err // A mirror need not have it.
	}
	return candidates, cmp.Or(err, infoErr)
}

// StoredReleases lists the newer releases that are stored whole, oldest first.
func (m *Mirror) StoredReleases(rack *inventory.Rack, c inventory.Component) []string {
	var candidates []string
	kubernetes := kubernetesSysexts(rack)[0]
	for name := range m.store.Names() {
		dir, file := path.Split(name)
		if c == inventory.ComponentKubernetes {
			if version, ok := kubernetes.versionOf(file); ok {
				candidates = append(candidates, version)
			}
		} else if file == imageFile && channelNumber(path.Base(dir)) == channelNumber(rack.OS.Version) {
			candidates = append(candidates, path.Base(dir))
		}
	}
	return collect.Filter(newerThan(VersionOf(rack, c), candidates), func(version string) bool {
		return !slices.ContainsFunc(m.releaseNeeds(rack, c, version), func(n need) bool { return !m.has(n.keys...) })
	})
}

// channelNumber returns the middle number of a Flatcar release: 0 for alpha, 1 for beta, 2 for stable and 3 for LTS.
func channelNumber(version string) string {
	_, number, _ := strings.Cut(inventory.MinorOf(version), ".")
	return number
}

// releaseNeeds lists the files of a component that the rack would need with another version of it.
func (m *Mirror) releaseNeeds(rack *inventory.Rack, c inventory.Component, version string) (needs []need) {
	if c == inventory.ComponentKubernetes {
		return collect.Map(kubernetesSysexts(rack), func(s extension) need { return m.bakeryNeed(rack, s.at(version)) })
	}
	other := *rack
	other.OS.Version = version
	for _, arch := range archesOr(rack, rack.Arches()) {
		needs = append(needs, m.flatcarNeed(&other, arch), m.updateNeed(&other, arch))
	}
	seen := map[string]bool{}
	for _, machine := range rack.Kinds() {
		for _, s := range m.sysextsOf(&other, machine) {
			if s.Official && !seen[s.key()] {
				seen[s.key()], needs = true, append(needs, m.officialNeed(&other, s), m.officialUpdateNeed(&other, s.arch, s.name))
			}
		}
	}
	return needs
}

// kubernetesSysexts has one image, of no version yet, for each architecture that the rack's Nodes have.
func kubernetesSysexts(rack *inventory.Rack) []extension {
	nodes := collect.Filter(rack.Kinds(), func(m inventory.Machine) bool { return rack.KubernetesOf(m) != nil })
	arches := archesOr(rack, collect.Map(nodes, func(m inventory.Machine) inventory.Arch { return m.Arch }))
	return collect.Map(arches, func(arch inventory.Arch) extension { return extension{name: inventory.KubernetesSysext, arch: arch} })
}

// archesOr falls back on the architecture that the rack's first machine would get.
func archesOr(rack *inventory.Rack, arches []inventory.Arch) []inventory.Arch {
	if len(arches) == 0 {
		return []inventory.Arch{cmp.Or(rack.Arch, inventory.AMD64)}
	}
	return collect.Sorted(arches)
}
