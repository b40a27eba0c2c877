package inventory

import (
	"cmp"
	"slices"

	"github.com/pilotlight/pilotlight/inventory/internal/yamldoc"
)

// Terse returns the rack without the defaults that follow from its other
// fields, so that those can be edited in an export and still take effect.
func (r *Rack) Terse() *Rack {
	terse := *r
	if terse.Network.Domain == r.DefaultDomain() {
		terse.Network.Domain = ""
	}
	terse.Machines = slices.Clone(r.Machines)
	for i, m := range terse.Machines {
		if inherited := r.SettingsOf(Machine{Groups: m.Groups}).Arch; m.Arch == cmp.Or(inherited, AMD64) {
			terse.Machines[i].Arch = ""
		}
	}
	return &terse
}

// YAML returns a rack file that stands alone, and reads back as the same rack.
func (r *Rack) YAML() ([]byte, error) { return yamldoc.Encode(r.Terse()) }
