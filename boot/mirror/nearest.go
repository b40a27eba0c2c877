package mirror

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	// nearestEachWay is how many older versions an error names, and how many newer ones.
	nearestEachWay = 2
	nearestTimeout = 20 * time.Second
	nearestMaxAge  = time.Hour
)

// versionList says how to find the versions around one that is missing.
type versionList struct {
	missing string
	// candidates are those that may exist. One does if the upstream has its files.
	candidates func(context.Context) []string
	files      func(version string) []download.Source
}

// noNearestKey marks the context of a search that expects some versions to be missing.
type noNearestKey struct{}

// withNearest has the error of a need whose version is missing name the nearest ones that exist.
func (m *Mirror) withNearest(n need, list func() versionList) need {
	return n.explained(func(ctx context.Context, err error) error {
		if !isMissing(err) || ctx.Value(noNearestKey{}) != nil {
			return err
		}
		if nearest := m.nearestVersions(ctx, list()); len(nearest) > 0 {
			return fmt.Errorf("%w; the nearest versions that the upstream has: %s", err, strings.Join(nearest, ", "))
		}
		return err
	})
}

// nearestVersions is a help with another error, so it returns what it can find and no error of its own.
func (m *Mirror) nearestVersions(ctx context.Context, list versionList) []string {
	key := list.files(list.missing)[0].URL
	if known, found := m.nearest.Get(key); found {
		return known.([]string)
	}
	search, cancel := context.WithTimeout(ctx, nearestTimeout)
	defer cancel()
	versions := inOrder(append(list.candidates(search), list.missing))
	var older, newer []string
	if i := slices.Index(versions, list.missing); i >= 0 {
		older, newer = versions[:i], versions[i+1:]
	} else {
		older = versions // Such as for "latest".
	}
	slices.Reverse(older)
	nearest := inOrder(append(m.firstExisting(search, list, older), m.firstExisting(search, list, newer)...))
	// A caller in a hurry must not leave its part of the answer to the next.
	if ctx.Err() == nil {
		m.nearest.Add(key, nearest, nearestMaxAge)
	}
	return nearest
}

func (m *Mirror) firstExisting(ctx context.Context, list versionList, versions []string) (found []string) {
	for _, version := range versions[:min(len(versions), maxTries/4)] {
		err := m.offersAll(ctx, list.files(version))
		if err == nil {
			found = append(found, version)
		}
		if len(found) == nearestEachWay || err != nil && !isMissing(err) {
			break
		}
	}
	return found
}

// flatcarVersions looks in r's own series, and at the channel's current release.
func (m *Mirror) flatcarVersions(rack *inventory.Rack, r release, files func(release) []download.Source) versionList {
	return versionList{
		missing: r.Version,
		files:   func(version string) []download.Source { return files(r.at(version)) },
		candidates: func(ctx context.Context) []string {
			current, _, _ := m.askCurrent(ctx, r, rack.Upstreams)
			if inventory.SameMinor(current, r.Version) {
				return patchesUpTo(current)
			}
			found, _ := m.patchesFrom(ctx, r, 0, func(other release) download.Source { return files(other)[0] })
			// A mirror may lack the first patches, so the neighbours are tried too.
			around := patchesUpTo(patchOf(r.Version, patchNumber(r.Version)+maxGap))
			return slices.Concat(found, around[max(0, len(around)-2*maxGap-1):], []string{current})
		},
	}
}

func (m *Mirror) bakeryVersions(bakery download.Source, s extension) versionList {
	list := versionList{
		missing: s.Version,
		files:   func(version string) []download.Source { return []download.Source{bakery.Join(s.at(version).file())} },
	}
	usable := func(string) bool { return true }
	if s.name == inventory.KubernetesSysext {
		list.missing = strings.TrimPrefix(s.Version, "v")
		minors := inventory.UsableMinors()
		usable = func(version string) bool { return slices.Contains(minors, inventory.MinorOf(version)) }
	}
	list.candidates = func(ctx context.Context) []string {
		listed, _ := m.listedVersions(ctx, bakery, s)
		return collect.Filter(listed, usable)
	}
	return list
}
