package inventory

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"regexp"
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

var (
	chartName    = regexp.MustCompile(`^[a-z0-9]+([-._][a-z0-9]+)*$`)
	chartVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][-+.0-9A-Za-z]{1,100})?$`)
)

func (v *validator) charts() {
	for i, c := range v.rack.Charts {
		v.chart(indexed("charts", i), c)
	}
	if c := v.rack.Platform.Chart; c != nil {
		v.chart("platform.chart", *c)
	}
	for repository, mirror := range inOrder(v.rack.Upstreams.Charts) {
		v.chartRepository("upstreams.charts."+repository, repository)
		v.chartRepository("upstreams.charts."+repository, mirror)
	}
}

func (v *validator) chart(path string, c Chart) {
	v.chartRepository(path+".repository", c.Repository)
	if !chartName.MatchString(c.Name) {
		v.addf(path+".name", "must be a chart's name, such as cert-manager")
	}
	if !chartVersion.MatchString(c.Version) {
		v.addf(path+".version", "must be one exact version, such as 1.2.3")
	}
}

func (v *validator) chartRepository(path, text string) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "oci" && u.Scheme != "https" && u.Scheme != "http" {
		v.addf(path, "%q must be a URL that starts with oci://, https:// or http://", text)
		return
	}
	u.Scheme = "https"
	v.optionalURL(path, u.String())
}
