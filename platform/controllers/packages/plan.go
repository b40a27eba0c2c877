package packages

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	chartutil "helm.sh/helm/v4/pkg/chart/v2/util"

	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// step is an enabled component and the release that it stands for.
type step struct {
	Component
	release release.Spec
}

// plan works out a variant's releases, each after those that it depends on. It
// touches no cluster, so a Package with a mistake in it changes nothing.
func plan(ctx context.Context, pkg *Package, variant Variant, library charts.Library) ([]step, error) {
	components, err := inDependencyOrder(variant.Components)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Sorted(maps.Keys(pkg.Spec.Components)) {
		if !slices.ContainsFunc(components, func(c Component) bool { return c.Name == name }) {
			return nil, fmt.Errorf("spec.components.%s: variant %s has no such component", name, variant.Name)
		}
	}
	enabled := func(name string) bool {
		e := pkg.Spec.Components[name].Enabled
		return e == nil || *e
	}

	var steps []step
	users := map[release.ID]string{}
	for _, c := range components {
		if !enabled(c.Name) {
			continue
		}
		for _, dependency := range c.Install.DependsOn {
			if !enabled(dependency) {
				return nil, fmt.Errorf("component %s depends on %s, which is disabled", c.Name, dependency)
			}
		}
		spec, err := releaseFor(ctx, pkg, c, library)
		if err != nil {
			return nil, fmt.Errorf("component %s: %w", c.Name, err)
		}
		if other, taken := users[spec.ID]; taken {
			return nil, fmt.Errorf("components %s and %s are both release %s", other, c.Name, spec.ID)
		}
		users[spec.ID] = c.Name
		steps = append(steps, step{c, spec})
	}
	return steps, nil
}

func releaseFor(ctx context.Context, pkg *Package, c Component, library charts.Library) (release.Spec, error) {
	settings := pkg.Spec.Components[c.Name]
	spec := release.Spec{
		ID:      release.ID{Namespace: c.Install.Namespace, Name: cmp.Or(c.Install.ReleaseName, c.Name)},
		Patches: slices.Concat(c.Patches, settings.Patches),
		Package: pkg.Name,
		Adopt:   c.Install.TakeOwnership,
	}
	err := chartutil.ValidateReleaseName(spec.Name)
	if err != nil {
		return spec, fmt.Errorf("%q: %w", spec.Name, err)
	}
	if spec.Values, err = c.unwrap(loader.MergeMaps(c.Values, settings.Values)); err != nil {
		return spec, err
	}
	if c.Chart != nil {
		spec.Chart = library.Remote(*c.Chart) // Helm checks its values, once it is downloaded.
		return spec, nil
	}
	if spec.Chart, err = charts.FromDir(library.Builtin, c.Path); err != nil {
		return spec, err
	}
	spec.Values = loader.MergeMaps(spec.Values, library.Cluster.Values())
	return spec, charts.Check(ctx, spec.Chart, spec.Values)
}

// unwrap returns the values under the component's key, and refuses those that no chart would see.
func (c Component) unwrap(values map[string]any) (map[string]any, error) {
	if c.ValuesKey == "" {
		return values, nil
	}
	for _, key := range slices.Sorted(maps.Keys(values)) {
		if key != c.ValuesKey {
			return nil, fmt.Errorf("values.%s would be ignored; the chart's values go under values.%s", key, c.ValuesKey)
		}
	}
	inner, isMap := values[c.ValuesKey].(map[string]any)
	if !isMap && values[c.ValuesKey] != nil {
		return nil, fmt.Errorf("values.%s must be a mapping", c.ValuesKey)
	}
	return inner, nil
}

// inDependencyOrder moves each component's dependencies ahead of it, and
// otherwise keeps the order in which they are written.
func inDependencyOrder(components []Component) ([]Component, error) {
	byName := map[string]Component{}
	for _, c := range components {
		byName[c.Name] = c
	}
	var ordered []Component
	placed := map[string]bool{}

	var place func(c Component, dependents []string) error
	place = func(c Component, dependents []string) error {
		if placed[c.Name] {
			return nil
		}
		chain := slices.Concat(dependents, []string{c.Name})
		if start := slices.Index(dependents, c.Name); start >= 0 {
			return fmt.Errorf("components depend on each other: %s", strings.Join(chain[start:], " -> "))
		}
		for _, name := range c.Install.DependsOn {
			dependency, ok := byName[name]
			if !ok {
				return fmt.Errorf("component %s depends on %s, which is not in the variant", c.Name, name)
			}
			if err := place(dependency, chain); err != nil {
				return err
			}
		}
		placed[c.Name] = true
		ordered = append(ordered, c)
		return nil
	}
	for _, c := range components {
		if err := place(c, nil); err != nil {
			return nil, err
		}
	}
	return ordered, nil
}
