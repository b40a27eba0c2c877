package charts

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"sigs.k8s.io/yaml"

	"github.com/pilotlight/pilotlight/inventory/collect"
)

// Files takes apart a chart that Helm has stored with a release. The chart must have only text files, and no subcharts.
func Files(c *chart.Chart) (map[string]string, error) {
	metadata, metadataErr := yaml.Marshal(c.Metadata)
	values, err := yaml.Marshal(c.Values)
	files := map[string]string{"Chart.yaml": string(metadata), "values.yaml": string(values)}
	if len(c.Schema) > 0 {
		files["values.schema.json"] = string(c.Schema)
	}
	for _, file := range slices.Concat(c.Templates, c.Files) {
		files[file.Name] = string(file.Data)
	}
	return files, errors.Join(metadataErr, err)
}

// FromFiles is the chart that [Files] took apart.
func FromFiles(texts map[string]string) (Source, error) {
	var files []*archive.BufferedFile
	for name, text := range collect.InOrder(texts) {
		files = append(files, &archive.BufferedFile{Name: name, Data: []byte(text)})
	}
	return fromBuffered(files)
}

func fromBuffered(files []*archive.BufferedFile) (Source, error) {
	content, err := json.Marshal(files)
	return Source{fmt.Sprintf("%x", sha256.Sum256(content)), func(context.Context) (*chart.Chart, error) {
		return loader.LoadFiles(files)
	}}, err
}
