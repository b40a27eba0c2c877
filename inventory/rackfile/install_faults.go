package rackfile

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/pilotlight/pilotlight/inventory"
)

// installedField matches a fault in the settings that a first boot needs, and that only a reinstall could change.
var installedField = regexp.MustCompile(`^(?:kubernetes\.|groups\.[^.]+\.|machines\[0\]\.)?(kubelet|interfaces|sysexts)\b`)

// CheckInstall returns an error if the rack, which a release with fewer checks may have stored, has a fault
// that would spoil the install of m. The error quotes no setting, since read-only callers see it.
func CheckInstall(stored *inventory.Rack, m inventory.Machine, clusterStarted bool, checkSnippets inventory.Check) error {
	const message = "the stored rack has a fault in the %s of %s, so the machine is not installed; " +
		"fix the fault that `pilotlight status` names, and apply"
	rack := narrowedTo(stored, m)
	if inventory.Problems(checkSnippets(rack)).Errors() > 0 {
		return fmt.Errorf(message, "snippets", m.Name)
	}
	for _, p := range validateRack(rack, nil) {
		// The cluster's own kubelet settings matter only to a Node, and can be fixed only until the cluster is started.
		exempt := strings.HasPrefix(p.Path, ClusterKubeletPath) && (clusterStarted || rack.KubernetesOf(m) == nil)
		if field := installedField.FindStringSubmatch(p.Path); field != nil && !p.Warning && !exempt {
			return fmt.Errorf(message, field[1], m.Name)
		}
	}
	return nil
}

// narrowedTo returns a copy with only m and its groups. It keeps the whole rack's topology, which decides the duties of m.
func narrowedTo(r *inventory.Rack, m inventory.Machine) *inventory.Rack {
	rack := *r
	rack.Settle()
	rack.Machines, rack.Groups = []inventory.Machine{m}, map[string]inventory.Group{}
	for _, name := range m.Groups {
		rack.Groups[name] = r.Groups[name]
	}
	return &rack
}
