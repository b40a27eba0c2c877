package operatorapi

import (
	"context"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/server/internal/wire"
)

// No label holds a version, so an upstream cannot add series.
var (
	updatesAvailable = describe("updates_available",
		"Series with a release that is newer than the rack's. Absent, and not 0, while that is unknown.", "component", "kind")
	updatesCheckFailed = describe("updates_check_failed", "Whether the last check for newer releases has failed.", "component")
	supportEnded       = describe("support_ended",
		"Whether the oldest version in use gets no more security fixes. Absent while that is unknown.", "component")
	supportEnd = describe("support_end_timestamp_seconds",
		"When security fixes end for the oldest version in use. Absent if no date is known.", "component")
)

func (a *API) listUpdates(ctx context.Context, _ *nothing) (wire.List[inventory.ComponentUpdates], error) {
	return wire.List[inventory.ComponentUpdates]{Items: a.Updates.Fresh(ctx)}, nil
}

func collectUpdates(gauge gaugeFunc, reports []inventory.ComponentUpdates) {
	for _, report := range reports {
		component := string(report.Component)
		// A routine check that is under way leaves the last one's answer standing.
		known := report.Check == inventory.CheckDone || report.Check == inventory.CheckPending && !report.CheckedAt.IsZero()
		for _, kind := range report.Component.UpdateKinds() {
			count := collect.Count(report.Newer, func(r inventory.Release) bool { return r.Kind == kind })
			if count > 0 || known {
				gauge(updatesAvailable, count, component, string(kind))
			}
		}
		gauge(updatesCheckFailed, map[bool]int{true: 1}[report.Check == inventory.CheckFailed], component)
		if report.Support.State != inventory.SupportUnknown {
			gauge(supportEnded, map[bool]int{true: 1}[report.Support.State == inventory.SupportEnded], component)
		}
		if !report.Support.EndsAt.IsZero() {
			gauge(supportEnd, int(report.Support.EndsAt.Unix()), component)
		}
	}
}
