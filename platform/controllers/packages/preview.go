package packages

import (
	"context"
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// Planned is a release that the operator would install.
type Planned struct {
	release.Spec
	// From is nil for a built-in chart.
	From *inventory.Chart
}

// Preview returns the releases that rendered Packages and PackageSources stand for. Of the installed
// Packages, it adds those that have a rendered source but are not rendered themselves.
func Preview(
	ctx context.Context, objects []*unstructured.Unstructured, library charts.Library, installed ...Package,
) (planned []Planned, err error) {
	packages, err := ofKind[Package](objects, "Package")
	if err != nil {
		return nil, err
	}
	sources, err := ofKind[PackageSource](objects, "PackageSource")
	if err != nil {
		return nil, err
	}
	g := newGraph(packages, sources)
	for _, pkg := range installed {
		if source := g.sources[pkg.Name]; source != nil && g.packages[pkg.Name] == nil {
			if _, err := source.variant(pkg.Variant()); err == nil {
				packages = append(packages, Package{ObjectMeta: pkg.ObjectMeta, Spec: PackageSpec{Variant: pkg.Spec.Variant}})
			}
		}
	}
	for _, pkg := range packages {
		source := g.sources[pkg.Name]
		if source == nil {
			return nil, fmt.Errorf("there is no PackageSource named %s", pkg.Name)
		}
		variant, err := source.variant(pkg.Variant())
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pkg.Name, err)
		}
		steps, err := plan(ctx, &pkg, variant, library)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", pkg.Name, err)
		}
		for _, s := range steps {
			planned = append(planned, Planned{s.release, s.Chart})
		}
	}
	return planned, nil
}

func ofKind[T any](objects []*unstructured.Unstructured, kind string) (typed []T, err error) {
	for _, object := range objects {
		if object.GroupVersionKind() == groupVersion.WithKind(kind) {
			var one T
			if err := runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(object.Object, &one, true); err != nil {
				return nil, fmt.Errorf("%s %s: %w", kind, object.GetName(), err)
			}
			typed = append(typed, one)
		}
	}
	return typed, nil
}
