package platform

import (
	"context"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/packages"
	"github.com/pilotlight/pilotlight/platform/internal/release"
)

// ChartReader tells a mirror which charts a rack calls for, and which images they name.
func ChartReader() inventory.ChartReader {
	return inventory.ChartReader{Needed: neededCharts, Download: charts.Download, Images: chartImages}
}

// mirrored lists the rack's releases of charts that are not built in.
func mirrored(rack *inventory.Rack) (planned []packages.Planned) {
	if rack.Kubernetes == nil {
		return nil
	}
	add := func(c inventory.Chart, values map[string]any) {
		id := release.ID{Namespace: packages.SystemNamespace, Name: c.Name}
		planned = append(planned, packages.Planned{Spec: release.Spec{ID: id, Values: values}, From: &c})
	}
	if other := rack.Platform.Chart; other != nil {
		add(*other, rack.Platform.Values)
	} else {
		cluster := anyCluster
		cluster.NoKubeProxy = rack.Kubernetes.ProxyMode == "none"
		planned, _ = preview(context.Background(), cluster, rack.Platform.Values) // The push reports bad values.
	}
	for _, c := range rack.Charts {
		add(c, nil)
	}
	return slices.DeleteFunc(planned, func(p packages.Planned) bool { return p.From == nil })
}

func neededCharts(rack *inventory.Rack) (needed []inventory.Chart) {
	for _, p := range mirrored(rack) {
		if !slices.Contains(needed, *p.From) {
			needed = append(needed, *p.From)
		}
	}
	return needed
}

func chartImages(rack *inventory.Rack, chart inventory.Chart, archive []byte) ([]string, error) {
	var images []string
	for _, p := range mirrored(rack) {
		if *p.From != chart {
			continue
		}
		p.Chart = charts.FromArchive(archive)
		objects, err := release.Render(context.Background(), p.Spec, rack.Kubernetes.Version)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			images = appendImages(images, object.Object)
		}
	}
	slices.Sort(images)
	return slices.Compact(images), nil
}
