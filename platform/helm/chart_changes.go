package helm

import (
	"context"
	"fmt"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/util/version"
	"k8s.io/client-go/rest"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// ChartChanges says what this binary's charts would change about the third-party charts of a cluster that has others.
func ChartChanges(rack *inventory.Rack, recorded inventory.PlatformCharts) (changes []string) {
	before := thirdParty(rack, recorded)
	for _, next := range thirdParty(rack, builtinCharts) {
		i := slices.IndexFunc(before, func(p packages.Planned) bool { return p.ID == next.ID })
		switch {
		case i < 0:
			changes = append(changes, fmt.Sprintf("%s → %s", next.From.Name, next.From.Version))
		case *before[i].From != *next.From:
			changes = append(changes, fmt.Sprintf("%s %s → %s", next.From.Name, before[i].From.Version, next.From.Version))
		case !reflect.DeepEqual(before[i].Values, next.Values) || !reflect.DeepEqual(before[i].Patches, next.Patches):
			changes = append(changes, fmt.Sprintf("new defaults for %s, which may restart its pods", next.From.Name))
		}
	}
	return changes
}

// UpgradeCharts lists the third-party charts that this binary's platform installs for a rack.
func UpgradeCharts(rack *inventory.Rack) []inventory.Chart {
	return chartsOf(thirdParty(rack, builtinCharts))
}

// CheckChartUpgrade says why the rack's cluster cannot move to this binary's charts, if it cannot.
func CheckChartUpgrade(ctx context.Context, api *rest.Config, rack *inventory.Rack) error {
	moves, err := chartMoves(ctx, api, clusterOf(rack), rack.Platform.Values)
	if err != nil {
		return err
	}
	if err := checkCilium(moves); err != nil {
		return err
	}
	mirrored := UpgradeCharts(rack)
	for _, move := range moves {
		if !slices.Contains(mirrored, *move.From) {
			return fmt.Errorf("%s is turned off but still installed, so its new %s is not mirrored; "+
				"turn it on, or run `pilotlight platform remove %[1]s`", move.Package, move.From)
		}
	}
	return nil
}

// chartMove is a release that is deployed with another version of its chart than this binary pins.
type chartMove struct {
	packages.Planned
	deployed string
}

// chartMoves asks the cluster, which may be behind any record. It includes Packages that are turned off and run on.
func chartMoves(ctx context.Context, api *rest.Config, cluster charts.Cluster, values map[string]any) (moves []chartMove, err error) {
	installed, err := packages.List(ctx, api)
	if err != nil {
		return nil, err
	}
	planned, err := preview(ctx, builtinCharts, cluster, values, installed...)
	if err != nil {
		return nil, fmt.Errorf("platform values: %w", err)
	}
	for _, p := range planned {
		if p.From == nil {
			continue
		}
		stored, err := release.Read(ctx, api, p.ID)
		if err != nil {
			return nil, err
		}
		if deployed := stored.DeployedVersion; deployed != "" && !charts.SameVersion(deployed, p.From.Version) {
			moves = append(moves, chartMove{p, deployed})
		}
	}
	return moves, nil
}

// checkCilium holds Cilium to consecutive minor versions, the only upgrades and rollbacks that its makers test.
func checkCilium(moves []chartMove) error {
	for _, move := range moves {
		from, fromErr := version.ParseGeneric(move.deployed)
		to, toErr := version.ParseGeneric(move.From.Version)
		if move.From.Name != "cilium" || fromErr != nil || toErr != nil {
			continue
		}
		older, newer, next := from, to, from.Minor()+1
		if to.LessThan(from) {
			older, newer, next = to, from, from.Minor()-1
		}
		if newer.Major() == older.Major() && newer.Minor() <= older.Minor()+1 || newer.Major() == older.Major()+1 && newer.Minor() == 0 {
			continue
		}
		return fmt.Errorf("the cluster runs Cilium %s and this release of Pilotlight has %s, but Cilium cannot skip a minor version; "+
			"first upgrade with a release of Pilotlight that has Cilium %d.%d", move.deployed, move.From.Version, from.Major(), next)
	}
	return nil
}
