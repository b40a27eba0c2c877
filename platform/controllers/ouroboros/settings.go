package ouroboros

import (
	"cmp"
	"os"
	"regexp"
	"strings"
)

// Settings are the chart's "controller" values, and where it is installed.
type Settings struct {
	Namespace, Mode            string
	ClusterDomain              string
	Domains                    []string
	IngressClass, GatewayClass string
	GatewayAPI                 struct{ Enabled bool }
}

// The chart's names.
const (
	proxyName      = "ouroboros-proxy"
	controllerName = "ouroboros-controller"
)

var servicesDomain = regexp.MustCompile(`(?m)^search .*?\bsvc\.(\S+)`)

func (s Settings) rewriter() rewriter {
	own := "cluster.local"
	resolver, _ := os.ReadFile("/etc/resolv.conf") // The kubelet writes it.
	if match := servicesDomain.FindSubmatch(resolver); match != nil {
		own = strings.TrimSuffix(string(match[1]), ".")
	}
	return rewriter{proxyName + "." + s.Namespace, cmp.Or(s.ClusterDomain, own), s.Domains}
}
