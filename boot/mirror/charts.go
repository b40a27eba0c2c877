package mirror

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"path"
	"slices"

	"github.com/google/go-containerregistry/pkg/v1/types"

	"github.com/pilotlight/pilotlight/boot/blobs"
	"github.com/pilotlight/pilotlight/boot/download"
	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Helm's media types.
const (
	chartConfig types.MediaType = "application/vnd.cncf.helm.config.v1+json"
	chartLayer  types.MediaType = "application/vnd.cncf.helm.chart.content.v1.tar+gzip"
)

func chartKey(c inventory.Chart) string { return path.Join("chart", c.MirrorPath(), c.Tag()) }

func chartManifestKey(c inventory.Chart) string { return manifestKey(c.MirrorPath() + ":" + c.Tag()) }

// chartUse is what a rack's charts have been found to be and to name. Both take rendering, so they are kept.
type chartUse struct {
	// reader, if set, takes the place of the one in the options, except for downloads.
	reader *inventory.ChartReader
	rack   *inventory.Rack
	charts []inventory.Chart
	images map[inventory.Chart][]string
	// faults say why the images of some are not known.
	faults map[inventory.Chart]error
}

// lastChartUse may be read without the lock, since its maps are replaced and never changed.
func (m *Mirror) lastChartUse() chartUse {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.chartUse
}

func (m *Mirror) chartReader() *inventory.ChartReader {
	return cmp.Or(m.lastChartUse().reader, &m.opts.Charts)
}

// SetChartReader replaces the reader and reads the rack's charts with it, unless it has the same ID.
func (m *Mirror) SetChartReader(rack *inventory.Rack, reader inventory.ChartReader) (changed bool) {
	m.reading.Lock()
	defer m.reading.Unlock()
	if m.chartReader().ID == reader.ID {
		return false
	}
	m.readChartsLocked(chartUse{&reader, rack, reader.Needed(rack), map[inventory.Chart][]string{}, map[inventory.Chart]error{}})
	return true
}

func (m *Mirror) chartsOf(rack *inventory.Rack) []inventory.Chart {
	if use := m.lastChartUse(); use.rack == rack {
		return use.charts
	}
	return m.chartReader().Needed(rack)
}

func (m *Mirror) chartNeeds(rack *inventory.Rack) (needs []need) {
	for _, c := range m.chartsOf(rack) {
		fetchArchive := func(ctx context.Context) ([]byte, bool, error) {
			archive, usedLogin, err := m.opts.Charts.Download(ctx, rack.Upstreams.Locate(c))
			return archive, usedLogin, download.AsUnreachable(err, "upstreams.charts")
		}
		field := "platform"
		if slices.Contains(rack.Charts, c) {
			field = "charts"
		}
		needs = append(needs, need{
			name:    fmt.Sprintf("%s from %s", c, c.Repository),
			field:   field,
			keys:    []string{chartKey(c), chartManifestKey(c)},
			leadsOn: true,
			probe: func(ctx context.Context) error {
				_, _, err := fetchArchive(ctx)
				return err
			},
			fetch: func(ctx context.Context) error {
				archive, usedLogin, err := fetchArchive(ctx)
				if err != nil {
					return err
				}
				return m.addChart(c, archive, usedLogin)
			},
		})
	}
	return needs
}

// addChart stores an archive as an OCI artifact, whichever kind of repository it came from.
func (m *Mirror) addChart(c inventory.Chart, archive []byte, private bool) error {
	layer, err := m.store.Add(bytes.NewReader(archive), blobs.Trusted)
	if err != nil {
		return err
	}
	config := map[string]string{"name": c.Name, "version": c.Version}
	manifest, err := m.store.AddManifest(layer.Descriptor(chartLayer), chartConfig, config)
	if err != nil {
		return err
	}
	top := blobs.FromDescriptor(manifest)
	if err := m.store.ClassifyAll(!private, top); err != nil {
		return err
	}
	return m.store.Update(func(i blobs.Index) { i.Names[chartManifestKey(c)], i.Names[chartKey(c)] = top, layer })
}

// Chart returns the archive of one of the rack's charts, or says why it is missing.
func (m *Mirror) Chart(rack *inventory.Rack, c inventory.Chart) ([]byte, error) {
	stored, found := m.store.Lookup(chartKey(c))
	if !found {
		return nil, cmp.Or(m.require(m.chartNeeds(rack)), fmt.Errorf("%s is not stored", c))
	}
	return os.ReadFile(m.store.Path(stored.SHA256))
}

// readCharts finds the images that the stored charts name.
func (m *Mirror) readCharts(rack *inventory.Rack) {
	m.reading.Lock()
	defer m.reading.Unlock()
	use := chartUse{m.chartReader(), rack, m.chartsOf(rack), map[inventory.Chart][]string{}, map[inventory.Chart]error{}}
	if last := m.lastChartUse(); last.rack == rack {
		maps.Copy(use.images, last.images)
		maps.Copy(use.faults, last.faults)
	}
	m.readChartsLocked(use)
}

// readChartsLocked completes use, and makes it the current one.
func (m *Mirror) readChartsLocked(use chartUse) {
	for _, c := range use.charts {
		if _, read := use.images[c]; read || !m.has(chartKey(c)) {
			continue
		}
		archive, err := m.Chart(use.rack, c)
		use.images[c] = nil
		if err == nil {
			use.images[c], err = use.reader.Images(use.rack, c, archive)
		}
		if err != nil {
			use.faults[c] = fmt.Errorf("cannot tell which images %s names: %w", c, err)
			m.opts.Log.Warn(use.faults[c].Error())
		}
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	m.chartUse = use
}

func (m *Mirror) hasUnreadCharts(rack *inventory.Rack) bool {
	use := m.lastChartUse()
	return slices.ContainsFunc(m.chartsOf(rack), func(c inventory.Chart) bool {
		_, read := use.images[c]
		return (!read || use.rack != rack) && m.has(chartKey(c))
	})
}

// ChartImages lists what the charts of the rack that was last synced name.
func (m *Mirror) ChartImages() []string {
	return collect.Sorted(slices.Concat(slices.Collect(maps.Values(m.lastChartUse().images))...))
}

// RequireCharts returns the images that some of the rack's charts name, or says which chart or image is missing.
func (m *Mirror) RequireCharts(rack *inventory.Rack, charts []inventory.Chart) (images []string, err error) {
	m.readCharts(rack)
	use := m.lastChartUse()
	for _, c := range charts {
		named, read := use.images[c]
		if !read || !m.has(chartKey(c)) {
			return nil, cmp.Or(m.require(m.chartNeeds(rack)), fmt.Errorf("waiting for the images of %s to be looked up", c))
		} else if use.faults[c] != nil {
			return nil, use.faults[c]
		}
		images = append(images, named...)
	}
	images = collect.Sorted(images)
	for _, arch := range rack.Arches() {
		if err := m.require(m.workloadNeeds(rack, arch, images)); err != nil {
			return nil, err
		}
	}
	return images, nil
}

// chartImageNeeds is empty until the rack's charts have been read.
func (m *Mirror) chartImageNeeds(rack *inventory.Rack) (needs []need) {
	use := m.lastChartUse()
	if use.rack != rack {
		return nil
	}
	images := slices.DeleteFunc(m.ChartImages(), func(image string) bool { return slices.Contains(rack.Images, image) })
	for _, arch := range rack.Arches() {
		needs = append(needs, m.workloadNeeds(rack, arch, images)...)
	}
	for _, c := range use.charts {
		if fault := use.faults[c]; fault != nil {
			// One of the rack's own is rendered without its values, so its images are for the operator to list.
			needs = append(needs, need{
				name: "the images of " + c.String(), field: "platform", local: true,
				met:    func() bool { return slices.Contains(rack.Charts, c) },
				caveat: fault.Error() + "; list them under images",
				fetch:  func(context.Context) error { return fault },
			})
		}
	}
	return needs
}
