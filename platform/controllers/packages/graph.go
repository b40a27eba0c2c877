package packages

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

// graph is every Package and PackageSource, by name.
type graph struct {
	packages map[string]*Package
	sources  map[string]*PackageSource
}

func readGraph(ctx context.Context, cluster client.Reader) (graph, error) {
	var packages PackageList
	var sources PackageSourceList
	for _, list := range []client.ObjectList{&packages, &sources} {
		if err := cluster.List(ctx, list); err != nil {
			return graph{}, err
		}
	}
	return newGraph(packages.Items, sources.Items), nil
}

func newGraph(packages []Package, sources []PackageSource) graph {
	g := graph{map[string]*Package{}, map[string]*PackageSource{}}
	for _, pkg := range packages {
		g.packages[pkg.Name] = &pkg
	}
	for _, source := range sources {
		g.sources[source.Name] = &source
	}
	return g
}

// dependencies lists the Packages that one needs. While its variant cannot be
// found, what it has installed runs on, and needs what it did before.
func (g graph) dependencies(name string) []string {
	pkg, source := g.packages[name], g.sources[name]
	if pkg == nil {
		return nil
	}
	needed := slices.Sorted(maps.Keys(pkg.Status.Dependencies))
	if source != nil {
		if variant, err := source.variant(pkg.Variant()); err == nil {
			absent := func(other string) bool { return g.packages[other] == nil }
			needed = slices.Concat(variant.DependsOn, slices.DeleteFunc(slices.Clone(variant.DependsOnIfPresent), absent))
		}
	}
	return slices.DeleteFunc(needed, func(other string) bool { return slices.Contains(pkg.Spec.IgnoreDependencies, other) })
}

// chain returns a way from one Package to another through dependencies, or nil.
func (g graph) chain(from, to string) []string {
	seen := map[string]bool{}
	var follow func(name string) []string
	follow = func(name string) []string {
		for _, next := range g.dependencies(name) {
			if next == to {
				return []string{name, to}
			}
			if !seen[next] {
				seen[next] = true
				if rest := follow(next); rest != nil {
					return append([]string{name}, rest...)
				}
			}
		}
		return nil
	}
	return follow(from)
}

// dependents lists the Packages that must go before one can.
func (g graph) dependents(name string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(g.packages)), func(other string) bool {
		// Members of a cycle that are both being deleted would wait for each other.
		deadlocked := g.packages[other].DeletionTimestamp != nil && g.chain(name, other) != nil
		return other == name || deadlocked || !slices.Contains(g.dependencies(other), name)
	})
}

// sourceGeneration is zero if there is no such PackageSource.
func (g graph) sourceGeneration(name string) int64 {
	if source := g.sources[name]; source != nil {
		return source.Generation
	}
	return 0
}

// readiness says how each of a Package's dependencies stands, and what is wrong with those that are not Ready.
func (g graph) readiness(name string) (statuses map[string]DependencyStatus, unready []string) {
	statuses = map[string]DependencyStatus{}
	for _, other := range g.dependencies(name) {
		reason := "does not exist"
		if pkg := g.packages[other]; pkg != nil && pkg.DeletionTimestamp != nil {
			reason = "is being deleted"
		} else if pkg != nil {
			reason = "is not Ready"
			if ready, _ := pkg.Ready(); ready && pkg.Status.SourceGeneration == g.sourceGeneration(other) {
				statuses[other] = DependencyStatus{Ready: true}
				continue
			}
		}
		statuses[other], unready = DependencyStatus{}, append(unready, fmt.Sprintf("%s, which %s", other, reason))
	}
	return statuses, unready
}
