package helm

import (
	"context"
	"crypto/sha256"
	"fmt"
	"slices"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
	"github.com/pilotlight/pilotlight/platform/internal/charts"
	"github.com/pilotlight/pilotlight/platform/internal/release"
	"github.com/pilotlight/pilotlight/platform/kube"
)

// ChartReader tells a mirror which charts a rack calls for, and which images they name.
func ChartReader() inventory.ChartReader { return ChartReaderWith(builtinCharts) }

// ChartReaderWith adds what a cluster needs while it has other charts than this binary's.
func ChartReaderWith(recorded inventory.PlatformCharts) inventory.ChartReader {
	reader := inventory.ChartReader{
		Needed:   func(rack *inventory.Rack) []inventory.Chart { return chartsOf(mirrored(rack, recorded)) },
		Download: charts.Download,
		Images: func(rack *inventory.Rack, chart inventory.Chart, archive []byte) ([]string, error) {
			return chartImages(rack, mirrored(rack, recorded), chart, archive)
		},
	}
	if !recorded.IsZero() {
		reader.ID = fmt.Sprintf("%x", sha256.Sum256(fmt.Append(nil, recorded)))
	}
	return reader
}

// clusterOf stands in for a rack's cluster, as far as the third-party charts depend on it.
func clusterOf(rack *inventory.Rack) charts.Cluster {
	cluster := anyCluster
	cluster.NoKubeProxy, cluster.Workers = rack.Kubernetes.ProxyMode == "none", string(kube.WorkersOf(rack))
	return cluster
}

// thirdParty lists the releases of the Packages that are on, less those of built-in charts.
func thirdParty(rack *inventory.Rack, set inventory.PlatformCharts) []packages.Planned {
	if rack.Kubernetes == nil || rack.Platform.Chart != nil {
		return nil
	}
	planned, _ := preview(context.Background(), set, clusterOf(rack), rack.Platform.Values) // The push reports bad values.
	return slices.DeleteFunc(planned, func(p packages.Planned) bool { return p.From == nil })
}

// mirrored lists the rack's releases of charts that are not built in. Those that the cluster has now come first.
func mirrored(rack *inventory.Rack, recorded inventory.PlatformCharts) (planned []packages.Planned) {
	if rack.Kubernetes == nil {
		return nil
	}
	add := func(c inventory.Chart, values map[string]any) {
		planned = append(planned, packages.Planned{Spec: release.Spec{ID: ownID(c.Name), Values: values}, From: &c})
	}
	if !recorded.IsZero() {
		planned = thirdParty(rack, recorded)
	}
	planned = append(planned, thirdParty(rack, builtinCharts)...)
	if other := rack.Platform.Chart; other != nil {
		add(*other, rack.Platform.Values)
	}
	for _, c := range rack.Charts {
		add(c, nil)
	}
	return planned
}

func chartsOf(planned []packages.Planned) []inventory.Chart {
	return collect.Unique(collect.Map(planned, func(p packages.Planned) inventory.Chart { return *p.From }))
}

func chartImages(rack *inventory.Rack, planned []packages.Planned, chart inventory.Chart, archive []byte) ([]string, error) {
	var images []string
	for _, p := range planned {
		if *p.From != chart {
			continue
		}
		p.Chart = charts.FromArchive(archive)
		objects, err := release.Render(context.Background(), p.Spec, rack.Kubernetes.Version)
		if err != nil {
			return nil, err
		}
		for _, object := range objects {
			images = kube.AppendImages(images, object.Object)
		}
	}
	return collect.Sorted(images), nil
}
