// Package charts holds the Helm charts that are built into the binary, downloads
// others, and checks values against their schemas.
package charts

import (
	"bytes"
	"context"
	"crypto/sha256"
	"embed"
	"fmt"
	"io/fs"
	"path"

	"helm.sh/helm/v4/pkg/chart/loader/archive"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
)

// Builtin holds the two charts that the appliance pushes and, under system/,
// those that Packages install.
//
//go:embed all:installer all:platform all:system
var Builtin embed.FS

// Source is a chart that may not have been downloaded yet.
type Source struct {
	// ID differs between any two charts, and is known without loading one.
	ID string
	// Load returns a new chart each time, since Helm changes one while it installs it.
	Load func(context.Context) (*chart.Chart, error)
}

// FromArchive is the chart in a .tgz file.
func FromArchive(tgz []byte) Source {
	return Source{fmt.Sprintf("%x", sha256.Sum256(tgz)), func(context.Context) (*chart.Chart, error) {
		return loader.LoadArchive(bytes.NewReader(tgz))
	}}
}

// FromDir is the chart in a directory of fsys.
func FromDir(fsys fs.FS, dir string) (Source, error) {
	if _, err := fs.Stat(fsys, path.Join(dir, "Chart.yaml")); err != nil {
		return Source{}, fmt.Errorf("no chart is built in at %q", dir)
	}
	root, _ := fs.Sub(fsys, path.Clean(dir)) // The path is valid, since a file is below it.
	var files []*archive.BufferedFile
	err := fs.WalkDir(root, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(root, name)
		files = append(files, &archive.BufferedFile{Name: name, Data: data})
		return err
	})
	if err != nil {
		return Source{}, fmt.Errorf("chart %s: %w", dir, err)
	}
	// The charts in one directory share its helpers.
	if shared, err := fs.ReadFile(fsys, path.Join(dir, "../_pod.tpl")); err == nil {
		files = append(files, &archive.BufferedFile{Name: "templates/_pod.tpl", Data: shared})
	}
	return fromBuffered(files)
}
