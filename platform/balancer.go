package platform

import (
	"net/netip"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/internal/balancer"
)

// HAProxyConfig returns the configuration for a port and the API servers, by their names.
func HAProxyConfig(port uint16, servers map[string]netip.AddrPort) string {
	return balancer.HAProxy(port, servers)
}

// Publishes reports whether the rack's load balancers are to forward ports 80 and 443 to its ingress.
func Publishes(rack *inventory.Rack) bool {
	on, _, _ := unstructured.NestedBool(rack.Platform.Values, "publishing", "proxyProtocol")
	return on && rack.Platform.Chart == nil && len(rack.Topology().Balancers) > 0
}

// HAProxyIngress returns the sections that do so, for the Nodes by their names.
func HAProxyIngress(nodes map[string]netip.Addr) string { return balancer.Ingress(nodes) }
