package rackfile

import (
	"net/url"
	"regexp"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/collect"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

var (
	chartName    = regexp.MustCompile(`^[a-z0-9]+([-._][a-z0-9]+)*$`)
	chartVersion = regexp.MustCompile(`^v?\d+\.\d+\.\d+([-+][-+.0-9A-Za-z]{1,100})?$`)
)

func (v *validator) charts() {
	for i, c := range v.rack.Charts {
		v.chart(yamldoc.Item("charts", i), c)
	}
	if c := v.rack.Platform.Chart; c != nil {
		v.chart("platform.chart", *c)
	}
	for repository, mirror := range collect.InOrder(v.rack.Upstreams.Charts) {
		v.chartRepository("upstreams.charts."+repository, repository)
		v.chartRepository("upstreams.charts."+repository, mirror)
	}
}

func (v *validator) chart(path string, c inventory.Chart) {
	v.chartRepository(path+".repository", c.Repository)
	if !chartName.MatchString(c.Name) {
		v.Addf(path+".name", "must be a chart's name, such as cert-manager")
	}
	if !chartVersion.MatchString(c.Version) {
		v.Addf(path+".version", "must be one exact version, such as 1.2.3")
	}
}

func (v *validator) chartRepository(path, text string) {
	u, err := url.Parse(text)
	if err != nil || u.Scheme != "oci" && u.Scheme != "https" && u.Scheme != "http" {
		v.Addf(path, "%q must be a URL that starts with oci://, https:// or http://", text)
		return
	}
	u.Scheme = "https"
	v.optionalURL(path, u.String())
}
