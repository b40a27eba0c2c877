package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/action"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/client-go/rest"
)

// packageLabel, on each revision of a release, names the Package that it belongs to.
const packageLabel = "cozystack.io/package"

// Stored is what Helm keeps of a release. It is zero for one that does not exist.
type Stored struct {
	// Chart and Values are those of the last revision, which may have failed.
	Chart  *chart.Chart
	Values map[string]any
	// DeployedVersion is the chart's version in the last revision that succeeded.
	DeployedVersion string
	// Package names the one that the release belongs to, if any.
	Package string
}

// Read returns what is stored of a release.
func Read(ctx context.Context, api *rest.Config, id ID) (stored Stored, err error) {
	revisions, err := readHistory(ctx, api, id)
	for _, r := range revisions {
		stored.Chart, stored.Values, stored.Package = r.Chart, r.Config, r.Labels[packageLabel]
		if r.Info.Status == common.StatusDeployed {
			stored.DeployedVersion = r.Chart.Metadata.Version
		}
	}
	return stored, err
}

func readHistory(ctx context.Context, api *rest.Config, id ID) (revisions []*helmrelease.Release, err error) {
	err = withHelm(ctx, api, id, func(helm *action.Configuration) (err error) {
		revisions, err = history(helm, id.Name)
		return err
	})
	return revisions, err
}

// lastRevision returns nil for a release that does not exist.
func lastRevision(helm *action.Configuration, name string) (*helmrelease.Release, error) {
	revisions, err := history(helm, name)
	if len(revisions) == 0 {
		return nil, err
	}
	return revisions[len(revisions)-1], nil
}

// history returns a release's revisions, oldest first.
func history(helm *action.Configuration, name string) (revisions []*helmrelease.Release, err error) {
	stored, err := helm.Releases.History(name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, err
	}
	for _, s := range stored {
		r, ok := s.(*helmrelease.Release)
		if !ok {
			return nil, fmt.Errorf("a revision is stored in the unknown format %T", s)
		}
		revisions = append(revisions, r)
	}
	slices.SortFunc(revisions, func(a, b *helmrelease.Release) int { return a.Version - b.Version })
	return revisions, nil
}

func owner(r *helmrelease.Release) string {
	if name := r.Labels[packageLabel]; name != "" {
		return "Package " + name
	}
	return "no Package"
}
