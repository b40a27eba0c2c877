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
