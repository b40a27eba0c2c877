package helm

import (
	"context"
	"errors"
	"net/netip"
	"regexp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	if violations, ok := err.(charts.Violations); ok { //nolint:errorlint // wrapped ones are another chart's, with paths of its own
		return violations
	}
	return []inventory.Problem{{Message: templateLocation.ReplaceAllString(err.Error(), "")}}
}

// checkOuroborosDomains is no part of the chart, so that a rack that was stored without domains can still be pushed.
func checkOuroborosDomains(planned []packages.Planned) []inventory.Problem {
	for _, p := range planned {
		if p.Name != "ouroboros" {
			continue
		}
		if domains, _, _ := unstructured.NestedStringSlice(p.Values, "controller", "domains"); len(domains) == 0 {
			return []inventory.Problem{{
				Path: "components.ouroboros.values.ouroboros.controller.domains",
				Message: `is required while ouroboros is on; list the domains of your Ingresses, ` +
					`or write ["*"] to let any Ingress divert any outside name`,
			}}
		}
	}
	return nil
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

// Publishes reports whether the rack's load balancers are to forward ports 80 and 443 to its ingress.
func Publishes(rack *inventory.Rack) bool {
	on, _, _ := unstructured.NestedBool(rack.Platform.Values, "publishing", "proxyProtocol")
	return on && rack.Platform.Chart == nil && len(rack.Topology().Balancers) > 0
}
