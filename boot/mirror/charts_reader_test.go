package mirror

import (
	"context"
	"slices"
	"testing"

	"github.com/pilotlight/pilotlight/inventory"
)

func TestTheRecordedChartsAreMirroredBesideTheNewOnes(t *testing.T) {
	origin, u, opts := serve(t, newRegistry()), newUpstream(t), options(t)
	publish(t, on(t, origin, "team/app:1.0.0"))
	u.rack.Upstreams.Registries["quay.io"] = origin.URL
	old := inventory.Chart{Repository: "https://charts.example.com", Name: "app", Version: "1.0.0"}
	next := inventory.Chart{Repository: old.Repository, Name: "app", Version: "2.0.0"}
	opts.Charts = inventory.ChartReader{
		Needed:   func(*inventory.Rack) []inventory.Chart { return []inventory.Chart{next} },
		Download: func(_ context.Context, c inventory.Chart) ([]byte, bool, error) { return []byte(c.Version), false, nil },
		Images: func(_ *inventory.Rack, c inventory.Chart, _ []byte) ([]string, error) {
			return []string{"quay.io/team/app:" + c.Version}, nil
		},
	}
	m, upgrade := open(t, opts), []inventory.Chart{next}
	_, err := m.RequireCharts(u.rack, upgrade)
	wantError(t, err, "waiting for chart app 2.0.0")

	both := opts.Charts
	both.ID, both.Needed = "recorded", func(*inventory.Rack) []inventory.Chart { return []inventory.Chart{old, next} }
	if !m.SetChartReader(u.rack, both) || m.SetChartReader(u.rack, both) {
		t.Error("the reader must change once")
	}
	m.Sync(t.Context(), u.rack)
	_, err = m.RequireCharts(u.rack, upgrade)
	wantError(t, err, "quay.io/team/app:2.0.0")

	publish(t, on(t, origin, "team/app:2.0.0"))
	if !m.Sync(t.Context(), u.rack) || len(m.ChartImages()) != 2 {
		t.Fatal(m.ChartImages(), m.Status(u.rack))
	}
	if images, err := m.RequireCharts(u.rack, upgrade); !slices.Equal(images, []string{"quay.io/team/app:2.0.0"}) {
		t.Errorf("got %v, %v", images, err)
	}
}
