package helm

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilotlight/pilotlight/inventory"
)

// Publishes reports whether the rack's load balancers are to forward ports 80 and 443 to its ingress.
func Publishes(rack *inventory.Rack) bool {
	on, _, _ := unstructured.NestedBool(rack.Platform.Values, "publishing", "proxyProtocol")
	return on && rack.Platform.Chart == nil && len(rack.Topology().Balancers) > 0
}
