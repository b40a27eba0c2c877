package reconcile

import (
	"context"

	"github.com/pilotlight/pilotlight/platform/kube"
)

// forecastDrains says what would keep the drains of an upgrade from finishing.
func (l *Loop) forecastDrains(ctx context.Context, o *outlook, visits []visit) (kube.DrainForecast, error) {
	if o.unreachable != nil {
		return kube.DrainForecast{}, nil
	}
	var drained []string
	for _, v := range visits {
		if (v.node || v.os) && l.canDrain(job{candidate: v.candidate, outlook: o}) {
			drained = append(drained, v.Name)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	return o.cluster.ForecastDrains(ctx, drained)
}
