package mirror

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/boot/sysext"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

const (
	// maxTries is how many versions one search may ask an upstream for.
	maxTries = 100
	// maxGap is how many patch numbers in a row must be missing for a series to count as over.
	maxGap = 3
)

// Only text of these shapes goes from an upstream into a URL or a message.
var (
	exactRelease  = regexp.MustCompile(`^(0|[1-9]\d{0,8})(\.(0|[1-9]\d{0,8})){2}$`)
	bakeryVersion = regexp.MustCompile(`^v?\d[\w.+]{0,39}$`)
)

var errTooManyTries = fmt.Errorf("gave up after asking the upstream for %d versions", maxTries)

// isMissing reports whether an upstream has said that it lacks something, as opposed to having failed.
func isMissing(err error) bool {
	return errors.Is(err, download.ErrNotPublished) || errors.Is(err, errNotListed)
}

// inOrder sorts versions, oldest first, and drops repeats and whatever is no version.
func inOrder(versions []string) []string {
	parsed := map[string]*version.Version{}
	for _, text := range versions {
		if v, err := version.ParseGeneric(text); err == nil {
			parsed[text] = v
		}
	}
	versions = collect.Filter(collect.Sorted(versions), func(text string) bool { return parsed[text] != nil })
	slices.SortStableFunc(versions, func(a, b string) int { return slices.Compare(parsed[a].Components(), parsed[b].Components()) })
	return versions
}

// offersAll fails unless the upstream has every one of the files.
func (m *Mirror) offersAll(ctx context.Context, files []download.Source) error {
	for _, file := range files {
		if err := m.offers(ctx, file); err != nil {
			return err
		}
	}
	return nil
}

// patchesFrom finds the patch releases of a Flatcar series from one number on. A release server
// has no list of them that a mirror would have too, but their numbers are consecutive.
func (m *Mirror) patchesFrom(ctx context.Context, r release, first int, file func(release) download.Source) (found []string, err error) {
	for patch, gap := first, 0; gap < maxGap; patch++ {
		if patch == first+maxTries {
			return found, errTooManyTries
		}
		other := r.at(patchOf(r.Version, patch))
		switch err := m.offers(ctx, file(other)); {
		case err == nil:
			found, gap = append(found, other.Version), 0
		case isMissing(err):
			gap++
		default:
			return found, err
		}
	}
	return found, nil
}

// patchOf returns the release that differs from another only in having that patch number.
func patchOf(sibling string, patch int) string {
	return fmt.Sprintf("%s.%d", inventory.MinorOf(sibling), patch)
}

// patchNumber is 0 for what is no release.
func patchNumber(release string) int {
	parsed, err := version.ParseGeneric(release)
	if err != nil {
		return 0
	}
	return int(parsed.Patch())
}

// patchesUpTo lists a release and the patch releases before it, as far back as a search can go.
func patchesUpTo(last string) (versions []string) {
	for patch := max(0, patchNumber(last)-maxTries); patch <= patchNumber(last); patch++ {
		versions = append(versions, patchOf(last, patch))
	}
	return versions
}

// at returns the bakery's image of another version, as the rack file spells that.
func (s extension) at(version string) extension {
	if s.name == inventory.KubernetesSysext {
		version = "v" + version
	}
	s.Extension = inventory.Extension{Version: version}
	return s
}

// versionOf is the reverse of [extension.at] and [extension.file].
func (s extension) versionOf(file string) (version string, ok bool) {
	version, named := strings.CutPrefix(file, s.name+"-")
	version, built := strings.CutSuffix(version, "-"+sysext.SystemdArch(s.arch)+".raw")
	if s.name == inventory.KubernetesSysext {
		version, ok = strings.CutPrefix(version, "v")
		return version, named && built && ok && exactRelease.MatchString(version)
	}
	return version, named && built && bakeryVersion.MatchString(version)
}

// listedVersions returns the versions that the bakery lists for s's name and architecture.
func (m *Mirror) listedVersions(ctx context.Context, bakery download.Source, s extension) (versions []string, err error) {
	sums, err := m.client.GetSmall(ctx, s.sumsIn(bakery))
	if err != nil {
		return nil, err
	}
	for file := range sumsByFile(sums) {
		if version, ok := s.versionOf(file); ok {
			versions = append(versions, version)
		}
	}
	if len(versions) == 0 {
		return nil, fmt.Errorf("%s lists no %s sysext for %s; check %s in the rack file", s.sumsIn(bakery), s.name, s.arch, bakery.Setting)
	}
	return versions, nil
}
