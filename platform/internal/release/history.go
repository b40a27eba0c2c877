package release

import (
	"context"
	"errors"
	"fmt"

	"helm.sh/helm/v4/pkg/action"
	helmrelease "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	"k8s.io/client-go/rest"
)

// packageLabel, on each revision of a release, names the Package that it belongs to.
const packageLabel = "cozystack.io/package"

// PackageOf names the Package that a release belongs to, if it exists and has one.
func PackageOf(ctx context.Context, api *rest.Config, id ID) (name string, err error) {
	err = withHelm(ctx, api, id, func(helm *action.Configuration) error {
		last, err := lastRevision(helm, id.Name)
		if last != nil {
			name = last.Labels[packageLabel]
		}
		return err
	})
	return name, err
}

// lastRevision returns nil for a release that does not exist.
func lastRevision(helm *action.Configuration, name string) (*helmrelease.Release, error) {
	stored, err := helm.Releases.History(name)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, err
	}
	var last *helmrelease.Release
	for _, s := range stored {
		r, ok := s.(*helmrelease.Release)
		if !ok {
			return nil, fmt.Errorf("a revision is stored in the unknown format %T", s)
		}
		if last == nil || r.Version > last.Version {
			last = r
		}
	}
	return last, nil
}

func owner(r *helmrelease.Release) string {
	if name := r.Labels[packageLabel]; name != "" {
		return "Package " + name
	}
	return "no Package"
}
