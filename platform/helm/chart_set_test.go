package helm

import (
	"fmt"
	"testing"
	"testing/fstest"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/apitest"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// deploy stands in for the operator, with an empty chart.
func (c pushTarget) deploy(name, chartVersion string) {
	c.Helper()
	c.must(apitest.Apply(c.Context(), c.api, "test", "{apiVersion: v1, kind: Namespace, metadata: {name: cozy-"+name+"}}"))
	chart, err := charts.FromDir(fstest.MapFS{"Chart.yaml": {Data: fmt.Appendf(nil, "{apiVersion: v2, name: %s, version: %s}", name, chartVersion)}}, ".")
	c.must(err)
	_, err = release.Apply(c.Context(), c.api, release.Spec{ID: release.ID{Namespace: "cozy-" + name, Name: name}, Chart: chart})
	c.must(err)
}

func TestChartsMoveOnlyWhereThatIsSafe(t *testing.T) {
	c, ctx, o := newPushTarget(t), t.Context(), pushOptions()
	o.Values = nil
	rack := &inventory.Rack{Kubernetes: &inventory.Kubernetes{Version: "1.34.3"}}
	needed := UpgradeCharts(rack)
	own := version.MustParseGeneric(needed[len(needed)-1].Version).Minor()

	for deployed, first := range map[uint]uint{own - 2: own - 1, own + 2: own + 1} {
		c.deploy("cilium", fmt.Sprintf("1.%d.3", deployed))
		want := fmt.Sprintf("cannot skip a minor version; first upgrade with a release of Pilotlight that has Cilium 1.%d", first)
		c.refused(CheckChartUpgrade(ctx, c.api, rack), want)
		_, err := Push(ctx, c.api, o)
		c.refused(err, want)
	}
	c.expectRevisions()

	c.deploy("cilium", fmt.Sprintf("1.%d.3", own-1))
	c.deploy("metallb", "0.1.0")
	c.must(CheckChartUpgrade(ctx, c.api, rack))
	c.push(o, true)
	c.refused(packages.CheckApplied(ctx, c.api), "has not acted on cozystack.cert-manager")

	rack.Platform.Values = values("bundles: {disabledPackages: [cozystack.metallb]}")
	c.refused(CheckChartUpgrade(ctx, c.api, rack), "cozystack.metallb is turned off but still installed")
}
