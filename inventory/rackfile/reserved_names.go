package rackfile

import (
	"fmt"

	"github.com/pilotlight/pilotlight/inventory"
)

// CheckReservedNames refuses a machine whose name in the rack's domain belongs to something else.
func CheckReservedNames(r *inventory.Rack) (problems []inventory.Problem) {
	if !r.Network.HasDNS() {
		return nil
	}
	owners := map[string]string{r.Network.ApplianceName(): "the appliance's"}
	if r.Kubernetes != nil {
		owners[r.Network.APIName()] = "the Kubernetes API's"
	}
	for i, m := range r.Machines {
		name := m.Name + "." + r.Network.Domain
		if owner, reserved := owners[name]; reserved {
			message := fmt.Sprintf("%s is %s DNS name; give the machine another name", name, owner)
			problems = append(problems, inventory.Problem{Path: inventory.MachinePath(i) + ".name", Message: message})
		}
	}
	return problems
}
