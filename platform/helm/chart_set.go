package helm

import (
	"context"
	"errors"
	"maps"
	"slices"

	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// builtinCharts stands for those of this binary.
var builtinCharts inventory.PlatformCharts

func ownID(name string) release.ID {
	return release.ID{Namespace: packages.SystemNamespace, Name: name}
}

// ownRelease is the installer's or the platform's.
func ownRelease(set inventory.PlatformCharts, name string, cluster charts.Cluster, values map[string]any) (spec release.Spec, err error) {
	facts := cluster.Values()
	switch {
	case set.IsZero():
		spec.Chart, err = charts.FromDir(charts.Builtin, name)
	case name == installerRelease:
		spec.Chart, err = charts.FromFiles(set.Installer)
	default:
		spec.Chart, err = charts.FromFiles(set.Platform)
	}
	if !set.IsZero() {
		maps.DeleteFunc(clusterFacts(facts), func(key string, _ any) bool { return !slices.Contains(set.ClusterKeys, key) })
	}
	spec.ID, spec.Values = ownID(name), loader.MergeMaps(values, facts)
	return spec, err
}

func clusterFacts(values map[string]any) map[string]any {
	facts, _ := values[charts.ClusterKey].(map[string]any)
	return facts
}

// DeployedCharts reads our two charts back from a cluster, whichever release of Pilotlight
// pushed them. The result is zero unless the cluster has both.
func DeployedCharts(ctx context.Context, api *rest.Config) (set inventory.PlatformCharts, err error) {
	installer, installerErr := release.Read(ctx, api, ownID(installerRelease))
	platform, err := release.Read(ctx, api, ownID(packages.PlatformRelease))
	if err := errors.Join(installerErr, err); err != nil || installer.Chart == nil || platform.Chart == nil {
		return set, err
	}
	set.ClusterKeys = slices.Sorted(maps.Keys(clusterFacts(installer.Values)))
	set.Installer, installerErr = charts.Files(installer.Chart)
	set.Platform, err = charts.Files(platform.Chart)
	return set, errors.Join(installerErr, err)
}
