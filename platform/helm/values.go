package helm

import (
	"context"
	"errors"
	"net/netip"
	"regexp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// anyCluster stands in where charts are rendered only to be looked at.
var anyCluster = charts.Cluster{
	Image:     inventory.OwnRegistry + "/pilotlight",
	APIServer: inventory.Endpoint{}.At(netip.MustParseAddr("192.0.2.1")),
	PodCIDR:   netip.MustParsePrefix("10.244.0.0/16"),
}

// CheckValues finds what is wrong with the platform chart's values, without a cluster
// or a network. Paths are relative to the values, such as "networking.variant".
func CheckValues(values map[string]any) []inventory.Problem {
	planned, err := preview(context.Background(), builtinCharts, anyCluster, values)
	if err == nil {
		return checkOuroborosDomains(planned)
	}
	violations, ok := err.(charts.Violations) //nolint:errorlint // wrapped ones are another chart's, with paths of its own
	if !ok {
		return []inventory.Problem{{Message: templateLocation.ReplaceAllString(err.Error(), "")}}
	}
	problems := make([]inventory.Problem, len(violations))
	for i, v := range violations {
		problems[i] = inventory.Problem{Path: v.Path, Message: v.Message}
	}
	return problems
}

// templateLocation is what Helm puts before a chart's own complaint.
var templateLocation = regexp.MustCompile(`execution error at \(\S+\): `)

// preview returns the releases that the operator would install, having rendered those of our own charts.
func preview(
	ctx context.Context, set inventory.PlatformCharts, cluster charts.Cluster, values map[string]any, installed ...packages.Package,
) ([]packages.Planned, error) {
	platform, err := ownRelease(set, packages.PlatformRelease, cluster, values)
	if err != nil {
		return nil, err
	}
	if _, set := values[charts.ClusterKey]; set {
		return nil, charts.Violations{{Path: charts.ClusterKey, Message: "is set by Pilotlight"}}
	}
	if err := charts.Check(ctx, platform.Chart, platform.Values); err != nil {
		return nil, err
	}
	objects, err := release.Render(ctx, platform, "")
	if err != nil {
		return nil, err
	}
	planned, err := packages.Preview(ctx, objects, charts.NewLibrary(charts.Builtin, cluster), installed...)
	for _, p := range planned {
		if p.From == nil {
			_, renderErr := release.Render(ctx, p.Spec, "")
			err = errors.Join(err, renderErr)
		}
	}
	return planned, err
}
