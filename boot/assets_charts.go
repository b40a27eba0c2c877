package boot

import "github.com/pilotlight/pilotlight/inventory"

// SetChartReader replaces the one in [AssetOptions], and reports whether its ID is another.
func (a *Assets) SetChartReader(rack *inventory.Rack, reader inventory.ChartReader) (changed bool) {
	return a.mirror.SetChartReader(rack, reader)
}

// RequireCharts returns the images that some of the rack's charts name, or says which chart or image is missing.
func (a *Assets) RequireCharts(rack *inventory.Rack, charts []inventory.Chart) (images []string, err error) {
	return a.mirror.RequireCharts(rack, charts)
}
