package helm

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/platform/controllers/packages"
)

// checkOuroborosDomains is no part of the chart, so that a rack that was stored without domains can still be pushed.
func checkOuroborosDomains(planned []packages.Planned) []inventory.Problem {
	for _, p := range planned {
		if p.Name != "ouroboros" {
			continue
		}
		if domains, _, _ := unstructured.NestedStringSlice(p.Values, "controller", "domains"); len(domains) == 0 {
			return []inventory.Problem{{
				Path:    "components.ouroboros.values.ouroboros.controller.domains",
				Message: `is required while ouroboros is on; list the domains of your Ingresses, or write ["*"] to let any Ingress divert any outside name`,
			}}
		}
	}
	return nil
}
