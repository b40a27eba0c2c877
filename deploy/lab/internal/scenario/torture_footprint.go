package scenario

import (
	"context"
	"fmt"
	"math"
	"time"

	"github.com/pilotlight/pilotlight/deploy/lab/internal/progress"
	"github.com/pilotlight/pilotlight/deploy/lab/internal/rack"
)

// A footprint is what the daemon holds.
type footprint struct{ goroutines, descriptors, heapMiB, residentMiB float64 }

func (f footprint) String() string {
	return fmt.Sprintf("%.0f goroutines, %.0f descriptors, %.1f MiB of live heap, %.0f MiB resident", f.goroutines, f.descriptors,
		f.heapMiB, f.residentMiB)
}

func footprintOf(ctx context.Context, r *rack.Rack) (footprint, error) {
	metrics, err := r.Metrics(ctx)
	value := func(name string) float64 {
		v, ok := metricValue(metrics, name)
		if !ok && err == nil {
			err = fmt.Errorf("there is no metric %s", name)
		}
		return v
	}
	// The next collection is due at twice what the last one left.
	f := footprint{value("go_goroutines"), value("process_open_fds"), value("go_memstats_next_gc_bytes") / 2 / (1 << 20),
		value("process_resident_memory_bytes") / (1 << 20)}
	return f, err
}

// settledFootprint takes the least of each over longer than an idle connection is kept.
func settledFootprint(ctx context.Context, r *rack.Rack) (footprint, error) {
	most := math.Inf(1)
	least := footprint{most, most, most, most}
	for range 100 {
		f, err := footprintOf(ctx, r)
		if err == nil {
			err = sleep(ctx, time.Second)
		}
		if err != nil {
			return f, err
		}
		least = footprint{min(least.goroutines, f.goroutines), min(least.descriptors, f.descriptors), min(least.heapMiB, f.heapMiB),
			min(least.residentMiB, f.residentMiB)}
	}
	progress.Printf("    %s", least)
	return least, nil
}

// returns allows for two requests in flight, and for the leases that have been granted since.
// An idle program collects its garbage only every two minutes.
func (f footprint) returns(ctx context.Context, r *rack.Rack) error {
	limit := footprint{f.goroutines + 4, f.descriptors + 2, f.heapMiB + 4, f.residentMiB * 1.5}
	return rack.Eventually(ctx, 7*time.Minute, func(ctx context.Context) error {
		now, err := footprintOf(ctx, r)
		if err != nil {
			return err
		}
		if now.goroutines > limit.goroutines || now.descriptors > limit.descriptors || now.heapMiB > limit.heapMiB ||
			now.residentMiB > limit.residentMiB {
			return fmt.Errorf("it has %s, and had %s", now, f)
		}
		progress.Printf("    %s", now)
		return nil
	})
}
