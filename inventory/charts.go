package inventory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"strings"
)

// Chart names one version of a Helm chart.
type Chart struct {
	Repository string `json:"repository" doc:"An oci://, https:// or http:// URL, without the chart's name."`
	Name       string `json:"name"`
	Version    string `json:"version"`
}

func (c Chart) String() string { return fmt.Sprintf("chart %s %s", c.Name, c.Version) }

// Tag is the version as an OCI registry has it.
func (c Chart) Tag() string { return strings.ReplaceAll(c.Version, "+", "_") }

// MirrorPath is the chart's repository in the appliance's registry. A URL can
// hold what a repository's name cannot, so its hash stands for it.
func (c Chart) MirrorPath() string {
	return fmt.Sprintf("%s/charts/%.6x/%s", OwnRegistry, sha256.Sum256([]byte(strings.TrimSuffix(c.Repository, "/"))), c.Name)
}

// ChartReader is what a mirror must be told about Helm.
type ChartReader struct {
	// ID differs between readers that may answer differently for the same rack.
	ID string
	// Needed lists the charts that a rack calls for.
	Needed func(*Rack) []Chart
	// Download returns a chart's archive, and whether a registry's login was sent for it.
	Download func(context.Context, Chart) (archive []byte, usedLogin bool, err error)
	// Images lists those that a chart names, with the values that the rack gives it.
	Images func(rack *Rack, chart Chart, archive []byte) ([]string, error)
}

// Locate returns where the chart is to be had: at its repository's mirror, if there is one.
func (u Upstreams) Locate(c Chart) Chart {
	for repository, mirror := range u.Charts {
		if strings.TrimSuffix(repository, "/") == strings.TrimSuffix(c.Repository, "/") {
			c.Repository = mirror
			break
		}
	}
	return c
}

// PlatformCharts are the installer and platform charts of one release of Pilotlight. They
// pin the version and the default values of every other chart. The zero value means this binary's.
type PlatformCharts struct {
	// Installer and Platform hold each chart's files, by path.
	Installer map[string]string `json:"installer,omitempty"`
	Platform  map[string]string `json:"platform,omitempty"`
	// ClusterKeys are the facts about the cluster that these charts are told. One more would restart the operator.
	ClusterKeys []string `json:"clusterKeys,omitempty"`
}

// IsZero reports whether c stands for this binary's charts.
func (c PlatformCharts) IsZero() bool { return len(c.Platform) == 0 }

// KeptCRD is a CustomResourceDefinition that a Package installed, and that no release has any longer.
type KeptCRD struct {
	Name    string `json:"name"`
	Release string `json:"release" doc:"The Helm release that installed it, as NAMESPACE/NAME."`
	Objects int    `json:"objects" doc:"How many objects of its kind exist. Deleting the CRD deletes them."`
	// Error says why the objects could not be counted.
	Error string `json:"error,omitempty"`
	// Deleting is true from its deletion until the finalizers of its objects are done.
	Deleting bool `json:"deleting,omitempty"`
}
