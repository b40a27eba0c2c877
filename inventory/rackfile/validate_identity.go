package rackfile

import (
	"strings"
	"unicode"

	"github.com/pilotlight/pilotlight/inventory"
	"github.com/pilotlight/pilotlight/inventory/yamldoc"
)

const maxSwitchPortBytes = 255

// identities checks that each machine has MACs, or something by which discovery can find them.
func (v *validator) identities() {
	type claim struct {
		port inventory.SwitchPort
		path string
	}
	claims, warned := map[string]claim{}, v.rack.Discovery
	for i, m := range v.rack.Machines {
		at := inventory.MachinePath(i)
		switch {
		case len(m.MACs) > 0:
		case m.BMC == nil && len(m.SwitchPorts) == 0:
			v.Addf(at+".macs", "needs the MAC address of at least one NIC, or else a bmc or switchPorts to be discovered by")
		case !warned:
			v.Warnf(at+".macs", "is missing, and no such machine can boot until discovery has found its MACs; set discovery: true")
			warned = true
		}
		for j, port := range m.SwitchPorts {
			path, key := yamldoc.Item(at+".switchPorts", j), port.Key()
			if key == "" || len(port) > maxSwitchPortBytes || strings.ContainsFunc(string(port), unicode.IsControl) {
				v.Addf(path, "%.80q must be a switch's name and one of its ports, such as \"leaf1 Ethernet12\"", port)
			} else if first, taken := claims[key]; taken && first.port.Same(port) {
				v.Addf(path, "%s is already used by %s", port, first.path)
			} else {
				claims[key] = claim{port, path}
			}
		}
	}
}
